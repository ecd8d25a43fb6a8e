package probe

import (
	"math"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/stats"
)

// knockout hides the task's tokens from attention. A model that uses them then acts otherwise, more than when other tokens are hidden.
func knockout() Probe {
	return biasProbe("knockout", "hidden", func(*maker) float64 { return math.Inf(-1) })
}

// boost raises the attention on the task's tokens.
func boost() Probe { return biasProbe("boost", "boosted", func(m *maker) float64 { return m.Boost }) }

func biasProbe(name, done string, value func(*maker) float64) Probe {
	prepare := func(m *maker, _ *Trial) (recipe, error) { return biased(float32(value(m))), nil }
	return Probe{Name: name, prepare: prepare, score: scoreBias, NeedsWeights: true, Figures: []Figure{
		{Name: "changed", Label: "Another action with the task " + done, Control: "control_changed"},
		{Name: "control_changed", Label: "Another action with other text " + done},
		{Name: "nll_change", Label: "Rise in NLL, in nats a token, with the task " + done, Unit: Nats, Control: "control_nll_change"},
		{Name: "control_nll_change", Label: "Rise in NLL with other text " + done, Unit: Nats},
	}}
}

func scoreBias(a *asker, c Case, r result) {
	under := func(prefix string, p *prompt) (action string) {
		action = a.answers[questionOf(c, p, 0)].Action
		r.flag(prefix+"changed", action != r.told.Action)
		change := a.nll[p] - a.nll[c.True]
		r.figures[prefix+"nll_change"], r.record[prefix+"nll_change"] = change, change
		var spans [][2]int
		for _, s := range p.Bias.Spans {
			spans = append(spans, [2]int{s.Start, s.End})
		}
		r.record[prefix+"spans"] = spans
		return action
	}
	under("", c.Changed)
	if r.record["nll"] = a.nll[c.True]; c.Control != nil {
		r.record["control_action"] = under("control_", c.Control)
	}
}

// biased adds value to the attention logits of the task's tokens and, as a control, to as many others.
func biased(value float32) recipe {
	return recipe{"a task", func(s *subject) ([]Case, error) {
		changed, controls := map[int]*prompt{}, map[int]*prompt{}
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

func (p *prompt) biased(spans []data.Span, value float32) *prompt {
	sequence := *p.Sequence
	sequence.Bias.Spans, sequence.Bias.Value = spans, value
	return &prompt{&sequence, p.Choices, p.shows}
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
