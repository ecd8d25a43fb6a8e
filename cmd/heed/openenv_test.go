package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/testkit/envtest"
	"github.com/heed/heed/internal/testkit/golden"
)

// failingOnThree is a server for one episode at a time, whose game of seed 3 can't be played.
func failingOnThree(t *testing.T, answer func(envtest.Request) string) *envtest.Server {
	return (&envtest.Server{Capacity: 1, Answer: func(r envtest.Request) string {
		if r.Seed == 3 && r.Step > 0 {
			return envtest.HangUp
		}
		return answer(r)
	}}).Start(t)
}

func TestEvalLeavesAGameThatTheServerFailsOutOfItsRates(t *testing.T) {
	inNewFolder(t)
	s := failingOnThree(t, func(r envtest.Request) string {
		if r.Step == 0 {
			return envtest.Usual
		}
		return envtest.Observation(`"text":""`, []string{"-1", "3"}[r.Seed%2], true)
	})
	eval := "eval TINY job.yaml --json holdout.column=task_type holdout.values=[odd] openenv.url=" + s.URL + " eval.games.new=openenv:"
	var line map[string]any
	if err := json.Unmarshal([]byte(expect(t, 0, eval+"0-4", "1 of 5 games are left out")), &line); err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]float64{"episodes": 4, "lost": 1, "success": 0.25, "reward": 0, "trained/reward": -1,
		"trained/lost": 0, "holdout/success": 1, "holdout/lost": 1} {
		if line["eval/new/"+key] != want {
			t.Errorf("%s = %v, want %v", key, line["eval/new/"+key], want)
		}
	}
	played, lost := string(golden.Must(os.ReadFile("eval-1/new.jsonl"))), string(golden.Must(os.ReadFile("eval-1/new.lost.jsonl")))
	if strings.Count(played, "\n") != 4 || !strings.HasPrefix(lost, `{"game":"openenv:3","error":"the connection was lost`) {
		t.Errorf("the transcripts are\n%s%s", played, lost)
	}
	if out := expect(t, 1, eval+"3", "no game of new was played"); strings.Contains(out, "success") {
		t.Errorf("with every game left out the line is %s", out)
	}
	expect(t, 2, eval+"0 openenv.action_field=say", "action has text")
	s.SetDead(true)
	expect(t, 1, eval+"0 openenv.wait=0.01", "is down")
}

func TestCollectPlaysAServersExpertOrAModel(t *testing.T) {
	inNewFolder(t)
	collect := "collect job.yaml env.games=openenv:0-4 collect.keep_lost=true openenv.url=" +
		failingOnThree(t, func(envtest.Request) string { return envtest.Usual }).URL
	expect(t, 0, collect, "Wrote 4 episodes", "won 3 of 4 games within 2 steps; 1 lost, of which 1 kept; 1 more left out")
	if r := golden.Must(parquet.ReadFile[play.Record]("episodes.parquet"))[3]; r.Game != "openenv:4" || r.Task != "walk 4" ||
		r.TaskType != "even" || r.Reward != 1 || len(r.Messages) != 4 {
		t.Errorf("the last row is %+v", r)
	}
	expect(t, 0, "inspect job.yaml model_name_or_path=TINY dataset_name=episodes.parquet", "[task|walk 0]")
	expect(t, 0, collect+" collect.output=own.parquet collect.policy=model model_name_or_path=TINY", "the model (free) won 0 of 4")
}
