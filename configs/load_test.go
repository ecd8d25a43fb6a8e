package configs

import (
	"encoding/binary"
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// base is the least that a config can say.
const base = "model_name_or_path: m\ndataset_name: d\n"

func baseJob() *Job {
	j := Default()
	j.Model, j.Dataset = "m", "d"
	return j
}

func loadText(text string, overrides ...string) (*Job, error) {
	return newLoader().load("job.yaml", []byte(text), overrides)
}

func mustLoad(t testing.TB, text string, overrides ...string) *Job {
	t.Helper()
	j, err := loadText(text, overrides...)
	if err != nil {
		t.Fatalf("%q with %q:\n%v", text, overrides, err)
	}
	return j
}

func TestSettingsReachTheJob(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	const holdout = "holdout: {column: c, values: [a]}"
	for _, c := range []struct {
		file, overrides string // overrides are parted by |
		want            func(*Job)
	}{
		{"learning_rate: 1e-5", "", func(j *Job) { j.LearningRate = 0.00001 }},
		{`learning_rate: "5E-5"`, "", func(j *Job) { j.LearningRate = 0.00005 }},
		{"learning_rate: 1", "learning_rate=2|learning_rate=1e-5", func(j *Job) { j.LearningRate = 0.00001 }},
		{"max_steps: 1e3\nmax_length: 10_000\nseed: 010", "", func(j *Job) { j.MaxSteps, j.MaxLength, j.Seed = 1000, 10000, 10 }},
		{"", "seed=9223372036854775807|max-steps=3", func(j *Job) { j.Seed, j.MaxSteps = 1<<63-1, 3 }},
		{"bf16: no\ntask: {allow_guess: True}", "", func(j *Job) { j.BF16, j.Task.AllowGuess = new(false), true }},
		{"learning_rate: null\nseed:\nbf16: ~\nprobe:\nholdout: null", "", func(*Job) {}},
		{"seed: 1\nbf16: true\noutput_dir: o\nrun_name: r", "seed=null|bf16=|output_dir=null|run_name=null", func(*Job) {}},

		{"run_name: 007\nmodel_revision: 1.10", "", func(j *Job) { j.RunName, j.ModelRevision = "007", "1.10" }},
		{`run_name: "null"`, "", func(j *Job) { j.RunName = "null" }},
		{"", "run_name=007|dataset_name=*/a #2: [b]=c ", func(j *Job) { j.RunName, j.Dataset = "007", "*/a #2: [b]=c " }},
		{"", `task.pattern=[Tt]ask: "(.*)"\n`, func(j *Job) { j.Task.Pattern = `[Tt]ask: "(.*)"\n` }},
		{"xla_plugin: ~/p.so\nrun_name: ~/r", "output_dir=~|probe.dataset=a/~/b", func(j *Job) {
			j.Plugin, j.RunName, j.OutputDir, j.Probe.Dataset = "/home/me/p.so", "~/r", "/home/me", "a/~/b"
		}},

		{"resume_from_checkpoint: true", "", func(j *Job) { j.Resume = "auto" }},
		{"", "resume_from_checkpoint=auto", func(j *Job) { j.Resume = "auto" }},
		{"resume_from_checkpoint: auto", "resume_from_checkpoint=False", func(*Job) {}},

		{holdout, "holdout.values=[b,007, 'c,d']", func(j *Job) { j.Holdout.Column, j.Holdout.Values = "c", []string{"b", "007", "c,d"} }},
		{holdout, "holdout.values=b #1", func(j *Job) { j.Holdout.Column, j.Holdout.Values = "c", []string{"b #1"} }},
		{holdout, "holdout={column: k}", func(j *Job) { j.Holdout.Column, j.Holdout.Values = "k", []string{"a"} }},
		{holdout, "holdout=null", func(*Job) {}},
		{"probe.episodes: 0", "", func(j *Job) { j.Probe.Episodes = 0 }},
		{"probe: null", "", func(j *Job) { j.Probe.Episodes = 0 }},
		{"probe: {episodes: 4}", "probe=null", func(j *Job) { j.Probe.Episodes = 0 }},
		{"probe: null", "probe.dataset=p", func(j *Job) { j.Probe.Dataset = "p" }},

		{"chat_template_kwargs: {a: no, b: 'no', c: 2024-01-01, d: [1, 1.5, null], e: 1}",
			"chat_template_kwargs.enable_thinking=false|chat_template_kwargs.e=null|chat_template_kwargs.f.g=x: y", func(j *Job) {
				j.ChatTemplateKwargs = map[string]any{"a": false, "b": "no", "c": "2024-01-01", "d": []any{1, 1.5, nil},
					"enable_thinking": false, "f": map[string]any{"g": "x: y"}}
			}},

		{"save_steps: &n 7\nlogging_steps: *n", "", func(j *Job) { j.SaveSteps, j.LoggingSteps = 7, 7 }},
		{"x-a: &a {seed: 1, max_steps: 1}\nx-b: &b {seed: 2, max_length: 2}\nmax_steps: 3\n<<: [*a, *b]", "", func(j *Job) {
			j.Seed, j.MaxLength, j.MaxSteps = 1, 2, 3
		}},
		{"heed: {format: 1, versions: {go: 1.20}, commits: {a/b.c: 0123}}", "", func(j *Job) {
			j.Recorded = &Recorded{Format: 1, Versions: map[string]string{"go": "1.20"}, Commits: map[string]string{"a/b.c": "0123"}}
		}},
	} {
		want := baseJob()
		c.want(want)
		if diff := cmp.Diff(want, mustLoad(t, base+c.file, splitOverrides(c.overrides)...), valuesOnly); diff != "" {
			t.Errorf("%q with %q (-want +got):\n%s", c.file, c.overrides, diff)
		}
	}
}

func splitOverrides(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return r == '|' })
}

