//go:build integration

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/xla/xlatest"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/testkit/golden"
)

const (
	question = `{"role": "user", "content": "Your task is to: bring one mug to desk."}`
	exchange = `{"messages": [` + question + `, {"role": "assistant", "content": "go shelf"}]}`

	// This needs an argument, reads the clock if there is one, and ends a turn with a token that is not the model's.
	oddTemplate = `{{ persona }} {{ strftime_now("%Y") if strftime_now is defined else "undated" }}
{% for m in messages %}<|im_start|>{{ m.role + "\n" + m.content }}<|endoftext|>{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant{{ "\n" }}{% endif %}`
)

// served is a case of dev/oracle/load_export.py, with what it must print.
type served struct {
	Dir      string          `json:"dir"`
	Messages json.RawMessage `json:"messages"`
	IDs      []int32         `json:"ids"` // the prompt that was trained on

	stop     int32
	dtype    string // "" for an adapter
	logProbs []float32
}

// trainedOn returns the prompt and the last token of the first sequence that a job trains on.
func trainedOn(t *testing.T, job ...string) (prompt []int32, stop int32) {
	stdout, _ := call(t, 0, append([]string{"inspect", "--json"}, job...)...)
	var s struct{ IDs, Trained []int32 }
	golden.Must(0, json.NewDecoder(strings.NewReader(stdout)).Decode(&s))
	for i, trained := range s.Trained {
		if trained == 1 {
			stop = s.IDs[i]
		}
	}
	return s.IDs[:slices.Index(s.Trained, 1)], stop
}

// scoreAll gives heed's log-probabilities of a prompt's tokens, and then of every token that could follow.
func scoreAll(t *testing.T, dir string, prompt []int32) []float32 {
	folder := golden.Must(job.Finder{Notify: func(string) {}}.Find(t.Context(), dir, "main", true))
	source := golden.Must(folder.Open(t.Context()))
	m := golden.Must(source.Load(t.Context(), xlatest.Device(t), model.Options{}))
	defer m.Weights.Free()
	from := func(start int, ids ...int32) *data.Sequence {
		return &data.Sequence{IDs: ids, Steps: []data.Step{{Trained: data.Span{Start: start, End: len(ids)}}}}
	}
	sequences := []*data.Sequence{from(1, prompt...)}
	for token := range int32(source.Config.Vocabulary) {
		sequences = append(sequences, from(len(prompt), append(slices.Clip(prompt), token)...))
	}
	return golden.Must(m.Forward(t.Context(), data.Pack(sequences), model.Want{})).LogProbs
}

func widestGap(a, b []float32) (gap float64) {
	for i := range max(len(a), len(b)) {
		gap = max(gap, math.Abs(float64(a[i]-b[i])))
	}
	return gap
}

