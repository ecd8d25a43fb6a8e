package corpus_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/fixture"
)

const contextLength = fixture.ContextLength

var pin = job.PinData

var (
	check, tiny, write, newJob, wantNotices = fixture.Check, fixture.Tiny, fixture.Write, fixture.NewJob, fixture.WantNotices
	row, tasked, numbered, collected, house = fixture.Row, fixture.Tasked, fixture.Numbered, fixture.Collected, fixture.House
)

type object = map[string]any

func open(ctx context.Context, config *configs.Job, tok *tokenizer.Tokenizer, contextLength int) (*corpus.Corpus, error) {
	c, _, err := fixture.Open(ctx, config, tok, contextLength)
	return c, err
}

func load(t *testing.T, rows []object, settings ...string) *corpus.Corpus {
	t.Helper()
	c, err := open(t.Context(), newJob(t, rows, settings...), tiny(t), contextLength)
	check(t, err)
	return c
}

// epoch is the examples of an epoch, in order.
func epoch(t *testing.T, c *corpus.Corpus, n int) []corpus.Example {
	t.Helper()
	var examples []corpus.Example
	for step := range c.StepsPerEpoch() {
		batch, err := c.Batch(n*c.StepsPerEpoch() + step)
		check(t, err)
		examples = append(examples, batch...)
	}
	return examples
}

func rowsOf(examples []corpus.Example) []int {
	var rows []int
	for _, e := range examples {
		rows = append(rows, e.Row)
	}
	return rows
}

const regularised = "task_perturbation.weight=0.3"

func TestEachEpochHasEveryRowOnceInANewOrder(t *testing.T) {
	c := load(t, numbered(10), "per_device_train_batch_size=2", "gradient_accumulation_steps=2")
	if last, _ := c.Batch(2); c.StepsPerEpoch() != 3 || len(last) != 2 {
		t.Fatalf("%d steps, the last of %d rows; want 3 and 2", c.StepsPerEpoch(), len(last))
	}
	orders := map[string]bool{}
	for _, n := range []int{3, 1, 2, 0} {
		rows := rowsOf(epoch(t, c, n))
		if orders[fmt.Sprint(rows)] = true; !slices.Equal(slices.Sorted(slices.Values(rows)), []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}) {
			t.Errorf("epoch %d has rows %v", n, rows)
		}
	}
	if len(orders) != 4 {
		t.Errorf("four epochs have the orders %v", orders)
	}
}

func TestAResumedRunSeesTheSameBatches(t *testing.T) {
	settings := []string{regularised, "per_device_train_batch_size=4"}
	ids := func(c *corpus.Corpus, step int) (ids [][]int32) {
		batch, err := c.Batch(step)
		check(t, err)
		for _, e := range batch {
			ids = append(ids, e.True[0].IDs, e.Swapped[0].IDs)
		}
		return ids
	}
	unbroken := load(t, numbered(10), settings...)
	var want [][][]int32
	for step := range 10 {
		want = append(want, ids(unbroken, step))
	}
	for _, stop := range []int{4, 6} { // inside the second epoch, and at its end
		resumed := load(t, numbered(10), settings...)
		for step := stop; step < len(want); step++ {
			if diff := cmp.Diff(want[step], ids(resumed, step)); diff != "" {
				t.Errorf("step %d after a resume at %d:\n%s", step, stop, diff)
			}
		}
	}
}

// A change to this order would give old runs other data when they resume.
func TestTheOrderDependsOnTheSeedAlone(t *testing.T) {
	want := []int{1, 5, 4, 9, 0, 2, 3, 8, 6, 7}
	for _, settings := range [][]string{
		{"per_device_train_batch_size=4"},
		{"per_device_train_batch_size=1", "gradient_accumulation_steps=4", regularised},
	} {
		if got := rowsOf(epoch(t, load(t, numbered(10), settings...), 1)); !slices.Equal(got, want) {
			t.Errorf("%v: got %v, want %v", settings, got, want)
		}
	}
	if got := rowsOf(epoch(t, load(t, numbered(10), "seed=1"), 1)); slices.Equal(got, want) {
		t.Error("another seed gives the same order")
	}
}

func TestRowsThatCannotFitAreCountedAndNoneLeftIsAnError(t *testing.T) {
	long := row(strings.Repeat("egg ", 40))
	_, err := open(t.Context(), newJob(t, []object{long, long}, "max_length=16"), tiny(t), contextLength)
	if err == nil || !strings.Contains(err.Error(), "no row is left: dropped 2 rows") {
		t.Errorf("got %v", err)
	}
	c := load(t, []object{row("a"), long, {"messages": nil}, row("<|im_end|>")}, "max_length=50")
	if diff := cmp.Diff(corpus.Counts{Rows: 4, Training: 2, Skipped: 2, DroppedSteps: 1}, c.Counts()); diff != "" {
		t.Error(diff)
	}
	wantNotices(t, c.Notices(), "dropped 1 row in which no step fits in max_length 50", "row 1 (line 2)",
		"skipped 1 row with no assistant turn", "1 special token", "the task of 2 rows is what the user asks for, greetings aside: "+
			"2 distinct tasks")
}

