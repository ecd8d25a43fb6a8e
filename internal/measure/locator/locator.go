// Package locator finds an episode's first mistake with a model that was trained to.
//
// The model holds an ordinary conversation, so an ordinary SFT job trains it: each step of the episode is a user's turn,
// and it answers "+" if the step is right and "-" if it is wrong.
package locator

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/model"
)

const right, wrong = "+", "-"

// Steps words each response of a conversation as a locator reads it: what the agent was shown, and then its action.
func Steps(turns []data.Turn) (steps []string) {
	var lines []string
	for _, turn := range turns {
		if !turn.IsResponse() {
			lines = append(lines, turn.Content)
			continue
		}
		steps, lines = append(steps, strings.Join(append(lines, "> "+action(turn)), "\n")), nil
	}
	return steps
}

// action words tool calls without their ids, which differ from log to log and which games lack.
func action(turn data.Turn) string {
	var calls []struct{ Function env.Call }
	if json.Unmarshal(turn.Calls(), &calls) != nil || len(calls) == 0 {
		return turn.Action()
	}
	written := make([]string, len(calls))
	for i, call := range calls {
		written[i] = call.Function.Name + "(" + string(files.JSON(call.Function.Arguments)) + ")"
	}
	return strings.Join(written, " ")
}

// A Locator is a model that judges steps.
type Locator struct {
	model    *model.Model
	renderer *render.Renderer
	answers  [][]int32 // right, then wrong
}

// New refuses a model that was not trained as a locator, whose marks would be noise.
func New(ctx context.Context, m *model.Model, renderer *render.Renderer) (*Locator, error) {
	answers, err := renderer.Responses([]string{right, wrong})
	if err != nil {
		return nil, err
	}
	l := &Locator{m, renderer, answers}
	scores, err := l.score(ctx, "", []string{"> look"})
	if err != nil {
		return nil, err
	}
	if answersSo := math.Exp(scores[0][0])+math.Exp(scores[0][1]) > 0.01; !answersSo {
		return nil, fmt.Errorf("this model is no locator, since it does not answer a step with %q or %q; "+
			"train one with heed sft on the file that heed label writes", right, wrong)
	}
	return l, nil
}

// Chances gives the probability that each step is the first mistake, and lastly that none is.
func (l *Locator) Chances(ctx context.Context, task string, steps []string) ([]float64, error) {
	scores, err := l.score(ctx, task, steps)
	if err != nil {
		return nil, err
	}
	var chances []float64
	allRight := 1.0
	for _, s := range scores {
		isWrong := 1 / (1 + math.Exp(s[0]-s[1]))
		chances, allRight = append(chances, allRight*isWrong), allRight*(1-isWrong)
	}
	return append(chances, allRight), nil
}

// Likeliest is the index of the greatest of [Locator.Chances]. Marking that step leaves no threshold to tune.
func Likeliest(chances []float64) int { return slices.Index(chances, slices.Max(chances)) }

// score gives each step's log-probabilities of the two answers, given that the steps before it were right.
// As one prefix tree, that costs about one pass over the episode.
func (l *Locator) score(ctx context.Context, task string, steps []string) ([][2]float64, error) {
	dialogue := l.renderer.Begin(task, max(len(l.answers[0]), len(l.answers[1])))
	var sequences []*data.Sequence
	for i, step := range steps {
		prompt, err := dialogue.Show([]data.Message{{Role: "user", Content: step}}, nil)
		if err != nil {
			return nil, fmt.Errorf("step %d: %w", i, err)
		}
		for _, answer := range l.answers {
			span := data.Span{Start: len(prompt), End: len(prompt) + len(answer)}
			sequences = append(sequences,
				&data.Sequence{IDs: slices.Concat(prompt, answer), Steps: []data.Step{{Trained: span}}, Bias: dialogue.Bias()})
		}
		dialogue.Respond(l.answers[0])
	}
	pass, err := l.model.Forward(ctx, data.Pack(sequences), model.Want{})
	if err != nil {
		return nil, err
	}
	scores, logProbs := make([][2]float64, len(steps)), pass.LogProbs
	for i := range scores {
		for k, answer := range l.answers {
			for _, x := range logProbs[:len(answer)] {
				scores[i][k] += float64(x)
			}
			logProbs = logProbs[len(answer):]
		}
		if math.IsNaN(scores[i][0] - scores[i][1]) {
			return nil, fmt.Errorf("step %d: the locator's score is not a number; did its training diverge?", i)
		}
	}
	return scores, nil
}
