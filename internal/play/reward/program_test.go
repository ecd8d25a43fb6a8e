package reward

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/testkit/golden"
)

// scriptJob has a shell script for its reward program, run in a new folder.
func scriptJob(t *testing.T, script string) *configs.Job {
	job := newJob("reward_funcs=program", "reward.command=sh", "reward.directory="+t.TempDir())
	job.Reward.Command = []string{"sh", "-c", script}
	return job
}

// batch has n episodes, of rows 0 to n-1.
func batch(n int, completion string) (played []Played) {
	for _, g := range setOf(slices.Repeat([]string{`{}`}, n)...).Games {
		played = append(played, answered(g, completion))
	}
	return played
}

func TestTheProgramIsToldAllOfAnEpisode(t *testing.T) {
	job, set := scriptJob(t, `while read -r line; do printf '%s\n' "$line" >> lines; echo 1; done`), setOf(`{"id": 9007199254740993}`)
	call := env.Call{Name: "look", Arguments: json.RawMessage(`{"at":"desk"}`)}
	e := &env.Episode{Task: "find it", State: env.State{Observation: "Done.", Reward: 1, Won: true}, Steps: []env.Step{
		{State: env.State{Turns: []data.Message{{Role: "system", Content: "Be brief."}, {Role: "user", Content: "find it\n"}}},
			Action: env.Action{Response: "<call>", Calls: []env.Call{call}}},
		{State: env.State{Reward: 0.5, Turns: []data.Message{{Role: "tool", Content: "a pen", Extra: json.RawMessage(`{"name":"look"}`)}}},
			Action: env.Action{Response: "A pen"}},
	}}
	golden.Must(open(t, job, set).Score(t.Context(), []Played{{set.Games[0], e}}))

	const prompt = `{"content":"Be brief.","role":"system"},{"content":"find it\n","role":"user"}`
	want := `{"prompt":[` + prompt + `],"completion":"A pen","messages":[` + prompt +
		`,{"content":"\u003ccall\u003e","role":"assistant","tool_calls":[{"function":{"name":"look","arguments":{"at":"desk"}},"type":"function"}]}` +
		`,{"content":"a pen","name":"look","role":"tool"},{"content":"A pen","role":"assistant"},{"content":"Done.","role":"user"}]` +
		`,"task":"find it","columns":{"id":9007199254740993},"return":1.5,"won":true}` + "\n"
	if diff := cmp.Diff(want, string(golden.Must(os.ReadFile(filepath.Join(job.Reward.Directory, "lines"))))); diff != "" {
		t.Error(diff)
	}
}

func TestOneProcessAnswersEveryBatchInOrder(t *testing.T) {
	s := open(t, scriptJob(t, `for reply in -1.5 null ' 2e0 ' True None false '0.25\r'; do read line; printf " $reply\n"; done; read line`),
		setOf())
	got := fmt.Sprint(golden.Must(s.Score(t.Context(), batch(3, "a"))), golden.Must(s.Score(t.Context(), nil)),
		golden.Must(s.Score(t.Context(), batch(4, "b"))))
	if want := "[[-1.5] [NaN] [2]] [] [[1] [NaN] [0] [0.25]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestABatchLargerThanBothPipesDoesNotDeadlock(t *testing.T) {
	const n = 1000
	s := open(t, scriptJob(t, `i=0; while read line; do printf '%200d\n' $i; i=$((i+1)); done`), setOf())
	for i, score := range golden.Must(s.Score(t.Context(), batch(n, "a"))) {
		if score[0] != float64(i) {
			t.Fatalf("episode %d scored %v", i, score)
		}
	}
}

