package eval

import (
	"context"
	"fmt"

	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/run"
)

// DataPrefix begins the keys of a [File]'s metrics.
const DataPrefix = "eval/data/"

// PredictionsFile names the file of predictions. It lies among the SPLIT.jsonl of games, and no split's name has a dot.
const PredictionsFile = "data.predictions.jsonl"

// A File is a data set on which a model can be scored: [Recorded] or [Prompts].
type File interface {
	Score(ctx context.Context, m agent.Decoder, guide agent.Guide, group *ranks.Group, progress func(string)) (*Scores, error)
	Rows() int
	Reach() int // how many tokens one row may hold in memory, as far as that is known beforehand
	Close() error
}

// Scores is how a model did on a [File].
type Scores struct {
	Metrics     map[string]float64 // keyed as in metrics.jsonl
	Predictions []byte             // a line of JSON for each response
	Guide       agent.Guide
}

// AddTo puts the figures in a line of metrics, with the guidance behind them.
func (s *Scores) AddTo(line *run.Line) {
	line.SetAll("", s.Metrics)
	s.Guide.Label(line, "eval/")
}

// leaveOut counts the prompts that an endpoint would not answer, which are in no figure.
func (s *Scores) leaveOut(unanswered, answered int) error {
	if unanswered == 0 {
		return nil
	}
	if s.Metrics[DataPrefix+"unanswered"] = float64(unanswered); answered == 0 {
		return agent.ErrUnanswered
	}
	return nil
}

// String gives the main figures, for a notice.
func (s *Scores) String() string {
	if s.Guide.Strength > 0 {
		return s.Guide.Way("", 0) + ", " + (&Scores{Metrics: s.Metrics}).String()
	}
	if action, ok := s.Metrics[DataPrefix+"action"]; ok {
		return fmt.Sprintf("%.1f%% of the steps and %.1f%% of the episodes are right", 100*action, 100*s.Metrics[DataPrefix+"episode"])
	}
	if reward, ok := s.Metrics[DataPrefix+"reward"]; ok {
		return fmt.Sprintf("the mean reward is %.3f", reward)
	}
	return "no reward function applies to any row"
}
