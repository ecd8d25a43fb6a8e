package eval

import (
	"context"
	"fmt"

	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
)

// DataPrefix begins the keys of a [File]'s metrics.
const DataPrefix = "eval/data/"

// PredictionsFile names the file of predictions. It lies among the SPLIT.jsonl of games, and no split's name has a dot.
const PredictionsFile = "data.predictions.jsonl"

// A File is a data set on which a model can be scored: [Recorded] or [Prompts].
type File interface {
	Score(ctx context.Context, m *model.Model, group *ranks.Group, progress func(string)) (*Scores, error)
	Rows() int
	Close() error
}

// Scores is how a model did on a [File].
type Scores struct {
	Metrics     map[string]float64 // keyed as in metrics.jsonl
	Predictions []byte             // a line of JSON for each response
}

// String gives the main figures, for a notice.
func (s *Scores) String() string {
	if action, ok := s.Metrics[DataPrefix+"action"]; ok {
		return fmt.Sprintf("%.1f%% of the steps and %.1f%% of the episodes are right", 100*action, 100*s.Metrics[DataPrefix+"episode"])
	}
	if reward, ok := s.Metrics[DataPrefix+"reward"]; ok {
		return fmt.Sprintf("the mean reward is %.3f", reward)
	}
	return "no reward function applies to any row"
}
