package configs

import "fmt"

// GRPO says how episodes are sampled and learned from.
type GRPO struct {
	NumGenerations      int
	StepsPerGeneration  int // in batches; 0: those of one update
	NumIterations       int
	Temperature         float64
	MaxCompletionLength int

	LossType         string // dapo, grpo or dr_grpo
	ScaleRewards     string // group, batch or none
	Beta             float64
	Epsilon          float64
	EpsilonHigh      *float64 // nil: Epsilon
	BiasCorrectionKL bool     // use_bias_correction_kl
	MaskTruncated    bool     // mask_truncated_completions
	LogCompletions   bool

	SwapFraction  float64 // task_perturbation.fraction
	Decoding      string  // rollout.decoding: free or constrained
	FormatPenalty float64 // rollout.format_penalty
}

const (
	fractionKey     = "task_perturbation.fraction"
	penaltyKey      = "rollout.format_penalty"
	evalDecodingKey = "eval.decoding"
	paperFraction   = 0.3
)

func defaultGRPO() GRPO {
	return GRPO{
		NumGenerations: 8, NumIterations: 1, Temperature: 1, MaxCompletionLength: 512,
		LossType: "dapo", ScaleRewards: "group", Epsilon: 0.2, BiasCorrectionKL: true,
		Decoding: "free", FormatPenalty: 0.1,
	}
}

// grpoDefaults sets the keys that are not given, and whose defaults depend on the method or on other keys.
func (j *Job) grpoDefaults(given func(name string) bool) {
	if !given("learning_rate") {
		j.LearningRate = 1e-6
	}
	if given(perturbationSection) && !given(fractionKey) {
		j.GRPO.SwapFraction = paperFraction
	}
	if j.Dataset != "" && !given(penaltyKey) { // TRL has none
		j.GRPO.FormatPenalty = 0
	}
	if j.GRPO.Decoding == "constrained" && !given(evalDecodingKey) { // nothing will have taught the model to keep to the commands unaided
		j.Eval.Decoding = "constrained"
	}
	if on, ok := (&node{text: j.GRPO.ScaleRewards}).boolean(); ok { // TRL's older spelling
		j.GRPO.ScaleRewards = map[bool]string{true: "group", false: "none"}[on]
	}
}

// KeepEvalDecoding has a job that resumes a run evaluate as that run did, unless the job says how.
func (j *Job) KeepEvalDecoding(past *Job) {
	if !j.stated[evalDecodingKey] {
		j.Eval.Decoding = past.Eval.Decoding
	}
}

func (j *Job) grpoKeys() []key {
	g := &j.GRPO
	keys := []key{
		{name: "num_generations", field: &g.NumGenerations, limit: limit{"2 or more", func(x float64) bool { return x >= 2 }},
			doc: "Episodes played from each game or prompt, as a group."},
		{name: "steps_per_generation", field: &g.StepsPerGeneration, limit: notNegative, unset: "`gradient_accumulation_steps`",
			doc: "Batches of episodes played at a time: a multiple of `gradient_accumulation_steps`."},
		{name: "num_iterations", field: &g.NumIterations, limit: positive,
			doc: "Times that each episode is trained on."},
		{name: "temperature", field: &g.Temperature, limit: positive,
			doc: "Divides the logits, in sampling and in the loss."},
		{name: "max_completion_length", field: &g.MaxCompletionLength, limit: positive,
			doc: "The most tokens in one free response, and the room that a prompt leaves for one."},
		{name: "loss_type", field: &g.LossType, choices: []string{"dapo", "grpo", "dr_grpo"},
			doc: "What the tokens' losses are divided by: the update's tokens, each sample's own, or a constant."},
		{name: "scale_rewards", field: &g.ScaleRewards, choices: []string{"group", "batch", "none"},
			doc: "Whose standard deviation divides an advantage."},
		{name: "beta", field: &g.Beta, limit: notNegative,
			doc: "The weight of the KL from the reference, which is the initial model."},
		{name: "epsilon", field: &g.Epsilon, limit: notNegative,
			doc: "The probability ratio is clipped from 1 less this."},
		{name: "epsilon_high", field: &g.EpsilonHigh, limit: notNegative, unset: "`epsilon`",
			doc: "The probability ratio is clipped at 1 plus this."},
		{name: "use_bias_correction_kl", field: &g.BiasCorrectionKL,
			doc: "Multiply the KL by the probability ratio."},
		{name: "mask_truncated_completions", field: &g.MaskTruncated,
			doc: "Leave out of the loss a response that `max_completion_length` cut off."},
		{name: "log_completions", field: &g.LogCompletions, free: true,
			doc: "Write every episode, with its rewards and advantage, to the run's `completions` folder."},
		{name: fractionKey, field: &g.SwapFraction, limit: limit{"from 0 to 1", func(x float64) bool { return 0 <= x && x <= 1 }},
			doc: "The share of negative-advantage samples whose task is swapped; 0 is plain GRPO. " +
				"A section that gives none gets the paper's 0.3."},
		{name: "rollout.decoding", field: &g.Decoding, choices: []string{"free", "constrained"},
			doc: "How the model acts in training: it writes any text, or only what spells an admissible command."},
		{name: penaltyKey, field: &g.FormatPenalty, limit: notNegative,
			doc: "Taken from an episode's reward for each badly formed response. With `dataset_name` the default is 0."},
	}
	for i := range keys {
		keys[i].grpo = true
	}
	return keys
}

func (j *Job) validateGRPO(report func(key, problem string)) {
	if j.Method != "grpo" {
		return
	}
	g, p := j.GRPO, j.Perturbation
	batches := j.Accumulation
	if g.StepsPerGeneration > 0 && j.Accumulation > 0 {
		if batches = g.StepsPerGeneration; batches%j.Accumulation != 0 {
			report("steps_per_generation", fmt.Sprintf("must be a multiple of gradient_accumulation_steps, %d, not %d", j.Accumulation,
				batches))
		}
	}
	batches *= j.Processes // 0 until it is known, which passes
	if episodes := j.BatchSize * batches; g.NumGenerations > 0 && episodes%g.NumGenerations != 0 {
		report("num_generations", fmt.Sprintf("must divide the %d episodes played at a time (per_device_train_batch_size %d, "+
			"in %d batches), "+
			"and %d does not; num_processes, which is %d, multiplies the batches",
			episodes, j.BatchSize, batches, g.NumGenerations, j.Processes))
	}
	for _, hinge := range []struct {
		key string
		set bool
	}{
		{weightKey, p.Weight > 0}, {"task_perturbation.margin", p.Margin != nil}, {relabelKey, !p.Relabel},
		{"task_perturbation.counterfactual", p.Counterfactual},
	} {
		if hinge.set {
			report(hinge.key, "belongs to SFT's hinge; GRPO swaps the task in a share of its samples, which is "+fractionKey)
		}
	}
	if j.ObservationWeight > 0 {
		report("observation_weight", "belongs to SFT; GRPO trains only on what the model wrote")
	}
	if j.Dataset == "" && j.Validates() {
		report("eval_strategy", "measures a data set's validation split; in an environment, name games in eval.games, "+
			"which are played at each checkpoint")
	}
	if j.Dataset != "" && g.Decoding != "free" {
		report("rollout.decoding", "must be free with dataset_name, since a prompt has no admissible commands")
	}
	if j.Dataset != "" && j.Prompt.Format == "stepwise" {
		report("prompt.format", "must be conversation with dataset_name, whose rows are whole prompts")
	}
}
