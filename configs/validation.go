package configs

// Validation says when the validation split is measured.
type Validation struct {
	Strategy  string  // eval_strategy: no, steps or epoch
	Steps     float64 // eval_steps: a count or a fraction; 0: logging_steps
	Delay     float64 // eval_delay: in the strategy's unit
	OnStart   bool    // eval_on_start
	BatchSize int     // per_device_eval_batch_size
}

// Validates reports whether the job needs a validation split.
func (j *Job) Validates() bool { return j.Validation.Strategy != "no" }

func strategies() []string { return []string{"steps", "epoch", "no"} }

func (j *Job) validationKeys() []key {
	v := &j.Validation
	return []key{
		{name: "eval_strategy", field: &v.Strategy, choices: strategies(), free: true,
			doc: "When to [validate](data.md#splits-and-held-out-rows) on `dataset_test_split`, besides at the end."},
		{name: "eval_steps", field: &v.Steps, limit: duration, free: true, unset: "`logging_steps`",
			doc: "Updates between validations."},
		{name: "eval_delay", field: &v.Delay, limit: notNegative, free: true,
			doc: "Steps or epochs, as `eval_strategy` says, before the first validation."},
		{name: "eval_on_start", field: &v.OnStart, free: true,
			doc: "Validate at step 0 too."},
		{name: "per_device_eval_batch_size", field: &v.BatchSize, limit: positive, free: true,
			doc: "Rows in a batch of the validation split. As in TRL, `eval_loss` is a mean of the batches' means."},
	}
}
