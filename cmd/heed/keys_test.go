//go:build integration

package main

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/testkit/apitest"
	"github.com/heed/heed/internal/testkit/golden"
)

// A keySchema is a key's part of configs/schema.json, or a section's.
type keySchema struct {
	Type       any
	Default    any
	Enum       []any
	Properties map[string]keySchema
}

// otherValues gives for every key a value that is not its default. Text is "absent", which names no column, file or split.
func otherValues() map[string]string {
	var root keySchema
	golden.Must(0, files.ReadJSON(golden.Path("configs", "schema.json"), &root))
	values := map[string]string{}
	var add func(name string, s keySchema)
	add = func(name string, s keySchema) {
		for leaf, inner := range s.Properties {
			add(strings.TrimPrefix(name+"."+leaf, "."), inner)
		}
		switch kind := fmt.Sprint(s.Type); {
		case s.Properties != nil:
		case s.Enum != nil:
			values[name] = fmt.Sprint(s.Enum[slices.IndexFunc(s.Enum, func(choice any) bool { return choice != s.Default })])
		case strings.HasPrefix(kind, "[boolean"):
			values[name] = fmt.Sprint(s.Default == false)
		case strings.HasPrefix(kind, "[integer"):
			values[name] = "1"
		case strings.HasPrefix(kind, "[number"):
			values[name] = "0.5"
		default:
			values[name] = "absent"
		}
	}
	add("", root)
	return values
}

// trials says how to try the keys, or sections, for which a short job and any other value would show nothing:
// by the overrides that turn their feature on and, last, the key's own value if it needs one. SWAPS stands for the regulariser.
// Here and in untried, a command's name before a key makes the entry that command's alone.
var trials = map[string]string{
	"gradient_accumulation_steps": "gradient_accumulation_steps=2",
	"num_processes":               "num_processes=2",
	"num_train_epochs":            "max_steps=-1 num_train_epochs=0.05 num_train_epochs=0.1",
	"lr_scheduler_kwargs":         "lr_scheduler_type=polynomial lr_scheduler_kwargs.power=2",
	"max_grad_norm":               "max_grad_norm=0.001",
	"bf16":                        "bf16=true",
	"chat_template_kwargs":        "chat_template_kwargs.messages=absent",
	"max_observation_length":      "max_observation_length=8",
	"datasets":                    "dataset_name=null datasets=[DATA] datasets=[absent]",
	"lora_r":                      "use_peft=true",
	"lora_alpha":                  "use_peft=true",
	"lora_dropout":                "use_peft=true",
	"lora_target_modules":         "use_peft=true",
	"use_rslora":                  "use_peft=true",
	"prompt.history":              "prompt.format=stepwise prompt.history=0",
	"task.pattern":                "SWAPS task.column= task.pattern=is.to:.(.....)",
	"columns.messages":            "columns.messages=task",
	"columns.prompt":              "columns.prompt=swap columns.completion=task columns.prompt=task",
	"columns.completion":          "columns.prompt=swap columns.completion=task columns.completion=swap",
	"env.max_steps":               "eval.games.new=house:900 eval.max_completion_length=2 env.max_steps=2 env.max_steps=1",

	"eval_strategy":              "test_split_size=3",
	"eval_steps":                 "test_split_size=3 eval_strategy=steps eval_steps=2",
	"eval_delay":                 "test_split_size=3 eval_strategy=steps eval_delay=9",
	"eval_on_start":              "test_split_size=3 eval_strategy=steps",
	"per_device_eval_batch_size": "test_split_size=3 eval_strategy=steps per_device_eval_batch_size=2",
	"dataset_test_split": "dataset_train_split=train[2:] eval_strategy=steps dataset_test_split=train[:2] " +
		"dataset_test_split=absent",

	"task_perturbation":                   "SWAPS",
	"augmentation.paraphrase_table":       "dataset_name=house:0-3 env.max_steps=20 augmentation.paraphrase=1",
	"probe":                               "probe.episodes=1 probe.run=none",
	"probe.episodes":                      "probe.run=none",
	"probe.run":                           "probe.episodes=1 probe.run=none probe.run=placebo",
	"probe.paraphrases":                   "probe.episodes=1 probe.run=all eval.max_completion_length=1",
	"probe.swap_column":                   "probe.episodes=1 probe.run=replaced eval.max_completion_length=1",
	"probe.boost":                         "probe.episodes=1 probe.run=boost eval.max_completion_length=1",
	"eval":                                "eval.games.new=house:900-901 env.max_steps=1 eval.max_completion_length=2 eval.temperature=1",
	"eval.contrasts":                      "eval.games.new=house:900 env.max_steps=1 eval.max_completion_length=2 eval.guidance=2 eval.contrasts=absent",
	"probe eval.contrasts":                "eval.guidance=2 eval.contrasts=absent",
	"eval.games":                          "eval.games.new=absent",
	"probe probe.episodes":                "probe.episodes=1",
	"probe eval.max_completion_length":    "eval.max_completion_length=100",
	"probe task_perturbation.same_column": "task_perturbation.same_column=task_type",
	"probe env.max_steps":                 "--data house:0-9 env.max_steps=20 env.max_steps=1",
	"probe eval.decoding":                 "--data house:0-9 eval.decoding=rank",
	"eval reward_weights":                 "reward_funcs=regex reward.pattern=. reward_weights=[2]",
	"eval task.pattern":                   "prompt.format=stepwise task.column= task.pattern=is.to:.(.....)",

	"num_generations":        "num_generations=4",
	"steps_per_generation":   "steps_per_generation=2",
	"num_iterations":         "num_iterations=2",
	"epsilon":                "num_iterations=2 epsilon=0",
	"epsilon_high":           "num_iterations=2 epsilon_high=0",
	"use_bias_correction_kl": "beta=0.5 num_iterations=2",
	"loss_type":              "loss_type=dr_grpo",
	"scale_rewards":          "scale_rewards=none",
	"reward_weights":         "reward_weights=[2]",
	"reward_funcs":           "reward.pattern=null reward_funcs=valid reward_funcs=go:absent",
	"reward.answer_column":   "reward.pattern=null reward_funcs=exact reward.answer_column=task reward.answer_column=absent",
}

