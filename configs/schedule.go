package configs

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const schedulerKwargsKey = "lr_scheduler_kwargs"

// schedulers gives each of transformers' schedules that heed has, with the lr_scheduler_kwargs that it takes.
func schedulers() map[string]string {
	return map[string]string{
		"linear": "", "constant": "", "constant_with_warmup": "",
		"cosine":                    "num_cycles",
		"cosine_with_restarts":      "num_cycles",
		"cosine_with_min_lr":        "min_lr min_lr_rate num_cycles",
		"cosine_warmup_with_min_lr": "min_lr min_lr_rate num_cycles warmup_lr_rate",
		"polynomial":                "lr_end power",
		"inverse_sqrt":              "timescale",
		"warmup_stable_decay":       "num_decay_steps num_stable_steps min_lr_ratio num_cycles warmup_type decay_type",
	}
}

func (j *Job) validateSchedule(report func(key, problem string)) {
	takes, known := schedulers()[j.Scheduler]
	if !known {
		return
	}
	kwargs := j.SchedulerKwargs
	for _, name := range slices.Sorted(maps.Keys(kwargs)) {
		if problem := j.kwargProblem(name, strings.Fields(takes)); problem != "" {
			report(schedulerKwargsKey, problem)
			return
		}
	}
	needs := func(what string) { report("lr_scheduler_type", fmt.Sprintf("%s needs %s", j.Scheduler, what)) }
	switch {
	case strings.HasSuffix(j.Scheduler, "_min_lr") && (kwargs["min_lr"] == nil) == (kwargs["min_lr_rate"] == nil):
		needs("either min_lr or min_lr_rate, as in lr_scheduler_kwargs: {min_lr_rate: 0.1}")
	case j.Scheduler == "warmup_stable_decay" && kwargs["num_decay_steps"] == nil:
		needs("num_decay_steps, as in lr_scheduler_kwargs: {num_decay_steps: 100}")
	}
}

func (j *Job) kwargProblem(name string, takes []string) string {
	value := j.SchedulerKwargs[name]
	shown := &node{text: fmt.Sprint(value)}
	x, isNumber := shown.number()
	_, isText := value.(string)
	bound := notNegative
	if name == "timescale" {
		bound = positive
	}
	switch shapes := []string{"linear", "cosine", "1-sqrt"}; {
	case value == nil:
	case len(takes) == 0:
		return fmt.Sprintf("has %s, but lr_scheduler_type: %s takes nothing", quote(name), j.Scheduler)
	case !slices.Contains(takes, name):
		return fmt.Sprintf("has %s, but lr_scheduler_type: %s takes only %s", quote(name), j.Scheduler, either(takes))
	case strings.HasSuffix(name, "_type"):
		if !slices.Contains(shapes, shown.text) {
			return fmt.Sprintf("needs %s as %s, not %s", either(shapes), name, shown.describe())
		}
	case isText || !isNumber || !bound.ok(x):
		return fmt.Sprintf("needs an unquoted number, %s, as %s, not %s", bound.text, name, shown.describe())
	}
	return ""
}
