package model

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gomlx/go-xla/pkg/pjrt"
	. "github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/nlpodyssey/safetensors"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/xla/xlatest"
	"github.com/heed/heed/internal/testkit/golden"
)

func adapted(family string) *Source {
	return golden.Must(golden.Must(Open(golden.Model(family))).WithAdapter(golden.Adapter(family)))
}

func loadSource(t *testing.T, s *Source) *Model {
	m := golden.Must(s.Load(t.Context(), xlatest.Device(t), Options{}))
	m.tileSize = 16
	return m
}

func writeFolder(t *testing.T, files map[string]func(io.Writer) error) string {
	dir := t.TempDir()
	for name, writeFile := range files {
		var text bytes.Buffer
		if err := writeFile(&text); err != nil {
			t.Fatal(err)
		}
		write(t, filepath.Join(dir, name), text.Bytes())
	}
	return dir
}

func TestAnAdaptersScoresAndGradientsEqualPEFTs(t *testing.T) {
	for _, family := range golden.Families() { // those of llama3, qwen3 and gemma3 have trained rows
		g, source := golden.Read(t, "lora-"+family), adapted(family)
		sequences, want := stepsOf(g)
		m := loadSource(t, source)
		grads := golden.Must(m.Zeros())
		for what, got := range map[string][]float32{
			"beside its base": differentiate(m, grads, slices.Repeat([]float32{-1 / float32(len(want))}, len(want)), sequences...),
			"saved again":     score(loadSource(t, golden.Must(source.WithAdapter(writeFolder(t, source.Export(m))))), sequences...),
			"merged":          score(loadSource(t, source.Merged()), sequences...),
			"exported":        score(load(t, writeFolder(t, golden.Must(source.Plain(t.Context(), "float32")))), sequences...),
		} {
			for i := range want {
				golden.Near(t, fmt.Sprint(family, ", ", what, ": target ", i), float64(got[i]), want[i], 2e-5)
			}
		}
		if names := slices.Sorted(maps.Keys(g.Gradients)); !slices.Equal(grads.Names(), names) {
			t.Fatalf("%s: there are gradients for %v, and PEFT has them for %v", family, grads.Names(), names)
		}
		for name, want := range g.Gradients {
			if d := apart(device.Download[float32](m.device, grads[name]), want); !(d < 2e-5) {
				t.Errorf("%s: the gradient of %s differs by %g", family, name, d)
			}
		}
	}
}

func TestANewAdapterChangesNothingAndIsDrawnAsPEFTs(t *testing.T) {
	base := golden.Must(Open(golden.Model("llama")))
	draw := func(seed uint64) *Source {
		return golden.Must(base.WithNewAdapter(LoRA{Rank: 4, Alpha: 12, Targets: []string{"all-linear"}}, seed))
	}
	s := sequence(5, count(10, 40)...)
	if got, want := score(loadSource(t, draw(1)), s), score(loadSource(t, base), s); !slices.Equal(got, want) {
		t.Errorf("got %v, and the base gives %v", got, want)
	}
	const name = "model.layers.0.mlp.down_proj" + loraA
	a, bound := draw(1).adapter.values[name], 1/math.Sqrt(float64(base.Config.mlpWidth))
	golden.Near(t, "the largest value", float64(slices.Max(a)), 0.975*bound, 0.025*bound)
	golden.Near(t, "the smallest value", float64(slices.Min(a)), -0.975*bound, 0.025*bound)
	if !slices.Equal(a, draw(1).adapter.values[name]) || slices.Equal(a, draw(2).adapter.values[name]) {
		t.Error("the seed alone should decide the draw")
	}
}

func TestAReferenceSharesTheFrozenBase(t *testing.T) {
	policy := loadSource(t, adapted("llama"))
	for what, c := range map[string]struct {
		source *Source
		shares bool
	}{
		"the base":      {golden.Must(Open(golden.Model("llama"))), true},
		"the adapter":   {adapted("llama"), true},
		"merged":        {adapted("llama").Merged(), false},
		"another model": {golden.Must(Open(variant(t, "llama", `{}`))), false},
	} {
		for name, w := range golden.Must(c.source.LoadBeside(t.Context(), policy, Options{})).Weights {
			if shared := w == policy.Weights[name]; shared != (c.shares && !isAdapterWeight(name)) {
				t.Fatalf("%s: is %s shared? %v", what, name, shared)
			}
		}
	}
}

