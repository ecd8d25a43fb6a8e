package configs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func loadStudyText(t *testing.T, text string, overrides ...string) (*Study, error) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("s.yaml", []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return LoadStudy("s.yaml", overrides)
}

const studyHead = "base: quickstart\noutput_dir: out\nseeds: [1, 2]\n"

func TestAnArmWinsOverOverridesAndTheyOverTheFiles(t *testing.T) {
	s, err := loadStudyText(t, studyHead+"max_steps: 7\nweight_decay: 0.5\narms:\n  plain: {task_perturbation: null}\n  fast: "+
		"{learning_rate: 1}\n",
		"learning_rate=0.25", "max_steps=9", "task_perturbation.weight=2", "seeds=4,5", "output_dir=elsewhere")
	if err != nil {
		t.Fatal(err)
	}
	plain, fast := s.Job(s.Arms[0], 4), s.Job(s.Arms[1], 5)
	got := []float64{plain.LearningRate, fast.LearningRate, plain.Perturbation.Weight, fast.Perturbation.Weight, float64(fast.MaxSteps),
		fast.WeightDecay, fast.AdamBeta2}
	if want := []float64{0.25, 1, 0, 2, 9, 0.5, 0.95}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if !slices.Equal(s.Seeds, []int64{4, 5}) || fast.Seed != 5 || fast.OutputDir != filepath.Join("elsewhere", "fast-seed5") {
		t.Errorf("seeds %v, and a job with seed %d in %s", s.Seeds, fast.Seed, fast.OutputDir)
	}
}

func TestAStudysMistakesAreToldOnceWithTheirPlace(t *testing.T) {
	const arms = "arms:\n  a: {}\n  b: {max_steps: 3}\n"
	for text, want := range map[string]string{
		studyHead + "max_step: 3\n" + arms:                    `s.yaml:4: unknown key "max_step"`,
		studyHead + arms + "  c: {learning_rate: -1}\n":       "s.yaml:7: learning_rate must be 0 or more, not -1 (in c)",
		studyHead + arms + "  c: {save_steps: 5}\n":           "s.yaml:7: the arm c is the same job as a",
		studyHead + arms + "  ../c: {max_steps: 4}\n":         `s.yaml:7: the arm "../c" names folders`,
		studyHead + arms + "  c: {seed: 4}\n":                 "s.yaml:7: seed is the study's to set",
		studyHead + arms + "  c: max_steps=4\n":               "s.yaml:7: the arm c must be keys with values",
		studyHead:                                             "s.yaml: a study needs arms",
		"base: quickstart\nseeds: [1]\n" + arms:               "s.yaml: a study needs output_dir",
		"output_dir: o\nseeds: [1, 1]\n" + arms:               "s.yaml:2: seeds has 1 twice",
		"output_dir: o\nseeds: 3\n" + arms:                    "s.yaml:2: seeds must be a list",
		"output_dir: o\nseeds: [1]\nbase: quikstart\n" + arms: "quikstart is neither a file nor a shipped recipe",
	} {
		if _, err := loadStudyText(t, text); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\ngives %v, want one line that starts %q", text, err, want)
		}
	}
}

func TestEveryShippedStudyLoadsAndIsListed(t *testing.T) {
	doc, err := os.ReadFile("studies/README.md")
	if err != nil || len(shippedStudies.names()) == 0 {
		t.Fatal("no studies are embedded, or", err)
	}
	for _, name := range shippedStudies.names() {
		if !strings.Contains(string(doc), "("+name+".yaml)") {
			t.Errorf("the docs don't list the study %s", name)
		}
		variants := [][]string{nil}
		if strings.HasPrefix(name, "paper-") {
			variants = append(variants, []string{"model_name_or_path=Qwen/Qwen3-4B"})
		}
		for _, overrides := range variants {
			s, err := LoadStudy(name, overrides)
			if err != nil {
				t.Fatal(err)
			}
			for i, arm := range s.Arms {
				job := s.Job(arm, s.Seeds[0])
				if plain := job.Perturbation.Weight == 0 && job.GRPO.SwapFraction == 0; i == 0 && !plain {
					t.Errorf("%s: the baseline has the regulariser", name)
				}
				// A run gets its job as YAML, and is later held to it.
				text, err := job.YAML()
				if err != nil {
					t.Fatal(err)
				}
				if changes, err := job.ChangedFrom(text); changes != nil || err != nil {
					t.Errorf("%s, %s: differs from itself: %v, %v", name, arm.Name, changes, err)
				}
			}
		}
	}
}
