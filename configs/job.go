// Package configs describes a training job, and reads the description from YAML.
//
// [Load] is the way in. It starts from [Default], applies a file or a shipped
// recipe and then the command line's overrides, and reports every mistake in
// them at once, before a model or a data set is touched:
//
//	job, err := configs.Load("alfworld-sft", []string{"dataset_name=episodes.parquet"})
//
// Keys that TRL has keep its names, meanings and defaults; heed's own sit in
// sections. One table, in keys.go, drives reading, checking, writing, the
// JSON Schema and the reference in docs/keys.md, so a new key is a field and a row.
// TRL's other keys are translated (trl.go), or ignored or refused (foreign.go).
//
// Programs may rely on [Load], [LoadAs], [Default], [Job.Validate] and the fields of [Job]. The other exported names serve heed's
// own commands, which need the table of keys, and may change in any version.
package configs

// A Job is everything that decides a training run. A field's comment gives its
// key where the name doesn't; docs/keys.md gives the meanings.
type Job struct {
	Method string // sft or grpo

	Model              string // model_name_or_path
	ModelRevision      string
	ChatTemplate       string         // "": the model's own
	EOSToken           string         // "": the model's own
	ChatTemplateKwargs map[string]any // values are nil, bool, int, float64, string, []any or map[string]any

	Dataset              string // dataset_name
	MaxLength            int    // 0: the model's context
	MaxObservationLength int    // 0: shorten only when a step can't fit otherwise

	BatchSize       int // per_device_train_batch_size
	Accumulation    int // gradient_accumulation_steps
	Processes       int // num_processes; 0: as many as there are devices
	Devices         int // num_devices; 0: every GPU
	NumTrainEpochs  float64
	MaxSteps        int // when positive, it replaces NumTrainEpochs
	LearningRate    float64
	Scheduler       string         // lr_scheduler_type
	SchedulerKwargs map[string]any // lr_scheduler_kwargs; values are nil, int, float64 or string
	WarmupSteps     float64        // a count or, under 1, a fraction of the run
	WeightDecay     float64
	AdamBeta1       float64
	AdamBeta2       float64
	AdamEpsilon     float64
	MaxGradNorm     float64 // 0: no clipping
	Seed            int64
	OnNonFinite     string // stop or skip

	ObservationWeight float64
	CoINWeight        float64
	WeightMask        string // "": every weight is trained

	OutputDir        string
	RunName          string
	LoggingStrategy  string  // steps, epoch or no
	LoggingSteps     float64 // a count or a fraction, never 0
	LoggingFirstStep bool
	SaveStrategy     string  // steps, epoch or no
	SaveSteps        float64 // a count or a fraction, never 0
	SaveMinutes      float64 // 0: no saves by the clock
	SaveTotalLimit   int     // 0: keep every checkpoint
	Resume           string  // resume_from_checkpoint: "", "auto" or a checkpoint's path

	Validation Validation

	ReportTo []string // tensorboard, mlflow or both, each once; nil for none

	Device string // auto, cpu or cuda
	Plugin string // xla_plugin
	BF16   *bool  // nil: chosen by device

	ActivationCheckpointing bool
	CheckMemory             bool
	GPUMemory               float64 // gpu_memory_utilization

	// Task says where an episode's task is found.
	Task struct {
		Column     string
		Pattern    string // a regular expression in the syntax of package regexp
		Role       string // user or system
		AllowGuess bool
	}

	// Perturbation is the task_perturbation section: the regulariser.
	Perturbation struct {
		Weight     float64 // 0: plain training
		Swap       string  // nearest, contrast, random or removed
		Neighbours int
		Eps        float64
		Margin     *float64
		Relabel    bool   // train a contrast's other action too
		Reference  string // "": the initial model
		SwapColumn string
		SameColumn string

		Counterfactual bool // apply the hinge only where the swap makes the action wrong
	}

	// Augmentation gives the share of training rows that each change is made to, in an epoch.
	Augmentation struct {
		Paraphrase, Rename, Relabel, Chain, NewVerb float64
		Table                                       string // paraphrase_table; "": the other wordings that ALFWorld has
	}

	// Prompt says how an episode is put to the model, in training and in play.
	Prompt struct {
		Format   string // conversation or stepwise
		History  int    // the past steps that a stepwise prompt shows
		Template string // "": heed's own stepwise text

		TaskBoost float64 // added to the attention logits of the task's tokens
	}

	// Env describes the games that rows name, and that are collected.
	Env struct {
		Games    string // "": the training split of the server or of $ALFWORLD_DATA
		MaxSteps int    // of any game played
	}

	// Eval says which games measure a model, and how a model acts in a game.
	Eval struct {
		Games               map[string]string // split -> its games; none: no evaluation
		Dataset             string            // whose recorded steps or prompts are scored; "": none
		Episodes            int               // for each split; 0: all
		BatchSize           int
		Decoding            string // free, constrained or rank
		Temperature         float64
		TopK                int
		TopP                float64
		Guidance            Guidance // a strength of 0: off
		Contrasts           []string // none: heed chooses them
		MaxCompletionLength int      // 0: as training or the data suggests
		LastStepOnly        bool
	}

	// Collect says what `heed collect` records.
	Collect struct {
		Policy   string // expert or model
		Episodes int    // 0: every game
		Output   string
		KeepLost bool
	}

	// Holdout names the rows that are measured but never trained on.
	Holdout struct {
		Column string
		Values []string
	}

	// Probe describes the fixed episodes that each checkpoint is measured on, and what is measured besides attention.
	Probe struct {
		Episodes     int // 0: no probe
		Dataset      string
		Run          []string // nil: replaced, and paraphrase if there is a table
		SwapColumn   string
		WrongColumn  string
		Paraphrases  string  // the path of a table
		Boost        float64 // added to the task's attention logits
		LastStepOnly bool    // of the probes; attention is measured at every checkpoint
	}

	Data    Data
	LoRA    LoRA
	GRPO    GRPO
	Reward  Reward
	OpenEnv OpenEnv

	// Variables are the environment variables that the config sets, as TRL's env section does, for the program to apply.
	// They may be secrets, and are never written.
	Variables map[string]string
	// Remarks say what became of TRL's keys that heed lacks. See [Job.Notes].
	Remarks []string

	// Recorded is the heed section, which only a run's own config.yaml has.
	Recorded *Recorded

	stated          map[string]bool // see [loader.state]
	generationBatch generationBatch
}

