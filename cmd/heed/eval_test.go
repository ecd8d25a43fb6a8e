package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/report"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/testkit/envtest"
	"github.com/heed/heed/internal/testkit/golden"
)

// expect runs heed, checks its exit code and that it said each part, and returns its standard output.
func expect(t *testing.T, code int, args string, parts ...string) string {
	t.Helper()
	var out, notices strings.Builder
	words := strings.Fields(args)
	for i := range words {
		words[i] = strings.Replace(words[i], "TINY", golden.Model("llama"), 1)
	}
	if got := execute(t.Context(), words, nil, &out, &notices); got != code {
		t.Fatalf("heed %s: exit %d, want %d\n%s", args, got, code, &notices)
	}
	for _, part := range parts {
		if !strings.Contains(out.String()+notices.String(), part) {
			t.Errorf("heed %s doesn't say %q:\n%s%s", args, part, &notices, &out)
		}
	}
	return out.String()
}

func inNewFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("ALFWORLD_DATA", "")
	const job = "device: cpu\nenv: {max_steps: 2}\neval: {games: {new: 'house:0-2'}, max_completion_length: 3}\n"
	if err := os.WriteFile("job.yaml", []byte(job), 0o666); err != nil {
		t.Fatal(err)
	}
}

func TestEvalSaysHowTheModelActedAndOverwritesNothing(t *testing.T) {
	inNewFolder(t)
	if err := os.Mkdir("eval-1", 0o777); err != nil {
		t.Fatal(err)
	}
	out := expect(t, 0, "eval TINY job.yaml --json eval.decoding=constrained eval.top_k=2 holdout.column=task_type holdout.values=[cool]",
		"go to eval-2", "no effect unless", `held-out type "cool"`)
	var line map[string]any
	if err := json.Unmarshal([]byte(out), &line); err != nil || line["eval/decoding"] != "constrained" ||
		line["eval/new/episodes"] != 3.0 || line["eval/new/invalid"] != 0.0 {
		t.Errorf("got %s (%v)", out, err)
	}
	if saved := golden.Must(os.ReadFile("eval-2/results.json")); string(saved) != out {
		t.Errorf("results.json holds %s", saved)
	}
	if n := strings.Count(string(golden.Must(os.ReadFile("eval-2/new.jsonl"))), "\n"); n != 3 {
		t.Errorf("%d transcripts, want 3", n)
	}
	var table strings.Builder
	typed := run.Line{}
	if err := json.Unmarshal([]byte(`{"step":0,`+out[1:]), &typed); err != nil {
		t.Fatal(err)
	}
	report.Evaluation(&table, typed)
	words := strings.Join(strings.Fields(table.String()), " ")
	if want := "new all constrained 3 0.0 0.0 to 56.1 0.000 2.0 0.0 0.0 0 0"; !strings.Contains(words, want) {
		t.Errorf("no row %q in\n%s", want, &table)
	}
	if want := "split tasks out_of_steps new all 100.0"; !strings.Contains(words, want) || !strings.Contains(words, "took") {
		t.Errorf("no stages, or no row %q, in\n%s", want, &table)
	}
	expect(t, 2, "eval TINY job.yaml -o eval-2", "never overwritten")
}

func TestEvalGoesBack(t *testing.T) {
	inNewFolder(t)
	out := expect(t, 0, "eval TINY job.yaml --backtrack eval.decoding=rank", "best constant %")
	for _, want := range []string{"new expert 0 of 3 0 of 0", "new random 0 of 3 0 of 0"} {
		if !strings.Contains(strings.Join(strings.Fields(out), " "), want) {
			t.Errorf("no row %q in\n%s", want, out)
		}
	}
	if text := string(golden.Must(os.ReadFile("eval-1/new.back-to-random.jsonl"))); !strings.Contains(text, `"went_back":`) {
		t.Errorf("the second tries are %s", text)
	}
}

func TestGoingBackOnAServerCountsWhatItDoesNotRepeat(t *testing.T) {
	inNewFolder(t)
	s := failingOnThree(t, func(r envtest.Request) string {
		switch {
		case r.Seed == 1 && r.Start > 1:
			return envtest.HangUp
		case r.Seed == 2 && r.Step == 0:
			return envtest.Observation(`"text":"Start `+strconv.Itoa(r.Start)+`."`, "null", false)
		}
		return envtest.Usual
	})
	eval := "eval TINY job.yaml --json eval.games.new=openenv:0-3 openenv.url=" + s.URL
	out := expect(t, 0, eval+" --backtrack", `random/rescued_n":2`, `random/lost":1`, `random/diverged":1`,
		"back-to-random: in 1 of 3 games the same commands")
	if strings.Contains(out, "expert") {
		t.Errorf("there is no expert's mark, but the line is %s", out)
	}
	expect(t, 2, eval+" --candidates 2", "stages needs")
}

