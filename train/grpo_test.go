package train

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/testkit/golden"
)

// newGRPOJob describes a short run of the tiny llama in the house. It wins nothing there, so a job that is to learn adds byLuck.
func newGRPOJob(t *testing.T, overrides ...string) *configs.Job {
	return golden.Must(configs.LoadAs("grpo", "", append([]string{
		"model_name_or_path=" + golden.Model("llama"), "output_dir=" +
			filepath.Join(t.TempDir(), "run"), "device=cpu", "learning_rate=3e-3",
		"env.games=house:0-19", "env.max_steps=3", "num_generations=4", "max_completion_length=4", "max_steps=1", "logging_steps=1", "probe.episodes=0",
	}, overrides...)))
}

// byLuck rewards about half of a random model's episodes.
func byLuck(overrides ...string) []string {
	return append([]string{"reward_funcs=regex", `reward.pattern=go [a-m]`}, overrides...)
}

func reinforce(t *testing.T, job *configs.Job) []map[string]any {
	t.Helper()
	check(t, GRPO(t.Context(), job, WithLog(io.Discard)))
	return golden.Must(golden.Metrics(job.OutputDir))
}

func TestTheSamplersLogProbabilitiesAreTheTrainers(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"conversation", "stepwise"} {
		for _, decoding := range []string{"free", "constrained"} {
			// With a KL every sample is scored, whatever its advantage.
			line := reinforce(t, newGRPOJob(t, "prompt.format="+format, "rollout.decoding="+decoding, "temperature=0.8", "beta=0.1"))[0]
			if gap := line["sampling/sampling_logp_difference/max"].(float64); gap > 1e-4 || line["kl"] != 0.0 ||
				line["entropy"].(float64) <= 0 {
				t.Errorf("%s, %s: they differ by %g, with a KL of %v and an entropy of %v", format, decoding, gap, line["kl"],
					line["entropy"])
			}
			// A random model is always cut off, unless it is constrained.
			if want := map[string]float64{"free": -0.3}[decoding]; math.Abs(line["reward"].(float64)-want) > 0.02 {
				t.Errorf("%s, %s: the reward is %v, want %g", format, decoding, line["reward"], want)
			}
		}
	}
}

func TestAStepWithNoGradientCountsAndLogsItsLoss(t *testing.T) {
	t.Parallel()
	job := newGRPOJob(t, "rollout.decoding=constrained", "env.max_steps=1", "max_steps=2")
	var printed strings.Builder
	check(t, GRPO(t.Context(), job, WithLog(&printed)))
	lines := golden.Must(golden.Metrics(job.OutputDir))
	if last := lines[len(lines)-1]; len(lines) != 2 || last["loss"] != 0.0 || last["grad_norm"] != 0.0 ||
		last["frac_reward_zero_std"] != 1.0 {
		t.Errorf("got %v", lines)
	}
	if strings.Count(printed.String(), "the rewards teach nothing") != 1 {
		t.Errorf("it is not said once that nothing is learned:\n%s", &printed)
	}
}

func TestTheModelsGenerationConfigHasNoSayInRollouts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(golden.Model("llama"))))
	writeFile(t, filepath.Join(dir, "generation_config.json"), `{"do_sample": true, "top_k": 1, "temperature": 0.01}`)
	job := newGRPOJob(t, "model_name_or_path="+dir, "log_completions=true", "env.max_steps=1")
	reinforce(t, job)
	distinct := map[string]bool{}
	for _, c := range completions(t, job, 1) {
		distinct[c.Messages[1].Content] = true
	}
	if len(distinct) < 7 {
		t.Errorf("8 episodes have %d responses", len(distinct))
	}
}

type completion struct {
	Task      string
	Messages  []struct{ Content string }
	Advantage float64
	Swaps     []string
}

func completions(t *testing.T, job *configs.Job, step int) (all []completion) {
	for _, line := range readLines(filepath.Join(job.OutputDir, "completions", fmt.Sprintf("step-%d.jsonl", step))) {
		all = append(all, completion{})
		check(t, json.Unmarshal([]byte(line), &all[len(all)-1]))
	}
	return all
}

