package configs

import "strings"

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
		"lora_rank":                   "lora_r",
		"lora_target":                 "lora_target_modules",
		"target_modules":              "lora_target_modules",
		"cutoff_len":                  "max_length",
		"max_seq_len":                 "max_length",
		"model_max_length":            "max_length",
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

// nearestChoice says what to use for a value that TRL takes and heed doesn't, or that is a natural guess.
func nearestChoice(name, value string) string {
	const needsPlateau = "; no schedule follows a metric, and warmup_stable_decay is the nearest"
	return map[string]string{
		"device gpu":                             "; did you mean cuda?", // though cpu is one letter away
		"save_strategy best":                     "; save as often as you validate, and choose by eval_loss in metrics.jsonl",
		"lr_scheduler_type reduce_lr_on_plateau": needsPlateau,
		"lr_scheduler_type greedy":               needsPlateau,
		"loss_type bnpo": "; dapo is the same but for gradient accumulation, " +
			"under which it divides by the whole update's tokens",
	}[name+" "+strings.ToLower(value)]
}