// untried gives the keys, or sections, whose effect no short job can show, beside those that are meant to have none.
var untried = map[string]string{
	"heed":                            "a run writes it",
	"method":                          "the command sets it",
	"sft env.games":                   "needs rows that name ALFWorld's games",
	"probe env.games":                 "needs rows that name ALFWorld's games",
	"probe seed":                      "draws only scratch:house",
	"grpo per_device_eval_batch_size": "TRL's recipes have it, and it changes no figure there either",
	"eval columns.trained":            "a file to measure on need not have the training file's flags",
	"eval columns.masked":             "likewise",
	"probe columns.trained":           "likewise",
	"probe columns.masked":            "likewise",
	"eval columns.episode":            "needs an episode over several rows",
	"probe columns.episode":           "likewise",
	"columns.ignore":                  "needs a column that would stop the job",
	"columns.reward":                  "needs rows with rewards",
	"min_reward":                      "needs rows with rewards",
	"dataset_text_field":              "needs rows of plain text",
	"task.role":                       "needs rows with a system prompt",
	"grpo columns.completion":         "says only where the prompt ends",
	"task_perturbation.relabel":       "needs episodes that begin alike under different tasks",
	"openenv":                         "needs a server",
	"model_revision":                  "needs the hub",
	"on_non_finite":                   "needs a step that is not finite",
	"on_bad_row":                      "needs a bad row",
	"failed_rows":                     "needs a row that is marked as failed",
	"task.allow_guess":                "needs rows without a task",
	"reward.directory":                "needs a reward program",
	"reward.timeout":                  "needs a reward program that hangs",
}

// outOfRange matches the refusal of a value, which says nothing of whether the key is used.
var outOfRange = regexp.MustCompile(`": \S+ must be (above|at |from|a |[0-9]|true|names|text)`)

