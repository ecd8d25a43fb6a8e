package run

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/buger/jsonparser"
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
func (l *Line) UnmarshalJSON(text []byte) (err error) {
	*l, err = parseLine(text)
	return err
}

func parseLine(text []byte) (line Line, err error) {
	var name string
	line.Step, err = scanLine(text, func(key []byte) bool { name = string(key); return true }, func(v value) {
		if v.isText {
			line.SetText(name, v.text)
		} else {
			line.Set(name, v.number)
		}
	})
	return line, err
}

// A value is one metric of a line.
type value struct {
	number float64
	text   string
	isText bool
}

// scanLine is the one parser of a line, and returns its step. It offers each name to want and, if that accepts it, passes the value
// to found. What it passed counts only if there is no error. Decoding into a map would make fifty long runs take minutes.
func scanLine(line []byte, want func(name []byte) bool, found func(value)) (step int, _ error) {
	step, end := -1, 0
	err := jsonparser.ObjectEach(line, func(name, text []byte, kind jsonparser.ValueType, offset int) (err error) {
		end = offset
		v := value{number: math.NaN(), isText: kind == jsonparser.String}
		switch {
		case string(name) == "step":
			number, err := jsonparser.ParseFloat(text)
			if err != nil || number != math.Trunc(number) || number < 0 || number > 1e12 {
				return errLine
			}
			step = int(number)
			return nil
		case !want(name):
			return nil
		case kind == jsonparser.Number:
			v.number, err = jsonparser.ParseFloat(text)
		case v.isText:
			v.text, err = jsonparser.ParseString(text)
		case kind != jsonparser.Null:
			return nil // not a metric: `heed probe --heads` puts a table in the line
		}
		found(v)
		return err
	})
	if err != nil || step < 0 || string(bytes.TrimSpace(line[end:])) != "}" {
		return 0, errLine
	}
	return step, nil
}
