package agent

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/run"
)

// A Guide chooses the tasks that [model.Guidance] sets against an episode's own. The zero value guides nothing.
// It is safe for concurrent use.
type Guide struct {
	Strength float64
	Margin   float64
	Given    []string          // the user's own contrasts, if there are any; a blank one is the empty task
	Trained  *perturb.Wordings // nil if the model keeps none
}

// Possible reports whether there is anything to choose contrasts from. Without the training tasks no word is known to be new.
func (g Guide) Possible() bool { return len(g.Given) > 0 || g.Trained != nil }

// Contrasts lists the swaps that a task is guided against, with [data.Removal] for the empty task. With none it is played plainly.
//
// A task is guided only if it has a word that training lacks, since guidance can harm what was trained. Requests to a tool agent
// are free text, in which the first new word is seldom the one that matters, so they are set against the empty task.
func (g Guide) Contrasts(task string, tools bool) (swaps []string) {
	switch {
	case g.Strength == 0 || !g.Possible() || strings.TrimSpace(task) == "":
		return nil
	case len(g.Given) > 0:
		swaps = slices.DeleteFunc(slices.Clone(g.Given), func(given string) bool { return perturb.Key(given) == perturb.Key(task) })
	default:
		if swaps = g.Trained.LookAlikes(task); tools && swaps != nil {
			swaps = []string{""}
		}
	}
	for i, swap := range swaps {
		if swaps[i] = strings.TrimSpace(swap); swaps[i] == "" {
			swaps[i] = data.Removal
		}
	}
	return swaps
}

// Against is the guidance for one of a plan's prompts. It leaves out a contrast that is no different, as where the prompt does not show
// the task. In an episode with tools it only chooses among their names: it favours the task's own words, and elsewhere would
// have an unsure model repeat the request in place of a call.
func (g Guide) Against(plan *render.Plan, prompt []int32, contrasts []model.Contrast) model.Guidance {
	same := func(c model.Contrast) bool { return slices.Equal(c.Prompt, prompt) }
	guidance := model.Guidance{Strength: g.Strength, Margin: g.Margin, Contrasts: slices.DeleteFunc(slices.Clone(contrasts), same)}
	if len(guidance.Contrasts) == 0 {
		return guidance
	}
	if naming := plan.Naming(); naming != nil {
		guidance.Among = &model.Names{Next: func(text []int32) []int32 { return naming(text[len(prompt):]) }}
	}
	return guidance
}

// At is the guidance for a dialogue's latest prompt, against the swaps that [Guide.Contrasts] gave for its task.
func (g Guide) At(d *render.Dialogue, prompt []int32, swaps []string) (_ model.Guidance, err error) {
	contrasts := make([]model.Contrast, len(swaps))
	for i, swap := range swaps {
		if contrasts[i].Prompt, contrasts[i].Bias, err = d.Under(swap); err != nil {
			return model.Guidance{}, err
		}
	}
	return g.Against(d.Plan, prompt, contrasts), nil
}

// Along gives the prompts of a recorded episode under each of the swaps, by the index of their step.
func Along(plan *render.Plan, swaps []string) (map[int][]model.Contrast, error) {
	contrasts := map[int][]model.Contrast{}
	for _, swap := range swaps {
		sequences, err := plan.Sequences(swap)
		if err != nil {
			return nil, err
		}
		for _, s := range sequences {
			for _, step := range s.Steps {
				contrasts[step.Index] = append(contrasts[step.Index], model.Contrast{Prompt: s.IDs[:step.Trained.Start], Bias: s.Bias})
			}
		}
	}
	return contrasts, nil
}

// Label notes the guidance, if there is any, beside the figures that a line has under prefix.
func (g Guide) Label(line *run.Line, prefix string) {
	if g.Strength == 0 {
		return
	}
	source := "training"
	if len(g.Given) > 0 { // their text may be private, and long
		source = fmt.Sprintf("given-%08x", crc32.ChecksumIEEE([]byte(strings.Join(slices.Sorted(slices.Values(g.Given)), "\x00"))))
	}
	line.Set(prefix+"guidance", g.Strength)
	if g.Margin > 0 {
		line.Set(prefix+"guidance_margin", g.Margin)
	}
	line.SetText(prefix+"contrasts", source)
}

// Labelled reads back the strength and the margin that [Guide.Label] noted under prefix. number gives 0 for a key that is absent.
func Labelled(prefix string, number func(key string) float64) Guide {
	return Guide{Strength: number(prefix + "guidance"), Margin: number(prefix + "guidance_margin")}
}

// Way names a way of acting under this guide, as it stands beside a result.
func (g Guide) Way(decoding string, temperature float64) string {
	if temperature > 0 {
		decoding = fmt.Sprintf("%s at T=%g", decoding, temperature)
	}
	if g.Strength > 0 {
		decoding += fmt.Sprintf(", guided at %g", g.Strength)
	}
	if g.Margin > 0 {
		decoding += fmt.Sprintf(" with a margin of %g", g.Margin)
	}
	return strings.TrimPrefix(decoding, ", ")
}

// Guided returns an agent that acts as this one does, under that guide.
func (a *Agent) Guided(g Guide) *Agent {
	guided := a.With(a.model)
	guided.options.Guide = g
	return guided
}

// Guide is the agent's.
func (a *Agent) Guide() Guide { return a.options.Guide }

// ShareGuided is the share of the episodes, which have been played, whose task has contrasts.
func (a *Agent) ShareGuided(episodes []*env.Episode) float64 {
	guided := 0
	for _, e := range episodes {
		if len(a.options.Guide.Contrasts(a.task(e), e.First().Tools != nil)) > 0 {
			guided++
		}
	}
	return float64(guided) / float64(max(len(episodes), 1))
}
