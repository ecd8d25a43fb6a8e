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

func (m *meter) operate(operator string, a, b any) any {
	m.read(a, b)
	switch operator {
	case "~":
		return m.str(a) + m.str(b)
	case "+":
		if x, y, ok := both[string](a, b); ok {
			return x + y
		}
		if _, _, ok := both[string](unmarked(a), unmarked(b)); ok {
			return m.escape(a) + m.escape(b)
		}
		if x, y, ok := both[[]any](a, b); ok {
			m.spend(step * (len(x) + len(y)))
			return slices.Concat(x, y)
		}
		if x, y, ok := both[tuple](a, b); ok {
			m.spend(step * (len(x) + len(y)))
			return slices.Concat(x, y)
		}
	case "*":
		text, isText := a.(string)
		if n, ok := integer(b); ok && isText && n <= maxRepeat {
			m.spend(len(text) * max(n, 0))
			return strings.Repeat(text, max(n, 0))
		}
	}
	return arithmetic(operator, a, b)
}

func (m *meter) escape(v any) markup {
	if safe, ok := v.(markup); ok {
		return safe
	}
	m.spend(10 * textSize(v))
	return markup(html.EscapeString(m.str(v)))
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

func (m *meter) holds(operator string, a, b any) bool {
	switch operator {
	case "==":
		return m.equal(a, b)
	case "!=":
		return !m.equal(a, b)
	case "<":
		return m.compare(a, b) < 0
	case "<=":
		return m.compare(a, b) <= 0
	case ">":
		return m.compare(a, b) > 0
	case ">=":
		return m.compare(a, b) >= 0
	case "in":
		return m.contains(b, a)
	}
	return !m.contains(b, a)
}

func (m *meter) equal(a, b any) bool {
	defer nest(&m.depth)()
	m.spend(step + min(textSize(a), textSize(b)))
	a, b = unmarked(a), unmarked(b)
	switch a := a.(type) {
	case nil, string, *namespace, *generator, *loop:
		return a == b
	case undefined:
		return is[undefined](b)
	case bool, int, float64:
		_, ok := number(b)
		return ok && m.compare(a, b) == 0
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, m.equal)
	case tuple:
		b, ok := b.(tuple)
		return ok && slices.EqualFunc(a, b, m.equal)
	case *Dict:
		b, ok := b.(*Dict)
		return ok && len(a.keys) == len(b.keys) &&
			!slices.ContainsFunc(m.pairs(a), func(pair any) bool { return !m.contains(m.pairs(b), pair) })
	}
	panic(fail("comparing %s is not supported", describe(a)))
}

func (m *meter) compare(a, b any) int {
	m.spend(step + min(textSize(a), textSize(b)))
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

func (m *meter) contains(container, v any) bool {
	if text, ok := unmarked(container).(string); ok {
		m.read(text, v)
		return strings.Contains(text, as[string](unmarked(v)))
	}
	return slices.ContainsFunc(m.iterate(container), func(item any) bool { return m.equal(item, v) })
}

// attribute is v.name, where a method hides a dict's key of the same name.
func (m *meter) attribute(v any, name string) any {
	if f, ok := m.method(v, name); ok {
		return f
	}
	return m.item(v, name)
}

// item is v[key], where a dict's key hides a method of the same name.
func (m *meter) item(v, key any) any {
	m.read(key)
	name, named := unmarked(key).(string)
	switch v := v.(type) {
	case undefined:
		panic(fail("%q is undefined", string(v)))
	case markup, view:
		panic(fail("looking into %s is not supported", describe(v)))
	case *Dict:
		if value, ok := m.get(v, name); ok && named {
			return value
		}
	case *namespace:
		if value, ok := m.get(&v.Dict, name); ok && named {
			return value
		}
	case *loop:
		return v.attribute(name)
	case string, []any, tuple:
		if i, ok := integer(key); ok {
			items, listed := elements(v)
			if !listed {
				items = m.iterate(v)
			}
			if -len(items) <= i && i < len(items) {
				return items[(i+len(items))%len(items)]
			}
		}
	}
	if f, ok := m.method(v, name); ok {
		return f
	}
	if !named {
		name = "item"
	}
	return undefined(name)
}

func (m *meter) slice(v, start, stop, stride any) any {
	items, _ := elements(v)
	m.spend(step*(1+len(items)) + 16*textSize(v))
	switch v := v.(type) {
	case string:
		return string(sliceOf([]rune(v), start, stop, stride))
	case []any:
		return sliceOf(v, start, stop, stride)
	case tuple:
		return tuple(sliceOf(v, start, stop, stride))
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
