package configs

import "fmt"

// Limits on guidance, and the strength that auto stands for.
const (
	autoGuidance  = 1
	MaxGuidance   = 100
	mostContrasts = 8
)

// Strength is eval.guidance. It reads auto as its number, so that a run records the strength that applied.
type Strength float64

func (f *Strength) decode(n *node) (problem string) {
	x, ok := n.number()
	switch {
	case n.isNull():
		x = 0
	case n.kind == scalar && n.text == "auto":
		x = autoGuidance
	case !ok || n.kind != scalar:
		return "must be auto or a number, not " + n.describe()
	}
	*f = Strength(x)
	return ""
}

func (f *Strength) value() any { return float64(*f) }

func (*Strength) schema() map[string]any {
	return map[string]any{"anyOf": []any{
		map[string]any{"type": "number", "minimum": 0, "maximum": MaxGuidance}, map[string]any{"enum": []any{"auto", nil}},
	}}
}

func (j *Job) validateGuidance(report func(key, problem string)) {
	if x := j.Eval.Guidance; !(0 <= x && x <= MaxGuidance) {
		report("eval.guidance", fmt.Sprintf("must be auto, or a strength from 0 to %d, not %g", MaxGuidance, x))
	}
	if n := len(j.Eval.Contrasts); n > mostContrasts {
		report("eval.contrasts", fmt.Sprintf("may list at most %d tasks, not %d, since the model reads each", mostContrasts, n))
	}
}
