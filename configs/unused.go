package configs

import (
	"slices"
)

// whyUnused ends a sentence about a key that this job would make no use of. For any other key it returns "".
//
// [Load] refuses such a key unless it has its default. The config of a stored run may have one, and it is then passed over.
func (j *Job) whyUnused(name string) string {
	is := func(names ...string) bool { return slices.Contains(names, name) }
	switch grpo := j.Method == "grpo"; {
	case grpo && is("task_perturbation.eps"):
		return "belongs to SFT's hinge; GRPO swaps the task in a share of its samples, which is " + fractionKey
	case grpo && is("assistant_only_loss", "completion_only_loss"):
		return "belongs to SFT; GRPO trains only on what the model wrote"
	case grpo && j.Dataset == "" && is("dataset_config", "dataset_train_split", "dataset_test_split", "test_split_size"):
		return "chooses from dataset_name, and this job plays games"
	case is("min_reward") && j.Data.FailedRows == "train":
		return "would not be used, since failed_rows: train takes every row"
	case grpo && is("failed_rows", "min_reward", "columns.reward", "columns.trained", "columns.masked"):
		return "belongs to SFT; GRPO takes only a row's prompt, however its recorded response went"
	}
	return ""
}

// refuseUnused reports the settings that would do nothing. One that belongs to a feature which the config turns off in so many words
// may stay, so that a single override makes a baseline.
func (l *loader) refuseUnused() {
	j, alone := l.job, l.study.source == "" // a study's arms share keys that only some of them use
	for i, k := range l.keys {
		if !l.has(k.name) || same(k, l.defaults[i]) {
			continue
		}
		why := j.whyUnused(k.name)
		switch {
		case alone && isAdapterKey(k.name) && !l.has("use_peft"):
			why = "would not be used: add use_peft: true to train an adapter, or use_peft: false to train every weight"
		case alone && k.name == "task_perturbation.reference" && j.Method == "grpo" && !l.has("beta"):
			why = "would not be used: in GRPO the reference serves only the KL, so set beta above 0"
		case k.name == datasetKey && j.Data.Mixture != nil && l.given[datasetKey].override > l.given["datasets"].override:
			why = "would not be used, since the config's datasets outranks it: add datasets=null"
		}
		if why != "" {
			l.report(l.given[k.name], "%s %s", k.name, why)
		}
	}
}
