package model

// An adapter may also train the rows of a few tokens in the embedding and the head, which PEFT calls trainable_token_indices.
//
// A base model needs that to learn a chat format. Pretraining never shows it the token that ends a turn, so that token's row in the
// head ends up all but equal to those of the other unused tokens. Whatever the hidden state, they are then equally likely, and no
// change to the layers below can make the model choose the right one.

import (
	"fmt"
	"slices"

	"github.com/gomlx/gomlx/pkg/core/dtypes"
	. "github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/gomlx/gomlx/pkg/core/shapes"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/model/weights"
)

const (
	embeddingModule = "model.embed_tokens"
	headModule      = "lm_head"

	// tokenRows ends the name of a module's trained rows, [tokens, width]. Despite PEFT's name they replace the base's rows.
	tokenRows = ".token_adapter.trainable_tokens_delta"
)

// tokensOf lists the tokens whose rows the adapter trains in a module.
func (l *LoRA) tokensOf(module string) []int32 {
	switch module {
	case embeddingModule:
		return l.EmbeddingTokens
	case headModule:
		return l.HeadTokens
	}
	return nil
}

// nearRows is the distance, as a share of a row's length, within which another row all but coincides with it.
// From <|im_end|> to its nearest row it is 0.014 in SmolLM2-135M, and 0.14 in the Instruct model that was made of that.
const nearRows = 0.05

// Untrained returns those of the tokens that the model can't tell from some other token, since their rows in the head nearly coincide.
func (s *Source) Untrained(tokens []int32) (untrained []int32, err error) {
	c := s.Config
	err = s.withTensors(func(stored storedTensors) error {
		head, other := stored[c.headModule()+".weight"], make([]float32, c.width)
		rows := map[int32][]float32{}
		for _, token := range tokens {
			if int(token) < c.Vocabulary {
				rows[token] = make([]float32, c.width)
				weights.Widen(rows[token], head, int(token)*c.width)
			}
		}
		limits := map[int32]float32{}
		for token, row := range rows {
			limits[token] = max(nearRows*blas32.Nrm2(blas32.Vector{N: len(row), Inc: 1, Data: row}), 1e-6) // unused rows may be all but 0
		}
		for otherToken := range c.Vocabulary {
			weights.Widen(other, head, otherToken*c.width)
			for token, row := range rows {
				if int(token) != otherToken && within(row, other, limits[token]) {
					untrained = append(untrained, token)
					delete(rows, token)
				}
			}
		}
		return nil
	})
	slices.Sort(untrained)
	return untrained, err
}

// within reports whether two rows are at most that distance apart.
func within(a, b []float32, distance float32) bool {
	left := distance * distance
	for i := range a {
		if left -= (a[i] - b[i]) * (a[i] - b[i]); left < 0 {
			return false
		}
	}
	return true
}

// headModule names the module whose weight makes the logits.
func (c Config) headModule() string {
	if c.tied {
		return embeddingModule
	}
	return headModule
}

// fitTokens checks an adapter's tokens against the model. Where the head is tied to the embedding, that has the rows of both.
func (c Config) fitTokens(l *LoRA) error {
	if c.tied && l.HeadTokens != nil && !slices.Equal(l.HeadTokens, l.EmbeddingTokens) {
		return fmt.Errorf("trainable_token_indices differs between lm_head and embed_tokens, which the base ties; %s", mergeAdvice)
	}
	if c.tied {
		l.HeadTokens = nil
	}
	for _, tokens := range [][]int32{l.EmbeddingTokens, l.HeadTokens} {
		for i, token := range tokens {
			if token < 0 || int(token) >= c.Vocabulary || slices.Contains(tokens[:i], token) {
				return fmt.Errorf("trainable_token_indices has %d twice, or outside the base's vocabulary of %d", token, c.Vocabulary)
			}
		}
	}
	return nil
}

// copyTokenRows starts a new adapter's rows as the base's, so that it changes nothing yet.
func (s *Source) copyTokenRows(a *adapter) error {
	return s.withTensors(func(stored storedTensors) error {
		for _, module := range []string{embeddingModule, headModule} {
			for _, token := range a.tokensOf(module) {
				row := make([]float32, a.width)
				weights.Widen(row, stored[module+".weight"], int(token)*a.width)
				a.values[module+tokenRows] = append(a.values[module+tokenRows], row...)
			}
		}
		return nil
	})
}

// trainedLogits is what trained rows add to the logits [rows, vocabulary] that a module's frozen weight makes of x.
// As a difference it is exactly 0 for a new adapter, whose scores then have the bits of its base's.
func (b *builder) trainedLogits(module string, x *Node) *Node {
	frozen, tokens := b.weights[module+".weight"], Const(x.Graph(), b.tokens)
	change := Sub(b.weights[module+tokenRows], StopGradient(Gather(frozen, InsertAxes(tokens, -1))))
	return b.product(b.product(x, 1, change, 1), 1, OneHot(tokens, b.config.Vocabulary, dtypes.Float32), 0)
}

// embedTrained replaces, in a tile's embeddings x, those of the tokens that have trained rows. It frees x.
func (m *Model) embedTrained(x, tokens device.Array) device.Array {
	rows := m.Weights[embeddingModule+tokenRows]
	if rows == nil {
		return x
	}
	defer device.Free(x)
	return m.run(fmt.Sprint("embed trained ", m.adapter.EmbeddingTokens), func(in []*Node) []*Node {
		return []*Node{splice(in[0], in[1], m.trainedRowOf(in[2]))}
	}, x, rows, tokens)[0]
}

// embedTrainedBackward adds a tile's part to the gradient of the embedding's trained rows, if it has any.
func (m *Model) embedTrainedBackward(tokens, dx device.Array, grads Tensors) {
	sum := grads[embeddingModule+tokenRows]
	if sum == nil {
		return
	}
	defer device.Free(sum)
	name := fmt.Sprint("embed trained backward ", m.adapter.EmbeddingTokens)
	grads[embeddingModule+tokenRows] = m.run(name, func(in []*Node) []*Node {
		sum, tokens, dx := in[0], in[1], m.withoutPadding(in[1], in[2])
		rows := m.trainedRowOf(tokens)
		dx = Where(IsNonNegative(rows), dx, ZerosLike(dx))
		return []*Node{ScatterSum(sum, InsertAxes(MaxScalar(rows, 0), -1), dx, false, false)}
	}, sum, tokens, dx)[0]
}

// trainedRowOf gives each token's place among the embedding's trained rows, or -1.
func (m *Model) trainedRowOf(tokens *Node) *Node {
	match := Equal(InsertAxes(tokens, -1), InsertAxes(Const(tokens.Graph(), m.adapter.EmbeddingTokens), 0))
	places := Iota(tokens.Graph(), shapes.Make(dtypes.Int32, match.Shape().Dimensions...), 1)
	return MinusOne(MaskedReduceSum(OnePlus(places), match, 1))
}
