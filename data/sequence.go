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

// String is the region's name in metrics and stored files.
func (r Region) String() string {
	return [...]string{"task", "actions", "style", "observation", "history", "other"}[r]
}

// Label is what tables and reports call the region.
func (r Region) Label() string {
	return [...]string{"task", "tools", "system prompt", "observation", "history", "other"}[r]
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
	Tie     bool // Trained is one of two tokens that are trained at the same place, so it is no response to get right
}

// Sequence is an episode, or a window of one, as the model reads it.
type Sequence struct {
	IDs   []int32
	Steps []Step
	Bias  Bias // its spans index IDs

	Labels []Label  // one for each token
	Fresh  []int    // for each step, the token at which its current observation starts
	Starts []Marker // where the text passes to another of the episode's steps, in order
}

// A Marker says that the tokens from At on belong to the response of that index, or to what it answers.
type Marker struct{ At, Index int }

// Regions gives the region of each token of IDs[:Steps[step].Trained.End], as that step sees it.
// A step that is no response sees them as the response before it does.
// In a sequence without labels, every token is [Other].
func (s *Sequence) Regions(step int) []Region {
	regions := make([]Region, s.Steps[step].Trained.End)
	for step > 0 && s.Steps[step].Index < 0 {
		step--
	}
	trained := s.Steps[step].Trained
	for i := range regions {
		regions[i] = Other
		if i < trained.Start && s.Labels != nil {
			regions[i] = s.Labels[i].region(i >= s.Fresh[step])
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
	back, starts, index := make([]uint8, len(regions)), s.Starts, 0
	for at, region := range regions {
		for ; len(starts) > 0 && starts[0].At <= at; starts = starts[1:] {
			index = starts[0].Index
		}
		switch {
		case region != History:
		case s.Labels[at].IsPast():
			back[at] = uint8(s.Labels[at]-pastLabel) + 1
		default:
			back[at] = uint8(min(max(s.Steps[step].Index-index, 1), MaxBack))
		}
	}
	return back
}

// Only returns the sequence with just the steps to keep, ending with the last of them. It is nil if there is none.
func (s *Sequence) Only(keep func(Step) bool) *Sequence {
	kept := &Sequence{Bias: s.Bias, Labels: s.Labels, Starts: s.Starts}
	for i, step := range s.Steps {
		if !keep(step) {
			continue
		}
		kept.IDs, kept.Steps = s.IDs[:step.Trained.End], append(kept.Steps, step)
		if s.Fresh != nil {
			kept.Fresh = append(kept.Fresh, s.Fresh[i])
		}
	}
	if kept.Steps == nil {
		return nil
	}
	return kept
}

// A Label is what a token is, whichever step looks at it. The lowest label that a token overlaps wins.
type Label uint8

// The labels.
const (
	TaskLabel Label = iota
	SchemaLabel
	ListLabel
	StyleLabel
	ObservationLabel
	ResponseLabel
	pastLabel     // the first of MaxBack labels for a stepwise prompt's history, whose steps share one turn
	TemplateLabel = pastLabel + MaxBack
)

// PastStep is the label of a step that a stepwise prompt shows.
func PastStep(back int) Label { return pastLabel + Label(min(back, MaxBack)-1) }

// IsPast reports whether the label is a [PastStep].
func (l Label) IsPast() bool { return pastLabel <= l && l < TemplateLabel }

// region is how a step sees the label; current says that the token comes after the last response.
func (l Label) region(current bool) Region {
	switch {
	case l == TemplateLabel:
		return Other
	case l >= ResponseLabel, !current && (l == ListLabel || l == ObservationLabel):
		return History
	}
	return [...]Region{Task, Actions, Actions, Style, Observation}[l]
}

// The [Step.Index] of a stretch that is trained though it is no response. It has no ratio and no action.
const (
	NoResponse = -1 // any other text, when the loss is on every token
	Observed   = -2 // an observation that the model learns to predict
)

// FillGaps adds steps of that index for the wanted tokens, from that one on, that no step trains.
func (s *Sequence) FillGaps(index, from int, wanted func(Label) bool) {
	steps, fresh := s.Steps, s.Fresh
	s.Steps, s.Fresh = nil, nil
	fill := func(to int) {
		for ; from < to; from++ {
			switch last := len(s.Steps) - 1; {
			case !wanted(s.Labels[from]):
			case last >= 0 && s.Steps[last].Index == index && s.Steps[last].Trained.End == from:
				s.Steps[last].Trained.End++
			default:
				s.Steps, s.Fresh = append(s.Steps, Step{Index: index, Trained: Span{from, from + 1}}), append(s.Fresh, from)
			}
		}
	}
	for i, step := range steps {
		fill(step.Trained.Start)
		s.Steps, s.Fresh, from = append(s.Steps, step), append(s.Fresh, fresh[i]), step.Trained.End
	}
	fill(len(s.IDs))
}

// Responses returns the sequence with only the steps that are responses.
func (s *Sequence) Responses() *Sequence {
	return s.Only(func(step Step) bool { return step.Index >= 0 })
}
