package corpus_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/fixture"
	"github.com/heed/heed/internal/testkit/golden"
)

func loadDesk(t *testing.T, rows []object, settings ...string) (*corpus.Corpus, *tokenizer.Tokenizer) {
	tok := golden.Must(tokenizer.Load(golden.Model("qwen2")))
	c, err := open(t.Context(), newJob(t, rows, append(settings, "task_perturbation.swap=contrast")...), tok, 4096)
	check(t, err)
	return c, tok
}

func TestAContrastHasItsHingeWhereTheActionsPartAndTrainsTheOther(t *testing.T) {
	c, tok := loadDesk(t, fixture.Desks(30, true))
	for i := range 30 {
		e := golden.Must(c.Example(i))
		id, own, swapped, twin := strconv.Itoa(100+i), e.True[0], e.Swapped[0], e.Relabelled.True[0]
		step, other := swapped.Steps[0], twin.Steps[0]
		if !strings.Contains(e.Swap, id) || len(swapped.Steps) != 1 || step.Index != 1 || len(twin.Steps) != 1 {
			t.Fatalf("row %d is swapped for %q at steps %v", i, e.Swap, swapped.Steps)
		}
		at := step.Ratio.Start
		if step.Ratio.Len() != 1 || own.Steps[1].Ratio.Len() != 1 || own.IDs[own.Steps[1].Ratio.Start] != swapped.IDs[at] ||
			!slices.Equal(swapped.IDs[:at], twin.IDs[:at]) || swapped.IDs[at] == twin.IDs[at] {
			t.Errorf("row %d has the hinge after %q", i, tok.Decode(swapped.IDs[:at]))
		}
		if trained := tok.Decode(twin.IDs[other.Trained.Start:other.Trained.End]); !strings.Contains(trained, `{"id": `+id+`}`) ||
			render.ActionOf(trained) != e.Contrast.Action {
			t.Errorf("under %q, row %d trains %q", e.Swap, i, trained)
		}
	}
	if s := c.Shortcut(); s == nil || s.GivenAway != 30 {
		t.Errorf("the shortcut is %+v", s)
	}
	if c, _ = loadDesk(t, fixture.Desks(30, true), "task_perturbation.relabel=false"); golden.Must(c.Example(0)).Relabelled != nil {
		t.Error("a twin is trained though relabel is off")
	}
}

func TestTwoToolsAreTiedUnderTheWordsThatTheirTasksShare(t *testing.T) {
	c, tok := loadDesk(t, fixture.Desks(30, true))
	for i := range 30 {
		e := golden.Must(c.Example(i))
		twin, ties := e.Relabelled.True[0], e.Relabelled.True[1:]
		if len(ties) != 2 {
			t.Fatalf("row %d has %d ties", i, len(ties))
		}
		at, parting := ties[0].Steps[0].Trained.Start, e.Swapped[0].Steps[0].Ratio.Start
		prompt, neutral := tok.Decode(ties[0].IDs[:at]), e.Contrast.Neutral
		if !strings.Contains(prompt, "user\n"+neutral+"<") || !strings.Contains(neutral, strconv.Itoa(100+i)) ||
			perturb.Names(neutral, "stop", "cancel", "repay", "money", "send", "new") {
			t.Errorf("row %d is tied under %q, in:\n%s", i, neutral, prompt)
		}
		for k, want := range []int32{e.Swapped[0].IDs[parting], twin.IDs[parting]} {
			if s := ties[k]; len(s.Steps) != 1 || !s.Steps[0].Tie || s.Steps[0].Trained.Len() != 1 || s.IDs[at] != want ||
				!slices.Equal(s.IDs[:at], ties[0].IDs[:at]) {
				t.Errorf("row %d, tie %d trains %v of %q", i, k, s.Steps, tok.Decode(s.IDs))
			}
		}
	}
}

func TestWhereOneActionStartsTheOtherTheHingeIsOnTheEndOfTurn(t *testing.T) {
	said := func(task, action string) object {
		return object{"messages": []object{{"role": "user", "content": task}, {"role": "assistant", "content": action}}}
	}
	c, tok := loadDesk(t, []object{said("Glance.", "look"), said("Study the egg.", "look at egg")})
	if s := golden.Must(c.Example(0)).Swapped[0]; !tok.IsSpecial(s.IDs[s.Steps[0].Ratio.Start]) {
		t.Errorf("the hinge is after %q", tok.Decode(s.IDs[:s.Steps[0].Ratio.Start]))
	}
}

func TestWhereTheRowLacksTheOtherToolAReplySatisfiesTheHinge(t *testing.T) {
	calls := func(task, tool string) object {
		function := []object{{"type": "function", "function": object{"name": tool, "arguments": object{}}}}
		return object{"tools": function, "messages": []object{{"role": "user", "content": task}, {"role": "assistant", "tool_calls": function}}}
	}
	c, tok := loadDesk(t, []object{calls("Add these.", "add"), calls("Order those.", "rank")})
	s := golden.Must(c.Example(0)).Swapped[0]
	if step := s.Steps[0]; step.Ratio.Start != step.Action.Start || step.Ratio.Len() < 2 {
		t.Errorf("the hinge is on %q", tok.Decode(s.IDs[step.Ratio.Start:step.Ratio.End]))
	}
}

func TestAGreetingInAnyWordsIsFoundByWhatFollowsIt(t *testing.T) {
	rows := fixture.Desks(12, true)
	for i, tool := range []string{"stop", "repay", "send"} {
		rows = append(rows, fixture.Desk(200+i, "open", tool, "Dobry wieczór", tool+" #"), fixture.Desk(300+i, "open", "stop",
			"I want to cancel.", "It is #."))
	}
	c, _ := loadDesk(t, rows)
	if greeted, asked := golden.Must(c.Example(12)).Task, golden.Must(c.Example(13)).Task; greeted != "stop 200" ||
		asked != "I want to cancel. ¶ It is 300." {
		t.Errorf("the tasks are %q and %q", greeted, asked)
	}
}

func TestAColumnOfCategoriesIsNoTask(t *testing.T) {
	var rows []object
	for i := range 8 {
		kind := []string{"code", "email"}[i%2]
		rows = append(rows, row(fmt.Sprintf("Write some %s about %d.", kind, i), "task", kind))
	}
	c := load(t, rows)
	if wantNotices(t, c.Notices(), `column "task" is not taken for the task`,
		"8 distinct tasks"); golden.Must(c.Example(1)).Task != "Write some email about 1." {
		t.Errorf("the task is %q", golden.Must(c.Example(1)).Task)
	}
}

func TestDataWithNoContrastIsRefused(t *testing.T) {
	wantRefusal(t, numbered(4), "no two rows take different actions because of their tasks", "task_perturbation.swap=contrast")
}
