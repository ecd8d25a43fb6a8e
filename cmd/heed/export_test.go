package main

import (
	"encoding/json"
	"os"
	"path/filepath"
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
