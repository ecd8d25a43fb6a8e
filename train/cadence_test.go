package train

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestSchedulesEqualTransformers(t *testing.T) {
	t.Parallel()
	cases := golden.Read(t, "schedules").Cases
	if len(cases) == 0 {
		t.Fatal("the golden has no cases")
	}
	for name, c := range cases {
		job := newJob(t, overridesOf(c.Config)...)
		s := schedule{job, int(job.WarmupSteps), len(c.Updates)}
		for done, want := range c.Updates {
			golden.Near(t, name, s.at(done), want["learning_rate"], 1e-9)
		}
	}
}

// splits writes a data set with the training and validation rows of dev/oracle/trl_cadence.py.
func splits(t *testing.T) string {
	dir, rows := t.TempDir(), episodes()
	writeFile(t, filepath.Join(dir, "train.jsonl"), rows[:4]...)
	writeFile(t, filepath.Join(dir, "test.jsonl"), rows[4:11]...)
	return "dataset_name=" + dir
}

func TestLoggingValidationAndSavingFollowTRL(t *testing.T) {
	t.Parallel()
	var cases map[string]struct {
		Config           map[string]any
		Logged, Saved    []int
		Means, Validated []map[string]float64
	}
	check(t, json.Unmarshal(golden.Must(os.ReadFile(golden.Path("testdata", "golden", "cadence.json"))), &cases))
	for _, name := range []string{"steps", "epoch", "fractions", "quiet"} {
		t.Run(name, func(t *testing.T) {
			c := cases[name]
			job := newJob(t, slices.Concat([]string{"logging_steps=null", splits(t)}, overridesOf(c.Config))...)
			var steps []int
			var validated []map[string]any
			lines := train(t, job)
			for _, line := range lines {
				if steps = append(steps, int(line["step"].(float64))); line["eval_loss"] != nil {
					validated = append(validated, line)
				}
			}

			// The last step is always saved, and whatever is saved or validated has a line.
			saved := slices.Compact(append(c.Saved, job.MaxSteps))
			logged := slices.Concat(c.Logged, saved)
			for i, want := range c.Validated {
				logged = append(logged, int(want["step"]))
				if name != "steps" { // which alone trains on every row in each update, and so in TRL's order
					c.Validated[i] = map[string]float64{"step": want["step"]}
				}
			}
			if slices.Sort(logged); !slices.Equal(steps, slices.Compact(logged)) || !slices.Equal(savedSteps(job), saved) {
				t.Errorf("logged %v and saved %v, want %v and %v", steps, savedSteps(job), logged, saved)
			}
			if len(validated)+len(c.Validated) > 0 {
				compareLines(t, validated, c.Validated, 1e-4)
			}
			if name == "steps" {
				compareLines(t, lines[2:3], c.Means, 1e-4)
			}
		})
	}
}

// validating is a run whose lines are means of several steps, and that validates between them.
func validating(t *testing.T, data string, overrides ...string) *configs.Job {
	return newJob(t, append([]string{data, "max_steps=7", "per_device_train_batch_size=3", "logging_steps=3", "eval_strategy=steps",
		"eval_steps=2", "save_steps=4", "resume_from_checkpoint=true"}, overrides...)...)
}

