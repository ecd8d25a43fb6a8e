package model

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gomlx/go-xla/pkg/pjrt"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestAGPUsScoresAndGradientsEqualPEFTsInEveryFamily(t *testing.T) {
	for _, family := range golden.Families() {
		m, g := loadSource(t, adapted(family)), golden.Read(t, "lora-"+family)
		m.asOnGPU()
		sequences, want := stepsOf(g)
		grads := golden.Must(m.Zeros())
		for i, got := range differentiate(m, grads, slices.Repeat([]float32{-1 / float32(len(want))}, len(want)), sequences...) {
			golden.Near(t, fmt.Sprint(family, ": target ", i), float64(got), want[i], 2e-5)
		}
		for name, want := range g.Gradients {
			if d := apart(device.Download[float32](m.device, grads[name]), want); !(d < 2e-5) {
				t.Errorf("%s: the gradient of %s differs by %g", family, name, d)
			}
		}
	}
}

func TestAGPUDropsAndDecodesUnderAnAdapterAsACPUDoes(t *testing.T) {
	var results [][][]float32
	for _, gpu := range []bool{false, true} {
		m := loadSource(t, adapted("qwen3"))
		if m.recompute = true; gpu {
			m.asOnGPU()
		}
		m.SetDropout(0.25, 1, 7)
		alive, grads, requests := pjrt.BuffersAlive(), golden.Must(m.Zeros()), episodes(t, 1, 3)
		results = append(results, [][]float32{
			differentiate(m, grads, []float32{1, 2, 3}, sequence(3, count(10, 40)...)), flatten(m, grads),
			golden.Must(m.Sample(t.Context(), requests, Sampling{Temperature: 1, MaxTokens: 4}))[0].LogProbs,
		})
		grads.Free()
		if requests[0].Cache.Free(); pjrt.BuffersAlive() > alive {
			t.Errorf("%d buffers are left", pjrt.BuffersAlive()-alive)
		}
	}
	for i, name := range []string{"scores", "gradients", "the drawn tokens' log-probabilities"} {
		if d := apart(results[1][i], results[0][i]); !(d < 1e-5) {
			t.Errorf("%s differ by %g", name, d)
		}
	}
}

func TestAGPUDrawsWhatACPUDoes(t *testing.T) {
	cpu, gpu := load(t, golden.Model("qwen3")), load(t, golden.Model("qwen3"))
	gpu.asOnGPU()
	for _, c := range []struct {
		Sampling
		guided bool
	}{
		{Sampling{Temperature: 1}, false}, {Sampling{Temperature: 1e-60}, false}, {Sampling{Temperature: 0.7, TopK: 5}, false},
		{Sampling{Temperature: 0.2, TopP: 0.6}, false}, {Sampling{Temperature: 2, TopK: 1000, TopP: 0.3}, false},
		{Sampling{Temperature: 0.5, TopK: 30}, true},
	} {
		sample := func(m *Model) []Response {
			requests := episodes(t, 3, 5)
			for i := range requests {
				for k := 0; c.guided && k < i; k++ { // none, one and two contrasts in one batch
					requests[i].Guidance = Guidance{Strength: 2, Contrasts: append(requests[i].Guidance.Contrasts, Contrast{Prompt: count(50+k, 4)})}
				}
				defer requests[i].Cache.Free()
			}
			c.MaxTokens = 6
			return golden.Must(m.Sample(t.Context(), requests, c.Sampling))
		}
		want := sample(cpu)
		for i, got := range sample(gpu) {
			if !slices.Equal(got.IDs, want[i].IDs) || !(apart(got.LogProbs, want[i].LogProbs) < 1e-5) {
				t.Errorf("%+v: drew %+v, want %+v", c, got, want[i])
			}
			golden.Near(t, "the entropy", got.Entropy, want[i].Entropy, 1e-4)
		}
	}

	broken := slices.Repeat([]float32{float32(math.NaN())}, gpu.config.width)
	gpu.Weights["model.norm.weight"] = device.Upload(gpu.device, broken, len(broken))
	for _, s := range []Sampling{{MaxTokens: 1}, {Temperature: 1, MaxTokens: 1}, {Temperature: 1, TopK: 5, MaxTokens: 1}} {
		if _, err := gpu.Sample(t.Context(), episodes(t, 1, 3), s); err == nil || !strings.Contains(err.Error(), "not finite") {
			t.Errorf("%+v: NaN logits gave the error %v", s, err)
		}
	}
}

func TestATokenRewritesOnlyItsOwnRowOfThePool(t *testing.T) {
	m, requests := load(t, golden.Model("qwen3")), episodes(t, 2, 3)
	m.asOnGPU()
	writeOne(t, m, requests, Sampling{})
	memory := m.device.View(m.pool.layers[1])
	before, width := slices.Clone(memory), m.pool.layers[1].Shape().Dim(1)
	writeOne(t, m, requests, Sampling{})
	if &m.device.View(m.pool.layers[1])[0] != &memory[0] {
		t.Fatal("the pool was copied")
	}
	for slot := range m.pool.holders {
		own := int32(slot) == requests[0].Cache.lease.slots[3] || int32(slot) == requests[1].Cache.lease.slots[3]
		if same := slices.Equal(memory[slot*width:][:width], before[slot*width:][:width]); same == own {
			t.Errorf("slot %d: unchanged is %t", slot, same)
		}
	}
}

func TestCachesStartAgainAfterAFailedKernelHasTakenThePool(t *testing.T) {
	m, s := load(t, golden.Model("qwen3")), Sampling{MaxTokens: 3}
	m.asOnGPU()
	requests := episodes(t, 2, 3)
	want := golden.Must(m.Generate(t.Context(), requests, s))

	name := layerPrefix(1) + "mlp.up_proj.weight"
	sound := m.Weights[name]
	m.Weights[name] = m.zerosLike(sound)
	device.Free(m.Weights[name])
	if _, err := m.Generate(t.Context(), requests[:1], s); err == nil || m.pool.layers != nil {
		t.Fatalf("a freed weight gave the error %v, and the pool has %d layers", err, len(m.pool.layers))
	}
	m.Weights[name] = sound
	fork := requests[1].Cache.Fork()
	if got := golden.Must(m.Generate(t.Context(), requests, s)); !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %v, want %v", got, want)
	}
	if fork.Free(); len(m.pool.holders)-len(m.pool.free) != 2*5 {
		t.Errorf("%d of %d slots are free, with two caches of five tokens", len(m.pool.free), len(m.pool.holders))
	}
}

func TestAGrowingPoolHasFewSizesToCompileFor(t *testing.T) {
	m := Config{layers: 30, kvHeads: 3, headDim: 64}.Outline(OptionsFor(true, nil)) // the keys of SmolLM2-135M
	var tiles []int
	for tokens := 1; tokens < 190_000; tokens += 1000 {
		tiles = append(tiles, m.poolSlots(tokens)/m.tileSize)
	}
	if tiles = slices.Compact(tiles); !slices.Equal(tiles, []int{96, 128, 192}) {
		t.Errorf("the pool has %v tiles", tiles)
	}
}
