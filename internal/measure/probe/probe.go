// Package probe measures a model on a fixed set of episodes, so that checkpoints can be compared.
package probe

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/stats"
)

// treeSequences is how many sequences share a tree. It bounds memory, and changes results only by rounding.
const treeSequences = 8

// Attention is where a model looks while it predicts actions, teacher-forced, as a mean over steps.
type Attention struct {
	mass    model.Mass
	task    [][]float64 // by episode and step
	uniform float64     // what even attention would give the task
	nll     float64     // a mean over trained tokens
}

// Measure reads the episodes, each of which is one or more sequences, with the model.
func Measure(ctx context.Context, m *model.Model, episodes [][]*data.Sequence) (*Attention, error) {
	var owners []int // the episode of each step
	var tokens float64
	for i, sequences := range episodes {
		for _, s := range sequences {
			for _, step := range s.Steps {
				owners, tokens = append(owners, i), tokens+float64(step.Trained.Len())
			}
		}
	}
	steps := float64(len(owners))
	if steps == 0 {
		return nil, errors.New("there is no step to measure attention on")
	}

	a := &Attention{task: make([][]float64, len(episodes))}
	groups := slices.Collect(slices.Chunk(slices.Concat(episodes...), treeSequences))
	read := func(group []*data.Sequence) (*model.Pass, error) {
		return m.Forward(ctx, data.Pack(group), model.Want{Attention: true})
	}
	return a, ranks.Each(ranks.From(ctx), groups, read, func(group []*data.Sequence, pass *model.Pass) {
		for _, logProb := range pass.LogProbs {
			a.nll -= float64(logProb) / tokens
		}
		for _, mass := range pass.Attention {
			a.add(mass, owners[0], 1/steps)
			owners = owners[1:]
		}
		for _, s := range group {
			for step := range s.Steps {
				a.uniform += uniformShare(s, step) / steps
			}
		}
	})
}

func (a *Attention) add(mass model.Mass, episode int, weight float64) {
	task := 0.0
	for l, heads := range mass {
		if l == len(a.mass) {
			a.mass = append(a.mass, make([][model.Columns]float64, len(heads)))
		}
		for h, columns := range heads {
			task += columns[data.Task] / float64(len(mass)*len(heads))
			for c, value := range columns {
				a.mass[l][h][c] += weight * value
			}
		}
	}
	a.task[episode] = append(a.task[episode], task)
}

// uniformShare is the share of visible tokens that are the task's, as a mean over the step's queries.
func uniformShare(s *data.Sequence, step int) (share float64) {
	action, task := s.Steps[step].Action, 0.0
	for at, region := range s.Regions(step)[:action.End-1] {
		if region == data.Task {
			task++
		}
		if at >= action.Start-1 {
			share += task / float64(at+1) / float64(action.Len())
		}
	}
	return share
}

// massKey names a column of [model.Mass] as in metrics.jsonl.
func massKey(column int) string {
	switch {
	case column < model.Sink:
		return "attention/" + data.Region(column).String()
	case column == model.Sink:
		return "attention/sink"
	case column < model.Columns-1:
		return "attention/back/" + strconv.Itoa(column-model.Back+1)
	}
	return "attention/back/" + strconv.Itoa(data.MaxBack) + "+"
}

// Heads gives the mass of each region, of the sink and of each step back, by layer and head.
// Its keys are among those of [Attention.Metrics].
func (a *Attention) Heads() map[string][][]float64 {
	byKey := map[string][][]float64{}
	for column := range model.Columns {
		key := massKey(column)
		for _, heads := range a.mass {
			values := make([]float64, len(heads))
			for h := range heads {
				values[h] = heads[h][column]
			}
			byKey[key] = append(byKey[key], values)
		}
	}
	return byKey
}

// Metrics gives the means over layers and heads, and the task's interval over episodes, keyed as in metrics.jsonl.
func (a *Attention) Metrics() map[string]float64 {
	metrics := map[string]float64{"attention/task_uniform": a.uniform, "probe/nll": a.nll}
	for key, layers := range a.Heads() {
		values := slices.Concat(layers...)
		for _, value := range values {
			metrics[key] += value / float64(len(values))
		}
	}
	stats.Mean(a.task).Put(metrics, massKey(int(data.Task)))
	return metrics
}
