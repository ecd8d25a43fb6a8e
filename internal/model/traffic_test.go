package model

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gomlx/gomlx/pkg/core/dtypes"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/xla/xlatest"
	"github.com/heed/heed/internal/testkit/golden"
)

// crossing is how many values go up to the device, and come down, while do runs.
func crossing(m *Model, do func()) (up, down int) {
	upBefore, downBefore := m.device.Moved()
	do()
	upAfter, downAfter := m.device.Moved()
	return int(upAfter-upBefore) / 4, int(downAfter-downBefore) / 4
}

// calls is how many kernels run, and how many arrays go up, while do runs. The host waits for each.
func calls(m *Model, do func()) (executions, uploads int) {
	executionsBefore, uploadsBefore := m.device.Calls()
	do()
	executionsAfter, uploadsAfter := m.device.Calls()
	return int(executionsAfter - executionsBefore), int(uploadsAfter - uploadsBefore)
}

// deep is a narrow Qwen3 of 28 layers with random weights, as a GPU runs it.
func deep(t testing.TB) *Model {
	c := golden.Must(parseConfig([]byte(`{"model_type": "qwen3", "num_hidden_layers": 28, "hidden_size": 8, "intermediate_size": 8,
		"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 4, "tie_word_embeddings": true, "vocab_size": 200}`)))
	m := newModel(xlatest.Device(t), c, OptionsFor(true, nil))
	m.Weights = Tensors{}
	for w := range c.eachWeight {
		m.Weights[w.name] = device.Upload(m.device, normalLogits(w.size(), 0.5), w.dims...)
	}
	t.Cleanup(m.Weights.Free)
	return m
}

// episodes are requests with prompts of that length that share nothing.
func episodes(t testing.TB, n, length int) []Request {
	requests := make([]Request, n)
	for i := range requests {
		requests[i] = Request{Cache: &Cache{}, Prompt: count(i, length), Rand: rand.New(rand.NewPCG(uint64(i), 0))}
		t.Cleanup(requests[i].Cache.Free)
	}
	return requests
}

// writeOne has each request's prompt grow by the token that follows it.
func writeOne(t testing.TB, m *Model, requests []Request, s Sampling) {
	s.MaxTokens = 1
	for i, ids := range golden.Must(m.Generate(t.Context(), requests, s)) {
		requests[i].Prompt = append(requests[i].Prompt, ids...)
	}
}

// The counts depend on a length only through its number of tiles, so tiles and lengths here are a 32nd of a GPU's.
func TestAGPUWaitsForFewExecutions(t *testing.T) {
	const scale = 32
	m, s := deep(t), Sampling{Temperature: 1, TopK: 20, TopP: 0.9}
	m.tileSize /= scale

	t.Run("a prompt", func(t *testing.T) {
		// Making the pool is 29 of them, each of the five tiles 6, and the draw 3.
		if got, _ := calls(m, func() { writeOne(t, m, episodes(t, 1, 4200/scale), s) }); got != 62 {
			t.Errorf("4,200 tokens took %d executions", got)
		}
	})
	for _, c := range []struct{ episodes, context int }{{32, 4}, {9, 4}, {9, 24}} {
		t.Run("a token", func(t *testing.T) {
			requests := episodes(t, c.episodes, c.context)
			writeOne(t, m, requests, s)
			if executions, uploads := calls(m, func() { writeOne(t, m, requests, s) }); executions != 9 || uploads != 7 {
				t.Errorf("%+v: %d executions and %d uploads", c, executions, uploads)
			}
		})
	}
	t.Run("caches in bf16", func(t *testing.T) {
		requests := episodes(t, 9, 4)
		got := golden.Must(m.Sample(t.Context(), requests, Sampling{Temperature: 1, TopK: s.TopK, TopP: s.TopP, MaxTokens: 4}))[8]
		d := apart(got.LogProbs, score(m, continuation(requests[8].Prompt, got.IDs, data.Bias{})))
		if dtype := m.pool.layers[0].DType(); dtype != dtypes.BFloat16 || !(d < 1e-3) {
			t.Errorf("they are in %v, and their scores are %g from a tree's", dtype, d)
		}
	})
	grads := golden.Must(m.Zeros())
	defer grads.Free()
	// A layer takes one going forward and one going backward, and one more if it is computed again.
	for _, c := range []struct {
		tiles     int
		recompute bool
		most      int
	}{{1, false, 66}, {4, false, 66}, {1, true, 94}} {
		tokens := c.tiles * m.tileSize
		m.recompute = c.recompute
		got, _ := calls(m, func() {
			differentiate(m, grads, slices.Repeat([]float32{1}, tokens), sequence(tokens, count(10, tokens+1)...))
		})
		if got > c.most*c.tiles {
			t.Errorf("%+v: training took %d executions", c, got)
		}
	}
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
	// A token has its id, position, end, bias and rope angles, and a tile its plan.
	// A target has its id, place and cotangent, and then its score and the likeliest token.
	if wantUp, wantDown := tokens*(4+m.config.headDim)+4*(planSeen+4)+3*targets, 2*targets; up != wantUp || down != wantDown {
		t.Errorf("%d values went up and %d down, want %d and %d", up, down, wantUp, wantDown)
	}
}

func TestDecodingFetchesOnlyItsDrawsOrTheLogitsOfItsChoices(t *testing.T) {
	m := load(t, golden.Model("qwen3"))
	m.asOnGPU()
	for name, c := range map[string]struct {
		temperature float64
		choices     [][]int32
		down        int
	}{
		"greedy":      {0, nil, 4 * 8},
		"constrained": {1, [][]int32{{5}, {9}}, 16 * 8},
		"free":        {1, nil, 4 * 8},
	} {
		r := Request{Cache: &Cache{}, Prompt: count(10, 3), Choices: c.choices, Rand: rand.New(rand.NewPCG(1, 2))}
		up, down := crossing(m, func() {
			golden.Must(m.Sample(t.Context(), []Request{r}, Sampling{Temperature: c.temperature, MaxTokens: 1}))
		})
		r.Cache.Free()
		// A tile of 8, its table of nodes and the draws' settings; no keys and no hidden states.
		most := 8*(2+m.config.headDim+queryColumns+drawColumns) + m.tileSize*(slotColumn+1)
		if c.choices != nil {
			most += c.down
		}
		if up > most || down != c.down {
			t.Errorf("%s: %d values went up and %d down, want at most %d, and %d", name, up, down, most, c.down)
		}
	}
}

func TestFreeAndConstrainedRequestsShareABatchOfSeveralGroups(t *testing.T) {
	onEitherDevice(t, "qwen3", testMixedBatch)
}

func testMixedBatch(t *testing.T, m *Model) {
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
	if err := (Sampling{}).draw(broken.logits, nil).check(); err == nil || tied.tokens[0] != 7 {
		t.Errorf("of tokens 7 and 300 it took %v, and a NaN gave the error %v", tied.tokens, err)
	}
	outside := Request{Cache: &Cache{}, Prompt: count(10, 3), Choices: [][]int32{{5}, {1e6}}}
	if _, err := m.Sample(t.Context(), []Request{outside}, Sampling{}); err == nil {
		t.Error("a choice outside the vocabulary was scored")
	}
}
