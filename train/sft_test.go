package train

import (
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gomlx/go-xla/pkg/pjrt"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/compute/xla/xlatest"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/fixture"
	"github.com/heed/heed/internal/testkit/golden"
	"github.com/heed/heed/internal/ui"
)

func TestAccumulationDoesNotChangeTheUpdate(t *testing.T) {
	t.Parallel()
	// Five rows in updates of three leave a short last one; their responses and steps differ in number and length.
	rows := append(episodes()[:3], exchange("Your task is to: wait.", "go"),
		exchange("Your task is to: rest.", "take the mug and put it on the shelf 1"))
	common := []string{"dataset_name=" + dataFile(t, rows...), "num_train_epochs=2", "task_perturbation.margin=1"}
	whole := train(t, newJob(t, append(common, "per_device_train_batch_size=3")...))
	var want []map[string]float64
	for _, line := range whole {
		want = append(want, map[string]float64{})
		for key, value := range line {
			want[len(want)-1][key] = value.(float64)
		}
	}
	if len(want) != 4 || want[1]["task_perturbation/loss"] == 0 {
		t.Fatalf("want four updates with the hinge at work, got %v", want)
	}
	compareLines(t, train(t, newJob(t, append(common, "per_device_train_batch_size=1", "gradient_accumulation_steps=3")...)), want, 1e-5)
}

func TestTheMarginAloneIsAFloorThatNeedsNoReference(t *testing.T) {
	t.Parallel()
	// This margin is above every log ratio of the reference, so it is the floor either way.
	settings := []string{"max_steps=3", "per_device_train_batch_size=2", "task_perturbation={swap: contrast, margin: 3}"}
	alone := newJob(t, settings...)
	with := newJob(t, append(settings, "task_perturbation.reference="+alone.Model)...)
	if lines := train(t, with); lines[0]["task_perturbation/active"] != 1.0 {
		t.Errorf("the hinge is not active: %v", lines[0])
	}
	s := golden.Must(openSession(t.Context(), ranks.Alone(), alone, options{log: io.Discard}))
	defer s.close()
	if check(t, s.loop(t.Context())); s.reference != nil {
		t.Error("a reference was loaded")
	}
	wantSameBits(t, alone, with)

	// Under this one the reference's floor is the higher, and without it nothing is penalised.
	low := newJob(t, append(settings, "task_perturbation.margin=-3")...)
	compareLines(t, train(t, low), slices.Repeat([]map[string]float64{{"task_perturbation/active": 0}}, 3), 0)
}

// A hinge that weighed as much as its whole episode would crowd out the learning of a long one.
func TestAContrastsHingeIsOneStepOfItsEpisode(t *testing.T) {
	t.Parallel()
	settings := []string{"max_steps=1", "per_device_train_batch_size=1", "task_perturbation={swap: contrast, margin: 3}"}
	s := golden.Must(openSession(t.Context(), ranks.Alone(), newJob(t, settings...), options{log: io.Discard}))
	defer s.close()
	steps := len(golden.Must(s.method.(*sft).corpus.Batch(0))[0].True[0].Steps)
	if steps < 2 {
		t.Fatalf("the episode has %d steps", steps)
	}
	line := train(t, newJob(t, settings...))
	hinge := (3 - line[0]["task_perturbation/log_ratio"].(float64)) / float64(steps)
	compareLines(t, line, []map[string]float64{{"task_perturbation/loss": hinge, "task_perturbation/active": 1}}, 1e-5)
}

func TestTiesAreInTheLossButNotInTheResponsesFigures(t *testing.T) {
	t.Parallel()
	var rows []string
	for _, row := range fixture.Desks(12, true) {
		rows = append(rows, string(files.JSON(row)))
	}
	settings := []string{"dataset_name=" + dataFile(t, rows...), "chat_template_path=with_tools", "max_length=512", "max_steps=1",
		"per_device_train_batch_size=1", "task_perturbation={swap: contrast}"}
	s := golden.Must(openSession(t.Context(), ranks.Alone(), newJob(t, settings...), options{log: io.Discard}))
	defer s.close()
	batch := golden.Must(s.method.(*sft).corpus.Batch(0))
	total := func(sequences ...*data.Sequence) (sum, n float64) {
		for _, logProb := range golden.Must(s.policy.Forward(t.Context(), data.Pack(sequences), model.Want{})).LogProbs {
			sum, n = sum-float64(logProb), n+1
		}
		return sum, n
	}
	responses, n := total(batch[0].True[0], batch[1].True[0])
	ties, _ := total(batch[1].True[1:]...)
	line := train(t, newJob(t, settings...))
	hinge := 0.3 * line[0]["task_perturbation/loss"].(float64)
	compareLines(t, line, []map[string]float64{
		{"nll": responses / n, "task_perturbation/tie": ties / 2, "loss": (responses+ties)/(n+2) + hinge}}, 1e-4)
}