func TestPEFTAndTransformersServeWhatHeedTrained(t *testing.T) {
	inNewFolder(t)
	python := startOracle(t)
	writeText(t, "rows.jsonl", exchange)
	writeText(t, "odd.jinja", oddTemplate)
	copyWith(t, golden.Adapter("qwen2"), "theirs", "adapter_config.json", "testdata/models/qwen2", "claims-tied")
	copyWith(t, golden.Model("qwen2"), "claims-tied", "config.json", `"tie_word_embeddings":false`, `"tie_word_embeddings":true`)
	copyWith(t, golden.Adapter("qwen2"), "untied", "adapter_config.json", "testdata/models/qwen2", golden.Model("qwen2"))

	var cases []served
	messages := json.RawMessage("[" + question + "]")
	// export compares float32 with the source, and a narrower dtype with heed's reading of the rounded weights.
	export := func(source, dir, dtype string, prompt []int32, stop int32, overrides ...string) {
		call(t, 0, append([]string{"export", source, "-o", dir, "--dtype", dtype}, overrides...)...)
		want := scoreAll(t, source, prompt)
		if dtype != "float32" {
			rounded := scoreAll(t, dir, prompt)
			if gap := widestGap(rounded, want); gap == 0 || !(gap < map[string]float64{"bfloat16": 0.2, "float16": 0.025}[dtype]) {
				t.Errorf("rounding to %s changes a log-probability by %g", dtype, gap)
			}
			want = rounded
		}
		cases = append(cases, served{dir, messages, prompt, stop, "torch." + dtype, want})
	}

	common := []string{"sft", "dataset_name=rows.jsonl", "device=cpu", "probe.episodes=0", "use_peft=true", "max_steps=2",
		"learning_rate=1e-2"}
	for run, job := range map[string][]string{
		"tied": {"model_name_or_path=" + golden.Model("llama"), "lora_target_modules=all-linear", "chat_template_path=odd.jinja",
			"chat_template_kwargs.persona=\"É 'x'\""},
		"continued": {"model_name_or_path=untied"}, // rank-stabilised, on one layer
	} {
		call(t, 0, slices.Concat(common, job, []string{"output_dir=" + run})...)
		prompt, stop := trainedOn(t, run+"/config.yaml")
		trained := scoreAll(t, run, prompt)
		if gap := widestGap(trained, scoreAll(t, strings.TrimPrefix(job[0], "model_name_or_path="), prompt)); !(gap > 0.1) {
			t.Errorf("%s: training moved a log-probability by only %g", run, gap)
		}
		cases = append(cases, served{Dir: run + "/checkpoint-2", IDs: prompt, logProbs: trained})
		for _, dtype := range []string{"float32", "bfloat16", "float16"} {
			export(run, run+"-"+dtype, dtype, prompt, stop)
		}
	}
	for source, override := range map[string]string{"theirs": "eos_token=<|endoftext|>",
		golden.Model("gemma3"): "eos_token=<end_of_turn>", golden.Model("qwen3"): "chat_template_kwargs.enable_thinking=false"} {
		prompt, stop := trainedOn(t, "model_name_or_path="+source, "dataset_name=rows.jsonl", override)
		export(source, t.TempDir(), "float32", prompt, stop, override)
	}
	checkServed(t, cases, python(cases))
}

// startOracle lets Python import its libraries while the cases are made, and returns what runs them.
func startOracle(t *testing.T) func([]served) io.Reader {
	cmd := exec.CommandContext(t.Context(), os.Getenv("HEED_PYTHON"), golden.Path("dev", "oracle", "load_export.py"))
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	stdin := golden.Must(cmd.StdinPipe())
	if err := cmd.Start(); err != nil {
		t.Fatalf("starting $HEED_PYTHON: %v", err)
	}
	return func(cases []served) io.Reader {
		if err := errors.Join(json.NewEncoder(stdin).Encode(cases), stdin.Close(), cmd.Wait()); err != nil {
			t.Fatalf("running $HEED_PYTHON: %v\n%s", err, &stderr)
		}
		return &stdout
	}
}

func checkServed(t *testing.T, cases []served, printed io.Reader) {
	lines := json.NewDecoder(printed)
	for _, want := range cases {
		var got struct {
			LogProbs     []float32
			DType        string
			Prompt, Stop []int32
		}
		golden.Must(0, lines.Decode(&got))
		gap := widestGap(got.LogProbs, want.logProbs)
		if t.Logf("%s: largest difference in a log-probability %.1e", want.Dir, gap); !(gap < 1e-4) || got.DType != want.dtype {
			t.Errorf("%s: it is in %q, and differs by %g", want.Dir, got.DType, gap)
		}
		if want.dtype != "" && (!slices.Equal(got.Prompt, want.IDs) || !slices.Contains(got.Stop, want.stop)) {
			t.Errorf("%s: prompts with %v and stops at %v, but was trained on %v and %d", want.Dir, got.Prompt, got.Stop, want.IDs,
				want.stop)
		}
	}
}
