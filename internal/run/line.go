package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/heed/heed/internal/files"
)

// A Line is the metrics of one step, as metrics.jsonl holds them and as --json prints them. The zero Line is empty and ready to use.
type Line struct {
	Step    int
	Numbers map[string]float64 // NaN and the infinities are written as null, and null is read as NaN
	Texts   map[string]string  // the few metrics that are words, such as a probe's judge
}

// Set records a number.
func (l *Line) Set(name string, x float64) {
	if l.Numbers == nil {
		l.Numbers = map[string]float64{}
	}
	l.Numbers[name] = x
}

// SetText records a text.
func (l *Line) SetText(name, text string) {
	if l.Texts == nil {
		l.Texts = map[string]string{}
	}
	l.Texts[name] = text
}

// SetAll records numbers, each with prefix before its name.
func (l *Line) SetAll(prefix string, numbers map[string]float64) {
	for name, x := range numbers {
		l.Set(prefix+name, x)
	}
}

// Merge records all that other holds, except its step.
func (l *Line) Merge(other Line) {
	l.SetAll("", other.Numbers)
	for name, text := range other.Texts {
		l.SetText(name, text)
	}
}

// Number returns a metric, and whether it is there and finite.
func (l Line) Number(name string) (float64, bool) {
	x, logged := l.Numbers[name]
	return x, logged && !math.IsNaN(x) && !math.IsInf(x, 0)
}

// Has reports whether a metric is there and finite.
func (l Line) Has(name string) bool {
	_, ok := l.Number(name)
	return ok
}

// Len counts the metrics.
func (l Line) Len() int { return len(l.Numbers) + len(l.Texts) }

// Object returns the line's JSON object, for a caller that prints it with more keys.
func (l Line) Object() map[string]any {
	object := make(map[string]any, l.Len()+1)
	for name, x := range l.Numbers {
		object[name] = files.Float(x)
	}
	for name, text := range l.Texts {
		object[name] = text
	}
	object["step"] = l.Step
	return object
}

// MarshalJSON writes the step, and then the metrics by name.
func (l Line) MarshalJSON() ([]byte, error) {
	text, object := fmt.Appendf(nil, `{"step":%d`, l.Step), l.Object()
	delete(object, "step")
	for _, name := range slices.Sorted(maps.Keys(object)) {
		text = fmt.Appendf(text, ",%s:%s", files.JSON(name), files.JSON(object[name]))
	}
	return append(text, '}'), nil
}

var errLine = errors.New("not a JSON object with a step")

// UnmarshalJSON reads an object that has a step.
func (l *Line) UnmarshalJSON(text []byte) error {
	var object map[string]any
	err := json.Unmarshal(text, &object)
	step, ok := object["step"].(float64)
	if err != nil || !ok {
		return errLine
	}
	*l = LineOf(int(step), object)
	return nil
}

// LineOf takes the float64s, strings and nils of a decoded JSON object. A list or a table is not a metric.
func LineOf(step int, object map[string]any) Line {
	l := Line{Step: step}
	for name, value := range object {
		switch value := value.(type) {
		case nil:
			l.Set(name, math.NaN())
		case float64:
			l.Set(name, value)
		case string:
			l.SetText(name, value)
		}
	}
	delete(l.Numbers, "step")
	return l
}