// A command uses a key if another value changes what it writes, or if it stops because that value names nothing.
func TestEveryKeyThatACommandAcceptsIsUsedOrRefused(t *testing.T) {
	const (
		training = " model_name_or_path=MODEL output_dir=OUT device=cpu max_steps=2 learning_rate=0.01 logging_steps=1 probe.episodes=0"
		grpo     = "grpo" + training + " per_device_train_batch_size=4 num_generations=2 max_completion_length=2 " +
			"reward_funcs=regex reward.pattern=[a-m]"
		measuring = " MODEL -o OUT device=cpu eval.max_completion_length=2 "
	)
	// Its reply changes with anything that it is sent.
	remote := " " + apitest.Start(t, func(r apitest.Request) apitest.Response {
		return apitest.Say(fmt.Sprint(crc32.ChecksumIEEE(files.JSON(r.Fields))))
	}).URL + "#m -o OUT "
	for name, command := range map[string]struct {
		jobs  []string // it is enough that one of them uses a key
		swaps string
	}{
		"sft": {[]string{"sft" + training + " per_device_train_batch_size=2 dataset_name=DATA"},
			"task_perturbation.weight=0.3 task_perturbation.margin=4"},
		"grpo": {[]string{grpo + " env.games=house:0-19 env.max_steps=2", grpo + " dataset_name=DATA"},
			"task_perturbation.fraction=1 beta=0.1"},
		"eval": {jobs: []string{"eval" + measuring + "eval.dataset=DATA eval.episodes=2",
			"eval" + measuring + "eval.games.new=house:0-1 env.max_steps=2 eval.temperature=1"}},
		"probe": {jobs: []string{"probe" + measuring + "--data DATA --episodes 2 probe.run=replaced"}},
		"eval an endpoint": {jobs: []string{"eval" + remote + "eval.dataset=DATA eval.episodes=2",
			"eval" + remote + "eval.games.new=house:0-1 env.max_steps=2 eval.temperature=1"}},
		"probe an endpoint": {jobs: []string{"probe" + remote + "--data DATA --episodes 2 probe.run=replaced"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			name, _, _ := strings.Cut(name, " ")
			tried := trier{t, map[string]outcome{}}
			for _, job := range command.jobs {
				if plain := tried.try(job); plain.refusal != "" || !maps.Equal(plain.files, outcomeOf(t, job).files) {
					t.Fatalf("heed %s must run, and repeat itself: %s", job, plain.refusal)
				}
			}
			for key, value := range otherValues() {
				section, _, _ := strings.Cut(key, ".")
				if configs.Inert(key) || cmp.Or(untried[key], untried[section], untried[name+" "+key]) != "" {
					continue
				}
				trial, own := cmp.Or(trials[name+" "+key], trials[key]), true
				if trial == "" {
					trial, own = trials[section], false
				}
				with, change := strings.Fields(strings.Replace(trial, "SWAPS", command.swaps, 1)), key+"="+value
				if last := len(with) - 1; own && last >= 0 && strings.HasPrefix(with[last], key) {
					with, change = with[:last], with[last]
				}
				t.Run(key, func(t *testing.T) {
					if !slices.ContainsFunc(command.jobs,
						func(job string) bool { return tried.matters(job, strings.Join(with, " "), change) }) {
						t.Errorf("%s is accepted and changes nothing: use it, refuse it, or say in trials how to turn its feature on",
							change)
					}
				})
			}
		})
	}
}

// A trier runs each command line once.
type trier struct {
	t     *testing.T
	known map[string]outcome
}

func (r trier) try(parts ...string) outcome {
	line := strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
	if _, ok := r.known[line]; !ok {
		r.known[line] = outcomeOf(r.t, line)
	}
	return r.known[line]
}

// matters reports whether a change to the job, with its feature turned on, is refused or alters the results.
func (r trier) matters(job, with, change string) bool {
	if r.try(job, with).refusal != "" { // the job lacks that feature, so the change is tried by itself
		with = ""
	}
	changed := r.try(job, with, change)
	if outOfRange.MatchString(changed.refusal) {
		r.t.Errorf("give this key a valid value in trials: %s", changed.refusal)
	}
	return changed.refusal != "" || !maps.Equal(changed.files, r.try(job, with).files)
}

// An outcome is a job's refusal, or else the results that it wrote.
type outcome struct {
	refusal string
	files   map[string]string
}

func outcomeOf(t *testing.T, line string) outcome {
	dir := filepath.Join(t.TempDir(), "run")
	var log strings.Builder
	names := strings.NewReplacer("MODEL", golden.Model("llama"), "DATA", golden.Path("testdata", "episodes.jsonl"), "OUT", dir)
	args := strings.Fields(line)
	for i := range args {
		args[i] = names.Replace(args[i])
	}
	if execute(t.Context(), args, nil, &log, &log) != 0 {
		return outcome{refusal: log.String()}
	}
	written := contents(dir)
	maps.DeleteFunc(written, func(name, _ string) bool { // these repeat the settings
		return slices.Contains([]string{"config.yaml", "heed.yaml", "manifest.json", "report.html"}, filepath.Base(name))
	})
	return outcome{files: written}
}
