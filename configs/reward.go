package configs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/internal/ui"
)

// Reward says how GRPO scores an episode.
type Reward struct {
	Funcs   []string  // reward_funcs; nil: env
	Weights []float64 // reward_weights; nil: 1 for each

	AnswerColumn string // "": found in the usual layouts
	Pattern      string // a regular expression in the syntax of package regexp
	Command      []string
	Directory    string  // where Command runs; "": the working folder
	Timeout      float64 // in seconds
}

const (
	rewardFuncsKey   = "reward_funcs"
	rewardWeightsKey = "reward_weights"
	rewardPatternKey = "reward.pattern"
	rewardCommandKey = "reward.command"
)

var rewardFuncs = []string{"env", "stages", "valid", "exact", "numeric", "regex", "program"}

// goReward matches the name of a function that a Go program gives to package train.
var goReward = regexp.MustCompile(`^go:[\w-]+$`)

func defaultReward() Reward { return Reward{Timeout: 60} }

func (j *Job) rewardKeys() []key {
	r := &j.Reward
	keys := []key{
		{name: rewardFuncsKey, field: &r.Funcs, ordered: true, unset: "`env`",
			doc: "What scores an episode: a name or a list of `env`, `stages`, `valid`, `exact`, `numeric`, `regex`, `program` and, " +
				"from Go, `go:NAME`. With `dataset_name` it is required. See [grpo.md](grpo.md#rewards)."},
		{name: rewardWeightsKey, field: &r.Weights, unset: "1 for each",
			doc: "A weight for each of `reward_funcs`. An episode's reward is their weighted sum."},
		{name: "reward.answer_column", field: &r.AnswerColumn, unset: "found by its name",
			doc: "The column with each prompt's right answer, with dots for nested fields. The names that are tried, in order, are " +
				"`reward_model.ground_truth`; `ground_truth`; `answer`, `final_answer`, `expected_answer`, `answers` or `target`; " +
				"`solution`; `label`; `completion`; and `output`."},
		{name: rewardPatternKey, field: &r.Pattern, unset: "none",
			doc: "The regular expression, in Go's syntax, that `regex` looks for in a completion. " +
				"A group named `answer` must also equal the row's answer."},
		{name: rewardCommandKey, field: &r.Command, free: true, unset: "none",
			doc: "The reward program, as `python reward.py` or a list of words. No shell reads it."},
		{name: "reward.directory", field: &r.Directory, path: true, free: true, unset: "the working folder",
			doc: "Where the reward program runs."},
		{name: "reward.timeout", field: &r.Timeout,
			limit: limit{"above 0 and at most 86400", func(x float64) bool { return 0 < x && x <= 86400 }}, free: true,
			doc: "The seconds that the reward program may take for each answer."},
	}
	for i := range keys {
		keys[i].grpo = true
	}
	return keys
}

func (j *Job) validateReward(report func(key, problem string)) {
	r := j.Reward
	for i, name := range r.Funcs {
		switch {
		case !slices.Contains(rewardFuncs, name) && !goReward.MatchString(name):
			report(rewardFuncsKey, fmt.Sprintf("has %s, %s", quote(name), rewardAdvice(name)))
		case slices.Index(r.Funcs, name) < i:
			report(rewardFuncsKey, fmt.Sprintf("has %s twice; name it once, and weigh it with reward_weights", name))
		case (name == "env" || name == "stages") && j.Dataset != "" && j.Method == "grpo":
			report(rewardFuncsKey, fmt.Sprintf("has %s, but the prompts of dataset_name have no environment to reward them; "+
				"use exact, numeric, regex or program", name))
		case (name == "exact" || name == "numeric") && j.Dataset+j.Eval.Dataset == "":
			report(rewardFuncsKey, fmt.Sprintf("has %s, which needs the answers of a data set: give dataset_name", name))
		}
	}
	if n := max(len(r.Funcs), 1); len(r.Weights) > 0 && len(r.Weights) != n {
		report(rewardWeightsKey, fmt.Sprintf("must have a weight for each of reward_funcs, so %d and not %d", n, len(r.Weights)))
	}

	for _, pair := range []struct {
		name, key string
		given     bool
	}{{"regex", rewardPatternKey, r.Pattern != ""}, {"program", rewardCommandKey, len(r.Command) > 0}} {
		switch used := slices.Contains(r.Funcs, pair.name); {
		case used && !pair.given:
			report(rewardFuncsKey, fmt.Sprintf("has %s, which needs %s", pair.name, pair.key))
		case !used && pair.given:
			report(pair.key, fmt.Sprintf("would not be used: add %s to reward_funcs", pair.name))
		}
	}
	if pattern, err := regexp.Compile(r.Pattern); err != nil {
		report(rewardPatternKey, "is not a valid regular expression (Go's syntax, with no look-around or back-references): "+
			printable(strings.TrimPrefix(err.Error(), "error parsing regexp: ")))
	} else if pattern.SubexpIndex("answer") >= 0 && j.Dataset+j.Eval.Dataset == "" {
		report(rewardPatternKey, "has a group named answer, which needs the answers of a data set: give dataset_name")
	}
	if _, err := ui.CommandWords(r.Command); err != nil && len(r.Command) > 0 {
		report(rewardCommandKey, "can't be run: "+err.Error())
	}
}

// rewardAdvice ends a sentence about a name that is none of heed's.
func rewardAdvice(name string) string {
	const program = "name program, and compute it in reward.command: see docs/grpo.md"
	switch leafOf(name) {
	case "accuracy_reward", "reasoning_accuracy_reward", "accuracy": // the short names are Open R1's
		return "which heed lacks; numeric is the nearest, and compares numbers but not formulas. For those, " + program
	case "think_format_reward", "format":
		return "which heed lacks; the nearest is regex, with reward.pattern: '(?s)^<think>.*?</think>'"
	case "get_soft_overlong_punishment":
		return "which heed lacks; the nearest is rollout.format_penalty, which a completion that is cut off pays"
	}
	if strings.ContainsAny(name, "./") {
		return "but heed loads no Python function or reward model; " + program
	}
	if near := closest(name, rewardFuncs); len(near) > 0 {
		return "which is not " + either(rewardFuncs) + didYouMean(near)
	}
	return "which is not " + either(rewardFuncs) + "; for a function of your own, " + program
}
