package reward

import (
	"fmt"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestEachStageIsRewardedOnce(t *testing.T) {
	job := golden.Must(configs.LoadAs("grpo", "", []string{"model_name_or_path=m", "reward_funcs=stages"}))
	set := golden.Must(play.Load(t.Context(), "house:2", 0)) // "bring hot plate to bench": four stages
	s, expert := open(t, job, set), golden.Must(set.Expert(t.Context(), 20))[0].Episode.Steps
	score := func(steps []env.Step) float64 {
		return golden.Must(s.Score(t.Context(), []Played{{set.Games[0], &env.Episode{Steps: steps}}}))[0][0]
	}
	var scores []float64
	for n, step := range expert {
		if now := score(expert[:n+1]); now != score(expert[:n]) {
			scores = append(scores, now)
		}
		if step.Command != "take plate" {
			continue
		}
		fidget := expert[: n+1 : n+1]
		for _, command := range strings.Split("put plate|take plate|put plate|take plate|put plate", "|") {
			fidget = append(fidget, env.Step{Action: env.Action{Command: command}})
		}
		scores = append(scores, score(fidget))
	}
	if got, want := fmt.Sprint(scores), "[0.25 0.5 0.5 0.75 1]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	_, err := Open(Options{Reward: job.Reward, Dataset: job.Dataset}, setOf(`{}`), nil)
	wantError(t, err, "row 0", "stages needs", "checklist")
}

func TestAProgramsChecklistScoresItsMean(t *testing.T) {
	for reply, want := range map[string]float64{"[true,false]": 0.5, "[True, 0.5, False, 0]": 0.375, "[ 1 ]": 1} {
		if got, err := parseReply(reply); got != want || err != nil {
			t.Errorf("%s: got %v (%v), want %v", reply, got, err, want)
		}
	}
	for _, reply := range []string{"[]", "[1, 0", "[2]", "[-1]", "[null]", "[[1]]", `["yes"]`} {
		_, err := parseReply(reply)
		wantError(t, err, "a checklist is")
	}
}