func TestAWrongJobIsRefusedByName(t *testing.T) {
	for _, test := range []struct {
		rows           []object
		settings, want string
	}{
		{numbered(4), "max_length=513", "at most 512"},
		{numbered(4), "task.column=goal", `no column "goal", which task.column needs`},
		{numbered(4), "task.pattern=Goal", "matches no prompt"},
		{numbered(4), "holdout.column=kind holdout.values=[a]", `no column "kind"`},
		{numbered(4), "holdout.column=level holdout.values=[1,7]", `no row has "7" in column "level", whose values are ["0" "1" "2" "3"]`},
		{numbered(2), "holdout.column=level holdout.values=[0,1]", "holds out all 2"},
		{numbered(4), regularised + " task_perturbation.swap_column=other", `no column "other"`},
		{numbered(4), regularised + " task_perturbation.swap_column=level", "row 0 (line 1): column \"level\" must hold a task"},
		{numbered(4), "probe.episodes=1 probe.dataset=missing.jsonl", "probe.dataset: missing.jsonl: no such file"},
		{[]object{row("a"), row("b")}, regularised, "task.allow_guess"},
		{[]object{row("a", "task", "x"), row("b", "task", "y")}, regularised + " task.allow_guess=true task.role=system",
			"no row has a task that its prompts show"},
		{[]object{tasked("heat."), tasked("heat")}, regularised,
			`nothing to swap: no row has another task to swap in for its own, such as "heat."`},
		{[]object{row("a", "task", []string{"a"})}, "", "must hold the task as text"},
		{[]object{{"messages": []object{}}}, "", "assistant turn"},
	} {
		_, err := open(t.Context(), newJob(t, test.rows, strings.Fields(test.settings)...), tiny(t), contextLength)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.settings, err, test.want)
		}
	}
}

func TestLoadingStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := open(ctx, newJob(t, numbered(4)), tiny(t), contextLength); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTheProbeSetIsATenthAtMostAndTheSameForEveryRun(t *testing.T) {
	settings := []string{"probe.episodes=5", "holdout.column=level", "holdout.values=[3]"}
	c := load(t, numbered(48), settings...)
	probe, held := c.Probe().Examples, c.Probe().HeldOut
	if len(probe) != 3 || len(held) != 5 || c.Counts().Training != 33 {
		t.Fatalf("%d to probe and %d held out: %+v", len(probe), len(held), c.Counts())
	}
	for _, r := range rowsOf(epoch(t, c, 0)) {
		if r%4 == 3 || slices.Contains(rowsOf(probe), r) {
			t.Errorf("row %d is trained on", r)
		}
	}
	other := load(t, numbered(48), append(settings, "seed=9", regularised)...).Probe()
	probe2, held2 := other.Examples, other.HeldOut
	if !slices.Equal(rowsOf(probe), rowsOf(probe2)) || !slices.Equal(rowsOf(held), rowsOf(held2)) || probe2[0].Swapped != nil {
		t.Errorf("another run measures %v and %v", rowsOf(probe2), rowsOf(held2))
	}
	wantNotices(t, load(t, numbered(9), "probe.episodes=5").Notices(), "9 are too few to spare one")
}

func TestAProbeFileTakesNoTrainingRows(t *testing.T) {
	c := load(t, numbered(20), "probe.episodes=4", "probe.dataset="+write(t, numbered(26)[20:]))
	if probe := c.Probe().Examples; len(probe) != 4 || c.Counts().Training != 20 {
		t.Errorf("%d to probe: %+v", len(probe), c.Counts())
	}
	config := newJob(t, append(numbered(6), object{"messages": nil}))
	for episodes, want := range map[int]int{0: 6, 32: 6, 6: 6, 2: 2} {
		config.Probe.Dataset = config.Dataset
		set, err := job.OpenProbeSet(t.Context(), config, episodes, tiny(t), contextLength)
		check(t, err)
		if examples := set.Examples; len(examples) != want || !slices.IsSorted(rowsOf(examples)) {
			t.Errorf("episodes %d: got rows %v, want %d", episodes, rowsOf(examples), want)
		}
	}
}

func TestTheFingerprintFollowsContentNotPaths(t *testing.T) {
	fingerprint := func(rows, probe int) string {
		return load(t, numbered(rows), "probe.episodes=1", "probe.dataset="+write(t, numbered(9 + probe)[9:])).Fingerprint()
	}
	if base := fingerprint(3, 2); base != fingerprint(3, 2) || base == fingerprint(4, 2) || base == fingerprint(3, 1) {
		t.Error("the fingerprint must change with the data or the probe file, and with nothing else")
	}
}

func BenchmarkLoad(b *testing.B) {
	rows := numbered(2000)
	for _, r := range rows {
		for step := range 14 {
			r["messages"] = append(r["messages"].([]object), row(fmt.Sprintf("You arrive at desk %d. On it you see a mug.",
				step))["messages"].([]object)...)
		}
	}
	job, tok := newJob(b, rows, regularised), tiny(b)
	for b.Loop() {
		_, err := open(b.Context(), job, tok, 8192)
		check(b, err)
	}
}

func readPrompts(t *testing.T, config *configs.Job, split corpus.Split) (*corpus.Prompts, error) {
	reader, err := job.NewReader(config, nil, contextLength)
	check(t, err)
	return reader.Prompts(t.Context(), split)
}
