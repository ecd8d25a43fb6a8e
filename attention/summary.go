package attention

import (
	"slices"
	"strconv"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/stats"
)

// Summary is where a model looks on a set of episodes, as a mean over their steps.
type Summary struct {
	mean     Step
	task     [][]float64 // the task's mass, by episode and step
	uniform  float64     // what even attention would give the task
	episodes []int       // the episode of each step
	added    int         // steps
}

// NewSummary prepares for the steps of those episodes, each of which is one or more sequences.
func NewSummary(episodes [][]*data.Sequence) *Summary {
	s := &Summary{task: make([][]float64, len(episodes))}
	var shares []float64
	for i, sequences := range episodes {
		for _, sequence := range sequences {
			for step := range sequence.Steps {
				s.episodes, shares = append(s.episodes, i), append(shares, uniformShare(sequence, step))
			}
		}
	}
	for _, share := range shares {
		s.uniform += share / float64(len(shares))
	}
	return s
}

// Add takes the measurements of the next steps, in the order of the episodes that [NewSummary] was given.
func (s *Summary) Add(steps ...Step) {
	weight := 1 / float64(len(s.episodes))
	for _, step := range steps {
		if s.mean == nil {
			s.mean = NewStep(len(step), len(step[0]))
		}
		task := 0.0
		for l, heads := range step {
			for h, head := range heads {
				task += head[data.Task] / float64(len(step)*len(heads))
				for column, value := range head {
					s.mean[l][h][column] += weight * value
				}
			}
		}
		episode := s.episodes[s.added]
		s.task[episode] = append(s.task[episode], task)
		s.added++
	}
}

// Heads gives the mass of each region, of the sink and of each step back, by layer and head.
// Its keys are among those of [Summary.Metrics].
func (s *Summary) Heads() map[string][][]float64 {
	byName := map[string][][]float64{}
	for column := range Columns {
		name := metricName(column)
		for _, heads := range s.mean {
			values := make([]float64, len(heads))
			for h := range heads {
				values[h] = heads[h][column]
			}
			byName[name] = append(byName[name], values)
		}
	}
	return byName
}

// Metrics gives the means over layers and heads, and the task's interval over episodes, keyed as in metrics.jsonl.
func (s *Summary) Metrics() map[string]float64 {
	metrics := map[string]float64{"attention/task_uniform": s.uniform}
	for name, layers := range s.Heads() {
		values := slices.Concat(layers...)
		for _, value := range values {
			metrics[name] += value / float64(len(values))
		}
	}
	stats.Mean(s.task).Put(metrics, metricName(int(data.Task)))
	return metrics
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

// metricName names a column of a [Head] as in metrics.jsonl.
func metricName(column int) string {
	switch {
	case column < sink:
		return "attention/" + data.Region(column).String()
	case column == sink:
		return "attention/sink"
	case column < Columns-1:
		return "attention/back/" + strconv.Itoa(column-back+1)
	}
	return "attention/back/" + strconv.Itoa(data.MaxBack) + "+"
}
