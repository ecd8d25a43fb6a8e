package train

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/testkit/golden"
	"github.com/heed/heed/internal/ui"
)

// withLoRA asks for an adapter of the same shape as PEFT's of the tiny llama, so that they share their kernels.
func withLoRA(overrides ...string) []string {
	return append([]string{"use_peft=true", "lora_r=4", "lora_alpha=12", "lora_target_modules=all-linear"}, overrides...)
}

// fromAdapter goes on with PEFT's adapter of the tiny llama.
func fromAdapter(t *testing.T, overrides ...string) []string {
	t.Chdir(golden.Path())
	return append([]string{"model_name_or_path=" + golden.Adapter("llama"), "use_peft=true"}, overrides...)
}

func TestAnAdaptersUpdatesEqualPEFTs(t *testing.T) {
	g, data := golden.Read(t, "lora-llama"), dataFile(t, episodes()[:4]...)
	overrides := fromAdapter(t, "dataset_name="+data, "probe.dataset="+inAnotherGame(t, data), "probe.episodes=8", "probe.run=none")
	before := readWeights(t, golden.Adapter("llama"))
	for _, c := range g.Cases {
		job := newJob(t, append(overridesOf(c.Config), overrides...)...)
		lines := train(t, job)
		compareLines(t, lines[:1], []map[string]float64{g.Probe}, 1e-5)
		compareLines(t, lines[1:], c.Updates, 1e-4)
		compareLines(t, lines[len(lines)-1:], []map[string]float64{{"probe/nll": c.NLL}}, 1e-4)
		after := readWeights(t, checkpoint(job, job.MaxSteps))
		for name, want := range c.Distance {
			golden.Near(t, name+" moved", distance(before[name], after[name]), want, 2e-3*want)
		}
	}
}

func TestOnlyTheAdapterHasMomentsAndTheReferenceCostsNoBase(t *testing.T) {
	for what, job := range map[string]*configs.Job{
		"SFT":                  newJob(t, withLoRA("task_perturbation.weight=0.3")...),
		"GRPO":                 newGRPOJob(t, withLoRA("beta=0.1")...),
		"GRPO from an adapter": newGRPOJob(t, fromAdapter(t, "beta=0.1")...),
	} {
		s := golden.Must(openSession(t.Context(), ranks.Alone(), job, options{log: io.Discard}))
		for name, w := range s.policy.Weights {
			trained := strings.Contains(name, ".lora_")
			if (s.optimiser.mean[name] != nil) != trained || (s.optimiser.variance[name] != nil) != trained ||
				(s.reference.Weights[name] == w) == trained {
				t.Errorf("%s: %s should have moments if it is the adapter's, and else be shared with the reference", what, name)
			}
		}
		check(t, s.close())
	}
}

func TestARunWithDropoutResumesExactlyOverAMovedBase(t *testing.T) {
	t.Parallel()
	base := filepath.Join(t.TempDir(), "base")
	check(t, os.CopyFS(base, os.DirFS(golden.Model("llama"))))
	jobWith := func(more ...string) *configs.Job {
		return resumable(t, append(withLoRA("model_name_or_path="+base, "max_steps=5", "probe.episodes=0"), more...)...)
	}
	unbroken, job := jobWith(), jobWith()
	lines := train(t, unbroken)
	if lines[0]["task_perturbation/loss"] != 0.0 {
		t.Errorf("the first hinge is %v", lines[0]["task_perturbation/loss"])
	}
	if train(t, jobWith("lora_dropout=0"))[4]["nll"] == lines[4]["nll"] {
		t.Error("dropout changes nothing")
	}
	trainUntil(t, job, 2)
	wantError(t, Resume(t.Context(), job.OutputDir, []string{"lora_r=8"}, WithLog(io.Discard)), "lora_r: was 4, now 8")
	check(t, os.Rename(base, base+"-moved"))
	check(t, Resume(t.Context(), job.OutputDir, []string{"model_name_or_path=" + base + "-moved"}, WithLog(io.Discard)))
	wantSameBits(t, job, unbroken)
	if text := golden.Must(os.ReadFile(filepath.Join(checkpoint(job, 5), "adapter_config.json"))); !strings.Contains(string(text),
		base+"-moved") {
		t.Errorf("the checkpoint names another base: %s", text)
	}
}

