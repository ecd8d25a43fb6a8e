package configs

import (
	"fmt"
	"strings"
	"testing"
)

// checkOne wants exactly one problem, so that no mistake brings false ones with it.
func checkOne(t *testing.T, text string, overrides []string, want string) {
	t.Helper()
	_, err := loadText(text, overrides...)
	if err == nil || strings.Contains(err.Error(), "\n") || !strings.Contains(err.Error()+"$", want) {
		t.Errorf("%q with %q gives\n%v\nwant only %s", text, overrides, err, want)
	}
}

func TestEachMistakeInAFileIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"max_steps: 1.5":                    `:3: max_steps must be a whole number, not "1.5"`,
		"max_steps: 0":                      ":3: max_steps must be above 0, or -1, not 0",
		"max_steps: 99999999999":            ":3: max_steps must be at most 2147483647",
		"seed: 99999999999999999999":        ":3: seed must be a whole number",
		"learning_rate: fast":               `:3: learning_rate must be a number, not "fast"`,
		"learning_rate: 0,001":              `:3: learning_rate must be a number, not "0,001"`,
		"learning_rate: [1]":                ":3: learning_rate must be a number, not a list",
		"learning_rate: .nan":               ":3: learning_rate must be a finite number, not NaN",
		"max_grad_norm: .inf":               ":3: max_grad_norm must be a finite number",
		"task_perturbation: {margin: -inf}": ":3: task_perturbation.margin must be a finite number",
		"per_device_train_batch_size: -2":   ":3: per_device_train_batch_size must be above 0, not -2",
		"max_length: -1":                    ":3: max_length must be 0 or more",
		"max_length: None":                  "YAML writes None as null",
		"adam_beta2: 1":                     ":3: adam_beta2 must be at least 0 and under 1",
		"save_steps: 2.5":                   ":3: save_steps must be a whole number above 0, or a fraction",
		"bf16: maybe":                       ":3: bf16 must be true or false",
		"run_name: {a: b}":                  ":3: run_name must be text, not a section",
		"output_dir: ''":                    ":3: output_dir is required",
		"output_dir: ~no-such-user/x":       `:3: output_dir starts with "~no-such-user"`,
		"device: CUDA":                      `:3: device must be auto, cpu or cuda, not "CUDA"; did you mean cuda?`,
		"device: tpu0":                      `not "tpu0"$`,
		"chat_template_kwargs: false":       ":3: chat_template_kwargs must be names and values",
		"task:\n  pattern: '(a'":            ":4: task.pattern is not a valid regular expression",
		"holdout:\n  column: c":             ":4: holdout.column needs holdout.values",
		"holdout:\n  values: [a]":           ":4: holdout.values needs holdout.column",
		"holdout: {column: c, values: []}":  ":3: holdout.column needs holdout.values",
		"holdout: {column: c, values: [~]}": ":3: holdout.values must list text or numbers, but item 1 is null",
		"task_perturbation: 0.3":            `:3: task_perturbation is a section, and can't be "0.3"`,
		"probe: [1]":                        ":3: probe is a section, and can't be a list",

		"learnign_rate: 1":                     `:3: unknown key "learnign_rate"; did you mean learning_rate?`,
		"Learning-Rate: 1":                     "did you mean learning_rate?",
		"lr: 1":                                "did you mean learning_rate?",
		"colour: red":                          `:3: unknown key "colour"$`,
		"cutoff_len: 1":                        "did you mean max_length?",
		"dataloader_num_worker: 1":             "did you mean dataloader_num_workers?",
		"neighbors: 1":                         "did you mean task_perturbation.neighbours?",
		"swap_column: c":                       "did you mean task_perturbation.swap_column or probe.swap_column?",
		"task_perturbation:\n  neighbors: 1":   `:4: unknown key "task_perturbation.neighbors"; did you mean task_perturbation.neighbours?`,
		"task_perturbation:\n  seed: 1":        "did you mean seed, outside the task_perturbation section?",
		"task_perturbation:\n  allow_guess: a": "did you mean task.allow_guess?",
		"task_pertubation:\n  weight: 1":       "did you mean task_perturbation?",
		"task_pertubation.wieght: 1":           "did you mean task_perturbation.weight?",
		"holdout: {column: c, value: [a]}":     "did you mean holdout.values?",
		"holdout: {column: c, excluded: [a]}":  "holdout has column, values",
		"common: &c {seed: 1}\n<<: *c":         "start its name with x-",
		"x-seed: 1":                            `:3: unknown key "x-seed"`,
		`"\e[2J": 1`:                           `unknown key "\x1b[2J"`,

		"seed: 1\nseed: 2":                        `:4: duplicate key "seed": it is already on line 3`,
		"probe: {episodes: 1}\nprobe.episodes: 2": `:4: duplicate key "probe.episodes"`,
		"chat_template_kwargs:\n  a: 1\n  a: 2":   `:5: duplicate key "a"`,
		"---\nseed: 1":                            ":4: a second YAML document",
		"probe:\n\tepisodes: 1":                   ":4: a tab in the indentation",
		"probe:\n  episodes: 1\n\tdataset: d":     ":5: a tab in the indentation",
		"seed: 1\n  max_steps: 2":                 ":4: not valid YAML",
		"seed:1\nmax_steps: 2":                    "line 3",
		"run_name: 'a\nseed: 1\n":                 "starts on line 3",
		`task: {pattern: "\d+"}`:                  "single quotes",
		"probe:\n  dataset: *.jsonl":              "quote text that starts with *",
		"run_name: caf\xe9":                       ":3: not UTF-8",
		"seed:\u00a01\nmax_steps: 2":              ":3: a no-break space",
		"probe:\n\u00a0 episodes: 1":              ":4: a no-break space",
		"```":                                     ":3: a Markdown fence",
		"run_name: !ENV NAME":                     `:3: the tag "!ENV" is not supported`,
		"<<: 1":                                   ":3: << merges sections",
		"[a]: 1":                                  ":3: a key must be a name",
		"heed: {format: 3}\nnew_key: 1":           "job.yaml was written by a newer heed",
	} {
		checkOne(t, base+text, nil, want)
	}
	for text, want := range map[string]string{
		"":                                  "job.yaml: the file is empty",
		"# nothing\n---\n":                  "job.yaml: the file is empty",
		"- a\n":                             "job.yaml:1: a config is lines of `key: value`",
		"dataset_name: d":                   "job.yaml: model_name_or_path is required",
		"model_name_or_path: m":             "job.yaml: dataset_name is required",
		"model: m\ndataset_name: d":         "did you mean model_name_or_path?",
		"\x00" + strings.Repeat("m\x00", 9): "job.yaml:1: not UTF-8",
	} {
		checkOne(t, text, nil, want)
	}
}