func TestTheTaskIsSwappedInItsShareOfTheSamplesThatDidBadly(t *testing.T) {
	t.Parallel()
	common := byLuck("rollout.decoding=constrained", "per_device_train_batch_size=16", "log_completions=true")
	for format, samplesAnEpisode := range map[string]int{"conversation": 1, "stepwise": 3} {
		job := newGRPOJob(t, append(common, "prompt.format="+format, "task_perturbation.fraction=0.5")...)
		line, negative, swapped := reinforce(t, job)[0], 0, 0
		for _, c := range completions(t, job, 1) {
			if c.Advantage < 0 {
				negative += samplesAnEpisode
			}
			for _, swap := range c.Swaps {
				if swapped++; c.Advantage >= 0 || swap == c.Task {
					t.Errorf("%q was swapped for %q at an advantage of %g", c.Task, swap, c.Advantage)
				}
			}
		}
		if negative < 2 || math.Abs(float64(swapped)-0.5*float64(negative)) >= 1 ||
			line["task_perturbation/swapped"] != float64(swapped) || line["task_perturbation/negative"] != float64(negative) {
			t.Errorf("%s: %d of %d samples are swapped, and the log says %v", format, swapped, negative, line)
		}
		// The old log-probabilities are the swapped prompt's, so the ratio is 1 and only the gradient changes.
		plain := reinforce(t, newGRPOJob(t, append(common, "prompt.format="+format)...))[0]
		if math.Abs(plain["loss"].(float64)-line["loss"].(float64)) > 1e-6 || plain["grad_norm"] == line["grad_norm"] {
			t.Errorf("%s: with swaps %v\nwithout %v", format, line, plain)
		}
	}
}

func TestAResumedGRPORunRepeatsTheUnbrokenOne(t *testing.T) {
	t.Parallel()
	// A round is two updates, each taken twice.
	overrides := byLuck("rollout.decoding=constrained", "steps_per_generation=2", "num_iterations=2", "beta=0.1",
		"task_perturbation.fraction=0.5",
		"max_steps=7", "save_steps=3", "probe.episodes=1", "resume_from_checkpoint=auto")
	unbroken, job := newGRPOJob(t, overrides...), newGRPOJob(t, overrides...)
	lines := reinforce(t, unbroken)
	if lines[0]["attention/task"] == nil || lines[1]["clip_ratio/region_mean"] != 0.0 || lines[3]["clip_ratio/region_mean"] == 0.0 {
		t.Errorf("want attention at step 0, and clipping only once the weights have moved: %v", lines)
	}
	for _, step := range []int{1, 2, 4, 5} {
		ctx, cancel := context.WithCancel(t.Context())
		wantError(t, GRPO(ctx, job, WithLog(stopper{fmt.Sprintf("step %d/", step), cancel})), fmt.Sprint("stopped after step ", step))
		cancel()
	}
	check(t, Resume(t.Context(), job.OutputDir, nil, WithLog(io.Discard)))
	wantSameBits(t, job, unbroken)
}

func TestARolloutThatOutgrowsTheContextKeepsItsTask(t *testing.T) {
	t.Parallel()
	job := newGRPOJob(t, "rollout.decoding=constrained", "max_length=160", "env.max_steps=12", "per_device_train_batch_size=4")
	s := golden.Must(openSession(t.Context(), ranks.Alone(), job, options{log: io.Discard}))
	defer s.close()
	m := s.method.(*grpo)
	task := m.source.Games(0)[0].Task
	round := golden.Must(m.play(t.Context()))
	golden.Near(t, "rollout/abridged", round.Metrics["rollout/abridged"], 1, 0)
	for sample := range round.samples {
		steps := 0
		for _, sequence := range sample.Sequences {
			if steps += len(sequence.Steps); len(sequence.IDs) > 170 || !strings.Contains(s.inputs.Tokenizer.Decode(sequence.IDs), task) {
				t.Errorf("%d tokens: %q", len(sequence.IDs), s.inputs.Tokenizer.Decode(sequence.IDs))
			}
		}
		if len(sample.Sequences) < 2 || steps != 12 {
			t.Errorf("%d steps lie in %d sequences", steps, len(sample.Sequences))
		}
	}
}

