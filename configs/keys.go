package configs

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
)

// A key ties a name in YAML to a field of one Job.
type key struct {
	name     string // with a dot after its section
	field    any    // a pointer to the field
	limit    limit
	choices  []string
	required bool
	path     bool   // a leading ~ is expanded
	free     bool   // may change when a run is resumed
	grpo     bool   // only GRPO has it
	ordered  bool   // a list whose order matters
	unset    string // what the field's zero value means, where that is written as null
	doc      string
}

// A selfCoded field has a shape of its own.
type selfCoded interface {
	decode(n *node) (problem string) // as key.decode; also called for null, which clears it
	value() any                      // nil, string, float64, []any or map[string]any: what is written, and compared on resume
	schema() map[string]any          // its JSON Schema
}

// A limit is what a number must be.
type limit struct {
	text string
	ok   func(float64) bool
}

var (
	positive     = limit{"above 0", func(x float64) bool { return x > 0 }}
	notNegative  = limit{"0 or more", func(x float64) bool { return x >= 0 }}
	decay        = limit{"at least 0 and under 1", func(x float64) bool { return 0 <= x && x < 1 }}
	share        = limit{"above 0 and at most 1", func(x float64) bool { return 0 < x && x <= 1 }}
	processCount = limit{"from 0 to 65536", func(x float64) bool { return 0 <= x && x <= 1<<16 }}
	deviceCount  = limit{"from 0 to 64", func(x float64) bool { return 0 <= x && x <= 64 }}
	orEpochs     = limit{"above 0, or -1", func(x float64) bool { return x > 0 || x == -1 }}
	interval     = limit{"a whole number above 0, or a fraction under 1",
		func(x float64) bool { return x > 0 && (x < 1 || x == math.Trunc(x)) }}
	duration = limit{"a whole number from 0, or a fraction under 1", func(x float64) bool { return x == 0 || interval.ok(x) }}
)

// Sections and keys with a rule of their own.
const (
	perturbationSection = "task_perturbation"
	probeSection        = "probe"
	recordedSection     = "heed"
	resumeKey           = "resume_from_checkpoint"
	weightKey           = "task_perturbation.weight"
	methodKey           = "method"
	modelKey            = "model_name_or_path"
	templateKey         = "chat_template"
	datasetKey          = "dataset_name"
	splitsKey           = "eval.games"
)

