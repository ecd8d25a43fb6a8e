package data

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestEachNodeSeesExactlyItsOwnPrefixUnderItsOwnBias(t *testing.T) {
	flag.Set("rapid.seed", "1")
	flag.Set("rapid.checks", "500")
	span := rapid.Custom(func(t *rapid.T) Span {
		return Span{rapid.IntRange(-1, 9).Draw(t, "start"), rapid.IntRange(-1, 9).Draw(t, "end")}
	})
	values := rapid.SampledFrom([]float32{float32(math.Inf(-1)), 1, 0})
	rapid.Check(t, func(t *rapid.T) {
		var sequences []*Sequence
		var texts [][]string // each token with its bias
		prefixes := map[string]bool{}
		for _, ids := range rapid.SliceOfN(rapid.SliceOfN(rapid.Int32Range('a', 'b'), 2, 8), 0, 8).Draw(t, "ids") {
			bias := Bias{Spans: rapid.SliceOfN(span, 0, 2).Draw(t, "spans"), Value: values.Draw(t, "value")}
			var text []string
			for at, id := range ids {
				if at > 0 {
					prefixes[fmt.Sprint(text)] = true
				}
				text = append(text, fmt.Sprint(id, bias.at(at)))
			}
			sequences, texts = append(sequences, &Sequence{IDs: ids, Bias: bias, Steps: []Step{{Trained: Span{1, len(ids)}}}}),
				append(texts, text)
		}
		tree := Pack(sequences)
		if len(tree.Tokens) != len(prefixes) {
			t.Fatalf("%d nodes for %d distinct prefixes", len(tree.Tokens), len(prefixes))
		}

		targets := tree.Targets
		for i, s := range sequences {
			for at := 1; at < len(s.IDs); at, targets = at+1, targets[1:] {
				node := targets[0].Node
				var seen []string
				for j := range node + 1 {
					if node < tree.End[j] {
						seen = append(seen, fmt.Sprint(tree.Tokens[j], tree.Bias[j]))
					}
				}
				if !slices.Equal(seen, texts[i][:at]) || tree.Positions[node] != int32(at-1) || targets[0].Token != s.IDs[at] {
					t.Fatalf("token %d of %q is predicted as %d from %q, at position %d", at, texts[i], targets[0].Token, seen,
						tree.Positions[node])
				}
			}
		}
	})
}
