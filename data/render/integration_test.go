//go:build integration

package render_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/hub"
	"github.com/heed/heed/internal/model/tokenizer"
)

const sharedData = "../../../shared/data/"

func python(t *testing.T, args ...string) string {
	t.Helper()
	if os.Getenv("HEED_PYTHON") == "" {
		t.Fatal("set HEED_PYTHON to a Python that has transformers, pyarrow and trl")
	}
	cmd := exec.CommandContext(t.Context(), os.Getenv("HEED_PYTHON"), args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return string(out)
}

func smolLM2(t *testing.T) (*tokenizer.Tokenizer, string) {
	t.Helper()
	dir, _, err := hub.Resolve(t.Context(), "HuggingFaceTB/SmolLM2-135M-Instruct", hub.Options{NoWeights: true})
	check(t, err)
	tok, err := tokenizer.Load(dir)
	check(t, err)
	return tok, dir
}

// compare checks the first rows of a file against dev/oracle/data_steps.py.
func compare(t *testing.T, tok *tokenizer.Tokenizer, dir, path string, rows int, appendOnly bool) {
	t.Helper()
	oracle := json.NewDecoder(strings.NewReader(python(t, "../../dev/oracle/data_steps.py", dir, path, strconv.Itoa(rows))))
	renderer := render.New(tok, render.Options{})
	for _, e := range episodes(t, path)[:rows] {
		var want struct {
			Whole []int32
			Steps []struct {
				IDs     []int32
				Start   int
				Regions []string
			}
		}
		check(t, oracle.Decode(&want))
		plan, err := renderer.Plan(e)
		check(t, err)
		s := sequences(t, plan, "")
		if appendOnly && (len(s) != 1 || !slices.Equal(s[0].IDs, want.Whole)) {
			t.Fatalf("%s: %d sequences, starting\n%s\nwant\n%s", e.Where, len(s), tok.Decode(s[0].IDs), tok.Decode(want.Whole))
		}
		got := views(s)
		if len(got) != len(want.Steps) {
			t.Fatalf("%s: %d steps, want %d", e.Where, len(got), len(want.Steps))
		}
		for i, step := range want.Steps {
			if !slices.Equal(got[i].ids, step.IDs) || got[i].Trained.Start != step.Start {
				t.Fatalf("%s, step %d: trains from %d of\n%s\nwant %d of\n%s", e.Where, i, got[i].Trained.Start, tok.Decode(got[i].ids),
					step.Start, tok.Decode(step.IDs))
			}
			for at, region := range step.Regions {
				if got[i].regions[at].String() != region {
					t.Fatalf("%s, step %d: token %d is %s, want %s", e.Where, i, at, got[i].regions[at], region)
				}
			}
		}
	}
}

func TestALFWorldOnSmolLM2EqualsTransformers(t *testing.T) {
	tok, dir := smolLM2(t)
	compare(t, tok, dir, sharedData+"alfworld/expert_valid_unseen.parquet", 132, true)
}

func TestToolCallsUnderRealTemplatesEqualTransformers(t *testing.T) {
	smol, _ := smolLM2(t)
	for name, base := range map[string]*tokenizer.Tokenizer{"qwen2_5": smol, "qwen3": smol, "llama3_1": tiny(t, "llama3")} {
		t.Run(name, func(t *testing.T) {
			tok, dir := retemplated(t, base, trlTemplate(t, name))
			compare(t, tok, dir, sharedData+"formats/openai_tool_calls.jsonl", 4, name != "qwen3")
		})
	}
}

func TestAddedToolsOnSmolLM2EqualTransformers(t *testing.T) {
	smol, _ := smolLM2(t)
	added, err := smol.With(tokenizer.WithTools, "")
	check(t, err)
	tok, dir := retemplated(t, smol, string(added.Files()["chat_template.jinja"]))
	compare(t, tok, dir, sharedData+"formats/openai_tool_calls.jsonl", 4, true)
}

func TestBuiltInWordingFindsEveryALFWorldTask(t *testing.T) {
	for _, e := range episodes(t, sharedData+"alfworld/expert_train.parquet") {
		want := e.Task
		if check(t, e.FindTask(data.TaskFinder{})); e.Task != want || e.TaskSource != data.FromWording {
			t.Fatalf("%s: found %q, want %q", e.Where, e.Task, want)
		}
	}
}

// Training and play must both give the model the ids that transformers would at inference.
func TestPromptsAndPrefillsEqualTransformers(t *testing.T) {
	smol, smolDir := smolLM2(t)
	dirs := []string{smolDir}
	for name, base := range map[string]*tokenizer.Tokenizer{"qwen3": smol, "qwen3_thinking_2507": withBlankLines(t, ""),
		"llama3_1": tiny(t, "llama3")} {
		_, dir := retemplated(t, base, trlTemplate(t, name))
		dirs = append(dirs, dir)
	}
	_, added := retemplated(t, tiny(t, "qwen2"), trlTemplate(t, "qwen2_5"))
	writeFile(t, added, "tokenizer_config.json", `{"tokenizer_class": "Qwen2Tokenizer", "extra_special_tokens": ["<act>"]}`)
	dirs = append(dirs, added)

	responses := []string{"go", "\ngo", "[The fruit is] a pear.", "[The fruit is ]a pear.", "[<act>]go"}
	var prompts [][]object
	for _, response := range responses {
		turns := []object{user("Go.")}
		if said := masked(response).Turns[1]; said.Masked != nil {
			turns = append(turns, assistant(said.Content[:said.Masked[0].End]))
		}
		prompts = append(prompts, turns)
	}
	list, err := json.Marshal(prompts)
	check(t, err)
	oracle := json.NewDecoder(strings.NewReader(python(t, append([]string{"../../dev/oracle/prompt_ids.py", string(list)}, dirs...)...)))
	for _, dir := range dirs {
		var want [][]int32
		check(t, oracle.Decode(&want))
		tok, err := tokenizer.Load(dir)
		check(t, err)
		for i, response := range responses {
			e := masked(response)
			e.Paired = true
			step := views(sequences(t, planned(t, tok, e, render.Options{}), ""))[0]
			var turns []data.Message
			for _, turn := range prompts[i] {
				turns = append(turns, data.Message{Role: turn["role"].(string), Content: turn["content"].(string)})
			}
			played, err := render.New(tok, render.Options{}).Begin("", 8).Show(turns, nil)
			check(t, err)
			if trained := step.ids[:step.Trained.Start]; !slices.Equal(trained, want[i]) || !slices.Equal(played, want[i]) {
				t.Errorf("%q:\ntrained %q\n played %q\n   want %q", response, tok.Decode(trained), tok.Decode(played), tok.Decode(want[i]))
			}
		}
	}
}

// trlTemplate is a model's own chat template, as TRL ships it.
func trlTemplate(t *testing.T, name string) string {
	t.Helper()
	dir := python(t, "-c", "import importlib.util as u; print(u.find_spec('trl').submodule_search_locations[0], end='')")
	template, err := os.ReadFile(dir + "/chat_templates/" + name + ".jinja")
	check(t, err)
	return string(template)
}

func TestCallsAreReadBackUnderRealTemplates(t *testing.T) {
	for name, base := range map[string]string{"qwen2_5": "qwen2", "qwen3": "qwen3", "qwen3_thinking_2507": "qwen3", "llama3_1": "llama3"} {
		tok, _ := retemplated(t, tiny(t, base), trlTemplate(t, name))
		r := render.New(tok, render.Options{})
		check(t, r.Begin("", 8).Offer(json.RawMessage(findTool)))
		step := views(rendered(t, tok, toolRow()))[0]
		text, _ := r.Said(step.ids[step.Trained.Start:])
		if calls, _, _ := r.Calls(text); len(calls) != 1 || string(calls[0].Arguments) != `{"what":"egg"}` {
			t.Errorf("%s: read %s from %q", name, calls, text)
		}
	}
}
