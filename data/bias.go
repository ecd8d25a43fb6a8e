package data

import "slices"

// Bias is added to the attention logits of chosen tokens, in every layer and head, whichever token looks at them,
// they themselves included. A token that is left nothing to look at attends to nothing. The zero Bias is none.
type Bias struct {
	Spans []Span  // the tokens; one that several spans hold is biased once
	Value float32 // finite, or -Inf to knock them out

	// Boost is added besides on the tokens of Task. It is how the model always reads, where Value is a probe's doing.
	Task  []Span
	Boost float32
}

// at is the bias on one token.
func (b Bias) at(token int) (bias float32) {
	holds := func(s Span) bool { return s.Start <= token && token < s.End }
	if slices.ContainsFunc(b.Spans, holds) {
		bias = b.Value
	}
	if slices.ContainsFunc(b.Task, holds) {
		bias += b.Boost
	}
	return bias
}

// agreeing is how many of the first n tokens come before any on which the two biases differ.
func (b Bias) agreeing(other Bias, n int) int {
	for _, s := range slices.Concat(b.Spans, other.Spans, b.Task, other.Task) {
		for _, edge := range []int{max(s.Start, 0), max(s.End, 0)} {
			if edge < n && b.at(edge) != other.at(edge) {
				n = edge
			}
		}
	}
	return n
}
