package configs

const (
	swapKey    = "task_perturbation.swap"
	relabelKey = "task_perturbation.relabel"
)

// armKeys are those of the baselines and extensions in configs/studies/README.md.
func (j *Job) armKeys() []key {
	a, rows := &j.Augmentation, limit{"from 0 to 1", func(x float64) bool { return 0 <= x && x <= 1 }}
	return []key{
		{name: "coin_weight", field: &j.CoINWeight, limit: notNegative,
			doc: "In SFT, the weight of [CoIN's contrastive loss](method.md#baselines), " +
				"which is lowered wherever the term would exceed the NLL."},
		{name: swapKey, field: &j.Perturbation.Swap, choices: []string{"nearest", "contrast", "random", "removed"},
			doc: "In SFT, what stands in the task's place: a near task, as in the paper; " +
				"a near task that [calls for another action](method.md#contrasts); " +
				"or, [as a baseline](method.md#baselines), any other training task, or nothing."},
		{name: "prompt.task_boost", field: &j.Prompt.TaskBoost,
			limit: limit{"from 0 to 100", func(x float64) bool { return 0 <= x && x <= 100 }},
			doc: "[Added to the attention logits](method.md#baselines) of the task's tokens, " +
				"in SFT and whenever heed runs the model."},
		{name: "augmentation.paraphrase", field: &a.Paraphrase, limit: rows,
			doc: "The share of rows whose task is [reworded](method.md#baselines), drawn anew each epoch."},
		{name: "augmentation.paraphrase_table", field: &a.Table, path: true, free: true,
			unset: "the other wordings of ALFWorld and the house",
			doc:   "A table like that of `probe.paraphrases`, for `augmentation.paraphrase` and `coin_weight` to train on."},
		{name: "augmentation.rename", field: &a.Rename, limit: rows,
			doc: "The share of rows whose object, verbs and appliances get [other names](method.md#baselines)."},
		{name: "augmentation.relabel", field: &a.Relabel, limit: rows,
			doc: "The share of rows that the expert also [finishes under another task](method.md#baselines). " +
				"Rows must name their games."},
		{name: "augmentation.chain", field: &a.Chain, limit: rows,
			doc: "The share of rows that get [a second task](method.md#baselines), which the expert carries out after the first. " +
				"Rows must name their games."},
		{name: "augmentation.new_verb", field: &a.NewVerb, limit: rows,
			doc: "The share of ALFWorld's rows that treat an object whose task asks for [a new verb](method.md#baselines) instead. " +
				"Rows must name their games."},
	}
}

func (j *Job) validateArms(report func(key, problem string)) {
	p := j.Perturbation
	if j.Method == "grpo" {
		defaults := Default().armKeys()
		for i, k := range j.armKeys() {
			if !same(k, defaults[i]) {
				report(k.name, "belongs to SFT; remove it")
			}
		}
		return
	}
	if p.Swap != "contrast" && !p.Relabel {
		report(relabelKey, "applies only to task_perturbation.swap=contrast; remove it")
	}
	if p.Swap == "contrast" && p.Counterfactual {
		report(swapKey, "contrast can't go with task_perturbation.counterfactual: it finds the wrong step from the data, with no expert")
	}
	if p.Swap != "nearest" && p.SwapColumn != "" {
		report(swapKey, "can't go with task_perturbation.swap_column, which gives the swaps itself; remove one")
	}
	if p.Swap == "removed" && p.Counterfactual {
		report(swapKey, "removed can't go with task_perturbation.counterfactual, whose expert needs a task to judge by")
	}
	if j.CoINWeight > 0 && j.Processes > 0 && j.UpdateSize() == 1 {
		report("coin_weight", "contrasts the episodes of an update, and there is only one; raise per_device_train_batch_size")
	}
}
