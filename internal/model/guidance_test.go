package model

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/gomlx/go-xla/pkg/pjrt"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/testkit/golden"
)

// guidedGolden is testdata/golden/guidance.json.
type guidedGolden struct {
	Sharpen            float32
	Strength           float64
	Prompt             []int32
	Contrasts, Choices [][]int32
	Cases              []guidedCase
}

type guidedCase struct {
	Margin            float64
	Scores            []float64
	Free, Constrained struct {
		IDs   []int32
		First map[int32]float64
	}
}

func TestGuidanceEqualsPyTorch(t *testing.T) {
	var file guidedGolden
	if err := json.Unmarshal(golden.Must(os.ReadFile(golden.Path("testdata", "golden", "guidance.json"))), &file); err != nil {
		t.Fatal(err)
	}
	for _, want := range []guidedCase{file.Cases[0], file.Cases[1]} { // without a margin, and with one
		onEitherDevice(t, "qwen3", func(t *testing.T, m *Model) { testGuidance(t, m, file, want) })
	}
}

func testGuidance(t *testing.T, m *Model, file guidedGolden, want guidedCase) {
	norm := slices.Clone(device.Download[float32](m.device, m.Weights["model.norm.weight"]))
	for i := range norm {
		norm[i] *= file.Sharpen
	}
	m.Weights["model.norm.weight"] = device.Upload(m.device, norm, len(norm))

	ctx, alive := t.Context(), pjrt.BuffersAlive()
	plain := Request{Cache: &Cache{}, Prompt: file.Prompt}
	r := Request{Cache: &Cache{}, Prompt: file.Prompt, Rand: rand.New(rand.NewPCG(1, 2))}
	r.Guidance = Guidance{Strength: file.Strength, Margin: want.Margin}
	for _, prompt := range file.Contrasts {
		r.Guidance.Contrasts = append(r.Guidance.Contrasts, Contrast{Prompt: prompt})
	}
	s := Sampling{MaxTokens: len(want.Free.IDs)}
	unguided := golden.Must(m.Generate(ctx, []Request{plain}, s))[0]
	for _, r.Draft = range [][]int32{nil, want.Free.IDs, slices.Concat(want.Free.IDs[:7], count(20, 5)), unguided} {
		got := golden.Must(m.Generate(ctx, []Request{plain, r}, s))
		if !slices.Equal(got[0], unguided) || !slices.Equal(got[1], want.Free.IDs) || slices.Equal(got[0], got[1]) {
			t.Errorf("with the draft %v, wrote %v, want %v and %v", r.Draft, got, unguided, want.Free.IDs)
		}
	}
	own := func(text []int32) []int32 { return unguided[len(text)-len(file.Prompt):][:1] }
	for where, next := range map[string]func(text []int32) []int32{
		"nowhere":                  func([]int32) []int32 { return nil },
		"at the model's own alone": own,
		"at all but that": func(text []int32) []int32 {
			return slices.DeleteFunc(count(0, m.config.Vocabulary), func(token int32) bool { return token == own(text)[0] })
		},
	} {
		limited := r
		limited.Guidance.Among = &Names{Next: next}
		if got := golden.Must(m.Generate(ctx, []Request{limited}, s))[0]; !slices.Equal(got, unguided) {
			t.Errorf("guided %s, wrote %v, want the model's own %v", where, got, unguided)
		}
	}
	for name, first := range map[string]map[int32]float64{"free": want.Free.First, "constrained": want.Constrained.First} {
		if r.Choices = nil; name == "constrained" {
			r.Choices = file.Choices
		}
		for range 10 { // hot enough for unlikely tokens to be drawn, though never one under the floor
			got := golden.Must(m.Sample(ctx, []Request{r}, Sampling{Temperature: 1000, MaxTokens: 1}))[0]
			if _, plausible := first[got.IDs[0]]; !plausible {
				t.Errorf("%s: drew the implausible token %d", name, got.IDs[0])
			}
		}
		var tempered []float32
		for _, logProb := range first {
			tempered = append(tempered, float32(logProb/10))
		}
		got := golden.Must(m.Sample(ctx, []Request{r}, Sampling{Temperature: 10, MaxTokens: 1}))[0]
		golden.Near(t, name, float64(got.LogProbs[0]), first[got.IDs[0]]/10-float64(logSumExp(tempered)), 1e-3)
	}

	r.Choices, plain.Choices = file.Choices, file.Choices
	if got := golden.Must(m.Generate(ctx, []Request{r}, s))[0]; !slices.Equal(got, want.Constrained.IDs) {
		t.Errorf("constrained decoding wrote %v, want %v", got, want.Constrained.IDs)
	}
	for i, score := range m.scoreChoices(ctx, []Request{plain, r})[1] {
		golden.Near(t, "a choice's score", float64(score), want.Scores[i], 2e-3)
	}
	best := file.Choices[slices.Index(want.Scores, slices.Max(want.Scores))]
	if got := golden.Must(m.Rank(ctx, []Request{r}, s))[0]; !slices.Equal(got, best) {
		t.Errorf("ranking picked %v, want %v", got, best)
	}
	r.Cache.Free()
	plain.Cache.Free()
	if left := pjrt.BuffersAlive() - alive; left > 0 {
		t.Errorf("%d buffers are left", left)
	}
}

// The values that go up to the device are a fixed number for each token that is read, or scored.
func TestContrastsReadOnlyWhatFollowsTheTask(t *testing.T) {
	m := load(t, golden.Model("qwen3"))
	play := func(contrasts int) (up int) {
		r := Request{Cache: &Cache{}, Choices: [][]int32{count(5, 4), count(9, 4)}}
		defer r.Cache.Free()
		for step := 1; step <= 4; step++ {
			under := func(task int32) []int32 { return slices.Concat(count(10, 128), []int32{task}, count(10, 32*step)) }
			r.Prompt, r.Guidance = under(3), Guidance{Strength: 1}
			for k := range contrasts {
				r.Guidance.Contrasts = append(r.Guidance.Contrasts, Contrast{Prompt: under(int32(4 + k))})
			}
			moved, _ := crossing(m, func() { golden.Must(m.Rank(t.Context(), []Request{r}, Sampling{})) })
			up += moved
		}
		return up
	}
	// About half of what plain play reads comes before the task, so two contrasts double it.
	if ratio := float64(play(2)) / float64(play(0)); ratio < 1.5 || ratio > 2.2 {
		t.Errorf("two contrasts cost %.2f times plain play", ratio)
	}
}
