package render

import (
	"slices"

	"github.com/heed/heed/data"
)

// A playedStep is a prompt that a dialogue gave, and what was sampled after it.
type playedStep struct {
	shown            window
	laidOut          bool // the prompt was made afresh, rather than by adding to the last
	prompt, response []int32
}

// Sequences returns the steps from first up to end as they were played: each response is the ids that were sampled,
// after the ids that they were sampled from. Steps share a sequence for as long as the prompt only grew.
//
// If swap is not empty it replaces the task in the prompts, which otherwise show the same turns, cut in the same places.
func (d *Dialogue) Sequences(first, end int, swap string) (sequences []*data.Sequence, err error) {
	steps := d.played[:end]
	if swap != "" {
		if steps, err = d.replay(first, end, swap); err != nil {
			return nil, err
		}
	}
	var s *data.Sequence
	for i := first; i < end; i++ {
		prompt := steps[i].prompt
		if s == nil || len(prompt) < len(s.IDs) || !slices.Equal(prompt[:len(s.IDs)], s.IDs) {
			s = &data.Sequence{}
			sequences = append(sequences, s)
		}
		s.IDs = slices.Concat(s.IDs, prompt[len(s.IDs):], steps[i].response)
		span := data.Span{Start: len(prompt), End: len(s.IDs)}
		s.Steps = append(s.Steps, data.Step{Index: i, Trained: span, Ratio: span, Action: span})
	}
	return sequences, nil
}

// replay makes the prompts of those steps again, under another task.
func (d *Dialogue) replay(first, end int, swap string) (steps []playedStep, err error) {
	again := &Dialogue{planner: d.planner, sampled: d.sampled, written: d.written, prefills: d.prefills, swap: swap}
	steps = slices.Clone(d.played[:end])
	for i := first; i < end && err == nil; i++ {
		if steps[i].laidOut || i == first {
			_, err = again.layOut(steps[i].shown)
		} else {
			err = again.write(d.renderer.passages(d.episode, steps[i].shown, swap))
		}
		steps[i].prompt = slices.Clip(again.ids)
	}
	return steps, err
}

// A shadow follows a dialogue under another task.
type shadow struct {
	*Dialogue
	step int // of its latest prompt
}

// Under returns the latest prompt, and its bias, with swap in place of the task; [data.Removal] leaves nothing there.
// It shows the same turns, cut in the same places. If it is asked at every step, it grows as the true prompt does.
func (d *Dialogue) Under(swap string) (prompt []int32, bias data.Bias, err error) {
	s, known := d.shadows[swap]
	if known && s.step == len(d.played)-1 && !d.laidOut {
		err = s.write(d.renderer.passages(d.episode, d.shown, swap))
	} else {
		s.Dialogue = &Dialogue{planner: d.planner, sampled: d.sampled, written: d.written, prefills: d.prefills, swap: swap}
		_, err = s.layOut(d.shown)
	}
	if err != nil {
		return nil, bias, err
	}
	d.shadows[swap] = shadow{s.Dialogue, len(d.played)}
	return slices.Clip(s.ids), s.bias, nil
}

// ShowsTask reports whether the first prompt has the task in it, so that a swap would change something.
func (d *Dialogue) ShowsTask() bool {
	if len(d.played) == 0 || d.episode.Task == "" {
		return false
	}
	first := d.episode.Turns[:d.played[0].shown.to]
	return d.renderer.options.Stepwise != nil || slices.ContainsFunc(first, func(t data.Turn) bool { return len(t.Tasks) > 0 })
}

// Abridged reports whether any prompt had to drop steps of a conversation, or shorten an observation.
func (d *Dialogue) Abridged() bool {
	return slices.ContainsFunc(d.played, func(s playedStep) bool {
		return len(s.shown.cuts) > 0 || s.shown.from > 0 && d.renderer.options.Stepwise == nil
	})
}
