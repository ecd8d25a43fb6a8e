package jinja

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const digits = `\p{Nd}+(?:_\p{Nd}+)*`

// pythonFloat is the text that Python's float takes.
var pythonFloat = regexp.MustCompile(`(?i)^[+-]?(?:inf|infinity|nan|(?:` + digits + `\.?|(?:` + digits + `)?\.` + digits + `)(?:e[+-]?` +
	digits + `)?)$`)

// toFloat is the filter float, which gives 0 for None and for text that is no number.
func toFloat(v any) float64 {
	if x, ok := number(v); ok || v == nil {
		return x
	}
	text := strings.TrimSpace(as[string](v))
	if !pythonFloat.MatchString(text) {
		return 0
	}
	if utf8.RuneCountInString(text) != len(text) {
		panic(fail("digits other than ASCII's are not supported in a number"))
	}
	if strings.HasSuffix(strings.ToLower(text), "nan") { // Go takes no sign there
		return math.NaN()
	}
	x, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64) // beyond its range it is infinite, as in Python
	return x
}

// toInt is the filter int, which cuts a fraction off, and gives 0 for whatever is not finite.
func toInt(v any) int {
	if n, ok := v.(int); ok {
		return n
	}
	x := toFloat(v)
	if text, ok := v.(string); ok && x != 0 {
		if n, err := strconv.Atoi(strings.ReplaceAll(strings.TrimSpace(text), "_", "")); err == nil {
			return n // with more digits than a float has
		}
	}
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return 0
	case math.Abs(x) >= math.MaxInt64:
		panic(fail("a whole number of more than 64 bits is not supported"))
	}
	return int(x)
}
