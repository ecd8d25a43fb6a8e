package configs

// LoRA describes the adapters that are trained in place of the weights.
type LoRA struct{}

func defaultLoRA() LoRA { return LoRA{} }

func (j *Job) loraKeys() []key { return nil }

func (j *Job) validateLoRA(report func(key, problem string)) {}
