package agent

import (
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model"
)

// A Guide chooses the tasks that [model.Guidance] sets against an episode's own. The zero value guides nothing.
// It is safe for concurrent use.
type Guide struct {
	Strength float64
	Given    []string          // the user's own contrasts, if there are any; a blank one is the empty task
	Trained  *perturb.Wordings // nil if the model keeps none
}

// Contrasts lists the swaps that a task is guided against, with [data.Removal] for the empty task. With none it is played plainly.
//
// Requests to a tool agent are free text, in which a new word is seldom the one that matters, so they are set against the
// empty task. Other tasks are guided only if they have a word that training lacks, since guidance can harm what was trained.
func (g Guide) Contrasts(task string, tools bool) (swaps []string) {
	switch {
	case g.Strength == 0 || strings.TrimSpace(task) == "":
		return nil
	case len(g.Given) > 0:
		swaps = slices.DeleteFunc(slices.Clone(g.Given), func(given string) bool { return perturb.Key(given) == perturb.Key(task) })
	case tools || g.Trained == nil:
		swaps = []string{""}
	default:
		swaps = g.Trained.LookAlikes(task)
	}
	for i, swap := range swaps {
		if swaps[i] = strings.TrimSpace(swap); swaps[i] == "" {
			swaps[i] = data.Removal
		}
	}
	return swaps
}

// At is the guidance for a dialogue's latest prompt, against the swaps that [Guide.Contrasts] gave for its task.
func (g Guide) At(d *render.Dialogue, prompt []int32, swaps []string) (model.Guidance, error) {
	guidance := model.Guidance{Strength: g.Strength}
	for _, swap := range swaps {
		under, bias, err := d.Under(swap)
		if err != nil {
			return guidance, err
		}
		if !slices.Equal(under, prompt) { // else the prompt does not show the task
			guidance.Contrasts = append(guidance.Contrasts, model.Contrast{Prompt: under, Bias: bias})
		}
	}
	return guidance, nil
}