func TestDropoutIsAFunctionOfSeedStepAndPlace(t *testing.T) {
	m := loadSource(t, adapted("llama"))
	a, b, ones := sequence(3, count(10, 40)...), sequence(3, count(5, 21)...), slices.Repeat([]float32{1}, 6)
	without := score(m, a)
	at := func(seed uint64, step int) (logProbs, gradient []float32) {
		m.SetDropout(0.25, seed, step)
		grads := golden.Must(m.Zeros())
		defer grads.Free()
		return differentiate(m, grads, ones[:3], a), flatten(m, grads)
	}
	logProbs, gradient := at(1, 7)
	alive := pjrt.BuffersAlive()
	if !slices.Equal(score(m, a), without) || slices.Equal(logProbs, without) {
		t.Error("there should be dropout in a pass for Backward, and in no other")
	}
	otherSeed, _ := at(2, 7)
	otherStep, _ := at(1, 8)
	if slices.Equal(logProbs, otherSeed) || slices.Equal(logProbs, otherStep) {
		t.Error("another seed or step has the same dropout")
	}
	m.keepBytes = 0
	if again, recomputed := at(1, 7); !slices.Equal(again, logProbs) || !slices.Equal(recomputed, gradient) {
		t.Errorf("computed again, the gradient differs by %g", apart(recomputed, gradient))
	}
	if left := pjrt.BuffersAlive() - alive; left > 0 {
		t.Errorf("%d buffers are left over", left)
	}
	scratch := golden.Must(m.Zeros())
	if d := apart(differentiate(m, scratch, ones, b, a)[3:], logProbs); !(d < 1e-6) {
		t.Errorf("after another sequence in its tree, the scores differ by %g", d)
	}

	// The backward pass drops what the forward pass did: along the gradient, the slope is its length.
	length, start := 0.0, flatten(m, m.Trained())
	for _, g := range gradient {
		length = math.Hypot(length, float64(g))
	}
	total := func(step float64) float64 {
		i := 0
		for _, name := range scratch.Names() {
			values := make([]float32, m.Weights[name].Size())
			for j := range values {
				values[j], i = start[i]+float32(step/length)*gradient[i], i+1
			}
			m.Weights[name] = device.Upload(m.device, values, m.Weights[name].Shape().Dimensions...)
		}
		moved, _ := at(1, 7)
		return float64(moved[0]) + float64(moved[1]) + float64(moved[2])
	}
	golden.Near(t, "the slope", (total(0.002)-total(-0.002))/0.004, length, 0.005*length)
}

func TestDropoutKeepsTheMeanAndIsIndependent(t *testing.T) {
	const tokens, features, rate = 200, 300, 0.25
	d, keys := xlatest.Device(t), make([]int32, tokens)
	for i := range keys {
		keys[i] = int32(mix(0, uint64(i)))
	}
	out := d.Run("test dropout", func(in []*Node) []*Node {
		b := &builder{loraSettings: loraSettings{dropout: rate}, dropoutKeys: in[0]}
		return []*Node{b.drop("q_proj", in[1]), b.drop("k_proj", in[1])}
	}, device.Upload(d, keys, tokens), device.Upload(d, slices.Repeat([]float32{1}, tokens*features), tokens, features))
	q, k := device.Download[float32](d, out[0]), device.Download[float32](d, out[1])
	golden.Near(t, "what is kept", float64(slices.Max(q)), 1/(1-rate), 1e-6)
	for what, other := range map[string][]float32{
		"ones": slices.Repeat([]float32{1}, len(q)), "another module": k, "the next feature": q[1:], "the next token": q[features:],
	} {
		mean := 0.0
		for i := range other {
			mean += float64(q[i]*other[i]) / float64(len(other))
		}
		golden.Near(t, "the mean product with "+what, mean, 1, 0.015)
	}
}

func TestTargetsAreReadAsTRLAndPEFTReadThem(t *testing.T) {
	c := golden.Must(ReadConfig(golden.Model("llama")))
	for given, want := range map[string]string{
		"":                          "[q_proj v_proj]",
		"All-Linear":                "[q_proj k_proj v_proj o_proj gate_proj up_proj down_proj]",
		"up_proj self_attn.q_proj":  "[q_proj up_proj]",
		`.*\.(?!down)\w{2,4}_proj`:  "[gate_proj up_proj]",
		"layers.1.self_attn.o_proj": "[model.layers.1.self_attn.o_proj]",
		"q_proj v_porj":             `"v_porj" matches no linear module`,
		"proj":                      `"proj" matches no`,
		"q_proj|v_proj":             "matches no", // it must match the whole name
		"q_proj lm_head":            "does not adapt",
		"(":                         "valid regular expression",
	} {
		_, targets, err := c.Adapted(LoRA{Targets: strings.Fields(given)})
		if got := fmt.Sprint(targets); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %s and %v, want %s", given, got, err, want)
		}
	}
}

