package jinja

import (
	"cmp"
	"html"
	"math"
	"slices"
	"strings"
)

// maxRepeat bounds what range and * may make. Jinja's sandbox has it for range.
const maxRepeat = 100_000

// integer returns v if it is an int or, as in Python, a bool.
func integer(v any) (int, bool) {
	if b, ok := v.(bool); ok {
		if b {
			return 1, true
		}
		return 0, true
	}
	n, ok := v.(int)
	return n, ok
}

func number(v any) (float64, bool) {
	if n, ok := integer(v); ok {
		return float64(n), true
	}
	x, ok := v.(float64)
	return x, ok
}

func both[T any](a, b any) (x, y T, ok bool) {
	x, okX := a.(T)
	y, okY := b.(T)
	return x, y, okX && okY
}

func operate(operator string, a, b any) any {
	switch operator {
	case "~":
		return str(a) + str(b)
	case "+":
		if x, y, ok := both[string](a, b); ok {
			return x + y
		}
		if _, _, ok := both[string](unmarked(a), unmarked(b)); ok {
			return escape(a) + escape(b)
		}
		if x, y, ok := both[[]any](a, b); ok {
			return slices.Concat(x, y)
		}
		if x, y, ok := both[tuple](a, b); ok {
			return slices.Concat(x, y)
		}
	case "*":
		text, isText := a.(string)
		if n, ok := integer(b); ok && isText && n <= maxRepeat {
			return strings.Repeat(text, max(n, 0))
		}
	}
	return arithmetic(operator, a, b)
}

func escape(v any) markup {
	if m, ok := v.(markup); ok {
		return m
	}
	return markup(html.EscapeString(str(v)))
}

func arithmetic(operator string, a, b any) any {
	x, okX := number(a)
	y, okY := number(b)
	_, wholeX := integer(a)
	_, wholeY := integer(b)
	whole, floored := wholeX && wholeY, operator == "//" || operator == "%"
	if !okX || !okY || floored && !whole {
		panic(fail("can't apply %s to %s and %s", operator, describe(a), describe(b)))
	}
	if y == 0 && (floored || operator == "/") {
		panic(fail("division by zero"))
	}
	var z float64
	switch operator {
	case "+":
		z = x + y
	case "-":
		z = x - y
	case "*":
		z = x * y
	case "/":
		z = x / y
	case "//":
		z = math.Floor(x / y)
	case "%":
		z = x - y*math.Floor(x/y)
	}
	if whole && max(math.Abs(x), math.Abs(y), math.Abs(z)) >= 1<<52 {
		panic(fail("arithmetic on integers this large is not supported"))
	}
	if whole && operator != "/" {
		return int(z)
	}
	return z
}

func holds(operator string, a, b any) bool {
	switch operator {
	case "==":
		return equal(a, b)
	case "!=":
		return !equal(a, b)
	case "<":
		return compare(a, b) < 0
	case "<=":
		return compare(a, b) <= 0
	case ">":
		return compare(a, b) > 0
	case ">=":
		return compare(a, b) >= 0
	case "in":
		return contains(b, a)
	}
	return !contains(b, a)
}

func equal(a, b any) bool {
	a, b = unmarked(a), unmarked(b)
	switch a := a.(type) {
	case nil, string, *namespace, *generator, *loop:
		return a == b
	case undefined:
		return is[undefined](b)
	case bool, int, float64:
		_, ok := number(b)
		return ok && compare(a, b) == 0
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case tuple:
		b, ok := b.(tuple)
		return ok && slices.EqualFunc(a, b, equal)
	case *Dict:
		b, ok := b.(*Dict)
		return ok && len(a.keys) == len(b.keys) &&
			!slices.ContainsFunc(a.items(), func(pair any) bool { return !contains(b.items(), pair) })
	}
	panic(fail("comparing %s is not supported", describe(a)))
}

func compare(a, b any) int {
	if x, y, ok := both[int](a, b); ok {
		return cmp.Compare(x, y)
	}
	if x, y, ok := both[string](a, b); ok {
		return cmp.Compare(x, y)
	}
	x, okX := number(a)
	y, okY := number(b)
	if !okX || !okY {
		panic(fail("can't order %s and %s", describe(a), describe(b)))
	}
	return cmp.Compare(x, y)
}

func contains(container, v any) bool {
	if text, ok := unmarked(container).(string); ok {
		return strings.Contains(text, as[string](unmarked(v)))
	}
	return slices.ContainsFunc(iterate(container), func(item any) bool { return equal(item, v) })
}

// attribute is v.name, where a method hides a dict's key of the same name.
func attribute(v any, name string) any {
	if m, ok := method(v, name); ok {
		return m
	}
	return item(v, name)
}

// item is v[key], where a dict's key hides a method of the same name.
func item(v, key any) any {
	name, named := unmarked(key).(string)
	switch v := v.(type) {
	case undefined:
		panic(fail("%q is undefined", string(v)))
	case markup, view:
		panic(fail("looking into %s is not supported", describe(v)))
	case *Dict:
		if value, ok := v.Get(name); ok && named {
			return value
		}
	case *namespace:
		if value, ok := v.Get(name); ok && named {
			return value
		}
	case *loop:
		return v.attribute(name)
	case string, []any, tuple:
		if i, ok := integer(key); ok {
			items := iterate(v)
			if -len(items) <= i && i < len(items) {
				return items[(i+len(items))%len(items)]
			}
		}
	}
	if m, ok := method(v, name); ok {
		return m
	}
	if !named {
		name = "item"
	}
	return undefined(name)
}

func slice(v, start, stop, step any) any {
	switch v := v.(type) {
	case string:
		return string(sliceOf([]rune(v), start, stop, step))
	case []any:
		return sliceOf(v, start, stop, step)
	case tuple:
		return tuple(sliceOf(v, start, stop, step))
	}
	panic(fail("can't slice %s", describe(v)))
}

func sliceOf[T any](items []T, start, stop, step any) []T {
	n, stride := len(items), 1
	if step != nil {
		stride = min(max(as[int](step), -n-1), n+1)
	}
	if stride == 0 {
		panic(fail("a slice's step can't be zero"))
	}
	first, last := 0, n // the positions at which the slice starts and ends by default
	if stride < 0 {
		first, last = n-1, -1
	}
	resolve := func(bound any, fallback int) int {
		if bound == nil {
			return fallback
		}
		i := as[int](bound)
		if i < 0 {
			i += n
		}
		return min(max(i, min(first, last)), max(first, last))
	}
	var out []T
	for i, end := resolve(start, first), resolve(stop, last); (end-i)*stride > 0; i += stride {
		out = append(out, items[i])
	}
	return out
}
