package configs

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v4"
)

// trlScript is what dev/oracle/trl_defaults.py read from the parser of `trl sft` or `trl grpo`.
type trlScript struct {
	Defaults        map[string]any
	Switches, Lists string
}

func trlScripts(t *testing.T) map[string]trlScript {
	text, err := os.ReadFile("testdata/trl_defaults.json")
	if err != nil {
		t.Fatal(err)
	}
	var golden struct{ SFT, GRPO trlScript }
	if err := json.Unmarshal(text, &golden); err != nil || len(golden.SFT.Defaults) < 100 || len(golden.GRPO.Defaults) < 100 {
		t.Fatalf("the golden is short (error %v)", err)
	}
	return map[string]trlScript{"sft": golden.SFT, "grpo": golden.GRPO}
}

// least is the least that a config for each method can say.
var least = map[string]string{"sft": base, "grpo": "model_name_or_path: m\n"}

func loadAs(method, text string, overrides ...string) (*Job, error) {
	l := newLoader()
	l.method = method
	return l.load("job.yaml", []byte(least[method]+text), overrides)
}

func mustLoadAs(t *testing.T, method, text string, overrides ...string) *Job {
	t.Helper()
	j, err := loadAs(method, text, overrides...)
	if err != nil {
		t.Fatalf("%s: %q with %q:\n%v", method, text, overrides, err)
	}
	return j
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func TestDefaultsAreTRLs(t *testing.T) {
	differing := map[string]any{
		"model_revision": "main", "report_to": nil, "datasets": nil, // other spellings of the same
		"max_length": nil, "assistant_only_loss": nil, "activation_checkpointing": false, // documented differences
	}
	for method, trl := range trlScripts(t) {
		for _, k := range mustLoadAs(t, method, "").keys() {
			want, shared := trl.Defaults[k.name]
			if !shared || k.required || k.name == datasetKey || k.grpo && method == "sft" {
				continue
			}
			if value, ok := differing[k.name]; ok {
				want = value
			}
			var got any
			if err := yaml.Load([]byte(k.text()), &got); err != nil {
				t.Fatal(err)
			}
			if asJSON(got) != asJSON(want) && (got != "" || want != nil) {
				t.Errorf("in %s, %s defaults to %v, and in TRL to %v", method, k.name, got, want)
			}
		}
	}
}

func TestEveryKeyOfTRLsIsAcceptedAtItsDefault(t *testing.T) {
	for method, trl := range trlScripts(t) {
		var text string
		for name, value := range trl.Defaults {
			if !strings.Contains(least[method], name+":") && name != "max_length" && name != "assistant_only_loss" {
				text += name + ": " + asJSON(value) + "\n"
			}
		}
		got := mustLoadAs(t, method, text)
		if len(got.Remarks) != 1 {
			t.Errorf("%s: want one notice, got %q", method, got.Remarks)
		}
		got.Remarks = nil
		if diff := cmp.Diff(mustLoadAs(t, method, ""), got, valuesOnly); diff != "" {
			t.Errorf("%s (-want +got):\n%s", method, diff)
		}
	}
}

func TestNoKeyOfTRLsIsUnknownOrDroppedInSilence(t *testing.T) {
	for method, trl := range trlScripts(t) {
		plain := mustLoadAs(t, method, "")
		for name, value := range trl.Defaults {
			other := "16"
			if on, ok := value.(bool); ok || isSwitch(name) {
				other = fmt.Sprint(!on)
			}
			// What heed does anyway.
			usual := []string{"assistant_only_loss", "completion_only_loss", "shuffle_dataset", "disable_dropout"}
			j, err := loadAs(method, "", name+"="+other)
			if err != nil && (strings.Contains(err.Error(), "unknown key") || !strings.Contains(err.Error(), ": "+name)) {
				t.Errorf("%s: %v", method, err)
			} else if err == nil && cmp.Equal(j, plain, valuesOnly) && asJSON(value) != other && !slices.Contains(usual, name) {
				t.Errorf("%s: %s=%s does nothing, and says nothing", method, name, other)
			}
		}
	}
}

func TestEachKeyHasOneMeaning(t *testing.T) {
	seen := map[string]bool{}
	names := trlNames()
	for _, k := range allKeys() {
		names = append(names, k.name)
	}
	for _, name := range names {
		if seen[name] {
			t.Errorf("%s is in two tables, or twice in one", name)
		}
		seen[name] = true
	}
}

func TestTRLsSpellingsReachTheJob(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("t.jinja", []byte("\ufeff{{ messages }}\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		method, file, overrides string
		want                    func(*Job)
	}{
		{"sft", "max_seq_length: 64\nevaluation_strategy: epoch\nwarmup_ratio: 0.03", "", func(j *Job) {
			j.MaxLength, j.Validation.Strategy, j.WarmupSteps = 64, "epoch", 0.03
		}},
		{"sft", "max_seq_length: 64\nmax_length: 64", "", func(j *Job) { j.MaxLength = 64 }},
		{"sft", "max_seq_length: null\nmax_length: 64", "", func(j *Job) { j.MaxLength = 64 }},
		{"sft", "max_seq_length: 64", "max_length=null", func(*Job) {}},
		{"sft", "max_length: 64", "max-seq-length=32", func(j *Job) { j.MaxLength = 32 }},
		{"sft", "gradient_checkpointing: true", "", func(j *Job) { j.ActivationCheckpointing = true }},
		{"sft", "gradient_checkpointing: true\nactivation_checkpointing: false", "", func(*Job) {}},
		{"sft", "gradient_checkpointing: false\nactivation_checkpointing: true", "", func(j *Job) { j.ActivationCheckpointing = true }},
		{"sft", "activation_checkpointing: true", "gradient_checkpointing=false", func(*Job) {}},
		{"sft", "gradient_checkpointing: true", "gradient_checkpointing=null", func(*Job) {}},
		{"sft", "warmup_ratio: 0.1\nwarmup_steps: 0", "", func(j *Job) { j.WarmupSteps = 0.1 }},
		{"sft", "warmup_ratio: 0.1\nwarmup_steps: 5", "", func(j *Job) { j.WarmupSteps = 5 }},
		{"sft", "warmup_steps: 5", "warmup_ratio=0.1", func(j *Job) { j.WarmupSteps = 0.1 }},
		{"sft", "save_strategy: no\nlogging_strategy: false\neval_strategy: 'no'", "",
			func(j *Job) { j.SaveStrategy, j.LoggingStrategy = "no", "no" }},
		{"sft", "packing: true\npacking_strategy: bfd\neval_packing: true\ngroup_by_length: true", "", func(*Job) {}},
		{"sft", "use_cpu: true", "", func(j *Job) { j.Device = "cpu" }},
		{"sft", "no_cuda: true", "use_cpu=false", func(*Job) {}},
		{"sft", "torch_dtype: bfloat16", "", func(j *Job) { j.BF16 = new(true) }},
		{"sft", "dtype: bfloat16", "bf16=false", func(j *Job) { j.BF16 = new(false) }},
		{"sft", "torch_dtype: float16", "dtype=float32", func(*Job) {}},
		{"sft", "model_init_kwargs: {torch_dtype: bfloat16, revision: v2, use_cache: false}", "",
			func(j *Job) { j.BF16, j.ModelRevision = new(true), "v2" }},
		{"sft", "chat_template_path: t.jinja", "", func(j *Job) { j.ChatTemplate = "{{ messages }}\n" }},
		{"sft", "load_in_4bit: true\ndeepspeed: ds.json", "load_in_4bit=False|deepspeed=None", func(*Job) {}},
		{"sft", "loss_type: nll\noptim: paged_adamw_32bit\nseed: 1\ndata_seed: 1\ndataset_kwargs: {add_special_tokens: false}", "",
			func(j *Job) { j.Seed = 1 }},
		{"sft", "report_to: [wandb, tensorboard]", "", func(j *Job) { j.ReportTo = []string{"tensorboard"} }},
		{"sft", "env: {CUDA_VISIBLE_DEVICES: 0, max_steps: 9}", "env.no_proxy=[::1]", func(j *Job) {
			j.Variables, j.Env.MaxSteps = map[string]string{"CUDA_VISIBLE_DEVICES": "0", "no_proxy": "[::1]"}, 9
		}},
		{"sft", "lr_scheduler_type: cosine_with_min_lr\nlr_scheduler_kwargs: '{\"min_lr\": 1e-6}'", "", func(j *Job) {
			j.Scheduler, j.SchedulerKwargs = "cosine_with_min_lr", map[string]any{"min_lr": 1e-6}
		}},
		{"sft", "lr_scheduler_type: cosine_with_min_lr\nlr_scheduler_kwargs: {min_lr: 0}",
			`lr_scheduler_kwargs={"min_lr_rate":0.5}|lr_scheduler_kwargs.num_cycles=2`, func(j *Job) {
				j.Scheduler, j.SchedulerKwargs = "cosine_with_min_lr", map[string]any{"min_lr_rate": 0.5, "num_cycles": 2}
			}},
		{"sft", "dataset_mixture: {datasets: [{id: a/b, config: c, split: s, weight: 1.0}, {id: e, weight: 0.5}], test_split_size: " +
			"9, seed: 0}", "", func(j *Job) {
			j.setDatasets([]string{"d"}, []Source{{Path: "a/b", Name: "c", Split: "s"}, {Path: "e", Split: "train", Weight: 0.5}})
			j.Data.TestSize = 9
		}},
		{"grpo", "use_peft: true\ndisable_dropout: true", "", func(j *Job) { j.LoRA.On, j.LoRA.Dropout = true, 0 }},
		{"grpo", "generation_batch_size: 32", "per_device_train_batch_size=4",
			func(j *Job) { j.BatchSize, j.GRPO.StepsPerGeneration = 4, 8 }},
		{"grpo", "top_p: 1.0\ntop_k: -1\nmin_p: 0.0\ngeneration_kwargs: {}\nuse_vllm: true", "", func(*Job) {}},
	} {
		got, want := mustLoadAs(t, c.method, c.file, splitOverrides(c.overrides)...), mustLoadAs(t, c.method, "")
		c.want(want)
		checkRoundTrip(t, got)
		got.Remarks = nil
		if diff := cmp.Diff(want, got, valuesOnly); diff != "" {
			t.Errorf("%q with %q (-want +got):\n%s", c.file, c.overrides, diff)
		}
	}
}

func TestWhatWouldChangeTheResultIsRefusedWithAnAlternative(t *testing.T) {
	const grpo = "reward_funcs: exact\n"
	for text, want := range map[string]string{
		"load_in_4bit: true":                ":3: load_in_4bit: true is not supported: weights are not quantised: use_peft",
		"deepspeed: {zero_optimization: 3}": ":3: deepspeed is not supported: heed shards over num_devices",
		"num_machines: 4":                   "num_processes sizes the batch",
		"metric_for_best_model: loss\nsave_total_limit: 1\neval_strategy: epoch": "would delete the best",
		"optim: paged_adamw_8bit":                             "adamw_torch",
		"gradient_checkpointing: unsloth":                     "must be true or false",
		"fp16: true":                                          "use bf16: true",
		"torch_dtype: float16":                                "use bfloat16 or float32",
		"loss_type: dft":                                      "SFT's loss is nll",
		"data_seed: 1":                                        "seed decides",
		"save_strategy: best":                                 "choose by eval_loss",
		"lr_scheduler_type: greedy":                           "warmup_stable_decay is the nearest",
		"warmup_ratio: 1":                                     ":3: warmup_ratio must be at least 0 and under 1",
		"max_seq_length: 1\nmax_length: 2":                    ":3: max_seq_length is the older name of max_length, which line 4",
		"use_cpu: true\ndevice: cuda":                         "at odds with device",
		"chat_template_path: Qwen/Qwen3-0.6B":                 "name a .jinja file",
		"chat_template_path: gone.jinja":                      "can't be read",
		"model_init_kwargs: {rope_theta: 1}":                  "model_init_kwargs.rope_theta is not supported",
		"dataset_kwargs: {skip_prepare: true}":                "renders and tokenises each row itself",
		"dataset_mixture: {datasets: [{id: a, weight: 1.5}]}": "weight must be a number above 0 and at most 1",
		"method: sft\nscale_rewards: false":                   "is a key of GRPO",
		"generation_batch_size: 8":                            "is a key of GRPO",

		"lr_scheduler_type: cosine_with_min_lr":                                              "needs either min_lr or min_lr_rate",
		"lr_scheduler_type: warmup_stable_decay":                                             "needs num_decay_steps",
		"lr_scheduler_kwargs: {min_lr: 0}":                                                   "linear takes nothing",
		"lr_scheduler_type: polynomial\nlr_scheduler_kwargs: {min_lr: 0}":                    "takes only lr_end or power",
		"lr_scheduler_type: polynomial\nlr_scheduler_kwargs: {power: '2'}":                   "needs an unquoted number",
		"lr_scheduler_type: inverse_sqrt\nlr_scheduler_kwargs: {timescale: 0}":               "above 0",
		"lr_scheduler_type: warmup_stable_decay\nlr_scheduler_kwargs: {decay_type: stepped}": "linear, cosine or 1-sqrt",

		grpo + "top_p: 0.9":                                         "lower temperature",
		grpo + "loss_type: bnpo":                                    "dapo is the same but",
		grpo + "shuffle_dataset: false":                             "each epoch is shuffled",
		grpo + "generation_batch_size: 12":                          "must be a multiple of per_device_train_batch_size, 8",
		grpo + "generation_batch_size: 16\nsteps_per_generation: 4": "at odds with steps_per_generation",
	} {
		checkOne(t, base+text, nil, want)
	}
}

func TestGenerationBatchSizeCountsEveryProcess(t *testing.T) {
	for overrides, want := range map[string]string{
		"":                        "2",
		"num_processes=2":         "4", // it sizes the batch, however many are launched
		"steps_per_generation=2":  "2",
		"steps_per_generation=8":  "at odds with steps_per_generation",
		"generation_batch_size=8": "times the 4 processes, 16, not 8",
	} {
		j := mustLoadAs(t, "grpo", "generation_batch_size: 32\nper_device_train_batch_size: 4", splitOverrides(overrides)...)
		got := fmt.Sprint(j.SetProcesses(4))
		if got == "<nil>" {
			got = fmt.Sprint(j.GRPO.StepsPerGeneration)
		}
		if got != want && (len(want) == 1 || !strings.Contains(got, want)) {
			t.Errorf("%q on 4 processes gives %s, want %s", overrides, got, want)
		}
	}
}

func TestIgnoredKeysShareOneNotice(t *testing.T) {
	j := mustLoad(t, base+"dataloader_num_workers: 4\nattn_implementation: sdpa\npush_to_hub: true\nfp16: false\nreport_to: wandb",
		"use_cache=true")
	want := "these settings can't change what is learned, and are ignored: attn_implementation, dataloader_num_workers, " +
		"push_to_hub (nothing is uploaded), use_cache, wandb in report_to (metrics are in metrics.jsonl; see docs/training.md)"
	if diff := cmp.Diff(append(baseJob().Notes(), want), j.Notes()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if notes := mustLoad(t, base+"dtype: bfloat16").Notes(); !strings.Contains(notes[len(notes)-1], "kept in float32") {
		t.Errorf("bfloat16 weights are approximated in silence: %q", notes)
	}
}

func TestSecretsReachNoMessageAndNoFile(t *testing.T) {
	const token, password = "hf_" + "abcdefghijklmnopqrstuvwxyzABCDEFGH", "hunter2"
	var said string
	for _, c := range [][2]string{
		{"hub_token: " + password, ""}, {"", "hub_token=" + password}, {"", "hub_tokne=" + password}, {"", "hub_token=[" + password},
		{"", "hub_token=\xff" + password}, {"hub_tokn: " + password, ""}, {"hub_token: a\nhub_token: " + password, ""},
		{"push_to_hub_token: " + password, ""}, {"model_init_kwargs: {token: " + password + "}", ""},
		{"", "model_init_kwargs={token: " + password + ", x: 1}"}, {"", "model_init_kwargs=token:" + password},
		{"env: {API_KEY: " + password + "}", ""}, {"", "env={API_KEY: " + password + ", max_steps: 0}"}, {"env: API_KEY=" + password, ""},
		{"", "openenv.url=http://me:" + password + "@host"}, {"run_name: " + token, ""},
		{"", "hub_token " + token}, {"seed: 1\n  " + token, ""}, {"hub_token: *" + token, ""}, {token + ": 1", ""},
		{"hub_token:" + token + ": 1", ""},
	} {
		j, err := loadText(base+c[0], splitOverrides(c[1])...)
		if said = fmt.Sprint(err); err == nil {
			text, _ := j.YAML()
			said = fmt.Sprint(string(text), j.Notes())
		}
		if strings.Contains(said, password) || strings.Contains(said, token[:12]) {
			t.Errorf("%q shows a secret:\n%s", c, said)
		}
	}
}

func TestFlagsTakeTheWordsThatTRLsDo(t *testing.T) {
	for _, trl := range trlScripts(t) {
		for name := range strings.FieldsSeq(trl.Switches) {
			for flag, want := range map[string]string{name: "true", "no_" + name: "false", strings.ReplaceAll(name, "_", "-"): "true"} {
				if got, took := Flag(flag, []string{"job.yaml"}); got != name+"="+want || took != 0 {
					t.Errorf("--%s job.yaml gives %q, and takes %d words", flag, got, took)
				}
			}
			if got, _ := Flag(name, []string{"False"}); got != name+"=False" {
				t.Errorf("--%s False gives %q", name, got)
			}
		}
		for name := range strings.FieldsSeq(trl.Lists) {
			for _, end := range []string{"--seed", "seed=1", "job.yaml", "quickstart"} {
				if got, took := Flag(name, []string{"a", "b,c", end}); got != name+`=["a", "b,c"]` || took != 2 {
					t.Errorf("--%s a b,c %s gives %q, and takes %d words", name, end, got, took)
				}
			}
		}
	}
}
