package play

import (
	"slices"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play/alfworld"
)

// StageNames lists every stage of [alfworld.Game.Stages], in the order in which they are reached.
func StageNames() []string {
	return []string{"found", "took", "changed", "placed", "placed_second", "lit"}
}

// FailureNames lists the ways of losing a game. A game counts under the first that is true of it.
func FailureNames() []string {
	return []string{"other_task", "wrong_object", "wrong_verb", "too_long", "invalid_action", "loop", "ended", "out_of_steps"}
}

const (
	lastSteps   = 6 // of which half must be invalid for invalid_action
	loopRepeats = 3
)

// Native returns the game as the engine in the process has it, or nil if it is played elsewhere or its task is not understood.
// Only such a game has stages, and an expert that knows every right command.
func (g Game) Native() *alfworld.Game {
	if g.Episode == nil {
		return nil
	}
	if e, ok := g.Episode().Env.(interface{ Game() *alfworld.Game }); ok && e.Game().Task().Type != "" {
		return e.Game()
	}
	return nil
}

// Stages says which of the game's sub-goals the steps reach. It is nil if the game has none.
func (g Game) Stages(steps []env.Step) (map[string]bool, error) {
	if native := g.Native(); native != nil {
		return native.Stages(commands(steps))
	}
	return nil, nil
}

func commands(steps []env.Step) []string {
	all := make([]string, len(steps))
	for i, step := range steps {
		all[i] = step.Command
	}
	return all
}

// Review fills in how far a record of the game got, why it was lost, and its first mistake as the expert sees it.
// It replays the commands, so it needs nothing of the process that played them.
func (g Game) Review(r *Record) (err error) {
	if native := g.Native(); native != nil {
		said := commands(r.Episode.Steps)
		if r.Stages, err = native.Stages(said); err != nil {
			return err
		}
		wrong, err := native.Wrong(said, native.Task().Sentence)
		if first := slices.Index(wrong, true); first >= 0 {
			r.FirstMistake = &first
		}
		if err == nil && !r.Won {
			r.Failure, r.Solved, err = native.Misreading(said)
		}
		if err != nil {
			return err
		}
	}
	if !r.Won && r.Failure == "" {
		r.Failure = r.stall()
	}
	return nil
}

// stall names a failure that can be told without knowing the task.
func (r *Record) stall() string {
	steps := r.Episode.Steps
	tail := steps[max(len(steps)-lastSteps, 0):]
	invalid, repeats := 0, 0
	for _, step := range tail {
		if !step.Valid() {
			invalid++
		}
	}
	for _, step := range steps {
		if last := steps[len(steps)-1]; step.Command == last.Command && step.Observation == last.Observation {
			repeats++
		}
	}
	switch {
	case r.Resigned:
		return "too_long"
	case invalid > 0 && 2*invalid >= len(tail):
		return "invalid_action"
	case repeats >= loopRepeats:
		return "loop"
	case r.Episode.State.Done:
		return "ended"
	}
	return "out_of_steps"
}
