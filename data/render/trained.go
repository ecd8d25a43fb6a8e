package render

import (
	"slices"

	"github.com/heed/heed/data"
)

// Trained is Sequences("") with all that is trained of the responses. That is more only where a mask cuts a response in
// several stretches: one of them is its step, and each of the others gets a step of [data.NoResponse].
func (p *Plan) Trained() ([]*data.Sequence, error) {
	sequences, stretches, err := p.sequences("")
	for i, s := range sequences {
		addStretches(s, stretches[i])
	}
	return sequences, err
}

// Everything is [Plan.Trained], with a step of [data.NoResponse] for each stretch around the responses, so that every token
// is trained. What is masked or flagged off stays untrained, as does the prompt of a completion. What a later
// sequence of the episode shows again is not trained again.
func (p *Plan) Everything() ([]*data.Sequence, error) {
	e := p.episode.Whole()
	flagged := slices.ContainsFunc(e.Turns, func(t data.Turn) bool { return t.IsResponse() && (!t.Trained || len(t.Masked) > 0) })
	return p.filled(data.NoResponse, func(i int, s *data.Sequence) int {
		switch {
		case i > 0:
			return s.Fresh[0]
		case e.Paired:
			return s.Steps[0].Trained.Start
		}
		return 1
	}, func(l data.Label) bool { return !flagged || l != data.ResponseLabel })
}

// WithObservations is [Plan.Trained], with a step of [data.Observed] for each stretch of observation after the first trained
// response. The task, instructions, lists of actions and the template's own tokens are no part of an observation.
func (p *Plan) WithObservations() ([]*data.Sequence, error) {
	return p.filled(data.Observed, func(i int, s *data.Sequence) int {
		if i > 0 {
			return s.Fresh[0]
		}
		return s.Steps[0].Trained.End
	}, func(l data.Label) bool { return l == data.ObservationLabel })
}

// filled is [Plan.Trained] with steps of that index for the wanted tokens, from the start that each sequence is given.
func (p *Plan) filled(index int, start func(i int, s *data.Sequence) int, wanted func(data.Label) bool) ([]*data.Sequence, error) {
	sequences, stretches, err := p.sequences("")
	for i, s := range sequences {
		from := max(1, start(i, s))
		addStretches(s, stretches[i])
		s.FillGaps(index, from, wanted)
	}
	return sequences, err
}
