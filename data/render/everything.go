package render

import (
	"slices"

	"github.com/heed/heed/data"
)

// Everything is Sequences(""), with a step of [NoResponse] for each stretch around the responses, so that every token
// is trained. Turns whose flag is off stay untrained, as does the prompt of a completion. What a later
// sequence of the episode shows again is not trained again.
func (p *Plan) Everything() ([]*data.Sequence, error) {
	sequences, err := p.Sequences("")
	e := p.episode.Whole()
	flagged := slices.ContainsFunc(e.Turns, func(t data.Turn) bool { return t.IsResponse() && !t.Trained })
	for i, s := range sequences {
		from := max(1, s.Fresh[0])
		switch {
		case i == 0 && e.Paired:
			from = s.Steps[0].Trained.Start
		case i == 0:
			from = 1
		}
		s.FillGaps(data.NoResponse, from, func(l data.Label) bool { return !flagged || l != data.ResponseLabel })
	}
	return sequences, err
}

// WithObservations is Sequences(""), with a step of [Observed] for each stretch of observation after the first trained
// response. The task, instructions, lists of actions and the template's own tokens are no part of an observation.
func (p *Plan) WithObservations() ([]*data.Sequence, error) {
	sequences, err := p.Sequences("")
	for i, s := range sequences {
		from := s.Fresh[0]
		if i == 0 {
			from = s.Steps[0].Trained.End
		}
		s.FillGaps(data.Observed, max(1, from), func(l data.Label) bool { return l == data.ObservationLabel })
	}
	return sequences, err
}