func TestAnOverfittedReplyEndsWithItsEndOfTurnToken(t *testing.T) {
	t.Parallel()
	// In this model the padding token is the end-of-turn token.
	job := newJob(t, "dataset_name="+dataFile(t, exchange("Your task is to: wait.", "go")), "max_steps=40", "learning_rate=1e-2")
	s := golden.Must(openSession(t.Context(), ranks.Alone(), job, options{log: io.Discard}))
	defer s.close()
	check(t, s.loop(t.Context()))
	tree, _ := packExamples(golden.Must(s.method.(*sft).corpus.Batch(0)))
	greedy := golden.Must(s.policy.Forward(t.Context(), tree, model.Want{})).Likeliest
	if got := s.inputs.Tokenizer.Decode(greedy); got != "go<|im_end|>" {
		t.Errorf("the model replies %q", got)
	}
}

func TestSmallUpdatesAreNotSwallowedInBF16(t *testing.T) {
	t.Parallel()
	job := newJob(t, "dataset_name="+dataFile(t, episodes()[0]), "bf16=true", "learning_rate=1e-6", "lr_scheduler_type=constant",
		"max_steps=100")
	train(t, job)
	// Under a steady gradient Adam moves a weight by the rate each step. These weights are near 1, where bf16's step is 0.008.
	before, after := readWeights(t, job.Model)["model.norm.weight"], readWeights(t, checkpoint(job, 100))["model.norm.weight"]
	golden.Near(t, "the typical move", distance(before, after)/math.Sqrt(float64(len(before))), 1e-4, 1e-5)
}

// editedModel copies the tiny llama, with some weights changed.
func editedModel(t *testing.T, edit func(name string, values []float32)) string {
	dir, d := t.TempDir(), xlatest.Device(t)
	check(t, os.CopyFS(dir, os.DirFS(golden.Model("llama"))))
	m := golden.Must(golden.Must(model.Open(dir)).Load(t.Context(), d, model.Options{}))
	for name, w := range m.Weights {
		values := device.Download[float32](d, w)
		edit(name, values)
		m.Weights[name] = device.Upload(d, values, w.Shape().Dimensions...)
	}
	f := golden.Must(os.Create(filepath.Join(dir, "model.safetensors")))
	defer f.Close()
	check(t, m.Weights.Write(d, f))
	return dir
}

func TestEvenAttentionGivesTheTaskItsShareOfTheTokens(t *testing.T) {
	t.Parallel()
	blind := editedModel(t, func(name string, values []float32) {
		if strings.Contains(name, "q_proj") {
			clear(values)
		}
	})
	line := train(t, newJob(t, "model_name_or_path="+blind, "max_steps=1", "probe.episodes=3"))[0]
	task, sink, sum := line["attention/task"].(float64), line["attention/sink"].(float64), 0.0
	golden.Near(t, "task", task, line["attention/task_uniform"].(float64), 1e-6)
	for _, region := range []string{"task", "actions", "style", "observation", "history", "other"} {
		sum += line["attention/"+region].(float64)
	}
	golden.Near(t, "the sum of the regions", sum, 1, 1e-6)
	if !(0 < sink && sink < task/4) {
		t.Errorf("the first token gets %g, and the task's several tokens %g", sink, task)
	}
}

func TestAttentionDoesNotDependOnWhatElseIsInTheTree(t *testing.T) {
	t.Parallel()
	measure := func(rows ...string) float64 {
		return train(t, newJob(t, "max_steps=1", "probe.episodes=2", "probe.dataset="+dataFile(t, rows...)))[0]["attention/task"].(float64)
	}
	short, long := exchange("Your task is to: wait.", "go"), exchange(strings.Repeat("You see a mug. ", 40)+"Your task is to: rest.", "go")
	golden.Near(t, "the mean of the two", measure(short, long), (measure(short)+measure(long))/2, 1e-6)
}

