package job

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/testkit/golden"
)

// loadRows reads rows of JSON as a job with the exact reward would.
func loadRows(t *testing.T, rows []string, overrides ...string) (*promptSet, error) {
	path := filepath.Join(t.TempDir(), "rows.jsonl")
	if err := os.WriteFile(path, []byte(strings.Join(rows, "\n")), 0o666); err != nil {
		t.Fatal(err)
	}
	job := golden.Must(configs.LoadAs("grpo", "", append([]string{"model_name_or_path=m", "dataset_name=" + path, "reward_funcs=exact"},
		overrides...)))
	return loadPrompts(t.Context(), golden.Must(NewReader(job, nil, 512)), corpus.Training, job.Reward)
}

// saying is a policy that always does the same.
type saying env.Action

func (s saying) Act(_ context.Context, episodes []*env.Episode) ([]env.Action, error) {
	return slices.Repeat([]env.Action{env.Action(s)}, len(episodes)), nil
}

func (saying) End(*env.Episode) {}

func TestEachLayoutShowsItsPromptAndEndsAfterOneResponse(t *testing.T) {
	const turns = `[{"role": "system", "content": "S"}, {"role": "user", "content": "Q"}]`
	for row, want := range map[string]string{
		`{"prompt": "Q", "answer": 1}`:                                     "user:Q ",
		`{"prompt": "Q", "completion": "A"}`:                               "user:Q ",
		`{"prompt": ` + turns + `, "reward_model": {"ground_truth": "1"}}`: "system:S user:Q ",
		`{"messages": [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}], "answer": "A"}`: "user:Q ",
		`{"prompt": ` + turns +
			`, "answer": 1, "tools": [{"type":"function","function":{"name":"f"}}]}`: `system:S user:Q [{"type":"function","function":{"name":"f"}}]`,
	} {
		set, err := loadRows(t, []string{row})
		if err != nil {
			t.Errorf("%s: %v", row, err)
			continue
		}
		e := set.Games[0].Episode()
		if err := env.Play(t.Context(), saying{Response: "1", Command: "1"}, []*env.Episode{e},
			env.Rollout{Batch: 1, MaxSteps: 5}); err != nil || len(e.Steps) != 1 {
			t.Fatalf("%s: %d steps, %v", row, len(e.Steps), err)
		}
		got := ""
		for _, turn := range e.Steps[0].Turns {
			got += turn.Role + ":" + turn.Content + " "
		}
		if got += string(e.Steps[0].Tools); got != want {
			t.Errorf("%s shows %s, want %s", row, got, want)
		}
	}
}

func TestAGuessedTaskIsNoneUnlessTheJobAllowsIt(t *testing.T) {
	rows := []string{`{"prompt": "Now add 2 and 3.", "task": "add 2 and 3", "answer": 5}`, `{"prompt": "Halve 4.", "answer": 2}`,
		`{"prompt": "Hi", "task": "math", "answer": 2}`}
	for allow, want := range map[string]string{"false": "add 2 and 3|||", "true": "add 2 and 3|Halve 4.||"} {
		got := ""
		for _, e := range golden.Must(loadRows(t, rows, "task.allow_guess="+allow)).Episodes() {
			got += e.Task + "|"
		}
		if got != want {
			t.Errorf("allow_guess %s: tasks %q, want %q", allow, got, want)
		}
	}
}

func TestAHeldOutRowsTypeIsSpelledAsInTheJob(t *testing.T) {
	set := golden.Must(loadRows(t, []string{`{"prompt": "a", "answer": 1, "info": {"level": 2.0}}`,
		`{"prompt": "b", "answer": 1, "info": {"level": 3}}`},
		"holdout.column=info.level", "holdout.values=[2]"))
	if got := fmt.Sprint(set.Games[0].Type, " ", set.Games[1].Type); got != "3 2" {
		t.Errorf("types %s", got)
	}
}

func TestARowThatCannotBeUsedStopsTheJobOrIsCounted(t *testing.T) {
	rows := []string{
		`{"prompt": "a", "answer": 1}`, `{"prompt": "b", "answer": null}`, `{"prompt": "c"}`,
		`{"prompt": "d", "answer": 1, "chat_template_kwargs": {"enable_thinking": false}}`,
	}
	if _, err := loadRows(t, rows); err == nil || !strings.Contains(err.Error(), "rows.jsonl: row 1 (line 2): it has no answer") ||
		!strings.Contains(err.Error(), "2 of the 4") {
		t.Errorf("got %v", err)
	}
	set := golden.Must(loadRows(t, rows, "on_bad_row=skip"))
	notices := strings.Join(set.Notices, "\n")
	if len(set.Games) != 2 || !strings.Contains(notices, "skipped 2 of 4 rows: it has no answer") {
		t.Errorf("%d games, after:\n%s", len(set.Games), notices)
	}
	if _, err := loadRows(t, []string{`{"prompt": "b", "answer": " "}`}, "on_bad_row=skip"); err == nil ||
		!strings.Contains(err.Error(), "No row can be used") {
		t.Errorf("got %v", err)
	}
}