// keys lists every key, bound to the fields of j, in the order in which they are
// written and documented. A section's keys stand together.
func (j *Job) keys() []key {
	p := &j.Perturbation
	keys := []key{
		{name: methodKey, field: &j.Method, choices: []string{"sft", "grpo"},
			doc: "How the model is trained. `heed sft` and `heed grpo` set it; elsewhere a key that only GRPO has makes it `grpo`."},
		{name: modelKey, field: &j.Model, required: true, path: true, free: true,
			doc: "A Hugging Face model folder, a name on the hub, or `scratch:house`, the untrained model of the [quick " +
				"start](training.md#with-no-model-or-data)."},
		{name: "model_revision", field: &j.ModelRevision,
			doc: "The branch, tag or commit of a hub model."},
		{name: templateKey, field: &j.ChatTemplate, unset: "the model's own",
			doc: "The text of a chat template to use in place of the model's, or `with_tools` for the model's own with " +
				"[tools added](data.md#models-without-tools) if it has none. Checkpoints carry it."},
		{name: "eos_token", field: &j.EOSToken, unset: "the model's own",
			doc: "The token that ends a turn, such as `<|im_end|>` for a base model. It must be one of the tokenizer's special tokens."},
		{name: "chat_template_kwargs", field: &j.ChatTemplateKwargs, unset: "none",
			doc: "Variables for the model's chat template, such as `{enable_thinking: false}`."},
		{name: datasetKey, field: &namesField{j}, required: j.Method != "grpo" && j.Dataset == "", free: true,
			doc: "The [data](data.md): a file, a folder, a glob, a name on the hub, or a list of them. " +
				"`house:A-B` is the expert's episodes in those houses."},
		{name: "max_length", field: &j.MaxLength, limit: notNegative, unset: "the model's context",
			doc: "The most tokens in a sequence. A longer episode is split into windows that each keep the task."},
		{name: "max_observation_length", field: &j.MaxObservationLength, limit: notNegative, unset: "no limit",
			doc: "Shorten observations to this many tokens. With no limit, one is shortened only when its step can't fit otherwise."},

		{name: "per_device_train_batch_size", field: &j.BatchSize, limit: positive,
			doc: "Episodes in a batch."},
		{name: "gradient_accumulation_steps", field: &j.Accumulation, limit: positive,
			doc: "Batches in an update. The loss is a mean over all of the update's tokens."},
		{name: "num_processes", field: &j.Processes, limit: processCount, unset: "one for each device",
			doc: "An update takes this many times those batches, however many [devices](scale.md#several-devices) share them. " +
				"A run keeps the number that it began with."},
		{name: "num_train_epochs", field: &j.NumTrainEpochs, limit: positive, free: true,
			doc: "Passes over the data; it needn't be whole."},
		{name: "max_steps", field: &j.MaxSteps, limit: orEpochs, free: true,
			doc: "Updates in the run. Unless it is -1, it replaces `num_train_epochs`."},
		{name: "learning_rate", field: &j.LearningRate, limit: notNegative,
			doc: "AdamW's peak rate."},
		{name: "lr_scheduler_type", field: &j.Scheduler, choices: slices.Sorted(maps.Keys(schedulers())),
			doc: "How the rate changes, as in transformers. `linear` and `cosine` fall to 0; `constant` has no warm-up."},
		{name: schedulerKwargsKey, field: &j.SchedulerKwargs, unset: "none",
			doc: "The schedule's own settings, as in transformers, such as `{min_lr_rate: 0.1}`."},
		{name: "warmup_steps", field: &j.WarmupSteps, limit: duration,
			doc: "Updates over which the rate rises from 0. A fraction is of the run as first started."},
		{name: "weight_decay", field: &j.WeightDecay, limit: notNegative,
			doc: "AdamW's decoupled decay."},
		{name: "adam_beta1", field: &j.AdamBeta1, limit: decay,
			doc: "The decay of AdamW's first moment."},
		{name: "adam_beta2", field: &j.AdamBeta2, limit: decay,
			doc: "The decay of AdamW's second moment."},
		{name: "adam_epsilon", field: &j.AdamEpsilon, limit: positive,
			doc: "Added to AdamW's denominator."},
		{name: "max_grad_norm", field: &j.MaxGradNorm, limit: notNegative,
			doc: "Clip the gradient to this global norm; 0 turns clipping off."},
		{name: "seed", field: &j.Seed, limit: notNegative,
			doc: "Decides the order of the data, the swaps, and the draws of a model that plays at a temperature."},
		{name: "on_non_finite", field: &j.OnNonFinite, choices: []string{"stop", "skip"}, free: true,
			doc: "When a loss or gradient is NaN or infinite: stop the run, or skip the update and record that, up to 20 in a row."},
		{name: "observation_weight", field: &j.ObservationWeight, limit: notNegative,
			doc: "In SFT, the weight of a [loss on the observations](method.md#baselines) that follow the model's " +
				"actions."},
		{name: "weight_mask", field: &j.WeightMask, path: true, free: true, unset: "none",
			doc: "Train only the weights in this mask, which [`heed diff`](comparing.md#what-training-changed) saves."},

		{name: "output_dir", field: &j.OutputDir, required: true, path: true, free: true,
			doc: "The run folder. It must be new or empty, unless the run in it is being resumed."},
		{name: "run_name", field: &j.RunName, free: true, unset: "none",
			doc: "A label for the run."},
		{name: "logging_strategy", field: &j.LoggingStrategy, choices: strategies(), free: true,
			doc: "When to write a line of metrics.jsonl. A checkpoint or a validation always has one."},
		{name: "logging_first_step", field: &j.LoggingFirstStep, free: true,
			doc: "Log the first update too."},
		{name: "logging_steps", field: &j.LoggingSteps, limit: interval, free: true,
			doc: "Updates between lines of metrics.jsonl."},
		{name: "report_to", field: &j.ReportTo, choices: []string{"none", "tensorboard", "mlflow"}, free: true, unset: "none",
			doc: "Where metrics go besides metrics.jsonl: a name or a list. MLflow takes `MLFLOW_TRACKING_URI`, `MLFLOW_EXPERIMENT_NAME`, and " +
				"either `MLFLOW_TRACKING_TOKEN` or `MLFLOW_TRACKING_USERNAME` and `MLFLOW_TRACKING_PASSWORD`. See [training.md](training.md#live-curves)."},
		{name: "save_strategy", field: &j.SaveStrategy, choices: strategies(), free: true,
			doc: "When to save a checkpoint. The last step is always saved, as is a run that is stopped."},
		{name: "save_steps", field: &j.SaveSteps, limit: interval, free: true,
			doc: "Updates between checkpoints."},
		{name: "save_minutes", field: &j.SaveMinutes, limit: notNegative, free: true, unset: "off",
			doc: "Also save when this many minutes have passed since the last checkpoint."},
		{name: "save_total_limit", field: &j.SaveTotalLimit, limit: notNegative, free: true, unset: "keep all",
			doc: "Keep only this many of the newest checkpoints. With 2 or more, a damaged one has another to fall back to."},
		{name: resumeKey, field: &j.Resume, path: true, free: true, unset: "off",
			doc: "`auto` or `true`: go on with the run in `output_dir` if there is one, " +
				"so that a requeued job can run the same command. Or the path of one of that run's checkpoints."},

		{name: "device", field: &j.Device, choices: []string{"auto", "cpu", "cuda"}, free: true,
			doc: "Where to train."},
		{name: "num_devices", field: &j.Devices, limit: deviceCount, free: true, unset: "every GPU in sight",
			doc: "The [devices](scale.md#several-devices) that one process trains on. Under `mpirun` or `srun`, and on a CPU, " +
				"where they are virtual, the default is 1."},
		{name: "xla_plugin", field: &j.Plugin, path: true, free: true, unset: "found by heed",
			doc: "The path of the PJRT plugin to load."},
		{name: "gpu_memory_utilization", field: &j.GPUMemory, limit: share, free: true,
			doc: "The share of each GPU's memory that heed reserves, as in vLLM. Lower it to leave room for another program."},
		{name: "bf16", field: &j.BF16, unset: "by device",
			doc: "Compute in bfloat16. Master weights and moments are float32 either way."},
		{name: "activation_checkpointing", field: &j.ActivationCheckpointing, free: true,
			doc: "Compute every layer again in the backward pass, which [saves memory](scale.md#memory) and changes no bit of " +
				"the result. Otherwise that is done only for long episodes. TRL's default is `true`."},
		{name: "check_memory", field: &j.CheckMemory, free: true,
			doc: "Refuse a job that is [estimated](scale.md#memory) not to fit. `false` lets it try, as with swap."},

		{name: "task.column", field: &j.Task.Column,
			doc: "The column that holds each episode's task, if the data has one."},
		{name: "task.pattern", field: &j.Task.Pattern, unset: "the built-in ones",
			doc: "Where that gives none, a regular expression in Go's syntax that finds the task: its group named `task`, " +
				"else its first group, else its whole match."},
		{name: "task.role", field: &j.Task.Role, choices: []string{"user", "system"},
			doc: "Where neither gives one, whose words the task is: the user's requests, or the rules in the system prompt."},
		{name: "task.allow_guess", field: &j.Task.AllowGuess,
			doc: "Let any swap replace a task that is only taken from the user's turns. A contrast always may, " +
				"since it checks the task against the actions."},

		{name: weightKey, field: &p.Weight, limit: notNegative,
			doc: "The regulariser's weight; 0 is plain SFT. A section that gives none gets the paper's 0.3."},
		{name: "task_perturbation.neighbours", field: &p.Neighbours, limit: positive,
			doc: "A swap is drawn from this many nearest tasks."},
		{name: "task_perturbation.eps", field: &p.Eps, limit: positive,
			doc: "Added to the true task's NLL, the denominator of the ratio."},
		{name: "task_perturbation.margin", field: &p.Margin, unset: "none, or 4 with `swap: contrast`",
			doc: "Raise the floor on the log ratio to at least this, so that a task-blind reference still gives pressure."},
		{name: relabelKey, field: &p.Relabel,
			doc: "With `swap: contrast`, also train the action that the swapped task calls for, where the data makes it certain, " +
				"and [tie the two tools](method.md#contrasts) under a task that asks for neither."},
		{name: "task_perturbation.reference", field: &p.Reference, path: true, free: true,
			unset: "the initial model, or none with `swap: contrast`",
			doc:   "The frozen model that sets the floor: a folder, or a name on the hub."},
		{name: "task_perturbation.swap_column", field: &p.SwapColumn, unset: "none",
			doc: "A column with each episode's own swap, used in place of the nearest tasks."},
		{name: "task_perturbation.same_column", field: &p.SameColumn, unset: "none",
			doc: "A column whose equal values mark tasks that mean the same, and are never swapped for each other."},
		{name: "task_perturbation.counterfactual", field: &p.Counterfactual,
			doc: "Apply the regulariser only at steps where the expert finds that the swap makes the action wrong. " +
				"Rows must name their games."},

		{name: "prompt.format", field: &j.Prompt.Format, choices: []string{"conversation", "stepwise"},
			doc: "How the model sees an episode, in training and in play: as one growing conversation, " +
				"or as a fresh prompt for each step."},
		{name: "prompt.history", field: &j.Prompt.History, limit: notNegative,
			doc: "The past steps that a stepwise prompt shows."},
		{name: "prompt.template", field: &j.Prompt.Template, unset: "heed's own",
			doc: "The text of a [stepwise prompt](data.md#the-stepwise-format). It must have `{task}` and `{observation}`, and may have `{history}` " +
				"and `{admissible_actions}`, which comes from the row's column of that name. Write `{{task}}` for the text itself. " +
				"An empty placeholder is left out, along with its heading."},

		{name: "holdout.column", field: &j.Holdout.Column, unset: "none",
			doc: "The column that decides which episodes are held out."},
		{name: "holdout.values", field: &j.Holdout.Values, unset: "none",
			doc: "Episodes with one of these values are measured apart, and never trained on."},

		{name: "probe.episodes", field: &j.Probe.Episodes, limit: notNegative,
			doc: "Episodes on which attention and the [probes](measuring.md#does-the-model-read-its-task) are measured, " +
				"at step 0 and at each checkpoint; 0 turns that off."},
		{name: "probe.dataset", field: &j.Probe.Dataset, path: true, free: true, unset: "the validation split, or else the training data",
			doc: "Where they come from. Those set aside from the training data are at most a tenth of it."},
		{name: "probe.run", field: &j.Probe.Run, choices: []string{"replaced", "corrupted", "placebo", "paraphrase", "rename", "knockout",
			"boost", "all", "none"},
			free: true, unset: "`replaced`, and `paraphrase` if there is a table",
			doc: "The probes to run besides attention: a name or a list."},
		{name: "probe.last_step_only", field: &j.Probe.LastStepOnly, free: true,
			doc: "Run those probes at the run's last step alone. Attention is still measured at step 0 and at each checkpoint."},
		{name: "probe.swap_column", field: &j.Probe.SwapColumn, unset: "none",
			doc: "A column with each episode's own replaced task, or a list of them, used in place of near tasks."},
		{name: "probe.wrong_column", field: &j.Probe.WrongColumn, unset: "the expert or the rule judges",
			doc: "A column with the steps that those swaps make wrong: a list of assistant turns, counted from 0, or `true` for all."},
		{name: "probe.paraphrases", field: &j.Probe.Paraphrases, path: true, free: true, unset: "none",
			doc: "A table with `task` and `paraphrases` columns, in any [format](data.md#files) of data. " +
				"`paraphrase` or ALFRED's `human_task_descs` may hold the wordings too."},
		{name: "probe.boost", field: &j.Probe.Boost, limit: positive,
			doc: "What the boost probe adds to the attention logits of the task's tokens."},

		{name: "env.games", field: &j.Env.Games, path: true, free: true,
			unset: "the [training split](environments.md#games)",
			doc: "The games that rows name, and that GRPO and `heed collect` play: a file, a folder, an archive, `house:A-B`, " +
				"[a server's](environments.md#games) or [a Go program's](plugin.md#your-own-games-and-rewards)."},
		{name: "env.max_steps", field: &j.Env.MaxSteps, limit: positive,
			doc: "A game that is not won after this many commands is lost."},

		{name: splitsKey, field: &j.Eval.Games, free: true, unset: "no evaluation",
			doc: "Each split's name and games, as in `{unseen: json_2.1.1/valid_unseen}`. As an override, " +
				"`eval.games.unseen=PATH` sets one split and leaves the others, `eval.games.unseen=null` removes it, " +
				"and `eval.games=null` removes all."},
		{name: "eval.dataset", field: &j.Eval.Dataset, path: true, free: true, unset: "none",
			doc: "A file to [score the model on](measuring.md#scoring-a-file) at each checkpoint, named as `dataset_name` is."},
		{name: "eval.episodes", field: &j.Eval.Episodes, limit: notNegative, free: true, unset: "all",
			doc: "Take a fixed sample of this many games of each split, and rows of `eval.dataset`, the same for every seed."},
		{name: "eval.last_step_only", field: &j.Eval.LastStepOnly, free: true,
			doc: "Play the games and score `eval.dataset` at the run's last step alone, so that other checkpoints are cheap."},
		{name: "eval.batch_size", field: &j.Eval.BatchSize, limit: positive, free: true,
			doc: "Games played, or rows scored, at once."},
		{name: evalDecodingKey, field: &j.Eval.Decoding, choices: []string{"free", "constrained", "rank"}, free: true,
			doc: "How the model acts: it writes any text, writes only what spells an admissible command, " +
				"or has each admissible command scored. " +
				"With `rollout.decoding: constrained` the default is `constrained`."},
		{name: "eval.temperature", field: &j.Eval.Temperature, limit: notNegative, free: true,
			doc: "0 is greedy."},
		{name: "eval.top_k", field: &j.Eval.TopK, limit: notNegative, free: true,
			doc: "Draw from only this many of the likeliest tokens; 0 is all."},
		{name: "eval.top_p", field: &j.Eval.TopP, limit: share, free: true,
			doc: "Draw from only the likeliest tokens that together have this probability."},
		{name: "eval.guidance", field: &j.Eval.Guidance, free: true,
			doc: "The strength of [guidance](measuring.md#guidance), which favours what the task makes likelier than its contrasts do, " +
				"or `auto`. 0 is off."},
		{name: "eval.contrasts", field: &j.Eval.Contrasts, free: true, unset: "chosen for each task",
			doc: "Up to 8 tasks of your own for guidance to set against each task. `\"\"` is the empty task."},
		{name: "eval.max_completion_length", field: &j.Eval.MaxCompletionLength, limit: notNegative, free: true,
			unset: "from training or the data",
			doc: "The most tokens in a free response, and the room that a prompt leaves for one. " +
				"After SFT the default is 1.5 times the longest trained response, plus 64; after GRPO, its `max_completion_length` or 64, whichever is more; " +
				"and with no run to tell, 512. On a file, the default also leaves room for the longest recorded response."},

		{name: "collect.policy", field: &j.Collect.Policy, choices: []string{"expert", "model"}, free: true,
			doc: "Who plays in `heed collect`. The model acts as the eval section says."},
		{name: "collect.episodes", field: &j.Collect.Episodes, limit: notNegative, free: true, unset: "all",
			doc: "Play a fixed sample of this many of `env.games`."},
		{name: "collect.output", field: &j.Collect.Output, required: true, path: true, free: true,
			doc: "The file to write, which must not exist. It is JSONL if its name ends so, and otherwise Parquet."},
		{name: "collect.keep_lost", field: &j.Collect.KeepLost, free: true,
			doc: "Write the games that were lost too."},
	}
	keys = slices.Concat(keys, j.armKeys(), j.validationKeys(), j.datasetKeys(), j.loraKeys(), j.grpoKeys(), j.rewardKeys(),
		j.openEnvKeys())
	if r := j.Recorded; r != nil {
		keys = append(keys,
			key{name: "heed.format", field: &r.Format, limit: positive, free: true,
				doc: "The version of this file's format. A newer one than heed knows is refused."},
			key{name: "heed.versions", field: &r.Versions, free: true, unset: "none",
				doc: "The software that started the run."},
			key{name: "heed.fingerprints", field: &r.Fingerprints, free: true, unset: "none",
				doc: "Hashes of the run's inputs, by which a resume notices a change."},
			key{name: "heed.commits", field: &r.Commits, free: true, unset: "none",
				doc: "The commit that each hub name stood for."},
		)
	}
	first := map[string]int{}
	for i, k := range slices.Backward(keys) {
		first[sectionOf(k.name)] = i
	}
	slices.SortStableFunc(keys, func(a, b key) int { return first[sectionOf(a.name)] - first[sectionOf(b.name)] })
	return keys
}

// allKeys is keys for a default job, with the heed section.
func allKeys() []key {
	j := Default()
	j.Recorded = &Recorded{}
	return j.keys()
}

func (k key) value() reflect.Value { return reflect.ValueOf(k.field).Elem() }

// sectionOf returns the part of a name before its dot, or "" if it has none.
func sectionOf(name string) string {
	if section, _, ok := strings.Cut(name, "."); ok {
		return section
	}
	return ""
}

// leafOf returns the part of a name after its last dot.
func leafOf(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func indexOf(keys []key, name string) int {
	return slices.IndexFunc(keys, func(k key) bool { return k.name == name })
}

// leavesIn lists the keys of a section, and nothing for any other name.
func leavesIn(keys []key, section string) (leaves []string) {
	for _, k := range keys {
		if leaf, ok := strings.CutPrefix(k.name, section+"."); ok {
			leaves = append(leaves, leaf)
		}
	}
	return leaves
}
