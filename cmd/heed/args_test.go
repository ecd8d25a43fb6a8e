package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestTRLsCommandLineNeedsNoConfig(t *testing.T) {
	operands, overrides, err := splitArgs(sftCommand(), strings.Fields(`--model_name_or_path m --dataset-name d --use_peft --gradient_checkpointing
		--lora_target_modules q_proj k_proj --no_remove_unused_columns --save_steps 20_000 --max_steps -1 --eval_strategy no --report_to none
		--lr_scheduler_type cosine_with_min_lr --lr_scheduler_kwargs {"min_lr":1e-6} --packing False --bf16`), []string{"CONFIG"})
	if err != nil {
		t.Fatal(err)
	}
	got, want := golden.Must(loadJob("sft", operands[0], overrides)), configs.Default()
	want.Model, want.Dataset, want.LoRA.On, want.LoRA.Targets = "m", "d", true, []string{"q_proj", "k_proj"}
	want.SaveSteps, want.BF16, want.Remarks = 20000, new(true), got.Remarks
	want.ActivationCheckpointing = true
	want.Scheduler, want.SchedulerKwargs = "cosine_with_min_lr", map[string]any{"min_lr": 1e-6}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(configs.Job{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnOlderTRLConfigTrainsAndLeavesNoSecret(t *testing.T) {
	const secret = "open-sesame"
	t.Setenv("SERVICE_KEY", "")
	dir, config := filepath.Join(t.TempDir(), "run"), filepath.Join(t.TempDir(), "sft.yaml")
	text := "torch_dtype: float32\nattn_implementation: flash_attention_2\ngradient_checkpointing: true\nmax_seq_length: " +
		"512\nwarmup_ratio: 0.5\n" +
		"evaluation_strategy: 'no'\nuse_cpu: true\npush_to_hub: true\nreport_to: [tensorboard, wandb]\nhub_token: " + secret +
		"\nenv:\n  SERVICE_KEY: " + secret
	if err := os.WriteFile(config, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	stdout, stderr := call(t, 0, "sft", "--config", config, "--model_name_or_path", golden.Model("llama"), "--output_dir", dir,
		"--dataset_name", golden.Path("testdata", "episodes.jsonl"), "--max_steps", "2", "--probe.episodes", "0")
	if strings.Count(stderr, "are ignored") != 1 || os.Getenv("SERVICE_KEY") != secret {
		t.Errorf("want one notice and the variable set, got:\n%s", stderr)
	}

	written := map[string]string{"the output": stdout + stderr}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			written[path] = string(golden.Must(os.ReadFile(path)))
		}
		return err
	})
	if settings := strings.Split(written[filepath.Join(dir, "config.yaml")], "\n"); err != nil ||
		!slices.Contains(settings, "max_length: 512") {
		t.Errorf("the run's config is %q (error %v)", settings, err)
	}
	for name, text := range written {
		if strings.Contains(text, secret) {
			t.Errorf("%s holds the secret", name)
		}
	}
}