func TestAFaultyProgramIsAnErrorAndNeverAScore(t *testing.T) {
	for script, want := range map[string]string{
		`printf 1; exit 3`:                "failed on row 1: it ended with exit status 3",
		`kill -9 $$`:                      "failed on row 1: it ended with signal: killed",
		`exit 0`:                          "failed on row 1: it ended with exit status 0",
		`echo nan`:                        `failed on row 1: it answered "nan", which is not a finite number`,
		`echo Infinity`:                   "not a finite number",
		`echo 1e999`:                      "not a finite number",
		`echo '"1"'`:                      "not a finite number",
		`echo '{"reward": 1}'`:            "a number or null",
		`echo`:                            `it answered ""`,
		`echo loading the judge`:          "anything else to standard error",
		`exec cat /dev/zero`:              "not a finite number",
		`echo 1; echo 2; exec sleep 1000`: "more lines than there were episodes",
	} {
		s := open(t, scriptJob(t, "read line; echo 1; read line; "+script+"; exec sleep 1000"), setOf())
		scores, err := s.Score(t.Context(), batch(2, "a"))
		if err == nil {
			scores, err = nil, s.Confirm(t.Context(), false)
		}
		wantError(t, err, "the reward program `sh -c", want)
		if _, again := s.Score(t.Context(), batch(1, "a")); scores != nil || again != err {
			t.Errorf("%s: scores %v, and then %v", script, scores, again)
		}
	}
}

func TestAStrayNumberIsFoundBeforeItsBatchIsUsedHoweverLateTheLastAnswerComes(t *testing.T) {
	for stray := range 3 {
		for _, last := range []bool{false, true} {
			script := fmt.Sprintf(`i=0; while read line; do [ $i = %d ] && echo 7; [ $i = 2 ] && sleep 0.05; echo 1; i=$((i+1)); done`,
				stray)
			s := open(t, scriptJob(t, script), setOf())
			_, err := s.Score(t.Context(), batch(3, "a"))
			if err == nil {
				err = s.Confirm(t.Context(), last)
			}
			if wantError(t, err, "more lines than there were episodes"); errors.Is(err, ErrMisaligned) {
				t.Errorf("a stray number before answer %d was found late: %v", stray, err)
			}
		}
	}
}

func TestAStrayNumberOfAProgramThatReadsAheadMarksTheScoresBeforeIt(t *testing.T) {
	job := scriptJob(t, `cat | { read line; echo 7; until [ -e go ]; do sleep 0.01; done; echo 1; sleep 1000; }`)
	s := open(t, job, setOf())
	golden.Must(s.Score(t.Context(), batch(1, "a")))
	err := errors.Join(s.Confirm(t.Context(), false), os.WriteFile(filepath.Join(job.Reward.Directory, "go"), nil, 0o644))
	for err == nil {
		_, err = s.Score(t.Context(), nil)
	}
	if !errors.Is(err, ErrMisaligned) {
		t.Errorf("got %v", err)
	}
}

func TestConfirmingShowsTheProgramOnlyWholeLines(t *testing.T) {
	for last, want := range map[bool]int{true: 4, false: 5} { // a job that stops early repeats its last line
		job := scriptJob(t, `while read -r line; do printf '%s\n' "$line" >> lines; echo 1; done; printf %s "$line" >> lines; echo bye`)
		s := open(t, job, setOf())
		for _, isLast := range []bool{false, last} {
			golden.Must(s.Score(t.Context(), batch(2, "a")))
			if err := s.Confirm(t.Context(), isLast); err != nil {
				t.Fatal(err)
			}
		}
		s.Close()
		lines := slices.Collect(strings.Lines(string(golden.Must(os.ReadFile(filepath.Join(job.Reward.Directory, "lines"))))))
		if len(lines) != want || slices.ContainsFunc(lines, func(line string) bool { return !json.Valid([]byte(line)) }) {
			t.Errorf("the program read %q, want %d lines of JSON", lines, want)
		}
	}
}

func TestAProgramThatReadsNothingTimesOutOrIsInterrupted(t *testing.T) {
	job, long := scriptJob(t, "exec sleep 1000"), strings.Repeat("a", 1<<20)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := open(t, job, setOf()).Score(ctx, batch(1, long)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}

	job.Reward.Timeout = 0.01
	s := open(t, job, setOf())
	_, err := s.Score(t.Context(), batch(1, long))
	wantError(t, err, "row 0", "reward.timeout", "flush")
	s.Close()
	if report := s.program.process.Report(); !strings.Contains(report, "terminated") {
		t.Errorf("the program outlives Close: %q", report)
	}
}

func TestAProgramMayFinishAfterItsInputEnds(t *testing.T) {
	job := scriptJob(t, "cat; echo done > summary")
	dir := job.Reward.Directory
	t.Chdir(dir)
	job.Reward.Directory = ""
	open(t, job, setOf()).Close()
	if _, err := os.Stat(filepath.Join(dir, "summary")); err != nil {
		t.Error(err)
	}
}
