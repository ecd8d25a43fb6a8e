package configs

import (
	"fmt"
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
			doc: "Freeze the model and train [LoRA](training.md#lora) adapters. Checkpoints are then PEFT adapter folders."},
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

func isAdapterKey(name string) bool {
	return name != "use_peft" && indexOf(new(Job).loraKeys(), name) >= 0
}

// InheritLoRA takes from the adapter that the job goes on training the settings that the job leaves open.
// It returns a line for each of the others that is at odds with the adapter, whose dropout alone can be changed.
func (j *Job) InheritLoRA(adapter LoRA) (clashes []string) {
	theirs, usual := (&Job{LoRA: adapter}).loraKeys(), Default().loraKeys()
	for i, k := range j.loraKeys() {
		switch {
		case !isAdapterKey(k.name):
		case !j.stated[k.name] && same(k, usual[i]):
			k.value().Set(theirs[i].value())
		case !same(k, theirs[i]) && k.name != "lora_dropout":
			clashes = append(clashes, fmt.Sprintf("%s is %s, but the adapter's is %s", k.name, k.text(), theirs[i].text()))
		}
	}
	return clashes
}

func (j *Job) validateLoRA(report func(key, problem string)) {
	const mostRank = 1 << 16 // wider than any model, and low enough that sizes can't overflow
	if j.LoRA.Rank > mostRank {
		report("lora_r", fmt.Sprintf("must be at most %d, not %d", mostRank, j.LoRA.Rank))
	}
}