func TestAResumeRepeatsValidationAndMeans(t *testing.T) {
	t.Parallel()
	data := splits(t)
	unbroken, broken := validating(t, data), validating(t, data)
	train(t, unbroken)
	for _, step := range []int{1, 2, 4} { // within a mean; owing a validation; owing one at a checkpoint
		trainUntil(t, broken, step)
	}
	train(t, broken)
	wantSameBits(t, broken, unbroken)

	// An earlier checkpoint can be named, and nothing after it is lost.
	again := validating(t, data, "output_dir="+broken.OutputDir, "resume_from_checkpoint="+checkpoint(broken, 2)+"/")
	trainUntil(t, again, 3)
	if kept := golden.Must(filepath.Glob(filepath.Join(broken.OutputDir, "*-checkpoint-[47]"))); len(kept) != 2 {
		t.Errorf("of the later checkpoints, %q are kept", kept)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	check(t, Resume(ctx, broken.OutputDir, nil, WithLog(stopper{"step 3/", cancel}))) // not from checkpoint-2 again
	wantSameBits(t, broken, unbroken)
}

func TestASaveByTheClockChangesNoOtherLine(t *testing.T) {
	t.Parallel()
	data := splits(t)
	plain, saving := train(t, validating(t, data)), train(t, validating(t, data, "save_minutes=1e-9"))
	for _, line := range plain {
		if other := saving[int(line["step"].(float64))-1]; other["loss"] != line["loss"] {
			t.Errorf("the loss at step %v is %v, and with more saves %v", line["step"], line["loss"], other["loss"])
		}
	}
}

func TestAResumeFromWhatIsNotTheRunsCheckpointIsExplained(t *testing.T) {
	t.Parallel()
	run, trl := newJob(t, "max_steps=1"), newJob(t)
	train(t, run)
	check(t, os.MkdirAll(checkpoint(trl, 5), 0o777))
	writeFile(t, filepath.Join(checkpoint(trl, 5), "trainer_state.json"), "{}")
	for _, c := range [][3]string{
		{trl.OutputDir, "true", "was written by TRL"},
		{run.OutputDir, checkpoint(trl, 5), "set model_name_or_path="},
		{t.TempDir(), checkpoint(run, 1), "set output_dir="},
		{run.OutputDir, checkpoint(run, 2), "no such file"},
		{run.OutputDir, golden.Model("llama"), "name a checkpoint-N folder"},
	} {
		wantError(t, SFT(t.Context(), newJob(t, "output_dir="+c[0], "resume_from_checkpoint="+c[1]), WithLog(io.Discard)), c[2])
	}
}

func TestValidationWithoutASplitStopsBeforeTraining(t *testing.T) {
	t.Parallel()
	job := newJob(t, "eval_strategy=epoch")
	wantError(t, SFT(t.Context(), job, WithLog(io.Discard)), "dataset_test_split")
	if _, err := os.Stat(job.OutputDir); err == nil {
		t.Error("the refused job left a folder")
	}
}

func TestAJobsChatTemplateIsTrainedWithAndSaved(t *testing.T) {
	t.Parallel()
	const template = "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}{% if add_generation_prompt " +
		"%}assistant: {% endif %}"
	job := newJob(t, "max_steps=1", "chat_template="+template, "eos_token=<|im_start|>")
	own, changed := train(t, newJob(t, "max_steps=1")), train(t, job)
	if own[0]["num_tokens"] == changed[0]["num_tokens"] {
		t.Error("the template changes nothing")
	}
	text, err := golden.Must(tokenizer.Load(checkpoint(job,
		1))).Render(tokenizer.Chat{Messages: []data.Message{{Role: "user", Content: "hi"}}})
	if text != "user: hi<|im_start|>" {
		t.Errorf("the checkpoint renders %q (error %v)", text, err)
	}
	saved := golden.Must(tokenizer.Load(checkpoint(job, 1)))
	if ends := saved.Decode(saved.Ends()); ends != "<|im_start|><|im_end|>" {
		t.Errorf("the checkpoint ends at %q, want the job's token and the model's own", ends)
	}
	wantError(t, SFT(t.Context(), newJob(t, "eos_token=</s>"), WithLog(io.Discard)), "eos_token", "special tokens")
}

func TestAFractionOfTheRunIsRoundedUp(t *testing.T) {
	for value, want := range map[float64]int{0: 0, 0.001: 1, 0.05: 2, 0.06: 3, 0.999: 40, 1: 1, 500: 500} {
		if got := countSteps(value, 40); got != want {
			t.Errorf("countSteps(%v, 40) = %d, want %d", value, got, want)
		}
	}
}
