package data

// Region says what part of the prompt a token belongs to, as one step sees it.
type Region uint8

// The regions, in order of precedence: a token belongs to the first that it overlaps.
const (
	Task Region = iota
	Actions
	Style
	Observation
	History
	Other
	NumRegions int = iota
)

// String is the region's name in metrics and in `heed inspect`.
func (r Region) String() string {
	return [...]string{"task", "actions", "style", "observation", "history", "other"}[r]
}

// Span is the half-open range of token indices [Start, End).
type Span struct{ Start, End int }

// Len is the number of tokens in the span.
func (s Span) Len() int { return s.End - s.Start }

// Step is one trained response. Its spans index the tokens that are predicted, so each starts at 1 or later.
type Step struct {
	Index   int  // which of the episode's responses this is
	Trained Span // the response and its end-of-turn token
	Ratio   Span // Trained without an opening restatement of the task
	Action  Span // the marked action, or Trained when nothing marks one
}

// Sequence is an episode, or a window of one, as the model reads it.
type Sequence struct {
	IDs   []int32
	Steps []Step
	Bias  Bias // its spans index IDs

	labels []label  // one for each token
	fresh  []int    // for each step, the token at which its current observation starts
	starts []marker // where the text passes to another of the episode's steps, in order
}

// A marker says that the tokens from at on belong to the response of that index, or to what it answers.
type marker struct{ at, index int }

// Regions gives the region of each token of IDs[:Steps[step].Trained.End], as that step sees it.
// A step that is no response sees them as the response before it does. In a sequence that no [Renderer] made, every token is [Other].
func (s *Sequence) Regions(step int) []Region {
	regions := make([]Region, s.Steps[step].Trained.End)
	for step > 0 && s.Steps[step].Index < 0 {
		step--
	}
	trained := s.Steps[step].Trained
	for i := range regions {
		regions[i] = Other
		if i < trained.Start && s.labels != nil {
			regions[i] = s.labels[i].region(i >= s.fresh[step])
		}
	}
	return regions
}

// MaxBack stands for that many steps back, or more.
const MaxBack = 8

// Back gives, for the same tokens as [Sequence.Regions], how many steps back each lies: 1 for the last response and
// the observation that it answered, up to [MaxBack], and 0 outside [History]. Steps that a window leaves out count too.
func (s *Sequence) Back(step int) []uint8 {
	regions := s.Regions(step)
	back, starts, index := make([]uint8, len(regions)), s.starts, 0
	for at, region := range regions {
		for ; len(starts) > 0 && starts[0].at <= at; starts = starts[1:] {
			index = starts[0].index
		}
		switch {
		case region != History:
		case s.labels[at].isPast():
			back[at] = uint8(s.labels[at]-pastLabel) + 1
		default:
			back[at] = uint8(min(max(s.Steps[step].Index-index, 1), MaxBack))
		}
	}
	return back
}

// Only returns the sequence with just the steps to keep, ending with the last of them. It is nil if there is none.
func (s *Sequence) Only(keep func(Step) bool) *Sequence {
	kept := &Sequence{Bias: s.Bias, labels: s.labels, starts: s.starts}
	for i, step := range s.Steps {
		if !keep(step) {
			continue
		}
		kept.IDs, kept.Steps = s.IDs[:step.Trained.End], append(kept.Steps, step)
		if s.fresh != nil {
			kept.fresh = append(kept.fresh, s.fresh[i])
		}
	}
	if kept.Steps == nil {
		return nil
	}
	return kept
}

// A label is what a token is, whichever step looks at it. The lowest label that a token overlaps wins.
type label uint8

const (
	taskLabel label = iota
	schemaLabel
	listLabel
	styleLabel
	observationLabel
	responseLabel
	pastLabel     // the first of MaxBack labels for a stepwise prompt's history, whose steps share one turn
	templateLabel = pastLabel + MaxBack
)

// past is the label of a step that a stepwise prompt shows.
func past(back int) label { return pastLabel + label(min(back, MaxBack)-1) }

func (l label) isPast() bool { return pastLabel <= l && l < templateLabel }

// region is how a step sees the label; current says that the token comes after the last response.
func (l label) region(current bool) Region {
	switch {
	case l == templateLabel:
		return Other
	case l >= responseLabel, !current && (l == listLabel || l == observationLabel):
		return History
	}
	return [...]Region{Task, Actions, Actions, Style, Observation}[l]
}

// The [Step.Index] of a stretch that is trained though it is no response. It has no ratio and no action.
const (
	NoResponse = -1 // from [Plan.Everything]
	Observed   = -2 // from [Plan.WithObservations]
)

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
