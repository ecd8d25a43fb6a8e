package corpus

import (
	"math"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/stats"
)

var knockedOut = float32(math.Inf(-1))

// biased adds value to the attention logits of the task's tokens and, as a control, to as many others.
func (m *caseMaker) biased(value float32) recipe {
	return recipe{"a task", func(s *subject) ([]Case, error) {
		changed, controls := map[int]*Prompt{}, map[int]*Prompt{}
		for _, step := range s.sample(s.steps) {
			task, control := s.spans(step)
			if changed[step] = s.told[step].biased(task, value); control != nil {
				controls[step] = s.told[step].biased(control, value)
			}
		}
		cases := s.cases(s.Task, s.steps, changed)
		for i := range cases {
			cases[i].Control = controls[cases[i].True.Steps[0].Index]
		}
		return cases, nil
	}}
}

func (p *Prompt) biased(spans []data.Span, value float32) *Prompt {
	sequence := *p.Sequence
	sequence.Bias.Spans, sequence.Bias.Value = spans, value
	return &Prompt{&sequence, p.Choices}
}

// spans finds the task in a step's prompt, and for each occurrence draws as many consecutive tokens of other text.
// control is nil if there are too few.
//
// The template's tokens and the first, the attention sink, are passed over: without them any model breaks. A span
// is drawn from the first prompt that shows its occurrence and has room, so that an episode's steps share a prefix.
func (s *subject) spans(step int) (task, control []data.Span) {
	p := s.told[step]
	regions := p.Regions(0)[:len(p.Tokens())]
	var free []int
	for at, region := range regions {
		if region == data.Task {
			task = extended(task, at)
		} else if region != data.Other && at > 0 {
			free = append(free, at)
		}
	}
	for i, occurrence := range task {
		n := occurrence.Len()
		if len(free) < n {
			return task, nil
		}
		end, room := s.promptEnd(step, max(occurrence.End, free[n-1]+1)), n
		for room < len(free) && free[room] < end {
			room++
		}
		from := int(stats.Draw("control", 0, i, s.Row) % uint64(room-n+1))
		for _, at := range free[from : from+n] {
			control = extended(control, at)
		}
		free = append(free[:from], free[from+n:]...)
	}
	return task, control
}

// promptEnd is the length of the first prompt with at least n tokens, in the sequence that holds the step.
func (s *subject) promptEnd(step, n int) int {
	for _, sequence := range s.True {
		if sequence.Steps[len(sequence.Steps)-1].Index < step {
			continue
		}
		for _, earlier := range sequence.Steps {
			if earlier.Trained.Start >= n {
				return earlier.Trained.Start
			}
		}
	}
	return n
}

// extended adds a token to the spans.
func extended(spans []data.Span, at int) []data.Span {
	if n := len(spans); n > 0 && spans[n-1].End == at {
		spans[n-1].End++
		return spans
	}
	return append(spans, data.Span{Start: at, End: at + 1})
}
