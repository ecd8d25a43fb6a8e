package probe_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/testkit/fixture"
	"github.com/heed/heed/internal/testkit/golden"
)

type object = fixture.Object

const coolType = "pick_cool_then_place_in_recep"

var (
	check, tiny, write, newJob, wantNotices = fixture.Check, fixture.Tiny, fixture.Write, fixture.NewJob, fixture.WantNotices
	row, collected, house                   = fixture.Row, fixture.Collected, fixture.House
)

// acted is an episode of the task with these actions. Every observation repeats the task.
func acted(task string, actions []string, columns ...any) object {
	r := row("", append(columns, "task", task)...)
	var turns []object
	for _, action := range actions {
		turns = append(turns, object{"role": "user", "content": "You see an egg, a mug and a big oven.\nGoal: " + task},
			object{"role": "assistant", "content": action})
	}
	r["messages"] = turns
	return r
}

func probeSet(t *testing.T, rows []object, settings ...string) (*probe.Set, error) {
	config := newJob(t, nil, append([]string{"probe.episodes=32", "probe.dataset=" + write(t, rows)}, settings...)...)
	return job.OpenProbeSet(t.Context(), config, 0, tiny(t), fixture.ContextLength)
}

func probeOf(t *testing.T, rows []object, settings ...string) (probe.Trial, []string) {
	t.Helper()
	set, err := probeSet(t, rows, settings...)
	check(t, err)
	return set.Trials[0], set.Notices
}

// swapsOf lists each swap as "row: swap: steps".
func swapsOf(p probe.Trial) (swaps []string) {
	for _, c := range slices.Concat(p.Episodes...) {
		if c.First {
			swaps = append(swaps, fmt.Sprintf("%d: %s:", c.Row, c.Swap))
		}
		swaps[len(swaps)-1] += fmt.Sprint(" ", c.True.Steps[0].Index)
	}
	return swaps
}

