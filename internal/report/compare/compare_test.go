package compare

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/internal/report/reporttest"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/testkit/golden"
)

type line = reporttest.Line

var checkpoint = reporttest.Checkpoint

func load(t *testing.T, dirs ...string) *Comparison {
	return golden.Must(Load(t.Context(), golden.Must(run.Find(dirs, func(string) {}))))
}

// arm writes a seed for each value: a run that starts at 0.5 and ends at that value at step 100.
func arm(t *testing.T, name, config string, change line, values ...float64) (dirs []string) {
	for seed, value := range values {
		dirs = append(dirs, reporttest.Run(t, filepath.Join(t.TempDir(), fmt.Sprint(name, "-seed", seed)),
			fmt.Sprintf("seed: %d\nmethod: %s\n%s", seed, name, config),
			checkpoint(0, 0.5).With(change), checkpoint(100, value).With(change)))
	}
	return dirs
}

// judgements are those of task attention, the replaced-task probe and success.
func judgements(s Story) (all []string) {
	for _, f := range slices.Backward(s.Findings) {
		all = append(all, strings.TrimPrefix(f.Judgement(), "no claim: "))
	}
	return all
}

func TestWhatIsClaimed(t *testing.T) {
	const yes, no = string(Exceeds), string(Within)
	far := []float64{0.60, 0.62, 0.64}
	for name, c := range map[string]struct {
		config string
		change line
		values []float64
		want   []string // of task attention, the replaced-task probe and success
	}{
		"a clear difference": {values: far, want: []string{yes, yes, yes}},
		"scattered seeds":    {values: []float64{0.1, 0.5, 0.9}, want: []string{no, no, no}},
		"one seed":           {values: far[:1], want: []string{"one seed", "one seed", "one seed"}},
		"few episodes": {change: line{"probe/replaced/same_n": 7, "eval/new/episodes": 19, "probe/episodes": nil}, values: far,
			want: []string{"number of episodes not recorded", "only 7 episodes", "only 19 episodes"}},
		"episodes that vary more than seeds": {change: line{"eval/new/success_low": 0.0, "eval/new/success_high": 1.0}, values: far,
			want: []string{yes, yes, no}},
		"another probe set": {change: line{"probe/set": "set2"}, values: far,
			want: []string{"different probe sets", "different probe sets", yes}},
		"another judge": {change: line{"probe/replaced/judge": "rule"}, values: far,
			want: []string{yes, "different judges", yes}},
		"another way of acting": {change: line{"probe/replaced/decoding": "free", "eval/temperature": 1}, values: far,
			want: []string{yes, "different ways of acting", "different ways of acting"}},
		"cut off": {change: line{"probe/replaced/cut_off": 0.11}, values: far,
			want: []string{yes, "responses were cut off in over 10% of cases at step 100", yes}},
		"seldom cut off": {change: line{"probe/replaced/cut_off": 0.1, "probe/placebo/cut_off": 1}, values: far,
			want: []string{yes, yes, yes}},
		"another format": {config: "prompt: {format: stepwise}", values: far,
			want: []string{"different prompt settings", "different prompt settings", yes}},
		"another length": {config: "max_length: 64", values: far,
			want: []string{"different prompt settings", "different prompt settings", yes}},
		"an unused history": {config: "prompt: {format: conversation, history: 5}", values: far, want: []string{yes, yes, yes}},
		"other cases":       {change: line{"probe/replaced/episodes": 50}, values: far, want: []string{yes, "different cases", yes}},
		"other swaps": {config: "probe: {swap_column: mine}", values: far,
			want: []string{yes, "measured with different settings", yes}},
		"other games":     {config: "eval: {games: {new: elsewhere}}", values: far, want: []string{yes, yes, "different games"}},
		"a shorter leash": {config: "env: {max_steps: 5}", values: far, want: []string{yes, yes, "different games"}},
		"an unrecorded set": {change: line{"probe/set": nil}, values: far,
			want: []string{"different probe sets", "different probe sets", yes}},
	} {
		comparison := load(t, slices.Concat(arm(t, "plain", "", nil, 0.20, 0.22, 0.24),
			arm(t, "other", c.config, c.change, c.values...))...)
		story := comparison.Contrasts()[0]
		if diff := cmp.Diff(c.want, judgements(story)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		for _, f := range story.Findings {
			if strings.Contains(f.Text, "is higher") != (f.Claim == Exceeds) || strings.HasPrefix(f.Why, "different") && f.Amount() != "" {
				t.Errorf("%s: %s %q, with %q", name, f.Judgement(), f.Text, f.Amount())
			}
		}
	}
}

func TestOneGameIsNoDifferenceEvenIfEverySeedAgrees(t *testing.T) {
	c := load(t, slices.Concat(arm(t, "plain", "", nil, 0.99, 0.99, 0.99), arm(t, "other", "", nil, 1, 1, 1))...)
	if diff := cmp.Diff([]string{"the seeds give equal values", string(Within), string(Within)}, judgements(c.Contrasts()[0])); diff != "" {
		t.Error(diff)
	}
}

func TestTheWordsGiveTheNumbers(t *testing.T) {
	c := load(t, slices.Concat(arm(t, "plain", "", nil, 0.20, 0.22, 0.24), arm(t, "other", "", nil, 0.60, 0.62, 0.64))...)
	story, drift := c.Contrasts()[0], c.Drifts()[0].Findings[2]
	// The margins are t(4) x 0.02 x sqrt(2/3) = 0.0453, and t(2) x 0.02 / sqrt(3) = 0.0497.
	for got, want := range map[string]string{
		c.Summary():       "Of 3 differences tested between the arms, 3 exceed the noise over seeds.",
		story.Settings[0]: "method is other against plain",
		story.Findings[0].Label + " " + story.Findings[0].Text: "Success on new games (acting: rank) is " +
			"higher: 62.0% against 22.0% at step 100, a difference of +40.0 points (95%: +35.5 to +44.5).",
		drift.Text: "fell from 50.00% at step 0 to 22.00% at step 100, a difference of −28.00 points (95%: " +
			"−32.97 to −23.03). Even attention gives 5.00%.",
	} {
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestOneRunIsToldWhenItsAttentionPeaked(t *testing.T) {
	c := load(t, reporttest.Run(t, t.TempDir(), "seed: 1", checkpoint(0, 0.1), checkpoint(50, 0.3), checkpoint(100, 0.2)))
	if f := c.Drifts()[0].Findings[2]; !strings.Contains(f.Text,
		"went from 10.00% at step 0 to 20.00% at step 100. It was highest at step 50") || f.Difference != nil || c.Summary() != "" {
		t.Errorf("%+v; %s", f, c.Summary())
	}
}

func TestUnfinishedArmsAreComparedWhereBothHaveBeen(t *testing.T) {
	write := func(name string, total int, steps ...[]int) (dirs []string) {
		for seed, steps := range steps {
			var lines []line
			for _, step := range steps {
				lines = append(lines, checkpoint(step, float64(step+seed)/1000))
			}
			dirs = append(dirs, reporttest.Run(t, filepath.Join(t.TempDir(), fmt.Sprint(name, seed)),
				fmt.Sprintf("seed: %d\nmethod: %s\nmax_steps: %d", seed, name, total), lines...))
		}
		return dirs
	}
	all := []int{0, 100, 200}
	base := write("plain", 200, all, all)
	for want, dirs := range map[string][]string{
		"10.05% against 10.05% at step 100":                write("running", 200, all[:2], all[:2]),
		"10.05% at step 100 against 20.05% at step 200":    write("short", 100, all[:2], all[:2]),
		"20.05% (2 of 3 seeds) against 20.05% at step 200": write("lagging", 200, all, all, all[:1]),
		"no checkpoint in common yet":                      write("offbeat", 200, []int{0, 70}, []int{0, 70}),
	} {
		f := load(t, slices.Concat(base, dirs)...).Contrasts()[0].Findings[2]
		if got := f.Text + f.Judgement(); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhichRunsAreSeedsOfOneArm(t *testing.T) {
	root := t.TempDir()
	const model = "model_name_or_path: scratch:house\n"
	var dirs []string
	for _, run := range [][2]string{
		{"plain-1", model + "seed: 1\nlearning_rate: 1e-4\ndataset_name: /here\nheed: {fingerprints: {model: a, data: d}}"},
		{"fast_seed1", model + "seed: 1\nlearning_rate: 1e-3\ndataset_name: /here\nheed: {fingerprints: {model: a, data: d}}"},
		{"plain-2", model + "seed: 2\nlearning_rate: 0.0001\ndataset_name: /moved\nheed: {fingerprints: {model: " +
			"b, data: d}, versions: {go: 2}}\noutput_dir: x\nsave_steps: 7\nsave_strategy: epoch\ncheck_memory: false\nbf16: null"},
		{"copy", model + "seed: 2\nlearning_rate: 1e-4\ndataset_name: /here\nheed: {fingerprints: {model: b, data: d}}"},
		{"edited", model + "seed: 3\nlearning_rate: 1e-4\ndataset_name: /here\nheed: {fingerprints: {model: " +
			"c, data: e}}\nrun_name: New data"},
		{"unknown-1", ""},
		{"unknown-2", ""},
	} {
		dirs = append(dirs, reporttest.Run(t, filepath.Join(root, run[0]), run[1], checkpoint(0, 0.5)))
	}
	var got []string
	for _, arm := range load(t, dirs...).Arms {
		got = append(got, fmt.Sprint(arm.Name, ":", len(arm.Runs)))
	}
	if diff := cmp.Diff([]string{"plain:2", "fast_seed1:1", "copy:1", "New data:1", "unknown-1:1", "unknown-2:1"}, got); diff != "" {
		t.Error(diff)
	}
	c := load(t, dirs[:5]...)
	want := []Setting{{"heed.fingerprints.data", []string{"d", "d", "d", "e"}},
		{"learning_rate", []string{"0.0001", "0.001", "0.0001", "0.0001"}}}
	if diff := cmp.Diff(want, c.Settings); diff != "" || !strings.Contains(c.Caveats()[0], "copy repeats") {
		t.Error(diff, c.Caveats())
	}
}

func TestModelsTrainedElsewhereAreSeedsOnlyUnderOneName(t *testing.T) {
	var dirs []string
	for _, config := range []string{"a\nrun_name: trl", "b\nrun_name: trl", "b\nrun_name: trl", "c\nrun_name: c"} {
		dirs = append(dirs, reporttest.Run(t, t.TempDir(), "model_name_or_path: "+config, checkpoint(0, 0.5)))
	}
	if arms := load(t, dirs...).Arms; len(arms) != 3 || len(arms[0].Runs) != 2 {
		t.Errorf("%d arms, the first of %s", len(arms), arms[0].Seeds())
	}
}

func TestWhatAReaderMustKnowIsFlagged(t *testing.T) {
	root := t.TempDir()
	c := load(t,
		reporttest.Run(t, filepath.Join(root, "a"), "num_train_epochs: 2",
			checkpoint(10, 0.5).With(line{"epoch": 1.5, "probe/placebo/cut_off": 0.4})),
		reporttest.Run(t, filepath.Join(root, "b"), "num_train_epochs: 1",
			checkpoint(10, 0.5).With(line{"epoch": 1, "probe/set": "set2", "probe/rename/skipped": "no object"})),
		reporttest.Run(t, filepath.Join(root, "c"), "max_steps: -1"))
	want := []string{
		"The probe sets differ, so attention and probes are not compared across them: set1 in a; set2 in b.",
		"a: unfinished, at step 10.",
		"a: in 40% of the placebo probe's cases at step 10, a response was cut off at the limit on tokens.",
		"b: the rename probe was skipped: no object.",
		"c: nothing is logged yet.",
	}
	if diff := cmp.Diff(want, c.Caveats()); diff != "" {
		t.Error(diff)
	}
}

func TestNoFallIsClaimedFromAStartThatWasCutOff(t *testing.T) {
	var dirs []string
	for seed := range 3 {
		dirs = append(dirs, reporttest.Run(t, t.TempDir(), fmt.Sprint("seed: ", seed),
			checkpoint(0, 0.9).With(line{"probe/replaced/cut_off": 1}), checkpoint(100, 0.1*float64(seed))))
	}
	want := []string{string(Exceeds), "responses were cut off in over 10% of cases at step 0", string(Exceeds)}
	if diff := cmp.Diff(want, judgements(load(t, dirs...).Drifts()[0])); diff != "" {
		t.Error(diff)
	}
}

func TestPromptSettingsThatDifferAreNamed(t *testing.T) {
	c := load(t, slices.Concat(arm(t, "plain", "", nil, 0.2), arm(t, "other", "max_length: 64\nprompt: {format: stepwise}", nil, 0.3))...)
	want := []string{"The prompts are built differently, so attention and probes are not compared across " +
		"them: the arms differ in max_length, prompt.format."}
	if diff := cmp.Diff(want, c.Caveats()); diff != "" {
		t.Error(diff)
	}
}

func TestValidationIsComparedOnlyOnTheSameRows(t *testing.T) {
	write := func(config string, value float64) (dirs []string) {
		for seed := range 3 {
			x := value + float64(seed)/100
			dirs = append(dirs, reporttest.Run(t, t.TempDir(), fmt.Sprintf("seed: %d\n%s", seed, config), line{"step": 9, "eval_loss": x,
				"eval/data/action": x, "eval/data/action_n": 90, "eval/data/episode_n": 30, "eval/data/cut_off": value - 0.5}))
		}
		return dirs
	}
	const yes = string(Exceeds)
	for config, want := range map[string][]string{ // of the right actions, and the validation loss
		"learning_rate: 1":        {yes, yes},
		"dataset_test_split: dev": {yes, "different data"},
		"eval: {dataset: other}":  {"different data", yes},
		"max_length: 9":           {yes, "different prompt settings"},
	} {
		if diff := cmp.Diff(want, judgements(load(t, slices.Concat(write("", 0.2), write(config, 0.5))...).Contrasts()[0])); diff != "" {
			t.Errorf("%s (-want +got):\n%s", config, diff)
		}
	}
	c := load(t, slices.Concat(write("", 0.2), write("method: long", 0.8))...)
	if got := judgements(c.Contrasts()[0]); !strings.Contains(got[0], "cut off") ||
		!strings.Contains(c.Caveats()[0], "30% of the responses") {
		t.Errorf("with responses cut off: %q, %q", got, c.Caveats())
	}
}

func TestAnEndpointIsComparedWithALocalModelOnWhatBothHave(t *testing.T) {
	measured := checkpoint(0, 0.5)
	c := load(t, reporttest.Run(t, t.TempDir(), "model_name_or_path: m\nmax_length: 99\nlearning_rate: 0.1", measured),
		reporttest.Run(t, t.TempDir(), "model_name_or_path: http://a.example/v1#m", measured))
	if settings, caveats := c.SettingsOf(c.Arms[1]), c.Caveats(); len(settings) != 1 || strings.Contains(fmt.Sprint(caveats), "prompts") {
		t.Errorf("the settings are %q, and the caveats %q", settings, caveats)
	}
}
