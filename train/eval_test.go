package train

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/testkit/golden"
	"github.com/heed/heed/internal/ui"
)

func TestCheckpointsPlayGamesAndAResumePlaysTheSame(t *testing.T) {
	t.Parallel()
	records := golden.Must(golden.Must(play.Load(t.Context(), "house:0-19", 0)).Expert(t.Context(), 50))
	collected := filepath.Join(t.TempDir(), "collected.parquet")
	check(t, os.WriteFile(collected, golden.Must(play.Parquet(records)), 0o666))
	overrides := []string{"dataset_name=" + collected, "probe.episodes=1", "env.max_steps=2", "per_device_train_batch_size=1",
		"max_steps=2", "save_steps=1",
		"eval={games: {new: 'house:100-101'}, episodes: 1, decoding: constrained, temperature: 1}"}
	whole, broken := newJob(t, overrides...), newJob(t, overrides...)
	for i, line := range train(t, whole) {
		if played := line["eval/new/success"] != nil && line["eval/decoding"] == "constrained"; played != (i > 0) ||
			line["probe/replaced/same"] == nil {
			t.Errorf("step %d: %v", i, line)
		}
	}
	trainUntil(t, broken, 1) // after the step, and so before its games
	check(t, Resume(t.Context(), broken.OutputDir, nil, WithLog(io.Discard)))
	wantSameBits(t, broken, whole)
	for _, name := range []string{"eval/step-1/new.jsonl", "eval/step-2/new.jsonl"} {
		if !slices.Equal(golden.Must(os.ReadFile(filepath.Join(broken.OutputDir, name))),
			golden.Must(os.ReadFile(filepath.Join(whole.OutputDir, name)))) {
			t.Errorf("%s differs from the unbroken run's", name)
		}
	}
}

func TestLastStepOnlyLeavesAttentionAtOtherCheckpointsAndTheLastLineAsItWas(t *testing.T) {
	t.Parallel()
	overrides := []string{"dataset_name=house:0-59", "probe.episodes=1", "env.max_steps=6", "per_device_train_batch_size=1", "max_steps=2",
		"save_steps=1",
		"eval={games: {new: 'house:100'}, decoding: constrained}"}
	want := train(t, newJob(t, overrides...))
	for key, prefix := range map[string]string{"eval.last_step_only": "eval/", "probe.last_step_only": "probe/replaced/"} {
		got := train(t, newJob(t, append(overrides, key+"=true")...))
		for step, line := range want {
			line = maps.Clone(line)
			maps.DeleteFunc(line, func(name string, _ any) bool {
				ofProbes := key == "probe.last_step_only" && strings.HasPrefix(name, "verdict")
				return step < 2 && (strings.HasPrefix(name, prefix) || ofProbes)
			})
			if !reflect.DeepEqual(got[step], line) || step == 1 && len(line) == len(want[step]) {
				t.Errorf("with %s, step %d has\n%v, want\n%v", key, step, got[step], line)
			}
		}
	}
}

func TestMissingGamesStopAJobBeforeItsFolderIsMade(t *testing.T) {
	t.Parallel()
	job := newJob(t, "eval.games.new=/no/such/games")
	err := SFT(t.Context(), job, WithLog(io.Discard))
	wantError(t, err, "eval.games.new", "/no/such/games")
	if _, missing := os.Stat(job.OutputDir); missing == nil || !ui.IsWrong(err) {
		t.Errorf("the folder was made, or %v is not the request's fault", err)
	}
}
