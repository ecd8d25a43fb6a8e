package data

import (
	"cmp"
	"slices"
)

// Tree is a set of sequences merged on their common prefixes and laid out depth first, so that shared text is computed once.
// Node j is visible from node i exactly when j <= i < End[j]. Sequences with nothing in common simply lie side by side.
// A prefix is common only as far as its bias is the same too.
type Tree struct {
	Tokens    []int32   // by node
	Positions []int32   // by node: its depth, which is its position in every sequence through it
	End       []int32   // by node: one past its last descendant
	Bias      []float32 // by node: what is added to the attention logits on it

	Sequences []*Sequence
	Paths     [][]int32 // by sequence: the node of each token that some prediction depends on
	Targets   []Target  // every trained token, by sequence, then step, then position
}

// Target is one prediction: Token is to follow the path that ends at Node.
type Target struct{ Node, Token int32 }

// Pack merges the sequences into one tree.
func Pack(sequences []*Sequence) *Tree {
	t := &Tree{Sequences: sequences, Paths: make([][]int32, len(sequences))}

	// Visiting sequences in lexical order is a depth-first walk of their trie.
	order := make([]int, len(sequences))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return sequences[a].compare(sequences[b]) })
	for n, i := range order {
		var shared []int32
		if n > 0 {
			previous := order[n-1]
			shared = t.Paths[previous][:sequences[i].shared(sequences[previous])]
		}
		t.Paths[i] = t.add(sequences[i], shared)
	}

	for i, s := range sequences {
		for _, step := range s.Steps {
			for at := step.Trained.Start; at < step.Trained.End; at++ {
				t.Targets = append(t.Targets, Target{Node: t.Paths[i][at-1], Token: s.IDs[at]})
			}
		}
	}
	return t
}

// add lays out a sequence after the nodes that it shares with the one laid out last, and returns its path.
func (t *Tree) add(s *Sequence, shared []int32) []int32 {
	ids := s.read()
	path := make([]int32, len(ids))
	more := len(ids) - copy(path, shared)
	t.Tokens, t.Positions = slices.Grow(t.Tokens, more), slices.Grow(t.Positions, more)
	t.End, t.Bias = slices.Grow(t.End, more), slices.Grow(t.Bias, more)
	for at := len(shared); at < len(ids); at++ {
		path[at] = int32(len(t.Tokens))
		t.Tokens = append(t.Tokens, ids[at])
		t.Positions = append(t.Positions, int32(at))
		t.End = append(t.End, 0)
		t.Bias = append(t.Bias, s.Bias.at(at))
	}
	for _, node := range path {
		t.End[node] = int32(len(t.Tokens))
	}
	return path
}

// shared is how many tokens the model reads alike in both sequences.
func (s *Sequence) shared(other *Sequence) int {
	a, b, n := s.read(), other.read(), 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return s.Bias.agreeing(other.Bias, n)
}

// compare orders sequences by the first token, or bias on it, in which they differ.
func (s *Sequence) compare(other *Sequence) int {
	a, b, n := s.read(), other.read(), s.shared(other)
	if n == min(len(a), len(b)) {
		return cmp.Compare(len(a), len(b))
	}
	return cmp.Or(cmp.Compare(a[n], b[n]), cmp.Compare(s.Bias.at(n), other.Bias.at(n)))
}

// read is the part of the sequence that the model must read: the last trained token, and what follows it, predict nothing.
func (s *Sequence) read() []int32 {
	if len(s.Steps) == 0 {
		return nil
	}
	return s.IDs[:s.Steps[len(s.Steps)-1].Trained.End-1]
}
