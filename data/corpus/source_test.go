package corpus_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/model/tokenizer"
)

// theirs is what TRL and datasets do; see dev/oracle/data_trl.py.
func theirs(t *testing.T) (golden struct {
	Losses []struct {
		Row         json.RawMessage
		Config      map[string]bool
		IDs, Labels []int32
	}
	Mixtures []struct {
		Datasets []object
		Rows     []int
	}
	Folders []struct {
		Files  map[string]string
		Splits map[string][]string
	}
}) {
	text, err := os.ReadFile("testdata/trl.json")
	check(t, err)
	check(t, json.Unmarshal(text, &golden))
	return golden
}

func folder(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

// selfNamed is files that each hold their name, as a prompt.
func selfNamed(names string) map[string]string {
	files := map[string]string{}
	for name := range strings.FieldsSeq(names) {
		files[name] = fmt.Sprintf(`{"prompt":%q,"completion":"go"}`, name)
	}
	return files
}

// prompts lists the prompts of a split, or else is the error.
func prompts(t *testing.T, job *configs.Job, split corpus.Split) string {
	p, err := readPrompts(t, job, split)
	if err != nil {
		return err.Error()
	}
	var texts []string
	for _, e := range p.Episodes {
		texts = append(texts, e.Messages()[0].Content)
	}
	return strings.Join(texts, " ")
}

func labels(s *data.Sequence) []int32 {
	labels := slices.Repeat([]int32{-100}, len(s.IDs))
	for _, step := range s.Steps {
		copy(labels[step.Trained.Start:], s.IDs[step.Trained.Start:step.Trained.End])
	}
	return labels
}

// One of the rows has a tool schema that Go's JSON would write otherwise than Python's.
func TestIDsAndLabelsEqualTRLsWithLossOnEveryToken(t *testing.T) {
	tok, err := tokenizer.Load("../../testdata/models/qwen2")
	check(t, err)
	for _, want := range theirs(t).Losses {
		settings := []string{"dataset_name=" + folder(t, map[string]string{"a.jsonl": string(want.Row)})}
		for key, value := range want.Config {
			settings = append(settings, fmt.Sprint(key, "=", value))
		}
		c, err := open(t.Context(), newJob(t, nil, settings...), tok, 4096)
		check(t, err)
		s := epoch(t, c, 0)[0].True[0]
		// Nothing predicts the first token.
		if !slices.Equal(s.IDs, want.IDs) || !slices.Equal(labels(s)[1:], want.Labels[1:]) {
			t.Errorf("%s with %v:\n%s\n%v\nwant\n%s\n%v", want.Row, want.Config, tok.Decode(s.IDs), labels(s), tok.Decode(want.IDs),
				want.Labels)
		}
	}
}

func TestLossOnEveryTokenLeavesTheHingeAndProbesToTheResponses(t *testing.T) {
	settings := []string{regularised, "probe.episodes=2"}
	plain, every := load(t, numbered(20), settings...), load(t, numbered(20), append(settings, "assistant_only_loss=false")...)
	a, b := epoch(t, plain, 0)[0], epoch(t, every, 0)[0]
	diff := cmp.Diff(a.True[0].Steps, b.True[0].Responses().Steps) + cmp.Diff(a.Swapped[0].Steps, b.Swapped[0].Steps) +
		cmp.Diff(plain.Probe().Examples[0].True[0].Steps, every.Probe().Examples[0].True[0].Steps)
	if diff != "" || len(b.True[0].Steps) != 3 {
		t.Errorf("%s%v", diff, b.True[0].Steps)
	}
}

func TestLossOnEveryTokenTrainsEachTurnOnceAndNoneThatIsFlaggedOff(t *testing.T) {
	var turns []object
	for i := range 12 {
		turns = append(turns, object{"role": "user", "content": fmt.Sprintf("(%d)", i)}, object{"role": "assistant",
			"content": fmt.Sprintf("[%d]", i), "loss": i != 1})
	}
	e := epoch(t, load(t, []object{{"messages": turns}}, "assistant_only_loss=false", "max_length=150"), 0)[0]
	var text string
	for _, s := range e.True {
		text += tiny(t).Decode(slices.DeleteFunc(labels(s), func(id int32) bool { return id < 0 }))
	}
	for i, turn := range turns {
		if n := strings.Count(text, turn["content"].(string)); len(e.True) < 2 || (n == 0) != (i == 3) || n > 1 {
			t.Errorf("%s is trained %d times in %d windows", turn["content"], n, len(e.True))
		}
	}
}

func TestAFolderIsSplitAsDatasetsSplitsIt(t *testing.T) {
	for _, want := range theirs(t).Folders {
		name := "dataset_name=" + folder(t, want.Files)
		for _, split := range []string{"train", "test", "validation", "train_sft", "train_gen"} {
			got := prompts(t, newJob(t, nil, name, "dataset_train_split="+split), corpus.Training)
			sorted := slices.Sorted(strings.FieldsSeq(got))
			if files, has := want.Splits[split]; has && !slices.Equal(sorted, files) || !has && !strings.Contains(got, "there is no split") {
				t.Errorf("%s: got %s, want %q", split, got, files)
			}
		}
	}
}

func TestMixturesAndSlicesTakeTRLsRows(t *testing.T) {
	path := filepath.Join(folder(t, map[string]string{"ten.csv": "prompt\n0\n1\n2\n3\n4\n5\n6\n7\n8\n9"}), "ten.csv")
	for _, want := range theirs(t).Mixtures {
		for _, item := range want.Datasets {
			item["path"], item["data_files"] = "csv", path
		}
		items, _ := json.Marshal(want.Datasets)
		if got := prompts(t, newJob(t, nil, "datasets="+string(items)), corpus.Training); "["+got+"]" != fmt.Sprint(want.Rows) {
			t.Errorf("%s: got %s, want %v", items, got, want.Rows)
		}
	}
}

func TestSourcesGiveTheirSplitsFromAnyFolderOncePinned(t *testing.T) {
	files := selfNamed("d/train.jsonl d/extra.jsonl d/test.jsonl d/.hidden/train.jsonl e/a.jsonl e/deep/b.jsonl e/dev.jsonl c/one/a.jsonl c/two/a.jsonl")
	files["e/stats.json"], files["e/dataset_info.json"] = `{"rows": 2}`, "?"
	dir := filepath.Join(t.TempDir(), "a[1]")
	check(t, os.Rename(folder(t, files), dir))
	check(t, os.Symlink("..", filepath.Join(dir, "e/deep/loop")))
	const noTest = "take one from the training rows with test_split_size"
	for settings, want := range map[string][2]string{
		"dataset_name=d":                    {"d/train.jsonl", "d/test.jsonl"},
		"dataset_name=d/*.jsonl":            {"d/extra.jsonl d/train.jsonl", "d/test.jsonl"},
		"dataset_name=d/te*":                {"d/test.jsonl", noTest},
		"dataset_name=e":                    {"e/a.jsonl e/deep/b.jsonl", "e/dev.jsonl"},
		"dataset_name=**/b.jsonl":           {"e/deep/b.jsonl", noTest},
		"dataset_name=[e/a.jsonl,d]":        {"e/a.jsonl d/train.jsonl", "d/test.jsonl"},
		"dataset_name=c dataset_config=two": {"c/two/a.jsonl", noTest},
		"dataset_name=c test_split_size=1":  {"c/two/a.jsonl", "c/one/a.jsonl"},

		`datasets=[{"path":"json","data_files":{"train":["e/a*"],"test":"d/extra.jsonl"}},{"path":"c","data_dir":"one"}]`: {"e/a.jsonl c/one/a.jsonl", "d/extra.jsonl"},
	} {
		t.Chdir(dir)
		job := newJob(t, nil, strings.Fields(settings)...)
		check(t, pin(t.Context(), job, nil))
		t.Chdir(t.TempDir())
		job = reloaded(t, job)
		if train, test := prompts(t, job, corpus.Training), prompts(t, job, corpus.Validation); train != want[0] || test != want[1] &&
			(want[1] != noTest || !strings.Contains(test, noTest)) {
			t.Errorf("%s: got %q and %q, want %q", settings, train, test, want)
		}
	}
}

// reloaded is the job as a resume reads it.
func reloaded(t *testing.T, job *configs.Job) *configs.Job {
	text, err := job.YAML()
	check(t, err)
	job, err = configs.Load(filepath.Join(folder(t, map[string]string{"config.yaml": string(text)}), "config.yaml"), nil)
	check(t, err)
	return job
}

func TestValidationRowsAreNeverTrainedOn(t *testing.T) {
	c := load(t, numbered(10), "eval_strategy=epoch", "test_split_size=0.25", regularised)
	validation, err := c.Validation()
	check(t, err)
	all := slices.Sorted(slices.Values(append(rowsOf(validation), rowsOf(epoch(t, c, 0))...)))
	if len(validation) != 3 || validation[0].Swapped != nil || !slices.Equal(all, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}) {
		t.Errorf("validating on %v, of %v", rowsOf(validation), all)
	}
}

