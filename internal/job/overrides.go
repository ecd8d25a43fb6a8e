package job

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/heed/heed/internal/ui"
)

// Sets of keys, as patterns in the syntax of [path.Match]. A section's name stands for all its keys.
const (
	trainingKeys = "method max_steps num_train_epochs num_processes num_devices per_device_* gradient_* learning_rate lr_scheduler_* warmup_* " +
		"weight_decay adam_* max_grad_norm on_non_finite activation_checkpointing weight_mask use_peft use_rslora lora_* " +
		"coin_weight observation_weight augmentation assistant_only_loss completion_only_loss " +
		"task_perturbation.weight task_perturbation.eps task_perturbation.margin task_perturbation.floor task_perturbation.reference " +
		"task_perturbation.counterfactual task_perturbation.fraction task_perturbation.swap task_perturbation.neighbours " +
		"task_perturbation.swap_column task_perturbation.relabel " +
		"num_generations steps_per_generation generation_batch_size num_iterations temperature max_completion_length loss_type " +
		"scale_rewards beta epsilon epsilon_high use_bias_correction_kl mask_truncated_completions log_completions rollout " +
		"output_dir resume_from_checkpoint logging_* save_* report_to eval_* *.last_step_only " +
		"dataset_name dataset_config datasets dataset_train_split dataset_test_split test_split_size"
	exportKeys = "chat_template* eos_token model_revision prompt"
	chatKeys   = exportKeys + " task.pattern task.role max_length max_observation_length device bf16 check_memory gpu_memory_utilization " +
		"eval.temperature eval.top_* eval.batch_size eval.guidance eval.contrasts"
)

// unusedBy gives the keys that a command makes no use of.
var unusedBy = map[string]string{
	"sft": "collect", "grpo": "collect", "resume": "collect", "study": "collect",

	"eval": trainingKeys + " collect probe task_perturbation env.games run_name model_name_or_path",
	"probe": trainingKeys + " collect reward* holdout eval.games eval.dataset eval.episodes " +
		"eval.temperature eval.top_* probe.dataset model_name_or_path",
	"collect": trainingKeys + " probe task_perturbation run_name reward* columns eval.games eval.dataset eval.episodes",
}

// instead says what is likely meant by a key that only training uses.
var instead = map[string]string{
	"temperature":           "eval.temperature says how the model acts here",
	"max_completion_length": "eval.max_completion_length limits a response here",
	"env.games":             "eval.games names the games that heed eval plays",
	"max_steps":             "env.max_steps limits a game",
	"output_dir":            "-o names the folder for results, and collect.output the file of episodes",
	"dataset_name":          "--data names the file that heed eval and heed probe measure on",
	"probe.dataset":         "--data names the file that heed probe measures on",
}

// insteadInChat does the same for heed chat and heed serve.
var insteadInChat = map[string]string{
	"temperature": "set eval.temperature", "top_k": "set eval.top_k", "top_p": "set eval.top_p",
	"eval.max_completion_length": "heed chat takes --max-tokens, and a request to heed serve takes max_tokens",
}

// CheckOverrides refuses the overrides, each as key=value, that a command would pass over.
// A config file may hold such keys, since one file serves several commands. So may an override that sets one to null.
func CheckOverrides(command string, overrides []string) error {
	var errs []error
	for _, override := range overrides {
		switch key, value := splitOverride(override); {
		case command == "export" && !isAmong(key, exportKeys):
			errs = append(errs, fmt.Errorf("%s has no effect on an export, which takes -o, --dtype, --base and --keep-tasks, "+
				"and as overrides chat_template, chat_template_kwargs, eos_token, model_revision and the prompt section", key))
		case (command == "chat" || command == "serve") && !isAmong(key, chatKeys):
			errs = append(errs, fmt.Errorf("%s has no effect on heed %s; %s", key, command, cmp.Or(insteadInChat[key], "see its --help")))
		case isAmong(key, unusedBy[command]) && value != "null":
			errs = append(errs, fmt.Errorf("%s has no effect on heed %s; %s", key, command, cmp.Or(instead[key], "remove it")))
		}
	}
	return ui.Wrong(errors.Join(errs...))
}

func splitOverride(override string) (key, value string) {
	key, value, _ = strings.Cut(override, "=")
	return strings.ReplaceAll(strings.TrimSpace(key), "-", "_"), value
}

func isAmong(key, patterns string) bool {
	for pattern := range strings.FieldsSeq(patterns) {
		whole, _ := path.Match(pattern, key) // fails only on a bad pattern
		if whole || strings.HasPrefix(key, pattern+".") {
			return true
		}
	}
	return false
}