func TestEvalLetsAProgramChoose(t *testing.T) {
	inNewFolder(t)
	const program = `while read -r line; do case "$line" in *'"completion":"go sink"'*) echo '[1, 1]';; *) echo '[1, 0]';; esac; done`
	if err := os.WriteFile("sink.sh", []byte(program), 0o666); err != nil {
		t.Fatal(err)
	}
	writeText(t, "job.yaml", string(golden.Must(os.ReadFile("job.yaml")))+"method: sft\ndataset_name: house:0\n") // which has no rewards
	const choose = "eval TINY job.yaml eval.decoding=constrained env.max_steps=1 --candidates 64 "
	expect(t, 0, choose+"reward_funcs=program reward.command=[sh,sink.sh]", "constrained, best of 64 by program", "steps overruled")
	if n := strings.Count(string(golden.Must(os.ReadFile("eval-1/new.jsonl"))), `"content":"go sink"`); n != 3 {
		t.Errorf("%d of 3 games go to the sink", n)
	}
	expect(t, 0, choose+"reward_funcs=stages", "best of 64 by stages")
	expect(t, 1, choose+"reward_funcs=program reward.command=[echo,what]", "the reward program `echo what`")
	expect(t, 2, choose+"reward_funcs=env", "can't tell actions apart")
	expect(t, 2, choose+"--backtrack", "one at a time")
	expect(t, 2, choose+"--candidates 0", "from 1 to 64")
}

func TestEvalRefusesAWrongRequestAndLeavesNothing(t *testing.T) {
	inNewFolder(t)
	expect(t, 2, "eval TINY job.yaml eval.games.new=nowhere", "eval.games.new: nowhere")
	expect(t, 2, "eval ./no/model job.yaml", "no/model")
	expect(t, 2, "eval TINY job.yaml eval=null", "nothing to evaluate on")
	expect(t, 2, "eval TINY job.yaml max_length=8", "house:0", "max_length")
	expect(t, 2, "eval . job.yaml", "-o")
	if left := golden.Must(filepath.Glob("*")); len(left) != 1 {
		t.Errorf("left %v", left)
	}
}

func TestCollectCountsLostGamesAndKeepsThemOnlyIfAsked(t *testing.T) {
	inNewFolder(t)
	const collect = "collect job.yaml env.games=house:0-19 env.max_steps=6 "
	expect(t, 0, collect+"collect.output=new/won.parquet", "of which 0 kept")
	expect(t, 0, collect+"collect.keep_lost=true", "Wrote 20 episodes")
	expect(t, 2, collect, "never overwritten")
	expect(t, 2, collect+"collect.output=won.csv", "writes no .csv file")
	expect(t, 0, collect+"collect.output=won.jsonl")
	if text := string(golden.Must(os.ReadFile("won.jsonl"))); !strings.HasPrefix(text, `{"game":"house:`) {
		t.Errorf("won.jsonl starts with %.20q", text)
	}
	expect(t, 2, collect+"collect.output=out/", "names a folder")
	expect(t, 1, collect+"collect.output=none.parquet env.max_steps=1", "nothing to write")
	expect(t, 2, collect+"collect.output=none.parquet collect.policy=model", "model_name_or_path")

	won := 0
	for _, r := range golden.Must(parquet.ReadFile[play.Record]("episodes.parquet")) {
		if r.Won {
			won++
		}
		if len(r.Messages) != 2*r.Steps() || !strings.Contains(r.Messages[0].Content, r.Task) {
			t.Errorf("row %+v", r)
		}
	}
	if kept := len(golden.Must(parquet.ReadFile[play.Record]("new/won.parquet"))); kept != won || won == 0 || won == 20 {
		t.Errorf("%d rows kept, and %d of 20 games won", kept, won)
	}
	t.Chdir("new")
	expect(t, 0, "inspect ../job.yaml model_name_or_path=TINY eval=null dataset_name=won.parquet task_perturbation.counterfactual=true",
		"filter keeps the hinge at")
}

func TestAGameThatOutgrowsItsPromptIsLostAndCounted(t *testing.T) {
	inNewFolder(t)
	const play = "eval TINY job.yaml --json prompt.format=stepwise prompt.template={task}{observation}{admissible_actions} " +
		"eval.decoding=constrained eval.temperature=5 env.max_steps=4 max_length="
	var notices strings.Builder
	length := 20
	for ; length < 300; length++ { // the least in which every first prompt fits
		if notices.Reset(); execute(t.Context(), strings.Fields(strings.Replace(play, "TINY", golden.Model("llama"),
			1)+strconv.Itoa(length)), nil, io.Discard, &notices) != 2 {
			break
		}
	}
	out := expect(t, 0, play+strconv.Itoa(length), "lost because their prompts outgrew max_length")
	if !strings.Contains(out, `"eval/new/episodes":3`) || strings.Contains(out, `"eval/new/too_long":0`) {
		t.Errorf("at max_length %d got %s", length, out)
	}
}
