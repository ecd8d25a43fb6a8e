package configs

import (
	"slices"
	"strings"
)

// Inert reports whether a key changes neither what a run learns nor the figures that it ends with, other than by rounding.
// Runs that differ only in such keys are runs of the same job, in a study and in a comparison.
func Inert(key string) bool {
	inert := []string{
		"output_dir", "run_name", resumeKey, "report_to", "logging_strategy", "logging_steps", "logging_first_step", "log_completions",
		"save_strategy", "save_steps", "save_minutes", "save_total_limit",
		"device", "num_devices", "xla_plugin", "activation_checkpointing", "check_memory", "gpu_memory_utilization",
		"eval.batch_size", "eval.last_step_only", "probe.last_step_only", "collect", "heed.format", "heed.versions", "heed.commits",
	}
	return slices.ContainsFunc(inert, func(name string) bool { return key == name || strings.HasPrefix(key, name+".") })
}