func TestPromptsAreScoredAndValidatedAndLongOnesAreBadRows(t *testing.T) {
	t.Parallel()
	dir, row := t.TempDir(), func(prompt string) string {
		return fmt.Sprintf(`{"prompt": [{"role": "user", "content": %q}]}`, prompt)
	}
	writeFile(t, filepath.Join(dir, "train.jsonl"), row("Say a."), row(strings.Repeat("Say b. ", 300)), row("Say c."))
	writeFile(t, filepath.Join(dir, "test.jsonl"), row("Say d."))
	common := []string{"dataset_name=" + dir, "reward_funcs=regex", "reward.pattern=e", "reward_weights=[2]", "eval_strategy=steps"}
	wantError(t, GRPO(t.Context(), newGRPOJob(t, common...), WithLog(io.Discard)), "train.jsonl: row 1", "on_bad_row: skip")
	wantError(t, GRPO(t.Context(), newGRPOJob(t, append(common, "on_bad_row=skip", "task_perturbation.fraction=0.3")...),
		WithLog(io.Discard)), "task.allow_guess")

	line := reinforce(t, newGRPOJob(t, append(common, "on_bad_row=skip")...))[0]
	if matched := line["rewards/regex/mean"].(float64); matched == 0 || line["reward"] != 2*matched || line["epoch"] != 1.0 ||
		line["eval_reward"] == nil {
		t.Errorf("got %v", line)
	}
}

func TestPromptsAreProbedOnTheModelsOwnResponses(t *testing.T) {
	t.Parallel()
	var rows []string
	for i := range 10 {
		rows = append(rows, fmt.Sprintf(`{"prompt": "Say %d.", "task": "Say %[1]d"}`, i))
	}
	var log strings.Builder
	job := newGRPOJob(t, "dataset_name="+dataFile(t, rows...), "reward_funcs=regex", "reward.pattern=e", "probe.episodes=1")
	check(t, GRPO(t.Context(), job, WithLog(&log)))
	if line := golden.Must(golden.Metrics(job.OutputDir))[0]; line["attention/task"] == nil || strings.Contains(log.String(), "not found") {
		t.Errorf("got %v, after\n%s", line, &log)
	}
}

func TestGRPOLearnsWhatIsRewarded(t *testing.T) {
	t.Parallel()
	lines := reinforce(t, newGRPOJob(t, "reward_funcs=regex", "reward.pattern=fridge", "rollout.decoding=constrained", "env.max_steps=1",
		"per_device_train_batch_size=16", "max_steps=12", "learning_rate=1e-2", "lr_scheduler_type=constant"))
	if first, last := lines[0]["reward"].(float64), lines[11]["reward"].(float64); first > 0.4 || last < 0.9 {
		t.Errorf("the reward went from %g to %g", first, last)
	}
}

func TestTheTerminalShowsTheLogsMeanReward(t *testing.T) {
	t.Parallel()
	job := newGRPOJob(t, "reward_funcs=regex", "reward.pattern=fridge", "rollout.decoding=constrained", "env.max_steps=1",
		"per_device_train_batch_size=16", "max_steps=2", "learning_rate=1e-2", "logging_steps=2")
	var printed strings.Builder
	check(t, GRPO(t.Context(), job, WithLog(&printed)))
	_, last, _ := strings.Cut(printed.String(), "step 2/2")
	if want := fmt.Sprintf("  reward %.3f  ", golden.Must(golden.Metrics(job.OutputDir))[0]["reward"]); !strings.Contains(last, want) {
		t.Errorf("the terminal lacks the log's %q:\n%s", want, &printed)
	}
}
