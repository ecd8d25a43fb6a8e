package main

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/testkit/golden"
)

// copyWith copies a folder, and replaces some text in one of its files.
func copyWith(t *testing.T, from, to, file string, oldNew ...string) {
	golden.Must(0, os.CopyFS(to, os.DirFS(from)))
	path := filepath.Join(to, file)
	writeText(t, path, strings.NewReplacer(oldNew...).Replace(string(golden.Must(os.ReadFile(path)))))
}

func TestAWrongExportIsRefusedAndWritesNothing(t *testing.T) {
	inNewFolder(t)
	copyWith(t, golden.Adapter("llama"), "adapter", "adapter_config.json")
	copyWith(t, golden.Adapter("llama"), "dora", "adapter_config.json", `"use_dora": false`, `"use_dora": true`)
	copyWith(t, golden.Model("qwen3"), "other", "config.json")
	golden.Must(0, os.Symlink("gone", "link"))
	copyWith(t, golden.Model("llama"), "spaced", "tokenizer.json", `"add_prefix_space":false`, `"add_prefix_space":true`)
	copyWith(t, golden.Model("llama"), "strips", "tokenizer.json", `"rstrip":false`, `"rstrip":true`)
	copyWith(t, golden.Model("llama3"), "pairs", "tokenizer.json", "{1,3}", "{1,2}")
	copyWith(t, golden.Model("llama"), "endless", "generation_config.json", `"eos_token_id": 2`, `"eos_token_id": [7, 8, 9]`)
	copyWith(t, golden.Model("qwen3"), "slowed", "config.json", `"default"`, `"llama3","factor":8,"low_freq_factor":1,"high_freq_factor":4`)
	copyWith(t, golden.Model("gemma3"), "uneven", "config.json", `["sliding_attention",`, `["full_attention",`)
	copyWith(t, golden.Model("smollm3"), "roped", "config.json", `"rope_theta"`, `"no_rope_layer_interval":2,"rope_theta"`)
	copyWith(t, golden.Model("mistral"), "split", "tokenizer.json", `"split":false`, `"split":true`)
	for _, name := range []string{"mine.gguf", "theirs.Modelfile", "steps.heed.yaml"} {
		writeText(t, name, "kept")
	}
	before := len(contents("."))
	for args, want := range map[string]string{
		"TINY":                                        "-o DIR",
		"TINY -o adapter":                             "is not empty",
		"TINY -o job.yaml":                            "name a new or empty folder",
		"TINY -o link/":                               "is a link to gone",
		"TINY -o out --dtype int8":                    "--dtype must be",
		"TINY -o out dtype=bfloat16":                  "dtype has no effect on an export",
		"TINY -o out --base TINY":                     "--base is for an adapter",
		"TINY -o out chat_template={{1|nothing}}":     "nothing",
		"TINY -o out chat_template_kwargs.messages=1": "can't set messages",
		"adapter -o out":                              "--base MODEL",
		"adapter -o out --base other":                 "is this the model that the adapter was trained on?",
		"adapter -o out --base adapter":               "is an adapter too",
		"TINY -o out --dtype q8_0":                    "use -o FILE.gguf",
		"TINY -o a.gguf --dtype q4_k_m":               "llama-quantize",
		"TINY -o mine.gguf":                           "mine.gguf exists",
		"TINY -o theirs.gguf":                         "theirs.Modelfile exists",
		"TINY -o steps.gguf prompt.format=stepwise":   "steps.heed.yaml exists",
		"TINY -o job.yaml/a.gguf":                     "not a directory",
		`TINY -o a"b.gguf`:                            "without quotes",
		"TINY -o a.gguf chat_template={{1|nothing}}":  "nothing",
		"spaced -o new/a.gguf":                        "add_prefix_space",
		"strips -o a.gguf":                            "lstrip or rstrip",
		"pairs -o a.gguf":                             "could not reproduce this model's tokenizer: it splits text by",
		"endless -o a.gguf":                           "no room for the end token",
		"slowed -o a.gguf":                            "for Llama only",
		"uneven -o a.gguf":                            "at even intervals",
		"roped -o a.gguf":                             "every fourth layer",
		"split -o a.gguf":                             "Metaspace with split",
		"dora -o out --base TINY":                     "use_dora: true",
	} {
		expect(t, 2, "export "+args, want)
	}
	if after := contents("."); len(after) != before {
		t.Errorf("there were %d files, and now %d", before, len(after))
	}
}

func TestAnExportKeepsItsStepwisePromptThroughAnother(t *testing.T) {
	inNewFolder(t)
	expect(t, 0, "export TINY -o first prompt.format=stepwise prompt.history=5")
	expect(t, 0, "export first -o second --dtype float16", "prompt.template in second/heed.yaml")
	if got := recorded("second/heed.yaml").Prompt; got.Template != render.DefaultStepwise || got.History != 5 {
		t.Errorf("got %+v", got)
	}
}

func TestAGGUFFileHasAModelfileIfItsTemplateCanBeTranslated(t *testing.T) {
	inNewFolder(t)
	writeText(t, "numbered.jinja", "{% for m in messages %}{{ loop.index }}. {{ m.content }}<|im_end|>{% endfor %}")
	expect(t, 0, "export TINY -o out/a.gguf", "in float16", "ollama create NAME -f out/a.Modelfile")
	expect(t, 0, "export TINY -o out/b.GGUF --dtype Q8_0 prompt.format=stepwise", "prompt.template in out/b.heed.yaml")
	expect(t, 0, "export TINY -o out/c.gguf chat_template_path=numbered.jinja", "There is no Modelfile")
	expect(t, 0, "export "+golden.Model("mistral")+" -o windowed.gguf", "the file's context is the window's 35 tokens")
	want := []string{".", "a.Modelfile", "a.gguf", "b.GGUF", "b.Modelfile", "b.heed.yaml", "c.gguf"}
	if got := slices.Sorted(maps.Keys(contents("out"))); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestProbeMeasuresPEFTsAdapterAsPEFTDoes(t *testing.T) {
	t.Chdir(golden.Path())
	g, rows := golden.Read(t, "lora-llama"), filepath.Join(t.TempDir(), "rows.jsonl")
	writeText(t, rows, strings.Join(strings.SplitAfter(string(golden.Must(os.ReadFile(g.Data))), "\n")[:4], ""))
	stdout, _ := call(t, 0, "probe", g.Model, "--data", rows, "--json", "-o", t.TempDir(), "device=cpu", "probe.run=none")
	var line map[string]any
	golden.Must(0, json.Unmarshal([]byte(stdout), &line))
	for key, want := range g.Probe {
		golden.Near(t, key, line[key].(float64), want, 1e-5)
	}
}