// Recorded is what a run notes about its start, so that a resume can tell
// whether it is still the same run.
type Recorded struct {
	Format       int               // of config.yaml, when the run began: see [Format]
	Versions     map[string]string // program or library -> version
	Fingerprints map[string]string // input -> hash of its contents
	Commits      map[string]string // hub name -> resolved commit
}

// Format is the heed.format of a run that begins now, and the newest that can be read. A resumed run keeps its own.
// Format 2 has the same keys as format 1, but chooses differently what it trains on.
const Format = 2

// BeganInFormat1 reports whether the job is that of a run of format 1, which must go on choosing its rows and games as it did.
func (j *Job) BeganInFormat1() bool { return j.Recorded != nil && j.Recorded.Format == 1 }

// Default returns the job that an empty config describes. It has no model and
// no data set, so it is not yet valid.
func Default() *Job {
	j := &Job{
		Method:          "sft",
		ModelRevision:   "main",
		BatchSize:       8,
		Accumulation:    1,
		NumTrainEpochs:  3,
		MaxSteps:        -1,
		LearningRate:    2e-5,
		Scheduler:       "linear",
		AdamBeta1:       0.9,
		AdamBeta2:       0.999,
		AdamEpsilon:     1e-8,
		MaxGradNorm:     1,
		Seed:            42,
		OnNonFinite:     "stop",
		OutputDir:       "trainer_output",
		LoggingStrategy: "steps",
		LoggingSteps:    10,
		SaveStrategy:    "steps",
		Validation:      Validation{Strategy: "no", BatchSize: 8},
		SaveSteps:       500,
		Device:          "auto",
		CheckMemory:     true,
		GPUMemory:       0.9,
	}
	j.Task.Column, j.Task.Role = "task", "user"
	j.Perturbation.Swap, j.Perturbation.Neighbours = "nearest", 10
	j.Perturbation.Eps, j.Perturbation.Relabel = 0.01, true
	j.Probe.Episodes, j.Probe.Boost = 32, 2
	j.Prompt.Format, j.Prompt.History = "conversation", 2
	j.Env.MaxSteps = 50
	j.Eval.BatchSize, j.Eval.Decoding, j.Eval.TopP = 32, "free", 1
	j.Collect.Policy, j.Collect.Output = "expert", "episodes.parquet"
	j.Data, j.LoRA, j.GRPO, j.Reward, j.OpenEnv = defaultData(), defaultLoRA(), defaultGRPO(), defaultReward(), defaultOpenEnv()
	return j
}
