package train

import (
	"io"
	"os"
	"slices"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/ui"
)

// promptJob is GRPO on those rows, one group of four short responses at each of three steps.
func promptJob(t *testing.T, rows []string, overrides ...string) *configs.Job {
	return newGRPOJob(t, append([]string{
		"env.games=null", "dataset_name=" + dataFile(t, rows...), "per_device_train_batch_size=4", "max_steps=3", "save_steps=1",
	}, overrides...)...)
}

func programJob(t *testing.T, script string, rows []string, overrides ...string) *configs.Job {
	job := promptJob(t, rows, append(overrides, "reward_funcs=program", "reward.command=sh")...)
	job.Reward.Command = []string{"sh", "-c", script}
	return job
}

var twoPrompts = []string{`{"prompt": "heat the egg", "task": "heat the egg"}`, `{"prompt": "cool the egg", "task": "cool the egg"}`}

func TestNoStepIsTakenOnScoresThatAStrayNumberShifted(t *testing.T) {
	t.Parallel()
	for stray, saved := range map[string][]int{"5": {1}, "11": {1, 2}} { // in the second round, and in the last line of all
		job := programJob(t, `i=0; while read line; do [ $i = `+stray+` ] && echo 7; sleep 0.02; echo $i; i=$((i+1)); done`, twoPrompts)
		wantError(t, GRPO(t.Context(), job, WithLog(io.Discard)), "more lines than there were episodes", "heed resume")
		if got := savedSteps(job); !slices.Equal(got, saved) {
			t.Errorf("with a stray number at line %s, steps %v are saved, want %v", stray, got, saved)
		}
	}
}

func TestARunThatNeverGetsARewardStops(t *testing.T) {
	t.Parallel()
	job := programJob(t, `while read line; do echo null; done`, twoPrompts)
	wantError(t, GRPO(t.Context(), job, WithLog(io.Discard)), "no episode of the last 3 groups got a reward")

	// A function that applies to some prompts only is no fault.
	reinforce(t, programJob(t, `while read line; do case $line in *heat*) echo 1;; *) echo null;; esac; done`, twoPrompts))
}

func TestALongRunIsStoppedSoonIfItNeverWorkedAndLaterIfItDid(t *testing.T) {
	for worked, want := range map[bool]int{false: idleAtStart, true: idleLater} {
		i, groups := idleness{worked: worked}, 1
		for ; !i.note(false, 1, false); groups++ {
		}
		if groups != want {
			t.Errorf("worked before: %v; stopped after %d groups, want %d", worked, groups, want)
		}
	}
}

func TestAPerturbationWithNothingToSwapStops(t *testing.T) {
	t.Parallel()
	const counting = `i=0; while read line; do echo $i; i=$((i+1)); done`
	job := programJob(t, counting, []string{twoPrompts[0], twoPrompts[0]}, "task_perturbation.fraction=0.3")
	err := GRPO(t.Context(), job, WithLog(io.Discard))
	wantError(t, err, "nothing to swap in", `"heat the egg"`)
	if _, missing := os.Stat(job.OutputDir); missing == nil || !ui.IsWrong(err) {
		t.Errorf("one task in all rows should be refused before the run is made: %v", err)
	}

	// The task of these games is not known until they are played.
	open := 0
	job = newGRPOJob(t, "env.games=go:door", "rollout.decoding=constrained", "task_perturbation.fraction=0.3", "max_steps=2")
	wantError(t, GRPO(t.Context(), job, doors(&open), WithLog(io.Discard)), "found nothing to swap")
}
