package model

import (
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/testkit/golden"
)

// variant copies a tiny model, and sets keys of its config.json. A null removes the key.
func variant(t *testing.T, family, changes string) string {
	dir := t.TempDir()
	path := filepath.Join(dir, "config.json")
	var keys, changed map[string]any
	for _, err := range []error{
		os.CopyFS(dir, os.DirFS(golden.Model(family))),
		json.Unmarshal(golden.Must(os.ReadFile(path)), &keys),
		json.Unmarshal([]byte(changes), &changed),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	maps.Copy(keys, changed)
	maps.DeleteFunc(keys, func(_ string, value any) bool { return value == nil })
	write(t, path, golden.Must(json.Marshal(keys)))
	return dir
}

func write(t *testing.T, path string, text []byte) {
	if err := os.WriteFile(path, text, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestBothSpellingsOfRopeGiveEqualScores(t *testing.T) {
	const llama3 = `"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 32`
	with := func(keys string) []float32 {
		return score(load(t, variant(t, "llama3", `{"rope_theta": null, "rope_scaling": null, `+keys+`}`)), sequence(4, count(10, 60)...))
	}
	old, current := with(`"rope_theta": 500, "rope_scaling": {`+llama3+`}`), with(`"rope_parameters": {"rope_theta": 500, `+llama3+`}`)
	if !slices.Equal(old, current) {
		t.Errorf("rope_scaling gives %v, and rope_parameters %v", old, current)
	}
	for _, keys := range []string{`"rope_parameters": {` + llama3 + `}`, `"rope_theta": 500`} {
		if slices.Equal(old, with(keys)) {
			t.Errorf("leaving only %s changed nothing", keys)
		}
	}
}

func TestWhatIsUnsupportedIsRefusedByName(t *testing.T) {
	for changes, want := range map[string]string{
		`{"model_type": "gpt2"}`:                                `model_type "gpt2"`,
		`{"rope_scaling": {"type": "yarn"}}`:                    `rope_type "yarn"`,
		`{"rope_parameters": {"rope_type": "llama3"}}`:          "needs a positive factor",
		`{"partial_rotary_factor": 0.5}`:                        "partial_rotary_factor",
		`{"hidden_act": "gelu"}`:                                `hidden_act "gelu"`,
		`{"attention_dropout": 0.1}`:                            "attention_dropout",
		`{"use_sliding_window": true}`:                          "sliding-window",
		`{"quantization_config": {"bits": 4}}`:                  "quantization_config",
		`{"architectures": ["LlamaForSequenceClassification"]}`: "LlamaForSequenceClassification",
		`{"num_key_value_heads": 3}`:                            "must divide",
		`{"hidden_size": null}`:                                 "hidden_size is missing",
		`{"hidden_size": "32"}`:                                 "hidden_size",
		`{"num_hidden_layers": 3}`:                              "lack model.layers.2.",
		`{"num_hidden_layers": 1}`:                              "hold model.layers.1.",
		`{"intermediate_size": 7}`:                              "gate_proj.weight has shape",
		`{"tie_word_embeddings": false}`:                        "lack lm_head.weight",
	} {
		if _, err := Open(variant(t, "llama", changes)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", changes, err, want)
		}
	}
}

func TestBrokenWeightFilesAreNamed(t *testing.T) {
	whole := golden.Must(os.ReadFile(filepath.Join(golden.Model("llama"), weightsFile)))
	for _, c := range []struct{ family, file, text, want string }{
		{"llama", weightsFile, "", "is empty"},
		{"llama", weightsFile, string(whole[:len(whole)-1]), "not a whole safetensors file"},
		{"llama", weightsFile, "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
		{"llama3", weightsFile + ".index.json", `{"weight_map": {"a": "../a.safetensors"}}`, "outside the model's folder"},
		{"llama3", weightsFile + ".index.json", `{"weight_map": {"a": "gone.safetensors"}}`, "gone.safetensors"},
	} {
		dir := variant(t, c.family, "{}")
		write(t, filepath.Join(dir, c.file), []byte(c.text))
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestExportSaysTiedOnlyWhenHeadAndEmbeddingAreOne(t *testing.T) {
	for dir, tied := range map[string]bool{
		golden.Model("llama"):                                true,
		golden.Model("llama3"):                               false,
		variant(t, "qwen2", `{"tie_word_embeddings": true}`): false, // it has a head of its own
	} {
		m, out := load(t, dir), t.TempDir()
		for name, writer := range golden.Must(Open(dir)).Export(m) {
			f := golden.Must(os.Create(filepath.Join(out, name)))
			if err := writer(f); err != nil {
				t.Fatal(err)
			}
			f.Close()
		}
		if got := golden.Must(ReadConfig(out)).tied; got != tied {
			t.Errorf("%s: exported as tied = %t", dir, got)
		}
		s := sequence(4, count(10, 20)...)
		if got, want := score(load(t, out), s), score(m, s); !slices.Equal(got, want) {
			t.Errorf("%s: reloaded, it scores %v, not %v", dir, got, want)
		}
	}
}

func TestNonFiniteTensorsAreNeverWritten(t *testing.T) {
	d := load(t, golden.Model("llama")).device
	err := Tensors{"w": device.Upload(d, []float32{1, float32(math.Inf(1))}, 2)}.Write(d, &strings.Builder{})
	if err == nil || !strings.Contains(err.Error(), "w holds +Inf") {
		t.Errorf("got %v", err)
	}
}
