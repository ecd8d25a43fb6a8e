package configs

import "fmt"

// Limits on guidance.
const (
	MaxGuidance   = 100
	mostContrasts = 8
)

// Guidance is eval.guidance. A number is a strength with no margin.
type Guidance struct{ Strength, Margin float64 }

// AutoGuidance is what auto stands for. It was chosen on games of ALFWorld's train split.
var AutoGuidance = Guidance{Strength: 4, Margin: 1}

func (g *Guidance) decode(n *node) (problem string) {
	switch x, ok := n.number(); {
	case n.isNull():
		*g = Guidance{}
	case n.kind == scalar && n.text == "auto":
		*g = AutoGuidance
	case ok && n.kind == scalar:
		*g = Guidance{Strength: x}
	default:
		return "must be auto or a number, not " + n.describe()
	}
	return ""
}

func (g *Guidance) value() any {
	if *g == AutoGuidance {
		return "auto"
	}
	return g.Strength
}

func (*Guidance) schema() map[string]any {
	return map[string]any{"anyOf": []any{
		map[string]any{"type": "number", "minimum": 0, "maximum": MaxGuidance}, map[string]any{"enum": []any{"auto", nil}},
	}}
}

func (j *Job) validateGuidance(report func(key, problem string)) {
	if x := j.Eval.Guidance.Strength; !(0 <= x && x <= MaxGuidance) {
		report("eval.guidance", fmt.Sprintf("must be auto, or a strength from 0 to %d, not %g", MaxGuidance, x))
	}
	if n := len(j.Eval.Contrasts); n > mostContrasts {
		report("eval.contrasts", fmt.Sprintf("may list at most %d tasks, not %d, since the model reads each", mostContrasts, n))
	}
}