func TestSkippedRowsAreCountedByCauseWhereverTheyFail(t *testing.T) {
	calling := object{"level": 1, "messages": []object{{"role": "user", "content": "a"},
		{"role": "assistant", "tool_calls": []object{{"name": "f"}}}}}
	narrated := func(role string) object { return object{"messages": []object{{"role": role, "content": "a"}}} }
	rows := append(numbered(4), narrated("narrator"), calling, object{"other": 1}, narrated("judge"), row("a", "task", []int{1}),
		tasked("b", "level", []int{1}), calling, tasked("c", "level", 1))
	settings := []string{"holdout.column=level", "holdout.values=[0]"}
	_, err := open(t.Context(), newJob(t, rows, settings...), tiny(t), contextLength)
	wantNotices(t, []string{fmt.Sprint(err)}, `rows.jsonl: row 4 (line 5): messages[0]: unknown role "narrator"`, "on_bad_row: skip")

	c := load(t, rows, append(settings, "on_bad_row=skip")...)
	wantNotices(t, c.Notices(), "skipped 2 bad rows: an unknown role (first at", "skipped 1 bad row: no conversation or prompt",
		"skipped 1 bad row: a value of the wrong type", `skipped 1 bad row: a wrong value in column "level"`,
		"skipped 2 bad rows: the model's chat template does not write `tool_calls`", "row 5 (line 6): messages[1]")
	if got := slices.Sorted(slices.Values(rowsOf(epoch(t, c, 0)))); !slices.Equal(got, []int{1, 2, 3, 11}) ||
		c.Counts() != (corpus.Counts{Rows: 12, Training: 4, HeldOut: 1, Skipped: 7}) {
		t.Errorf("training on %v, with %+v", got, c.Counts())
	}

	for _, bad := range []object{calling, narrated("judge")} {
		_, err = open(t.Context(), newJob(t, []object{bad}, "on_bad_row=skip"), tiny(t), contextLength)
		wantNotices(t, []string{fmt.Sprint(err)}, "no row is left", "skipped 1 bad row")
	}
}

