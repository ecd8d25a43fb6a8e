package corpus_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/data/corpus"
)

func trainedRows(t *testing.T, c *corpus.Corpus) []int {
	return slices.Sorted(slices.Values(rowsOf(epoch(t, c, 0))))
}

func wantRefusal(t *testing.T, rows []object, want string, settings ...string) {
	t.Helper()
	if _, err := open(t.Context(), newJob(t, rows, settings...), tiny(t), contextLength); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%v: got %v, want %q", settings, err, want)
	}
}

func TestHoldoutComparesAsTextInAnyCase(t *testing.T) {
	rows := []object{
		row("a", "k", true), row("b", "k", json.RawMessage("2.0")), row("c", "k", "2"), row("d", "k", "02"), row("e", "k",
			" Cool"), row("f", "k", false),
	}
	if got := trainedRows(t, load(t, rows, "holdout={column: k, values: [True, 2, cool]}")); !slices.Equal(got, []int{3, 5}) {
		t.Errorf("trains on rows %v", got)
	}
}

func TestARowThatMightBeHeldOutIsNotTrained(t *testing.T) {
	const holdout = "holdout={column: k, values: [cool]}"
	typed, untyped := []object{row("a", "k", "cool"), row("b", "k", "heat")}, row("c", "type", "cool")
	wantRefusal(t, nil, `has no column "k"`, holdout, "dataset_name=["+write(t, typed)+","+write(t, []object{untyped})+"]")
	wantRefusal(t, append(typed, untyped), `row 2 (line 3): it has no value in column "k"`, holdout)
	c := load(t, append(typed, untyped), holdout, "on_bad_row=skip")
	if got := trainedRows(t, c); !slices.Equal(got, []int{1}) || c.Counts().Skipped != 1 {
		t.Errorf("trains on rows %v: %+v", got, c.Counts())
	}
	// A column that only marks the held-out rows leaves no doubt.
	if got := trainedRows(t, load(t, []object{typed[0], untyped}, holdout)); !slices.Equal(got, []int{1}) {
		t.Errorf("trains on rows %v", got)
	}
	wantRefusal(t, []object{tasked("heat.", "k", "heat", "s", "cool."), tasked("cool.", "k", "cool")}, "would show the model a held-out task",
		holdout, regularised, "task_perturbation.swap_column=s")
}

func TestAKeyThatNamesAFieldOfNoRowIsRefused(t *testing.T) {
	for _, key := range []string{"trained", "masked", "episode"} {
		wantRefusal(t, numbered(2), `"absent"`, "columns."+key+"=absent")
	}
	turn := func(role string, keep bool) object {
		return object{"chat": 1, "role": role, "content": "a", "keep": keep}
	}
	c := load(t, []object{turn("user", false), turn("assistant", false), turn("user", false), turn("assistant", true)},
		"columns={episode: chat, trained: keep}")
	if steps := epoch(t, c, 0)[0].True[0].Steps; len(steps) != 1 || steps[0].Index != 1 {
		t.Errorf("trains %v", steps)
	}
}

func TestARowThatIsMeasuredOnIsNotTrained(t *testing.T) {
	other := write(t, numbered(6)[3:])
	wantRefusal(t, numbered(4), "row 3 (line 4): it has a copy in probe.dataset, at "+other+": row 0", "probe.episodes=2",
		"probe.dataset="+other)
	wantRefusal(t, numbered(4), "a copy in eval.dataset", "eval.dataset="+other)
	wantRefusal(t, numbered(4), "a copy in the validation split", "eval_strategy=epoch", "dataset_test_split=train[2:]")
	wantRefusal(t, nil, "a copy in probe.dataset", "dataset_name=house:0-9", "probe.episodes=2", "probe.dataset=house:9-12")
	if got := trainedRows(t, load(t, numbered(4), "eval.dataset="+other, "on_bad_row=skip")); !slices.Equal(got, []int{0, 1, 2}) {
		t.Errorf("trains on rows %v", got)
	}
}

func TestRowsAreSetAsideOnlyWithoutAValidationSplitAndThatIsSaid(t *testing.T) {
	wantNotices(t, load(t, numbered(30), "probe.episodes=5").Notices(), "training on 27 of 30 rows: 3 are set aside")
	c := load(t, numbered(30), "probe.episodes=5", "eval_strategy=epoch", "test_split_size=6")
	if n := c.Counts(); n.Training != 24 || n.SetAside != 0 || len(c.Probe().Examples) != 5 {
		t.Errorf("%d to probe: %+v", len(c.Probe().Examples), n)
	}
}
