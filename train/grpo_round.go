package train

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/play/rollout"
)

const (
	rolloutFile   = "rollouts.json"
	rolloutFormat = 1
)

// round is the samples that were played at one time, as long as updates are still to be taken on them.
type round struct {
	Updates [][]*sample        `json:"updates"`
	Metrics map[string]float64 `json:"metrics"`
	Games   []string           `json:"games"`
}

// sample adds to what was played the log-probabilities that stay the same through a round, once they are known.
type sample struct {
	*rollout.Sample
	Old       []float32 `json:"old,omitempty"`
	Reference []float32 `json:"reference,omitempty"`

	Stored []storedSequence `json:"sequences"` // Sequences, while the sample is written or read
}

// storedSequence keeps the stored format apart from [data.Sequence].
type storedSequence struct {
	IDs     []int32  `json:"ids"`
	Trained [][2]int `json:"trained"`
}

// tokens counts the prompts' tokens and the responses', as TRL does: with no regard to what they share.
func (r *round) tokens() (n int) {
	for s := range r.samples {
		n += length(s.Sequences)
	}
	return n
}

func (r *round) samples(yield func(*sample) bool) {
	for _, update := range r.Updates {
		for _, s := range update {
			if !yield(s) {
				return
			}
		}
	}
}

// rolloutState is what GRPO adds to a checkpoint. Episodes can't be played again once the weights have moved,
// so a checkpoint inside a round holds the round.
type rolloutState struct {
	Format int      `json:"format"`
	Tasks  []string `json:"tasks_met"`
	Round  *round   `json:"round"`
}

func (m *grpo) files() map[string]func(io.Writer) error {
	state := rolloutState{Format: rolloutFormat, Tasks: m.tasks.Met}
	if m.state.Step%m.stepsPerRound() != 0 {
		state.Round = m.round
		for s := range m.round.samples {
			s.Stored = nil
			for _, sequence := range s.Sequences {
				stored := storedSequence{IDs: sequence.IDs}
				for _, step := range sequence.Steps {
					stored.Trained = append(stored.Trained, [2]int{step.Trained.Start, step.Trained.End})
				}
				s.Stored = append(s.Stored, stored)
			}
		}
	}
	return map[string]func(io.Writer) error{rolloutFile: func(w io.Writer) error { return files.NewEncoder(w).Encode(state) }}
}

func (m *grpo) restore(checkpoint string) error {
	var state rolloutState
	path := filepath.Join(checkpoint, rolloutFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &state); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if state.Format != rolloutFormat {
		return fmt.Errorf("%s has format %d, and this heed reads %d; upgrade heed", path, state.Format, rolloutFormat)
	}
	if m.tasks.Met, m.round = state.Tasks, state.Round; m.round == nil {
		return nil
	}
	for s := range m.round.samples {
		for _, stored := range s.Stored {
			sequence := &data.Sequence{IDs: stored.IDs}
			for _, span := range stored.Trained {
				sequence.Steps = append(sequence.Steps, data.Step{Trained: data.Span{Start: span[0], End: span[1]}})
			}
			s.Sequences = append(s.Sequences, sequence)
		}
	}
	return nil
}