// adapterVariant copies the llama's adapter, and sets keys of its configuration.
func adapterVariant(t *testing.T, changes string) string {
	dir, keys := t.TempDir(), map[string]any{}
	path := filepath.Join(dir, adapterConfigFile)
	for _, err := range []error{
		os.CopyFS(dir, os.DirFS(golden.Adapter("llama"))), json.Unmarshal(golden.Must(os.ReadFile(path)),
			&keys), json.Unmarshal([]byte(changes), &keys),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	write(t, path, append([]byte("\ufeff"), golden.Must(json.Marshal(keys))...))
	return dir
}

func TestAnAdapterThatCannotBeRunExactlyIsRefusedByName(t *testing.T) {
	base := golden.Must(Open(golden.Model("llama")))
	cases := map[string]string{golden.Model("llama"): "is not an adapter"}
	for changes, want := range map[string]string{
		`{"use_dora": true}`:               "use_dora: true",
		`{"modules_to_save": ["lm_head"]}`: `modules_to_save: ["lm_head"]`,
		`{"peft_type": "IA3"}`:             `peft_type is "IA3"`,
		`{"task_type": "SEQ_CLS"}`:         "task_type",
		`{"bias": "all"}`:                  `bias: "all"`,
		`{"init_lora_weights": "pissa"}`:   "pissa",
		`{"alpha_pattern": {"q_proj": 2}}`: "alpha_pattern",
		`{"next_years_variant": true}`:     "next_years_variant",
		`{"r": 5}`:                         "has shape [4 ",
		`{"r": 0}`:                         "r must be positive",
		`{"r": "4"}`:                       "r must be a whole number",
		`{"lora_alpha": "N/A"}`:            "lora_alpha must be a number",
	} {
		cases[adapterVariant(t, changes)] = want
	}
	for want, change := range map[string]func(Tensors){
		"lm_head.lora_A.weight is not supported": func(w Tensors) { w["lm_head"+loraA] = w[w.Names()[0]] },
		"down_proj.lora_A.weight is missing":     func(w Tensors) { delete(w, w.Names()[0]) },
	} {
		dir, d := adapterVariant(t, `{}`), xlatest.Device(t)
		weights := golden.Must(ReadTensors(d, filepath.Join(dir, adapterWeightsFile)))
		change(weights)
		var file bytes.Buffer
		golden.Must(0, weights.Write(d, &file))
		write(t, filepath.Join(dir, adapterWeightsFile), file.Bytes())
		cases[dir] = want
	}
	for text, want := range map[string]string{"": "line 1", "{\n\"r\": 4,\n}": "line 3", "[]": "not a JSON object",
		"null": "peft_type is null"} {
		dir := adapterVariant(t, `{}`)
		write(t, filepath.Join(dir, adapterConfigFile), []byte(text))
		cases[dir] = want
	}
	pickled, both := adapterVariant(t, `{}`), adapterVariant(t, `{}`)
	golden.Must(0, os.Rename(filepath.Join(pickled, adapterWeightsFile), filepath.Join(pickled, "adapter_model.bin")))
	golden.Must(0, os.CopyFS(both, os.DirFS(golden.Model("llama"))))
	cases[pickled], cases[both] = "heed reads only safetensors", "both a whole model and an adapter"
	for dir, want := range cases {
		if _, err := base.WithAdapter(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNarrowingRoundsToEvenAndRefusesOverflow(t *testing.T) {
	// The first two of each lie halfway between neighbours.
	for dtype, cases := range map[safetensors.DType]map[float32]uint16{
		safetensors.BF16: {1 + 1.0/256: 0x3f80, 1 + 3.0/256: 0x3f82, -1.004: 0xbf81},
		safetensors.F16:  {1 + 1.0/2048: 0x3c00, 1 + 3.0/2048: 0x3c02, 65504: 0x7bff},
	} {
		for x, want := range cases {
			if got := binary.LittleEndian.Uint16(narrow("w", []float32{x}, dtype)); got != want {
				t.Errorf("%g in %s is %#x, want %#x", x, dtype, got, want)
			}
		}
	}
	err := func() (err error) {
		defer device.Recover(&err)
		narrow("w", []float32{-7e4}, safetensors.F16)
		return nil
	}()
	if err == nil || !strings.Contains(err.Error(), "too large for F16") {
		t.Errorf("got %v", err)
	}
}
