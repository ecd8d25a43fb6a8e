package train

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/testkit/golden"
	"github.com/heed/heed/internal/ui"
)

// resumable has epochs of three steps, a warm-up of five, swaps and a probe.
func resumable(t *testing.T, overrides ...string) *configs.Job {
	return newJob(t, append([]string{
		"dataset_name=" + dataFile(t, episodes()[:12]...), "per_device_train_batch_size=4", "max_steps=10", "warmup_steps=0.5",
		"save_steps=4", "task_perturbation.weight=0.3", "probe.episodes=1",
	}, overrides...)...)
}

func TestAResumedRunRepeatsTheUnbrokenOne(t *testing.T) {
	t.Parallel()
	unbroken := resumable(t)
	train(t, unbroken)

	t.Run("stopped in warm-up, on an epoch's end, before a probe and inside an epoch", func(t *testing.T) {
		job := resumable(t, "resume_from_checkpoint=auto")
		for _, step := range []int{1, 3, 4, 5} {
			trainUntil(t, job, step)
		}
		check(t, Resume(t.Context(), job.OutputDir, nil, WithLog(io.Discard)))
		wantSameBits(t, job, unbroken)
	})

	t.Run("the newest checkpoint is damaged", func(t *testing.T) {
		job := resumable(t)
		trainUntil(t, job, 9)
		check(t, os.Truncate(filepath.Join(checkpoint(job, 9), "adam_mean.state"), 100))
		var log strings.Builder
		check(t, Resume(t.Context(), job.OutputDir, nil, WithLog(&log)))
		wantSameBits(t, job, unbroken)
		if !strings.Contains(log.String(), "damaged") || !strings.Contains(log.String(), "Resuming from "+checkpoint(job, 8)) {
			t.Errorf("the fall-back goes unmentioned:\n%s", &log)
		}
	})

	t.Run("there is no checkpoint", func(t *testing.T) {
		job := resumable(t)
		trainUntil(t, job, 2)
		check(t, os.RemoveAll(checkpoint(job, 2)))
		check(t, Resume(t.Context(), job.OutputDir, nil, WithLog(io.Discard)))
		wantSameBits(t, job, unbroken)
	})
}

// A run records the defaults that it settles, where the job that began it has none.
func TestTheJobThatBeganARunResumesIt(t *testing.T) {
	t.Parallel()
	for _, swap := range []string{"nearest", "removed", "contrast"} {
		job := newJob(t, "max_steps=2", "task_perturbation.swap="+swap, "resume_from_checkpoint=auto")
		trainUntil(t, job, 1)
		if log := train(t, job); log[len(log)-1]["step"] != 2.0 {
			t.Errorf("with swap=%s the log ends with %v", swap, log[len(log)-1])
		}
	}
}

func TestARunEndedWhereItWasStoppedIsMeasuredThere(t *testing.T) {
	t.Parallel()
	constant := "lr_scheduler_type=constant"
	job, short := resumable(t, constant), resumable(t, constant, "max_steps=3")
	trainUntil(t, job, 3)
	check(t, Resume(t.Context(), job.OutputDir, []string{"max_steps=3"}, WithLog(io.Discard)))
	train(t, short)
	wantSameBits(t, job, short)
}

func TestRelativeDataIsFoundAgainFromAnotherFolder(t *testing.T) {
	for _, name := range []string{".", "*.jsonl"} {
		dir := filepath.Join(t.TempDir(), "try[1]")
		check(t, os.Mkdir(dir, 0o777))
		t.Chdir(dir)
		writeFile(t, "episodes.jsonl", episodes()[0])
		train(t, newJob(t, "dataset_name="+name, "output_dir=run", "max_steps=1"))
		t.Chdir(t.TempDir())
		check(t, Resume(t.Context(), filepath.Join(dir, "run"), []string{"max_steps=2"}, WithLog(io.Discard)))
	}
}

func TestALongerRunDoesNotWarmUpAgain(t *testing.T) {
	t.Parallel()
	job := resumable(t, "max_steps=4", "lr_scheduler_type=constant_with_warmup")
	train(t, job)
	job.MaxSteps, job.Resume = 12, "auto"
	var rates []float64
	for _, line := range train(t, job)[1:] {
		rates = append(rates, line["learning_rate"].(float64)/job.LearningRate)
	}
	if want := append([]float64{0, 0.5}, slices.Repeat([]float64{1}, 10)...); !slices.Equal(rates, want) {
		t.Errorf("rates %v, want %v", rates, want)
	}
}

func TestARunIsGuarded(t *testing.T) {
	t.Parallel()
	job := resumable(t, "max_steps=2")
	train(t, job)
	files := func() []string {
		return slices.Concat(readLines(filepath.Join(job.OutputDir, "config.yaml")),
			readLines(filepath.Join(job.OutputDir, "metrics.jsonl")))
	}
	before := files()
	refused := func(err error, parts ...string) {
		t.Helper()
		wantError(t, err, parts...)
		if !ui.IsWrong(err) || !slices.Equal(files(), before) {
			t.Errorf("%v: the request is not marked wrong, or the run was changed", err)
		}
	}
	resume := func(overrides ...string) error {
		return Resume(t.Context(), job.OutputDir, overrides, WithLog(io.Discard))
	}

	refused(SFT(t.Context(), job, WithLog(io.Discard)), "heed resume")
	refused(resume("learning_rate=1", "seed=1"), "learning_rate", "seed")
	refused(resume("max_steps=1"), "is at step 2")
	refused(resume("output_dir=elsewhere"), "stays in its folder")
	refused(resume("dataset_name="+dataFile(t, episodes()[1:13]...)), "the data has changed")
	refused(resume("model_name_or_path="+editedModel(t, func(_ string, values []float32) { values[0]++ })), "the model has changed")
	refused(Resume(t.Context(), t.TempDir(), nil, WithLog(io.Discard)), "not a run folder")

	job.Resume = "auto"
	s := golden.Must(openSession(t.Context(), ranks.Alone(), job, options{log: io.Discard}))
	before = files()
	refused(resume(), "another heed process")
	check(t, s.close())

	check(t, resume("dataset_name="+dataFile(t, episodes()[:12]...), "max_steps=3")) // the same data, moved
}