func TestASectionWithNoWeightMeansThePapers(t *testing.T) {
	for _, c := range []struct {
		file, overrides string
		want            float64
	}{
		{"", "", 0},
		{"task_perturbation:", "", 0.3},
		{"task_perturbation: {}", "", 0.3},
		{"task_perturbation: {neighbours: 3}", "", 0.3},
		{"task_perturbation: {weight: null}", "", 0.3},
		{"task_perturbation: {weight: 0}", "task_perturbation.eps=1", 0},
		{"task_perturbation: null", "", 0},
		{"task_perturbation: {weight: 1}", "task_perturbation=null", 0},
		{"task_perturbation: {weight: 1}", "task_perturbation.weight=null", 0.3},
		{"", "task_perturbation.margin=1", 0.3},
		{"", "task_perturbation.margin=null", 0},
	} {
		if got := mustLoad(t, base+c.file, splitOverrides(c.overrides)...).Perturbation.Weight; got != c.want {
			t.Errorf("%q with %q: weight %v, want %v", c.file, c.overrides, got, c.want)
		}
	}
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func TestEveryWayOfSavingAFileReadsAlike(t *testing.T) {
	const text = base + "run_name: café 🙂 # a comment\n"
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	want := baseJob()
	want.RunName = "café 🙂"
	for name, saved := range map[string]string{
		"BOM":                   "\ufeff" + text,
		"CRLF":                  crlf,
		"UTF-16LE":              inUTF16(crlf, binary.LittleEndian),
		"UTF-16BE":              inUTF16(text, binary.BigEndian),
		"JSON from Python":      `{"model_name_or_path": "m", "dataset_name": "d", "run_name": "caf\u00e9 \ud83d\ude42"}`,
		"CR":                    strings.ReplaceAll(text, "\n", "\r"),
		"markers":               "---\n" + text + "...\n",
		"a closing ---":         "---\n" + text + "---\n",
		"a tab after the colon": strings.ReplaceAll(text, ": ", ":\t"),
		"JSON":                  "{\n\t\"model_name_or_path\":\"m\",\n\t\"dataset_name\":\"d\",\n\t\"run_name\":\"caf\\u00e9 🙂\"\n}",
	} {
		if diff := cmp.Diff(want, mustLoad(t, saved), valuesOnly); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestEveryShippedRecipeIsValid(t *testing.T) {
	if len(recipeNames()) == 0 {
		t.Fatal("no recipes are embedded")
	}
	for _, name := range recipeNames() {
		load := Load
		if strings.HasSuffix(name, "-eval") {
			load = func(source string, _ []string) (*Job, error) { return LoadToPlay(source, nil) }
		}
		var given []string
		if name == "agent" { // it is for the user's own data
			given = []string{"dataset_name=d"}
		}
		byName, err := load(name, given)
		if err != nil {
			t.Fatal(err)
		}
		if byPath, err := load(name+".yaml", given); err != nil || !cmp.Equal(byName, byPath, valuesOnly) {
			t.Errorf("%s differs from its file (error %v)", name, err)
		}
	}
}

func TestSplitsAreSetAndRemovedOneAtATime(t *testing.T) {
	j := mustLoad(t, base+"eval: {games: {a: x, b: y}}", "eval.games.a=null", "eval.games.c=house:1-9")
	if diff := cmp.Diff(map[string]string{"b": "y", "c": "house:1-9"}, j.Eval.Games); diff != "" {
		t.Error(diff)
	}
	if changes := j.Changed(baseJob()); changes != nil {
		t.Errorf("a resume would refuse %v", changes)
	}
	for _, override := range []string{"eval.games={}", "eval={games: {}}", "eval.games=null"} {
		if left := mustLoad(t, base+"eval: {games: {a: x}}", override).Eval.Games; left != nil {
			t.Errorf("%s leaves %v", override, left)
		}
	}
	if _, err := loadText(base, "eval.games.../a=x"); err == nil || !strings.Contains(err.Error(), "only letters") {
		t.Errorf("a split named as a path gives %v", err)
	}
}

func TestAJobInheritsWhatItLeavesOpen(t *testing.T) {
	const prompt, holdout = "prompt: {format: stepwise, history: 5, template: T}\n", "holdout: {column: c, values: [a]}\n"
	trained := mustLoad(t, base+prompt+holdout+"seed: 1")
	for overrides, want := range map[string]string{
		"":                                    prompt + holdout,
		"prompt.history=2":                    "prompt: {format: stepwise, template: T}\n" + holdout, // the default, but stated
		"prompt.format=conversation":          "prompt.history: 5\n" + holdout,
		"prompt=null|holdout=null":            "",
		"holdout.column=null":                 prompt,
		"holdout.column=d|holdout.values=[b]": prompt + "holdout: {column: d, values: [b]}",
	} {
		got := mustLoad(t, base, splitOverrides(overrides)...)
		_, unlike := got.Inherit(trained)
		if diff := cmp.Diff(mustLoad(t, base+want), got, valuesOnly); diff != "" || (unlike == nil) != (overrides == "") {
			t.Errorf("%q is unlike training in %q (-want +got):\n%s", overrides, unlike, diff)
		}
	}
}

// valuesOnly compares jobs by their values, whichever keys were stated.
var valuesOnly = cmpopts.IgnoreUnexported(Job{})

func TestSources(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HOME", "mine")
	for _, err := range []error{
		os.Mkdir("alfworld-sft", 0o777),
		os.Mkdir("mine", 0o777),
		os.WriteFile("mine/alfworld-sft", []byte(base), 0o666),
		os.WriteFile("episodes.json", make([]byte, maxFileSize+1), 0o666),
		os.WriteFile("episodes.jsonl", nil, 0o666),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for source, want := range map[string]string{
		"alfworld_sft":              "did you mean alfworld-sft?",
		"configs/alfworld-sft.yaml": "did you mean alfworld-sft?",
		"nothing.yaml":              "nothing.yaml is neither a file nor a shipped recipe (agent, alfworld-eval, alfworld-grpo",
		"mine":                      "is a folder",
		"episodes.json":             "too large",
		"episodes.jsonl":            "is data, not a config",
		"episodes.jsonl/x":          "not a directory",
	} {
		if _, err := Load(source, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Load(%q) gives %v, want %q", source, err, want)
		}
	}

	expect := func(source string, overrides []string, ownJob bool) {
		t.Helper()
		if j, err := Load(source, overrides); err != nil || cmp.Equal(j, baseJob(), valuesOnly) != ownJob {
			t.Errorf("Load(%q) gives %+v, %v", source, j, err)
		}
	}
	expect("", []string{"model_name_or_path=m", "dataset_name=d"}, true)
	expect("~/alfworld-sft", nil, true)
	expect("alfworld-sft", nil, false) // a folder doesn't hide the recipe
	t.Chdir("mine")
	expect("alfworld-sft", nil, true) // a file does
}

func FuzzLoad(f *testing.F) {
	recipe, _ := shippedRecipes.read("alfworld-sft")
	f.Add(string(recipe), "holdout.values=[a,b]")
	f.Add(base+"x-a: &a {seed: 1}\n<<: *a\nchat_template_kwargs: {a: [1, 2.0, 'x', {b: ~}]}", "chat_template_kwargs.c.d=1e3")
	f.Add(base+"heed: {format: 1, versions: {a: b}}\ntask:\n  pattern: |\n    a(.*)\n", "run_name=\x1b")
	f.Add(inUTF16(base, binary.LittleEndian), "task_perturbation={margin: 0}")
	f.Add(base+"max_seq_length: 8\nwarmup_ratio: 0.1\nuse_cpu: true\npacking: false\nenv: {A: b}\nmodel_init_kwargs: '{\"dtype\": "+
		"\"auto\"}'", "use_vllm=true")
	f.Add(base+"lr_scheduler_type: polynomial\nlr_scheduler_kwargs: {power: 2}\nbeta: 0.1\nreward_funcs: [exact]",
		"generation_batch_size=16")
	f.Add(`{"model_name_or_path": "\\\ud83d\ude42", "datasets": [{"path": "a", "split": "train"}]}`, "dataset_name=[a, b]")
	f.Fuzz(func(t *testing.T, text, override string) {
		j, err := loadText(text, override)
		if err == nil {
			checkRoundTrip(t, j)
			return
		}
		for line := range strings.SplitSeq(err.Error(), "\n") {
			if strings.ContainsFunc(line, unicode.IsControl) {
				t.Errorf("a message has control characters: %q", line)
			}
			if !strings.HasPrefix(line, "job.yaml") && !strings.HasPrefix(line, "override ") {
				t.Errorf("a message has no place: %q", line)
			}
		}
	})
}
