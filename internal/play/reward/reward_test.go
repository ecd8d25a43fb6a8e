package reward

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/testkit/golden"
	"github.com/heed/heed/internal/ui"
)

func newJob(overrides ...string) *configs.Job {
	return golden.Must(configs.LoadAs("grpo", "", append([]string{"model_name_or_path=m", "dataset_name=prompts.jsonl"}, overrides...)))
}

// setOf makes a game of each row, a JSON object.
func setOf(rows ...string) *play.Set {
	set := &play.Set{}
	for i, row := range rows {
		g := play.Game{Name: fmt.Sprint("row ", i)}
		if err := json.Unmarshal([]byte(row), &g.Columns); err != nil {
			panic(err)
		}
		set.Games = append(set.Games, g)
	}
	return set
}

func open(t *testing.T, job *configs.Job, set *play.Set) *Scorer {
	t.Helper()
	s, err := Open(optionsOf(job), set, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func answered(g play.Game, completion string) Played {
	return Played{g, &env.Episode{Steps: []env.Step{{State: env.State{Observation: "?"}, Action: env.Action{Response: completion}}}}}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func TestEachFunctionScoresAnswersInTheUsualLayouts(t *testing.T) {
	job := newJob("reward_funcs=[exact, numeric, regex]", `reward.pattern=^<think>`)
	for _, c := range []struct{ row, completion, want string }{
		{`{"reward_model": {"ground_truth": "1,234"}, "answer": "no"}`, "#### 1234", "[0 1 0]"},
		{`{"reward_model": "{\"ground_truth\": 18}"}`, " 18\n", "[1 1 0]"},
		{`{"reward_model.ground_truth": 18.0}`, "<think>17</think>18", "[0 1 1]"},
		{`{"answer": "9 * 2 = <<9*2=18>>18\n#### 18"}`, `So \boxed{18}.`, "[1 1 0]"},
		{`{"answer": "18", "solution": "19"}`, "19", "[0 0 0]"},
		{`{"Ground Truth ": "18", "ANSWER": "19"}`, "18", "[1 1 0]"},
		{`{"answer": 0}`, "", "[0 0 0]"},
		{`{"answer": "18"}`, "<think>18", "[0 0 1]"},
		{`{"solution": "Halve it: $\\boxed{\\frac{1}{2}}$."}`, "It is 0.5", "[0 1 0]"},
		{`{"answers": ["Paris", "City of Light"]}`, "<answer>City of Light</answer>", "[1 NaN 0]"},
		{`{"answer": "[\"ok\"]"}`, "ok", "[1 NaN 0]"},
		{`{"answer": "['Paris' 'City of Light']"}`, "City of Light", "[1 NaN 0]"},
		{`{"answer": "['a', 'b']"}`, "['a', 'b']", "[1 NaN 0]"},
		{`{"answer": "[0, 1]"}`, "1", "[0 NaN 0]"},
		{`{"reward_model": "{'ground_truth': '[18]'}"}`, "18", "[1 1 0]"},
		{`{"target": "Paris"}`, "paris", "[0 NaN 0]"},
		{`{"target": "Paris"}`, "Paris or Rome", "[0 NaN 0]"},
		{`{"completion": [{"role": "assistant", "content": "<think>Hm</think>Yes"}]}`, "Yes", "[1 NaN 0]"},
		{`{"answer": " "}`, "<think></think>", "[NaN NaN 1]"},
	} {
		set := setOf(c.row)
		scores := golden.Must(open(t, job, set).Score(t.Context(), []Played{answered(set.Games[0], c.completion)}))
		if got := fmt.Sprint(scores[0]); got != c.want {
			t.Errorf("%s, answered with %q: %s, want %s", c.row, c.completion, got, c.want)
		}
	}
}

func TestAPatternsAnswerGroupMustBeTheRowsAnswer(t *testing.T) {
	set := setOf(`{"gold": {"letter": "B"}}`)
	s := open(t, newJob("reward_funcs=regex", `reward.pattern=\((?P<answer>[A-D])\)`, "reward.answer_column=gold.letter"), set)
	g := set.Games[0]
	scores := golden.Must(s.Score(t.Context(), []Played{answered(g, "Not (A) but (B)"), answered(g, "(B)? No, (C)"), answered(g, "B")}))
	if got := fmt.Sprint(scores); got != "[[1] [0] [0]]" {
		t.Errorf("scores %s", got)
	}
}

func TestAnEnvironmentsRewardIsItsReturnByDefault(t *testing.T) {
	s := open(t, newJob("dataset_name=null"), setOf(`{}`))
	e := &env.Episode{Steps: []env.Step{{}, {State: env.State{Reward: 0.25}}}, State: env.State{Reward: 1}}
	if got := fmt.Sprint(s.Names, s.Weights, golden.Must(s.Score(t.Context(), []Played{{Episode: e}}))); got != "[env] [1] [[1.25]]" {
		t.Errorf("got %s", got)
	}
}

func TestARowThatCannotBeScoredIsRefusedAtTheStart(t *testing.T) {
	for _, c := range []struct{ overrides, row, want string }{
		{"reward_funcs=numeric", `{"answer": "two"}`, `row 1: its answer is not a number: answer holds "two"`},
		{"reward_funcs=numeric", `{"answer": "1,5"}`, "row 1: its answer is not a number"},
		{"reward_funcs=exact", `{"answer": null}`, "row 1: it has no answer"},
		{"reward_funcs=exact", `{"answer": []}`, "row 1: it has no answer"},
		{"reward_funcs=exact", `{"answer": {"target": 3}}`, "name a field of it"},
		{"reward_funcs=exact reward.answer_column=gold", `{"other": 1}`, `The columns are ["answer" "other"]`},
		{"reward_funcs=exact", `{"answer": 1, "target": 2}`, `any of ["answer" "target"]; name its column in reward.answer_column`},
		{"seed=1", `{}`, "reward_funcs is required"},
		{"reward_funcs=program reward.command=./gone", `{}`, "reward.command"},
	} {
		_, err := Open(optionsOf(newJob(strings.Fields(c.overrides)...)), setOf(`{"answer": 1}`, c.row), nil)
		if wantError(t, err, c.want); !ui.IsWrong(err) {
			t.Errorf("%v is not marked as the request's fault", err)
		}
	}
}

func TestRowsThatOnlySomeFunctionsScoreAreCounted(t *testing.T) {
	set := setOf(`{"answer": 1}`, `{}`, `{"answer": "x"}`, `{"answer": "y"}`, `{"answer": {}}`)
	faults, notices, err := Screen(optionsOf(newJob("reward_funcs=[exact, numeric, regex]", "reward.pattern=.")), set.Games)
	if err != nil || errors.Join(faults[:4]...) != nil || !errors.Is(faults[4], ErrBadAnswer) {
		t.Fatal(faults, err)
	}
	if len(notices) != 3 || !strings.HasSuffix(notices[1], ": 1") || !strings.HasSuffix(notices[2], ": 2") {
		t.Errorf("notices %q", notices)
	}
}

func TestValidIsTheShareOfAdmissibleCommands(t *testing.T) {
	job, set := golden.Must(configs.LoadAs("grpo", "", []string{"model_name_or_path=m", "reward_funcs=valid"})), setOf(`{}`)
	listed := env.State{Admissible: []string{"go desk"}}
	steps := []env.Step{
		{State: listed, Action: env.Action{Command: "go desk"}},
		{State: listed, Action: env.Action{Command: "go moon"}},
		{Action: env.Action{Command: "anything"}},
		{Action: env.Action{Command: "cut o", Malformed: true}},
		{State: listed, Action: env.Action{Command: "go desk"}},
	}
	if got := golden.Must(open(t, job, set).Score(t.Context(), []Played{{set.Games[0], &env.Episode{Steps: steps}}}))[0][0]; got != 0.6 {
		t.Errorf("got %g, want 0.6", got)
	}
}

func optionsOf(job *configs.Job) Options { return Options{job.Reward, job.Dataset} }

func TestAnAnswerMayHoldThePrefillOrLeaveItOut(t *testing.T) {
	for answer, want := range map[string]float64{" a pear.": 1, "The fruit is a pear.": 1, "The fruit is": 0} {
		set := setOf(fmt.Sprintf(`{"completion": %q}`, answer))
		p := answered(set.Games[0], "The fruit is a pear.")
		p.Episode.Steps[0].Turns = []data.Message{{Role: "user", Content: "?"}, {Role: "assistant", Content: "The fruit is"}}
		if got := golden.Must(open(t, newJob("reward_funcs=exact"), set).Score(t.Context(), []Played{p}))[0][0]; got != want {
			t.Errorf("%q scores %g, want %g", answer, got, want)
		}
		var told line
		if err := json.Unmarshal(golden.Must(lineOf(p)), &told); err != nil || told.Completion != " a pear." ||
			len(told.Messages) != 2 || told.Prompt[1]["content"] != "The fruit is" || told.Messages[1]["content"] != "The fruit is a pear." {
			t.Errorf("a program is told %+v (%v)", told, err)
		}
	}
}