func TestASpreadsheetsHeadingsAndPaddingChangeNothing(t *testing.T) {
	dir := folder(t, map[string]string{
		"a.csv": "Task,Kind,Ask,Reply\nheat,warm,please heat,go\ncool,cold ,please cool,go\nchill,cold,please chill,go\n",
		"b.csv": "Task,Kind,Ask,Reply\n",
	})
	c := load(t, nil, "dataset_name="+dir, "columns.prompt=ask", "columns.completion=reply", "holdout.column=kind", "holdout.values=cold")
	if got := epoch(t, c, 0); len(got) != 1 || got[0].Task != "heat" {
		t.Errorf("training on %+v", got)
	}
	wantNotices(t, c.Notices(), "ignored 1 file with no conversation or prompt")
}

func TestAMistypedFieldOfResponsesIsNamed(t *testing.T) {
	job := newJob(t, []object{{"prompt": "a", "info": object{"answer": "b"}}}, "columns.completion=info.answr")
	_, err := open(t.Context(), job, tiny(t), contextLength)
	wantNotices(t, []string{fmt.Sprint(err)}, `a response to train on in "info.answr"`)
}

func TestAMistakenSourceSaysWhatToChange(t *testing.T) {
	card := func(configs string) string { return "---\nconfigs: " + configs + "\n---\n" }
	files := selfNamed("only/test.jsonl two/a.jsonl out/a.jsonl")
	files["two/README.md"], files["out/README.md"] = card("[{config_name: a}, {config_name: b}]"), card("[{data_files: ../two/a.jsonl}]")
	files["saved/data-00000-of-00001.arrow"] = "?"
	t.Chdir(folder(t, files))
	for settings, want := range map[string]string{
		"dataset_name=only":                                     `no split "train", only ["test"]; name one in dataset_train_split`,
		"dataset_name=two":                                      `set dataset_config to one of ["a" "b"]`,
		"dataset_name=only dataset_config=x":                    "no subfolder has that name",
		"dataset_name=out":                                      "leads out of the data set",
		"dataset_name=saved":                                    "to_parquet",
		"dataset_name=two/typo":                                 "no such file or folder",
		"dataset_name=s3://bucket/a.jsonl":                      "only from the hub",
		"dataset_name=two/a.jsonl columns.completion=x":         `no column "x", which columns.completion needs`,
		"dataset_name=two/a.jsonl test_split_size=1":            "takes all 1",
		`datasets=[{"path":"two/a.jsonl","split":"train[5:]"}]`: "takes none of its 1 rows",
	} {
		wantNotices(t, []string{prompts(t, newJob(t, nil, strings.Fields(settings)...), corpus.Training)}, want)
	}
}
