package model

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/testkit/golden"
)

// crossing is how many values go up to the device, and come down, while do runs.
func crossing(m *Model, do func()) (up, down int) {
	upBefore, downBefore := m.device.Moved()
	do()
	upAfter, downAfter := m.device.Moved()
	return int(upAfter-upBefore) / 4, int(downAfter-downBefore) / 4
}

func TestATrainingPassMovesOnlyItsTokensAndTheirScores(t *testing.T) {
	m := load(t, golden.Model("qwen3"))
	m.asOnGPU()
	const tokens, targets = 64, 16 // whole tiles, and one whole group of the head's, all in the last tile
	up, down := crossing(m, func() {
		grads := golden.Must(m.Zeros())
		defer grads.Free()
		differentiate(m, grads, slices.Repeat([]float32{1}, targets), sequence(targets, count(10, tokens+1)...))
	})
	// A token has its id, node, position, end and rope angles; a target its id, place and cotangent, and then its score and the likeliest token.
	if wantUp, wantDown := tokens*(4+m.config.headDim)+3*targets, 2*targets; up != wantUp || down != wantDown {
		t.Errorf("%d values went up and %d down, want %d and %d", up, down, wantUp, wantDown)
	}
}

func TestDecodingFetchesOnlyTheLogitsThatItDrawsAmong(t *testing.T) {
	m := load(t, golden.Model("qwen3"))
	m.asOnGPU()
	for name, c := range map[string]struct {
		temperature float64
		choices     [][]int32
		down        int
	}{
		"greedy":      {0, nil, 2 * m.headRows()},
		"constrained": {1, [][]int32{{5}, {9}}, 16 * m.headRows()},
		"free":        {1, nil, m.config.Vocabulary},
	} {
		r := Request{Cache: &Cache{}, Prompt: count(10, 3), Choices: c.choices, Rand: rand.New(rand.NewPCG(1, 2))}
		up, down := crossing(m, func() {
			golden.Must(m.Sample(t.Context(), []Request{r}, Sampling{Temperature: c.temperature, MaxTokens: 1}))
		})
		r.Cache.Free()
		// Beside a tile's own, a few lists of places; no page of keys and no hidden states.
		most := m.tileSize*(4+m.config.headDim+5) + 3*blockRows + 2*m.headRows()
		if c.choices != nil {
			most += c.down
		}
		if up > most || down != c.down {
			t.Errorf("%s: %d values went up and %d down, want at most %d, and %d", name, up, down, most, c.down)
		}
	}
}

func TestFreeAndConstrainedRequestsShareABatchOfSeveralGroups(t *testing.T) {
	m := load(t, golden.Model("qwen3"))
	for _, s := range []Sampling{{MaxTokens: 1}, {Temperature: 0.5, MaxTokens: 1}} {
		newRequest := func(i int) Request {
			r := Request{Cache: &Cache{}, Prompt: count(10+i/2, 3), Rand: rand.New(rand.NewPCG(uint64(i), 0))}
			if i%3 == 0 {
				r.Choices = [][]int32{{int32(i)}, {100}, {200}}
			}
			t.Cleanup(r.Cache.Free)
			return r
		}
		var batch []Request
		for i := range 2*m.headRows() + 5 {
			batch = append(batch, newRequest(i))
		}
		for i, got := range golden.Must(m.Generate(t.Context(), batch, s)) {
			if want := golden.Must(m.Generate(t.Context(), []Request{newRequest(i)}, s))[0]; !slices.Equal(got, want) {
				t.Errorf("temperature %g: request %d wrote %v in the batch, and %v alone", s.Temperature, i, got, want)
			}
		}
	}
}

func TestGreedyDecodingTakesTheFirstOfEqualsAndRefusesNaN(t *testing.T) {
	m := load(t, golden.Model("qwen3"))
	values := make([]float32, m.headRows()*m.config.Vocabulary)
	values[7], values[300], values[m.config.Vocabulary+9] = 1, 1, float32(math.NaN())
	tied, broken := &candidates{row: 0}, &candidates{row: 1}
	m.fetchLogits([]*candidates{tied, broken}, device.Upload(m.device, values, m.headRows(), m.config.Vocabulary), true)
	if _, err := (Sampling{}).draw(broken.logits, nil); err == nil || tied.tokens[0] != 7 {
		t.Errorf("of tokens 7 and 300 it took %v, and a NaN gave the error %v", tied.tokens, err)
	}
	outside := Request{Cache: &Cache{}, Prompt: count(10, 3), Choices: [][]int32{{5}, {1e6}}}
	if _, err := m.Sample(t.Context(), []Request{outside}, Sampling{}); err == nil {
		t.Error("a choice outside the vocabulary was scored")
	}
}
