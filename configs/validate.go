package configs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Validate reports every value that is missing, out of range or at odds with
// another, a line for each. It reads no files. [Load] has already called it.
func (j *Job) Validate() error {
	var errs []error
	j.validate(func(key, problem string) { errs = append(errs, fmt.Errorf("%s %s", key, problem)) })
	return errors.Join(errs...)
}

// validate reports problems as the rest of a sentence that starts with the key.
func (j *Job) validate(report func(key, problem string)) {
	for _, k := range j.keys() {
		if problem := k.problem(); problem != "" {
			report(k.name, problem)
		}
	}
	for _, validate := range []func(func(key, problem string)){j.validateSchedule, j.validateData, j.validateArms, j.validateLoRA,
		j.validateGRPO, j.validateReward, j.validateOpenEnv, j.validateSecrets, j.validateGuidance} {
		validate(report)
	}
	if _, err := regexp.Compile(j.Task.Pattern); err != nil {
		report("task.pattern", fmt.Sprintf("is not a valid regular expression (Go's syntax, with no look-around or back-references): %s",
			printable(strings.TrimPrefix(err.Error(), "error parsing regexp: "))))
	}
	switch h := j.Holdout; {
	case h.Column != "" && len(h.Values) == 0:
		report("holdout.column", "needs holdout.values, the values to hold out; holdout: null holds out nothing")
	case h.Column == "" && len(h.Values) > 0:
		report("holdout.values", "needs holdout.column, the column that has them")
	}
	if j.WeightMask != "" && j.LoRA.On {
		report("weight_mask", "chooses among the model's own weights, which use_peft freezes; remove one of the two")
	}
	if j.ObservationWeight > 0 && j.Prompt.Format == "stepwise" {
		report("observation_weight", "needs prompt.format conversation: a stepwise prompt shows no observation after the response")
	}
	if j.ObservationWeight > 0 && j.TrainsEveryTurn() {
		report("observation_weight", "needs assistant_only_loss: true; without it the observations are in the loss already")
	}
	if j.Probe.WrongColumn != "" && j.Probe.SwapColumn == "" {
		report("probe.wrong_column", "needs probe.swap_column, the column with the swaps that make those steps wrong")
	}
	if slices.Contains(j.Probe.Run, "paraphrase") && j.Probe.Paraphrases == "" {
		report("probe.run", "has paraphrase, which needs probe.paraphrases, a table of other wordings")
	}
	if j.Prompt.Template != "" && j.Prompt.Format == "conversation" {
		report("prompt.template", "is the text of a stepwise prompt: set prompt.format to stepwise, or remove it")
	}
	for _, split := range slices.Sorted(maps.Keys(j.Eval.Games)) {
		if !splitName.MatchString(split) {
			report(splitsKey, fmt.Sprintf("names a split %s; use only letters, digits, _ and -, since files and metrics are named after it",
				quote(split)))
		} else if strings.TrimSpace(j.Eval.Games[split]) == "" {
			report(splitsKey, fmt.Sprintf("gives no games for the split %s: name a file, a folder, an archive or house:A-B", quote(split)))
		}
	}
}

var splitName = regexp.MustCompile(`^[\pL\pN_-]{1,100}$`)

func (k key) problem() string {
	v := reflect.Indirect(k.value())
	if field, ok := k.field.(selfCoded); ok { // which has checked all but this
		if k.required && field.value() == nil {
			return k.missing()
		}
		return ""
	}
	switch {
	case !v.IsValid():
	case v.CanInt():
		return k.numberProblem(float64(v.Int()))
	case v.CanFloat():
		return k.numberProblem(v.Float())
	case k.required && strings.TrimSpace(v.String()) == "":
		return k.missing()
	case k.choices != nil && v.Kind() == reflect.Slice:
		for _, item := range v.Seq2() {
			if problem := k.choiceProblem(item.String()); problem != "" {
				return problem
			}
		}
	case k.choices != nil:
		return k.choiceProblem(v.String())
	}
	return ""
}

func (k key) missing() string {
	return fmt.Sprintf("is required: give it in the config, or as %s=...", k.name)
}

func (k key) choiceProblem(given string) string {
	if slices.Contains(k.choices, given) {
		return ""
	}
	advice := cmp.Or(nearestChoice(k.name, given), didYouMean(closest(given, k.choices)))
	return fmt.Sprintf("must be %s, not %s%s", either(k.choices), quote(given), advice)
}

func (k key) numberProblem(x float64) string {
	_, isInt := k.field.(*int)
	counts := isInt || strings.HasSuffix(k.name, "_steps") || strings.HasSuffix(k.name, "_epochs")
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return fmt.Sprintf("must be a finite number, not %v", x)
	case k.limit.ok != nil && !k.limit.ok(x):
		return fmt.Sprintf("must be %s, not %s", k.limit.text, k.text())
	case x > math.MaxInt32 && counts: // so that a product of two can't overflow
		return fmt.Sprintf("must be at most %d, not %s", math.MaxInt32, k.text())
	}
	return ""
}

// Notes says where this job does, by default, something other than TRL would, and what became of TRL's other keys.
func (j *Job) Notes() []string {
	notes := j.dataNotes()
	if j.Method == "sft" && j.MaxLength == 0 {
		notes = append(notes, "max_length is the model's context (TRL's default is 1024)")
	}
	if j.BF16 == nil {
		notes = append(notes, "precision is chosen by device (TRL's default is bf16: true)")
	}
	return append(notes, j.Remarks...)
}

// Changed lists the differences from past that would alter what a run has already
// done, each as "key: was X, now Y". Paths are not compared, since inputs may
// move: compare their fingerprints instead.
func (j *Job) Changed(past *Job) []string {
	var changes []string
	before := past.keys()
	for i, k := range j.keys() {
		if !k.free && !same(before[i], k) && j.whyUnused(k.name) == "" {
			changes = append(changes, change(before[i], k))
		}
	}
	return changes
}

func change(was, now key) string {
	return fmt.Sprintf("%s: was %s, now %s", now.name, was.text(), now.text())
}

func same(a, b key) bool {
	if list, ok := a.field.(*[]string); ok && !a.ordered {
		set := func(list *[]string) []string { return slices.Compact(slices.Sorted(slices.Values(*list))) }
		return slices.Equal(set(list), set(b.field.(*[]string)))
	}
	return a.text() == b.text()
}
