package data

import "slices"

// The [Step.Index] of a stretch that is trained though it is no response. It has no ratio and no action.
const (
	NoResponse = -1 // from [Plan.Everything]
	Observed   = -2 // from [Plan.WithObservations]
)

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

// fillGaps adds steps of that index for the wanted tokens, from that one on, that no step trains.
func (s *Sequence) fillGaps(index, from int, wanted func(label) bool) {
	steps, fresh := s.Steps, s.fresh
	s.Steps, s.fresh = nil, nil
	fill := func(to int) {
		for ; from < to; from++ {
			switch last := len(s.Steps) - 1; {
			case !wanted(s.labels[from]):
			case last >= 0 && s.Steps[last].Index == index && s.Steps[last].Trained.End == from:
				s.Steps[last].Trained.End++
			default:
				s.Steps, s.fresh = append(s.Steps, Step{Index: index, Trained: Span{from, from + 1}}), append(s.fresh, from)
			}
		}
	}
	for i, step := range steps {
		fill(step.Trained.Start)
		s.Steps, s.fresh, from = append(s.Steps, step), append(s.fresh, fresh[i]), step.Trained.End
	}
	fill(len(s.IDs))
}

// Responses returns the sequence with only the steps that are responses.
func (s *Sequence) Responses() *Sequence {
	return s.Only(func(step Step) bool { return step.Index >= 0 })
}