func TestPairsJudgeBeforeTheRule(t *testing.T) {
	rows := []object{
		acted("heat egg.", []string{"go oven", "take egg", "heat egg"}, "other", []string{"cool egg.", "Heat egg"}, "wrong", []float64{0, 2}),
		acted("heat mug.", []string{"look", "take mug"}, "other", "wash mug.", "wrong", true),
		acted("wait.", []string{"look"}),
	}
	for settings, want := range map[string][]string{
		"probe.run=replaced":                               {"rule", "0: heat mug.: 1 2", "0: wait.: 1 2", "1: heat egg.: 1", "1: wait.: 1"},
		"probe.swap_column=other":                          {"rule", "0: cool egg.: 2"},
		"probe.swap_column=other probe.wrong_column=wrong": {"pairs", "0: cool egg.: 0 2", "1: wash mug.: 0 1"},
	} {
		for _, format := range []string{"conversation", "stepwise"} {
			p, notices := probeOf(t, rows, append(strings.Fields(settings), "prompt.format="+format)...)
			if diff := cmp.Diff(want, append([]string{p.Judge}, swapsOf(p)...)); diff != "" {
				t.Errorf("%s:\n%s", settings, diff)
			}
			wantNotices(t, notices, "the replaced probe leaves out")
			for _, c := range slices.Concat(p.Episodes...) {
				if told, changed := tiny(t).Decode(c.True.Tokens()), tiny(t).Decode(c.Changed.Tokens()); changed != strings.ReplaceAll(told,
					c.Task, c.Swap) {
					t.Errorf("%q became %q", told, changed)
				}
			}
		}
	}
	for want, wrong := range map[string]any{"names step 3, but": []int{3}, "names step 0.5": []float64{0.5},
		"must hold a list of assistant turns": "two"} {
		rows[0]["wrong"] = wrong
		if _, err := probeSet(t, rows, "probe.swap_column=other", "probe.wrong_column=wrong"); err == nil ||
			!strings.Contains(err.Error(), `(line 1): column "wrong" `+want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheExpertsSwapsAreHeldOutPossibleAndTheSameInEveryArm(t *testing.T) {
	settings := []string{"dataset_name=house:0-59", "probe.episodes=4"}
	held := append(settings, "holdout.column=task_type", "holdout.values=["+coolType+"]")
	replaced := func(settings ...string) probe.Trial {
		_, set, err := fixture.Open(t.Context(), newJob(t, nil, settings...), tiny(t), fixture.ContextLength)
		check(t, err)
		return set.Trials[0]
	}
	heldOut := replaced(held...)
	if diff := cmp.Diff(swapsOf(heldOut), swapsOf(replaced(append(held, "seed=7",
		"task_perturbation.counterfactual=true")...))); diff != "" || len(swapsOf(heldOut)) != 8 {
		t.Fatalf("%q:\n%s", swapsOf(heldOut), diff)
	}
	rows := collected(t, "house:0-59")
	for i, p := range []probe.Trial{heldOut, replaced(settings...)} {
		for _, c := range slices.Concat(p.Episodes...) {
			var commands []string
			for pair := range slices.Chunk(rows[c.Row]["messages"].([]any), 2) {
				commands = append(commands, pair[1].(object)["content"].(string))
			}
			g, step := house(t, c.Row), c.True.Steps[0].Index
			wrong, err := g.Wrong(commands, c.Swap)
			check(t, err)
			possible := slices.ContainsFunc(g.Tasks(), func(task alfworld.Task) bool {
				return task.Sentence == c.Swap &&
					(i == 1 || task.Type == coolType)
			})
			if p.Judge != "expert" || !possible || !wrong[step] || c.First != (slices.Index(wrong, true) == step) {
				t.Errorf("row %d, step %d: %q is not possible there, not held out, or leaves the action right", c.Row, step, c.Swap)
			}
		}
	}
}

func TestWithoutGamesTheRuleJudgesAndTheModelWritesFreely(t *testing.T) {
	t.Setenv("ALFWORLD_DATA", "")
	rows := collected(t, "house:0-3")
	for _, r := range rows {
		r["game"] = "train/trial/game.tw-pddl"
	}
	p, notices := probeOf(t, rows, "eval.decoding=rank")
	if wantNotices(t, notices, "the probes do without the expert"); p.Judge != "rule" || p.Decoding != "rank" ||
		p.Episodes[0][0].Changed.Choices == nil {
		t.Errorf("with admissible_actions: %s, %s", p.Judge, p.Decoding)
	}
	delete(rows[2], "admissible_actions")
	p, notices = probeOf(t, rows, "eval.decoding=rank")
	if wantNotices(t, notices, "write freely", "row 2"); p.Decoding != "free" || p.Episodes[0][0].Changed.Choices != nil {
		t.Errorf("without: %s", p.Decoding)
	}
}

func TestParaphrasesOfARowsOwnGameComeFirst(t *testing.T) {
	t.Setenv("ALFWORLD_DATA", "")
	table := write(t, []object{
		{"task": "Heat egg", "game": "train/1", "human_task_descs": []string{"warm the egg on the left", "heat egg."}},
		{"task": "heat egg.", "game": "train/12", "human_task_descs": []string{"Нагрей яйцо"}},
	})
	rows := []object{acted("heat egg.", []string{"go"}, "game", "train/12/game.tw-pddl"), acted("heat egg.", []string{"go"})}
	p, _ := probeOf(t, rows, "probe.run=paraphrase", "probe.paraphrases="+table)
	want := []string{"0: Нагрей яйцо: 0", "1: warm the egg on the left: 0", "1: Нагрей яйцо: 0"}
	if diff := cmp.Diff(want, slices.Sorted(slices.Values(swapsOf(p)))); diff != "" {
		t.Error(diff)
	}
}

func TestARenameReachesEveryTurnWithANameThatIsNew(t *testing.T) {
	rows := []object{acted("heat egg.", []string{"take egg", "look", "heat egg"}), acted("wash mug.", []string{"take mug"}),
		acted("wash pan.", []string{"take pan"})}
	p, notices := probeOf(t, rows, "probe.run=rename")
	wantNotices(t, notices, "the rename probe leaves out 1 probe row")
	if diff := cmp.Diff([]string{"0: heat pan.: 0 2", "1: wash pan.: 0"}, swapsOf(p)); diff != "" {
		t.Error(diff)
	}
	for _, c := range slices.Concat(p.Episodes...) {
		if got := tiny(t).Decode(c.Changed.IDs); got != strings.ReplaceAll(tiny(t).Decode(c.True.IDs), c.Object, c.Name) {
			t.Errorf("got %q", got)
		}
	}
}

func TestAKnockOutCoversEveryOccurrenceAndItsControlAsManyOtherTokens(t *testing.T) {
	p, _ := probeOf(t, []object{acted("heat egg.", []string{"go", "look", "take"})}, "probe.run=knockout")
	var earlier []data.Span
	for i, c := range p.Episodes[0] {
		regions, size := c.True.Regions(0), 0
		for _, span := range c.Changed.Bias.Spans {
			if size += span.Len(); strings.TrimSpace(tiny(t).Decode(c.True.IDs[span.Start:span.End])) != c.Task {
				t.Errorf("step %d: %v is not the task", i, span)
			}
		}
		control := c.Control.Bias.Spans
		for _, span := range control {
			if size -= span.Len(); span.Start == 0 || slices.Contains(regions[span.Start:span.End], data.Task) ||
				slices.Contains(regions[span.Start:span.End], data.Other) {
				t.Errorf("step %d: the control %v holds %v", i, span, regions[span.Start:span.End])
			}
		}
		if len(c.Changed.Bias.Spans) != i+1 || size != 0 || i > 0 && control[0].Start != earlier[0].Start || c.True.Bias.Spans != nil {
			t.Errorf("step %d: task %v, control %v after %v", i, c.Changed.Bias.Spans, control, earlier)
		}
		earlier = control
	}
}

func TestTheProbeSetsFingerprintFollowsItsText(t *testing.T) {
	fingerprint := func(action string, settings ...string) string {
		set, err := probeSet(t, []object{acted("heat egg.", []string{action})}, settings...)
		check(t, err)
		return set.Fingerprint()
	}
	if a := fingerprint("go"); len(a) != 12 || a != fingerprint("go", "seed=1", "prompt.format=stepwise") || a == fingerprint("look") {
		t.Errorf("%s is not the fingerprint of the text", a)
	}
}

func TestNewNamesComeFromAllTheDatasTasks(t *testing.T) {
	var rows []object
	for _, name := range []string{"pan", "cup"} {
		rows = append(rows, acted("wash "+name+".", []string{"take " + name}))
	}
	p, _ := probeOf(t, rows, "probe.run=rename", "probe.episodes=1")
	if c := p.Episodes[0][0]; len(p.Episodes) != 1 || c.Object+c.Name != "pancup" && c.Object+c.Name != "cuppan" {
		t.Errorf("got %q", swapsOf(p))
	}
}

func TestANameThatTheTokenizerChangesIsCountedAndNotUsed(t *testing.T) {
	rows := []object{acted("wash egg.", []string{"take egg"}), acted("wash cafe\u0301.", []string{"look"})} // NFC joins the accent to its letter
	config := newJob(t, nil, "probe.episodes=32", "probe.run=rename", "probe.dataset="+write(t, rows))
	set, err := job.OpenProbeSet(t.Context(), config, 0, golden.Must(tokenizer.Load(golden.Model("qwen2"))), fixture.ContextLength)
	check(t, err)
	wantNotices(t, set.Notices, "leaves out 1 name that the tokenizer can't write", "made-up name")
	if diff := cmp.Diff([]string{"0: wash blicket.: 0"}, swapsOf(set.Trials[0])); diff != "" {
		t.Error(diff)
	}
}
