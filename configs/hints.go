package configs

import (
	"path"
	"slices"
	"strings"
)

// synonymOf returns heed's key for a name that other trainers give the same thing,
// or that is a natural guess.
func synonymOf(name string) string {
	return map[string]string{
		"model":                       "model_name_or_path",
		"model_name":                  "model_name_or_path",
		"model_path":                  "model_name_or_path",
		"base_model":                  "model_name_or_path",
		"revision":                    "model_revision",
		"data":                        "dataset_name",
		"dataset":                     "dataset_name",
		"datasets":                    "dataset_name",
		"dataset_path":                "dataset_name",
		"train_file":                  "dataset_name",
		"output":                      "output_dir",
		"lr":                          "learning_rate",
		"scheduler":                   "lr_scheduler_type",
		"lr_scheduler":                "lr_scheduler_type",
		"warmup":                      "warmup_steps",
		"batch_size":                  "per_device_train_batch_size",
		"train_batch_size":            "per_device_train_batch_size",
		"micro_batch_size":            "per_device_train_batch_size",
		"gradient_accumulation":       "gradient_accumulation_steps",
		"epochs":                      "num_train_epochs",
		"num_epochs":                  "num_train_epochs",
		"steps":                       "max_steps",
		"resume":                      resumeKey,
		"enable_thinking":             "chat_template_kwargs.enable_thinking",
		"perturbation":                perturbationSection,
		"eval.max_steps":              "env.max_steps",
		"eval.max_new_tokens":         "eval.max_completion_length",
		"task.regex":                  "task.pattern",
		"task_perturbation.lambda":    weightKey,
		"task_perturbation.epsilon":   "task_perturbation.eps",
		"task_perturbation.ref_model": "task_perturbation.reference",
	}[name]
}

// alreadySo reports whether a key of TRL's, which heed lacks, is set to what heed does anyway.
func alreadySo(name string, n *node) bool {
	values := map[string]string{
		"use_peft": "false", "assistant_only_loss": "true", "push_to_hub": "false", "fp16": "false",
		"optim": "adamw_torch adamw_torch_fused", "save_strategy": "steps", "logging_strategy": "steps",
	}[name]
	return n.kind == scalar && slices.Contains(strings.Fields(values), strings.ToLower(n.text))
}

// trlHint says what to do about a key of TRL's, past or present, that heed doesn't
// take. Such a key is no typo, so the nearest spelling would only mislead.
func trlHint(name string) string {
	for _, group := range []struct{ patterns, hint string }{
		{"warmup_ratio", "give the fraction as warmup_steps, as in warmup_steps: 0.03"},
		{"max_seq_length max_seq_len model_max_length", "it is now called max_length"},
		{"truncation_mode", "an episode over max_length is split into windows, not truncated; remove it"},
		{"assistant_only_loss completion_only_loss", "the loss is always on assistant turns only; remove it"},
		{"packing* padding_free pad_to* group_by_length",
			"a batch's episodes are always packed, and never see each other; remove it"},
		{"gradient_checkpointing* activation_*", "activations are kept while they fit a fixed budget, and recomputed beyond it; remove it"},
		{"fp16* tf32 dtype torch_dtype bf16_full_eval", "precision is set by bf16 alone: true, or false for float32"},
		{"use_cpu no_cuda", "use device: cpu"},
		{"optim optim_*", "the optimiser is always AdamW; remove it"},
		{"data_seed shuffle_dataset train_sampling_strategy", "the data is always shuffled, by seed; remove it"},
		{"save_strategy", "checkpoints are saved by save_steps, which may be a fraction of the run, and by save_minutes"},
		{"logging_strategy logging_first_step", "metrics are logged by logging_steps, which may be a fraction of the run"},
		{"logging_dir project trackio_*", "metrics go to metrics.jsonl in output_dir, and to the trackers in report_to; remove it"},
		{"overwrite_output_dir", "a run is never overwritten: choose another output_dir, or set resume_from_checkpoint: auto"},
		{"do_eval eval_* evaluation_strategy per_device_eval_batch_size dataset_test_split",
			"each checkpoint is measured on the probe set and in games: see the probe, holdout and eval sections"},
		{"use_peft lora_* use_rslora use_dora load_in_* *bnb_*", "heed trains every weight, with no adapters or quantisation"},
		{"dataset_config dataset_train_split dataset_streaming dataset_text_field dataset_kwargs",
			"dataset_name names the training files themselves, which have a messages column"},
		{"chat_template_path eos_token", "the model's own chat template and tokens are used: change them in a copy of its folder"},
		{"hub_token", "set HF_TOKEN in the environment"},
		{"push_to_hub hub_*", "heed uploads nothing; each checkpoint is a Hugging Face folder that you can upload"},
		{"attn_implementation torch_* use_liger_kernel liger_* use_cache trust_remote_code model_init_kwargs " +
			"dataloader_* dataset_num_proc accelerator_config parallelism_config ddp_* fsdp* deepspeed local_rank *_on_each_node",
			"it configures PyTorch or transformers, and heed runs on XLA, in one process; remove it"},
		{"lr_scheduler_kwargs average_tokens_across_devices label_* neftune_noise_alpha auto_find_batch_size loss_type " +
			"logging_nan_inf_filter include_* log_level* disable_tqdm prediction_loss_only batch_eval_metrics save_only_model " +
			"save_safetensors enable_jit_checkpoint load_best_model_at_end metric_for_best_model greater_is_better ignore_* " +
			"restore_callback_* full_determinism remove_unused_columns length_column_name debug skip_memory_metrics " +
			"do_train do_predict router_aux_loss_coef",
			"heed doesn't take this key of TRL's; remove it"},
	} {
		for pattern := range strings.FieldsSeq(group.patterns) {
			if ok, _ := path.Match(pattern, name); ok {
				return group.hint
			}
		}
	}
	return ""
}