func TestGRPOFromAnAdapterTakesItAsTheReference(t *testing.T) {
	jobWith := func(more ...string) *configs.Job {
		return newGRPOJob(t, byLuck(fromAdapter(t, append(more, "beta=0.1", "rollout.decoding=constrained", "max_steps=3",
			"env.max_steps=1", "resume_from_checkpoint=auto")...)...)...)
	}
	unbroken, job := jobWith(), jobWith()
	lines := reinforce(t, unbroken)
	if lines[0]["kl"] != 0.0 || lines[2]["kl"].(float64) <= 0 {
		t.Errorf("the KL is %v at first and %v at last", lines[0]["kl"], lines[2]["kl"])
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wantError(t, GRPO(ctx, job, WithLog(stopper{"step 1/", cancel})), "stopped after step 1")
	reinforce(t, job) // the same command, which leaves the rank unsaid
	wantSameBits(t, job, unbroken)
	if got := golden.Must(configs.Load(run.ConfigPath(job.OutputDir), nil)).LoRA; got.Rank != 4 || got.Alpha != 12 || got.Dropout != 0 ||
		len(got.Targets) != 7 {
		t.Errorf("config.yaml says %+v", got)
	}

	// The bare base is a reference that the adapter is far from.
	if kl := reinforce(t, jobWith("task_perturbation.reference="+golden.Model("llama"),
		"task_perturbation.fraction=0"))[0]["kl"].(float64); kl < 1e-3 {
		t.Errorf("the KL from the base is %g", kl)
	}
	// Sampling has no dropout, so the first round is the same with it; training has.
	if dropped := reinforce(t, jobWith("lora_dropout=0.1"))[0]; dropped["entropy"] != lines[0]["entropy"] ||
		dropped["grad_norm"] == lines[0]["grad_norm"] {
		t.Errorf("with dropout %v, and without %v", dropped, lines[0])
	}
}

func TestWithoutUsePEFTAnAdapterIsMergedAndARunMeansItsNewestCheckpoint(t *testing.T) {
	g := golden.Read(t, "lora-llama")
	first := newJob(t, fromAdapter(t, "max_steps=2", "save_steps=1", "learning_rate=0")...)
	train(t, first)
	job := newJob(t, "model_name_or_path="+first.OutputDir, "dataset_name="+dataFile(t, episodes()[:4]...), "max_steps=1",
		"task_perturbation.weight=0.3", "task_perturbation.swap_column=swap")
	var log strings.Builder
	check(t, SFT(t.Context(), job, WithLog(&log)))
	line := golden.Must(golden.Metrics(job.OutputDir))[0]
	golden.Near(t, "the NLL", line["nll"].(float64), g.Probe["probe/nll"], 1e-5)
	recorded := golden.Must(configs.Load(run.ConfigPath(job.OutputDir), nil))
	if line["task_perturbation/loss"] != 0.0 || recorded.Model != checkpoint(first, 2) ||
		!strings.Contains(log.String(), "every weight is trained") {
		t.Errorf("trained %s with a hinge of %v:\n%s", recorded.Model, line["task_perturbation/loss"], &log)
	}
	if !slices.Contains(golden.Must(filepath.Glob(checkpoint(job, 1)+"/*")), filepath.Join(checkpoint(job, 1), "model.safetensors")) {
		t.Error("the checkpoint is not a whole model")
	}
}

func TestWrongLoRASettingsAreRefusedBeforeARunIsMade(t *testing.T) {
	for want, overrides := range map[string][]string{
		`lora_target_modules: "c_attn" matches no linear module`: withLoRA("lora_target_modules=[c_attn]"),
		"lora_r is 8, but the adapter's is 4":                    fromAdapter(t, "lora_r=8"),
		"lora_target_modules is [q_proj], but the adapter's is":  fromAdapter(t, "lora_target_modules=q_proj"),
	} {
		job := newJob(t, overrides...)
		err := SFT(t.Context(), job, WithLog(io.Discard))
		wantError(t, err, want)
		if _, made := os.Stat(job.OutputDir); made == nil || !ui.IsWrong(err) {
			t.Errorf("%s: a folder was made, or the request not blamed", want)
		}
	}
}
