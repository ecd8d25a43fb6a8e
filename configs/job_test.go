package configs

import (
	"flag"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	flag.Set("rapid.seed", "1") // the command line can still choose another
	os.Exit(m.Run())
}

func TestReportToTakesANameOrAList(t *testing.T) {
	for value, want := range map[string][]string{
		"none": nil, "[]": nil, "[none]": nil, "all": {"tensorboard"}, "mlflow": {"mlflow"},
		"[tensorboard, mlflow, tensorboard]": {"mlflow", "tensorboard"},
	} {
		j := mustLoad(t, base+"report_to: "+value)
		if diff := cmp.Diff(want, j.ReportTo); diff != "" || j.Changed(mustLoad(t, base)) != nil {
			t.Errorf("%s is misread, or may not change on resume:\n%s", value, diff)
		}
		checkRoundTrip(t, j)
	}
	checkOne(t, base+"report_to: tensorbord", nil, "did you mean tensorboard?")
}

func TestTheProbeSectionChoosesProbes(t *testing.T) {
	for _, section := range []string{"{}", "{paraphrases: t}", "{run: none}", "{run: []}", "{run: [boost, placebo]}", "{run: all}"} {
		checkRoundTrip(t, mustLoad(t, base+"probe: "+section))
	}
	checkOne(t, base+"probe: {run: [knock-out]}", nil, "did you mean knockout?")
	checkOne(t, base+"probe: {run: paraphrase}", nil, "needs probe.paraphrases")
	checkOne(t, base+"probe: {wrong_column: w}", nil, "needs probe.swap_column")
}

func TestOnlyAutoGuidanceHasAMargin(t *testing.T) {
	for value, want := range map[string]Guidance{"auto": {4, 1}, "4": {4, 0}, "null": {}} {
		j := mustLoad(t, base+"eval: {guidance: "+value+"}")
		if j.Eval.Guidance != want {
			t.Errorf("%s is read as %+v", value, j.Eval.Guidance)
		}
		checkRoundTrip(t, j)
	}
}

func TestEveryFieldHasOneKey(t *testing.T) {
	j := Default()
	j.Recorded = &Recorded{}
	// Those that are never written, and those behind the two keys that name data sets.
	keyless := []string{"Job.Variables", "Job.Remarks", "Job.Dataset", "Job.Data.Names", "Job.Data.Mixture"}
	var walk func(name string, v reflect.Value)
	walk = func(name string, v reflect.Value) {
		if s := reflect.Indirect(v); s.Kind() == reflect.Struct && s.Type() != reflect.TypeFor[Guidance]() { // one key sets all of that
			for f, value := range s.Fields() {
				if f.IsExported() {
					walk(name+"."+f.Name, value)
				}
			}
		} else if keys := slices.DeleteFunc(j.keys(), func(k key) bool { return k.field != v.Addr().Interface() }); len(keys) != 1 &&
			!slices.Contains(keyless, name) {
			t.Errorf("%s has %d keys", name, len(keys))
		}
	}
	walk("Job", reflect.ValueOf(j))
}

func TestValidateChecksAJobMadeInGo(t *testing.T) {
	j := baseJob()
	if err := j.Validate(); err != nil {
		t.Fatal(err)
	}
	j.Model, j.LearningRate, j.Perturbation.Neighbours = "", math.NaN(), 0
	if err := j.Validate(); err == nil || strings.Count(err.Error(), "\n") != 2 {
		t.Errorf("got %v, want three problems", err)
	}
	if _, err := j.YAML(); err == nil {
		t.Error("YAML writes a job that can't be read back")
	}
}

func TestNotesAreOnlyThoseThatApply(t *testing.T) {
	all, few := baseJob().Notes(), mustLoad(t, base, "max_length=512", "bf16=false").Notes()
	if len(all) != 3 || len(few) != 1 || !strings.Contains(few[0], "assistant turns") {
		t.Errorf("got %q by default, and %q with max_length and bf16", all, few)
	}
}

func TestASettingThatWouldDoNothingIsRefused(t *testing.T) {
	const grpo = "model_name_or_path: m\nmethod: grpo\n"
	checkOne(t, base+"lora_r: 8", nil, "lora_r would not be used")
	checkOne(t, grpo+"task_perturbation.eps: 0.5", nil, "belongs to SFT's hinge")
	checkOne(t, grpo+"task_perturbation.reference: r", nil, "set beta above 0")
	checkOne(t, base+"datasets: [a, b]", []string{"dataset_name=mine"}, "add datasets=null")
	mustLoad(t, base+"use_peft: true\nlora_r: 8", "use_peft=false")

	stored := mustLoad(t, grpo+"task_perturbation: {eps: 0.5}\nheed: {format: 1}")
	if changes := mustLoad(t, grpo+"task_perturbation: {}").Changed(stored); changes != nil {
		t.Errorf("a stored run can't be resumed without the setting: %q", changes)
	}
}