func TestANamedReferenceSetsTheFloor(t *testing.T) {
	t.Parallel()
	other := editedModel(t, func(_ string, values []float32) { slices.Reverse(values) })
	for reference, active := range map[string]bool{golden.Model("llama"): false, other: true} {
		line := train(t, newJob(t, "max_steps=1", "task_perturbation.reference="+reference))[0]
		if got := line["task_perturbation/loss"].(float64); got > 0 != active {
			t.Errorf("with %s the first step's hinge is %g", reference, got)
		}
	}
	wantError(t, SFT(t.Context(), newJob(t, "task_perturbation.reference="+golden.Model("llama3")), WithLog(io.Discard)),
		"another vocabulary")
}

func TestANonFiniteStep(t *testing.T) {
	t.Parallel()
	// A reference that overflows on one word makes the loss of the rows with that word NaN.
	word, _ := golden.Must(tokenizer.Load(golden.Model("llama"))).Encode("~")
	poisoned := editedModel(t, func(name string, values []float32) {
		if name == "model.embed_tokens.weight" {
			copy(values[32*word[0]:], slices.Repeat([]float32{math.MaxFloat32}, 32))
		}
	})
	plain := func(i int) string { return exchange(fmt.Sprintf("Your task is to: wait %d.", i), "go") }
	bad := strings.Replace(plain(9), "{", `{"swap": "rest.", `, 1)
	rows := []string{strings.Replace(plain(0), "{", `{"swap": null, `, 1), plain(1), plain(2), plain(3), bad}
	job := newJob(t, "dataset_name="+dataFile(t, rows...), "per_device_train_batch_size=1", "max_steps=10", "save_steps=5",
		"save_total_limit=1",
		"task_perturbation.swap_column=swap", "task_perturbation.reference="+poisoned)

	err := SFT(t.Context(), job, WithLog(io.Discard))
	wantError(t, err, "is not finite", "episodes.jsonl", "row 4", "on_non_finite=skip")
	if ui.IsWrong(err) {
		t.Error("a failed job is reported as a wrong request")
	}

	check(t, Resume(t.Context(), job.OutputDir, []string{"on_non_finite=skip"}, WithLog(io.Discard)))
	job.Resume, job.OnNonFinite = "auto", "skip"
	lines, skipped := train(t, job), 0
	for i, line := range lines {
		if line["skipped"] == 1.0 {
			skipped++
		}
		if line["step"] != float64(i+1) || (line["loss"] == nil) != (line["skipped"] == 1.0) {
			t.Errorf("line %d is %v", i, line)
		}
	}
	if len(lines) != 10 || skipped != 2 {
		t.Errorf("%d lines and %d skipped steps, want 10 and one an epoch", len(lines), skipped)
	}
}

func TestADivergedRunStopsEvenWhenSkippingAndPrunesNothing(t *testing.T) {
	t.Parallel()
	job := newJob(t, "learning_rate=1e30", "warmup_steps=1", "max_steps=100", "save_steps=10", "save_total_limit=1", "on_non_finite=skip",
		"per_device_train_batch_size=1")
	wantError(t, SFT(t.Context(), job, WithLog(io.Discard)), "has diverged")
	if got := savedSteps(job); !slices.Equal(got, []int{10, 20, 22}) {
		t.Errorf("saved %v", got)
	}
}

func TestSavesByTheClockAndLogsWhenDue(t *testing.T) {
	t.Parallel()
	job := newJob(t, "max_steps=3", "save_minutes=1e-9")
	if train(t, job); !slices.Equal(savedSteps(job), []int{1, 2, 3}) {
		t.Errorf("saved %v", savedSteps(job))
	}
	job = newJob(t, "max_steps=10", "logging_steps=4", "save_steps=0.3", "save_total_limit=2", "probe.episodes=1",
		"holdout.column=task_type", "holdout.values=[heat]")
	var got []string
	for _, line := range train(t, job) {
		got = append(got, fmt.Sprint(line["step"], line["attention/task"] != nil && line["holdout/attention/task"] != nil))
	}
	if want := "[0 true 3 true 4 false 6 true 8 false 9 true 10 true] [9 10]"; fmt.Sprint(got, savedSteps(job)) != want {
		t.Errorf("logged and saved %v %v, want %s", got, savedSteps(job), want)
	}
}

func TestARunLeavesNothingOnTheDevice(t *testing.T) {
	job := newJob(t, "task_perturbation.weight=0.3", "probe.episodes=2", "max_steps=3")
	before := pjrt.BuffersAlive()
	s := golden.Must(openSession(t.Context(), ranks.Alone(), job, options{log: io.Discard}))
	check(t, s.loop(t.Context()))
	check(t, s.close())
	if after := pjrt.BuffersAlive(); after > before {
		t.Errorf("%d buffers are left", after-before)
	}
}
