package report

import (
	"fmt"
	"slices"

	"github.com/heed/heed/internal/report/compare"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// What is shown of an arm's prompts. A long one keeps its start, its end and its task.
const (
	shownPrompts = 3
	headTokens   = 100
	tailTokens   = 350
	taskTokens   = 150
	taskMargin   = 8
)

type armPrompts struct {
	Arm     *compare.Arm
	Run     string
	Prompts []promptPair
}

type promptPair struct {
	Name, Action string
	Sides        []promptSide // the first checkpoint, then the last if there is another
}

type promptSide struct {
	Step   int
	Task   string // the share of attention on it
	Tokens []token
}

type token struct {
	Text, Mass, Shade string
	IsTask, IsGap     bool
}

// prompts shades those of the first seed that has any.
func prompts(arm *compare.Arm, result *compare.Result) armPrompts {
	shown, firstStep := armPrompts{Arm: arm}, result.Checkpoints()[0]
	for _, r := range result.Runs {
		lasts, firsts := r.Prompts(result.Step), r.Prompts(firstStep)
		for _, last := range lasts[:min(len(lasts), shownPrompts)] {
			steps, sides := []int{result.Step}, []run.Prompt{last}
			i := slices.IndexFunc(firsts, func(p run.Prompt) bool { return p.Name == last.Name && slices.Equal(p.Tokens, last.Tokens) })
			if i >= 0 && firstStep != result.Step {
				steps, sides = []int{firstStep, result.Step}, []run.Prompt{firsts[i], last}
			}
			shown.Run, shown.Prompts = r.Name, append(shown.Prompts, pair(steps, sides))
		}
		if shown.Prompts != nil {
			break
		}
	}
	return shown
}

func pair(steps []int, sides []run.Prompt) promptPair {
	for i, p := range sides {
		sides[i] = joined(p)
	}
	// Many heads rest on the first token and on a few others, which would wash out all the rest.
	masses := []float32{1e-9}
	for _, p := range sides {
		masses = append(masses, p.Attention[min(1, len(p.Attention)):]...)
	}
	slices.Sort(masses)
	most := max(masses[len(masses)*98/100], 1e-9)
	pair := promptPair{Name: ui.Clip(ui.OneLine(sides[0].Name), 120), Action: ui.Clip(ui.OneLine(sides[0].Action), 300)}
	for i, p := range sides {
		pair.Sides = append(pair.Sides, shade(p, steps[i], most))
	}
	return pair
}

// joined adds the attention on empty tokens to the token before, which holds the character that they are part of.
func joined(p run.Prompt) run.Prompt {
	whole := run.Prompt{Name: p.Name, Action: p.Action}
	for i, text := range p.Tokens {
		if text == "" && i > 0 {
			whole.Attention[len(whole.Attention)-1] += p.Attention[i]
			continue
		}
		whole.Tokens, whole.Regions = append(whole.Tokens, text), append(whole.Regions, p.Regions[i])
		whole.Attention = append(whole.Attention, p.Attention[i])
	}
	return whole
}

func shade(p run.Prompt, step int, most float32) promptSide {
	side, keep := promptSide{Step: step}, kept(p.Regions)
	var onTask, hiddenMass float32
	hidden := 0
	for i, text := range p.Tokens {
		mass, isTask := p.Attention[i], p.Regions[i] == "task"
		if isTask {
			onTask += mass
		}
		if !keep[i] {
			hidden, hiddenMass = hidden+1, hiddenMass+mass
			continue
		}
		if hidden > 0 {
			side.Tokens = append(side.Tokens, token{Text: fmt.Sprintf("%s left out, with %.1f%%", ui.Plural(hidden, "token"),
				100*hiddenMass), IsGap: true})
			hidden, hiddenMass = 0, 0
		}
		side.Tokens = append(side.Tokens, token{
			Text: ui.SafeText(ui.Clip(text, 40)), IsTask: isTask, Mass: fmt.Sprintf("%.2f%%", 100*mass),
			Shade: fmt.Sprintf("%.2f", min(max(mass/most, 0), 1)),
		})
	}
	side.Task = fmt.Sprintf("%.2f%%", 100*onTask)
	return side
}

func kept(regions []string) []bool {
	keep, budget := make([]bool, len(regions)), taskTokens
	for i := range regions {
		keep[i] = i < headTokens || i >= len(regions)-tailTokens || len(regions) <= headTokens+tailTokens+taskTokens
		if !keep[i] && budget > 0 && slices.Contains(regions[i-taskMargin:i+taskMargin], "task") {
			keep[i], budget = true, budget-1
		}
	}
	return keep
}