func TestAnAdapterGivesOnlyTheSettingsThatTheJobLeavesOpen(t *testing.T) {
	j := mustLoad(t, base+"use_peft: true\nlora_dropout: 0.05\nlora_r: 16") // both are the defaults
	clashes := j.InheritLoRA(LoRA{Rank: 4, Alpha: 8, Dropout: 0.5})
	if want := (LoRA{On: true, Rank: 16, Alpha: 8, Dropout: 0.05}); !cmp.Equal(j.LoRA, want) || len(clashes) != 1 {
		t.Errorf("got %+v, with the clashes %q", j.LoRA, clashes)
	}
}

func TestChangedNamesWhatWouldAlterThePast(t *testing.T) {
	const text = base + "holdout: {column: c, values: [a, b]}\nchat_template_kwargs: {x: 1}\n"
	past := mustLoad(t, text+"heed: {format: 1}")
	free := mustLoad(t, text, "max_steps=9", "num_train_epochs=9", "logging_steps=9", "save_steps=9", "save_minutes=9",
		"save_total_limit=9", "on_non_finite=skip", "run_name=x", "output_dir=x", "resume_from_checkpoint=auto", "device=cpu",
		"xla_plugin=x", "model_name_or_path=x", "dataset_name=x", "probe.dataset=x", "task_perturbation.reference=x",
		"task_perturbation.weight=0", "holdout.values=[b, a]")
	if changes := append(free.Changed(past), past.Changed(free)...); changes != nil {
		t.Errorf("got %q", changes)
	}

	got := mustLoad(t, text, "learning_rate=1e-4", "bf16=false", "holdout.values=a", "chat_template_kwargs.x='1'",
		"task_perturbation.margin=0").Changed(past)
	want := []string{
		`chat_template_kwargs: was {x: 1}, now {x: "1"}`,
		"learning_rate: was 2.0e-05, now 0.0001",
		"bf16: was null, now false",
		"task_perturbation.weight: was 0, now 0.3",
		"task_perturbation.margin: was null, now 0.0",
		"holdout.values: was [a, b], now [a]",
	}
	if diff := cmp.Diff(want, got, valuesOnly); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func checkRoundTrip(t rapid.TB, j *Job) {
	text, err := j.YAML()
	if err != nil {
		t.Fatal(err)
	}
	back, err := newLoader().load("config.yaml", text, nil)
	if diff := cmp.Diff(j, back, valuesOnly, cmpopts.IgnoreFields(Job{}, "Variables", "Remarks")); diff != "" {
		t.Fatalf("%s\nreads back differently (error %v; -want +got):\n%s", text, err, diff)
	}
}

func TestYAMLReadsBackExactly(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"null", "~", "", "no", "On", "007", "1e3", "nan", "inf", ".5", "<<", "a: b", "a #b", " a ", "-", "2024-01-01", "a\nb\n",
		"\u2028\ufeff\u0085\x7f"}))
	leaf := rapid.OneOf(text.AsAny(), rapid.Int().AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil))
	value := rapid.OneOf(leaf, rapid.SliceOf(leaf).AsAny(), rapid.MapOf(text, leaf).AsAny())
	rapid.Check(t, func(t *rapid.T) {
		j := baseJob()
		j.RunName, j.ModelRevision, j.Task.Column = text.Draw(t, "name"), text.Draw(t, "revision"), text.Draw(t, "column")
		j.LearningRate = rapid.Float64Range(0, 1e9).Draw(t, "rate")
		j.Seed = rapid.Int64Min(0).Draw(t, "seed")
		j.BF16 = rapid.Ptr(rapid.Bool(), true).Draw(t, "bf16")
		j.Perturbation.Weight = rapid.SampledFrom([]float64{0, 0.3, 1}).Draw(t, "weight")
		j.Perturbation.Margin = rapid.Ptr(rapid.Float64Max(1e9), true).Draw(t, "margin")
		j.Holdout.Column, j.Holdout.Values = "c", rapid.SliceOfN(text, 1, 4).Draw(t, "values")
		j.ChatTemplateKwargs = rapid.MapOfN(text, value, 1, 4).Draw(t, "kwargs")
		j.Recorded = rapid.SampledFrom([]*Recorded{nil, {Format: 1, Commits: rapid.MapOfN(text, text, 1, 4).Draw(t, "commits")}}).Draw(t,
			"recorded")
		checkRoundTrip(t, j)
	})
}