func TestEachMistakeInAnOverrideIsNamed(t *testing.T) {
	for override, want := range map[string]string{
		"max_steps":           "key=value",
		"=1":                  "key=value",
		"max_steps=1.5":       "whole number",
		"seed=1 # one":        "whole number",
		"learning_rate=-1e-5": "0 or more",
		"probe.episode=1":     "did you mean probe.episodes?",
		"weight=1":            "did you mean task_perturbation.weight?",
		"seed.x=1":            "unknown key",
		"holdout.values=[a,":  "not valid YAML",
		"holdout.values=a,b":  "must be a list, as in [a, b]",
		"holdout=a":           "is a section",
		"dataset_name=":       "is required",
		"run_name=\xff":       "not UTF-8",
	} {
		checkOne(t, base, []string{override}, want)
		checkOne(t, base, []string{override}, `override "`+strings.Split(override, "=")[0])
	}
}

func TestAllMistakesAreReportedAtOnceInReadingOrder(t *testing.T) {
	_, err := loadText("model_name_or_path: m\nseed: -1\nmax_steps: x\nprobes:\n  episodes: 1.5\nseed: 2\n", "device=gpu", "lr=1")
	want := `job.yaml: dataset_name is required: give it in the config, or as dataset_name=...
job.yaml:2: seed must be 0 or more, not -1
job.yaml:3: max_steps must be a whole number, not "x"
job.yaml:4: unknown key "probes"; did you mean probe?
job.yaml:5: probe.episodes must be a whole number, not "1.5"
job.yaml:6: duplicate key "seed": it is already on line 2
override "device=gpu": device must be auto, cpu or cuda, not "gpu"; did you mean cuda?
override "lr=…": unknown key "lr"; did you mean learning_rate?`
	if fmt.Sprint(err) != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestNestingPastTheLimitIsRefused(t *testing.T) {
	nested := func(levels int) string { return strings.Repeat("{a: ", levels) + "1" + strings.Repeat("}", levels) }
	checkRoundTrip(t, mustLoad(t, base+"chat_template_kwargs: "+nested(31)))
	for _, levels := range []int{32, 20000} {
		checkOne(t, base+"chat_template_kwargs: "+nested(levels), nil, ":3: nested more than 32 levels")
		checkOne(t, base, []string{"chat_template_kwargs=" + nested(levels)}, "32 levels")
		checkOne(t, base, []string{"chat_template_kwargs" + strings.Repeat(".a", levels) + "=1"}, "32 levels")
	}
}

func TestAFileThatIsNoConfigGetsAShortAnswer(t *testing.T) {
	var text strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&text, "word%d: 1\n", i)
	}
	if _, err := loadText(text.String()); strings.Count(fmt.Sprint(err), "\n") != maxProblems || !strings.HasSuffix(err.Error(), "is this a config?") {
		t.Errorf("got %.5000v", err)
	}
}

func TestAliasesThatExpandWithoutBoundAreRefused(t *testing.T) {
	lists, merges := "x-0: &a0 [1, 1]\n", "x-0: &a0 {}\n"
	for i := 1; i < 12; i++ {
		aliases := strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10)
		lists += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, aliases)
		merges += fmt.Sprintf("x-%d: &a%[1]d {<<: [%s]}\n", i, aliases)
	}
	for _, text := range []string{lists, merges, "chat_template_kwargs: &a {b: *a}"} {
		checkOne(t, base+text, nil, "alias")
	}
}
