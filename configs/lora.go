package configs

import (
	"fmt"
	"strings"
)

// LoRA describes the adapters that are trained in place of the weights.
type LoRA struct {
	On         bool // use_peft
	Rank       int
	Alpha      float64
	Dropout    float64
	Targets    []string // none: q_proj and v_proj
	Stabilised bool     // use_rslora
}

func defaultLoRA() LoRA { return LoRA{Rank: 16, Alpha: 32, Dropout: 0.05} }

func (j *Job) loraKeys() []key {
	l := &j.LoRA
	return []key{
		{name: "use_peft", field: &l.On,
			doc: "Freeze the model and train [LoRA](lora.md) adapters. Checkpoints are then PEFT adapter folders."},
		{name: "lora_r", field: &l.Rank, limit: positive,
			doc: "The adapters' rank."},
		{name: "lora_alpha", field: &l.Alpha, limit: positive,
			doc: "An adapter's output is scaled by this over `lora_r`."},
		{name: "lora_dropout", field: &l.Dropout, limit: limit{"at least 0 and under 1", func(x float64) bool { return 0 <= x && x < 1 }},
			doc: "Dropout on an adapter's input, in the passes that are trained on."},
		{name: "lora_target_modules", field: &l.Targets, unset: "`[q_proj, v_proj]`",
			doc: "The linear modules to adapt: a list of names, one regular expression, or `all-linear`."},
		{name: "use_rslora", field: &l.Stabilised,
			doc: "Scale by `lora_alpha` over the square root of `lora_r`."},
	}
}

// Continuing returns the settings with which a job goes on training an adapter: those left at their defaults are the adapter's.
// Only the dropout can be changed.
func (l LoRA) Continuing(adapter LoRA) (LoRA, error) {
	adapter.On = l.On
	if l.Dropout != defaultLoRA().Dropout {
		adapter.Dropout = l.Dropout
	}
	keys := func(l LoRA) []key { return (&Job{LoRA: l}).loraKeys() }
	given, usual, kept := keys(l), keys(defaultLoRA()), keys(adapter)
	var clashes []string
	for i, k := range given {
		if !same(k, usual[i]) && !same(k, kept[i]) {
			clashes = append(clashes, fmt.Sprintf("%s is %s, but the adapter's is %s", k.name, k.text(), kept[i].text()))
		}
	}
	if clashes != nil {
		return l, fmt.Errorf("%s. Remove the setting to go on training this adapter; to train a new one on top of it, merge it first with heed export", strings.Join(clashes, "; "))
	}
	return adapter, nil
}

// idleLoRAKeys names the adapter settings that were changed in a job that trains no adapter.
// It leaves out lora_dropout, which disable_dropout changes too.
func (j *Job) idleLoRAKeys() (names []string) {
	usual := (&Job{LoRA: defaultLoRA()}).loraKeys()
	for i, k := range j.loraKeys() {
		if !j.LoRA.On && k.name != "lora_dropout" && !same(k, usual[i]) {
			names = append(names, k.name)
		}
	}
	return names
}

func (j *Job) validateLoRA(report func(key, problem string)) {
	const mostRank = 1 << 16 // wider than any model, and low enough that sizes can't overflow
	if j.LoRA.Rank > mostRank {
		report("lora_r", fmt.Sprintf("must be at most %d, not %d", mostRank, j.LoRA.Rank))
	}
}
