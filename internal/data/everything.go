package data

import "slices"

// Everything is Sequences(""), with a step of [NoResponse] for each stretch around the responses, so that every token
// is trained. Turns whose flag is off stay untrained, as does the prompt of a completion. What a later
// sequence of the episode shows again is not trained again.
func (p *Plan) Everything() ([]*Sequence, error) {
	sequences, err := p.Sequences("")
	e := p.episode.whole()
	flagged := slices.ContainsFunc(e.turns, func(t turn) bool { return t.isResponse() && !t.trained })
	for i, s := range sequences {
		from := max(1, s.fresh[0])
		switch {
		case i == 0 && e.paired:
			from = s.Steps[0].Trained.Start
		case i == 0:
			from = 1
		}
		s.fillGaps(NoResponse, from, func(l label) bool { return !flagged || l != responseLabel })
	}
	return sequences, err
}

// WithObservations is Sequences(""), with a step of [Observed] for each stretch of observation after the first trained
// response. The task, instructions, lists of actions and the template's own tokens are no part of an observation.
func (p *Plan) WithObservations() ([]*Sequence, error) {
	sequences, err := p.Sequences("")
	for i, s := range sequences {
		from := s.fresh[0]
		if i == 0 {
			from = s.Steps[0].Trained.End
		}
		s.fillGaps(Observed, max(1, from), func(l label) bool { return l == observationLabel })
	}
	return sequences, err
}
