package jinja

import (
	"slices"
	"strconv"
	"strings"
)

func (m *meter) filter(name string, v any, c call) any {
	m.read(v, c.args...)
	m.read(name, c.kwargs.values...)
	switch name {
	case "tojson":
		return m.toJSON(v, c)
	case "default", "d":
		a := c.bind("default_value boolean", "", false)
		if is[undefined](v) || truth(a[1]) && !truth(v) {
			return a[0]
		}
		return v
	case "trim":
		return m.keepMark(v, m.stringMethod(m.str(v), "strip", c))
	case "upper", "lower", "capitalize":
		return m.keepMark(v, m.stringMethod(m.str(v), name, c))
	case "replace":
		a := c.bind("old new count", -1)
		return m.replace(m.str(v), m.str(a[0]), m.str(a[1]), as[int](a[2]))
	case "join":
		a := c.bind("d attribute", "", nil)
		return m.join(m.iterate(v), m.str(a[0]), func(item any) string { return m.str(m.follow(item, a[1])) })
	case "map":
		return m.mapItems(v, c)
	case "select", "reject", "selectattr", "rejectattr":
		return m.selectItems(name, v, c)
	case "sort":
		a := c.bind("reverse case_sensitive attribute", false, false, nil)
		return m.sorted(m.iterate(v), a[2], truth(a[1]), truth(a[0]))
	case "dictsort":
		a := c.bind("case_sensitive", false)
		return m.sorted(m.pairs(as[*Dict](v)), 0, truth(a[0]), false)
	case "unique":
		a := c.bind("case_sensitive attribute", false, nil)
		return m.unique(m.iterate(v), a[1], truth(a[0]))
	}
	result := m.plainFilter(name, v)
	c.bind("")
	return result
}

// plainFilter runs the filters that take no arguments.
func (m *meter) plainFilter(name string, v any) any {
	switch name {
	case "length", "count":
		n, sized := length(v)
		if !sized {
			panic(fail("%s has no length", describe(v)))
		}
		return n
	case "string":
		return m.keepMark(v, m.str(v))
	case "float":
		return toFloat(v)
	case "int":
		return toInt(v)
	case "safe":
		return markup(m.str(v))
	case "list":
		return m.iterate(v)
	case "items":
		if is[undefined](v) {
			return &generator{}
		}
		return &generator{m.pairs(as[*Dict](v))}
	case "first":
		return m.item(m.iterate(v), 0)
	case "last":
		return m.item(m.iterate(v), -1)
	case "reverse":
		if _, ok := v.(string); ok {
			return m.slice(v, nil, nil, -1)
		}
		reversed := sliceOf(m.iterate(v), nil, nil, -1)
		if _, ok := v.(*generator); ok {
			return reversed
		}
		return &generator{reversed}
	}
	panic(fail("the filter %q is not supported", name))
}

// keepMark marks text safe if the value that it was made from is.
func (m *meter) keepMark(from, text any) any {
	if _, ok := from.(markup); ok {
		return markup(m.str(text))
	}
	return text
}

// follow looks up a path such as "function.name" in v. A nil path gives v.
func (m *meter) follow(v, path any) any {
	m.read(path)
	dotted, ok := path.(string)
	if !ok && path != nil {
		return m.item(v, path)
	}
	for part := range strings.FieldsFuncSeq(dotted, func(r rune) bool { return r == '.' }) {
		if index, err := strconv.Atoi(part); err == nil && index >= 0 {
			v = m.item(v, index)
		} else {
			v = m.item(v, part)
		}
	}
	return v
}

// shift takes the first positional argument off a call.
func (c *call) shift() any {
	if len(c.args) == 0 {
		panic(fail("an argument is missing"))
	}
	first := c.args[0]
	c.args = c.args[1:]
	return first
}

func (m *meter) mapItems(v any, c call) *generator {
	var convert func(any) any
	if len(c.args) > 0 {
		name := as[string](c.shift())
		defer nest(&m.depth)() // the filter may be map again
		convert = func(item any) any { return m.filter(name, item, c) }
	} else {
		a := c.bind("attribute default", nil)
		convert = func(item any) any {
			if item = m.follow(item, a[0]); is[undefined](item) && a[1] != nil {
				return a[1]
			}
			return item
		}
	}
	out := &generator{}
	if truth(v) {
		for _, item := range m.iterate(v) {
			out.items = append(out.items, convert(item))
		}
	}
	return out
}

func (m *meter) selectItems(filterName string, v any, c call) *generator {
	var path any
	if strings.HasSuffix(filterName, "attr") {
		path = c.shift()
	}
	passes := truth
	if len(c.args) > 0 {
		name := as[string](c.shift())
		passes = func(v any) bool { return m.test(name, v, c) }
	}
	out := &generator{}
	if truth(v) {
		for _, item := range m.iterate(v) {
			if passes(m.follow(item, path)) == strings.HasPrefix(filterName, "select") {
				out.items = append(out.items, item)
			}
		}
	}
	return out
}

func (m *meter) sortKey(v, path any, caseSensitive bool) any {
	key := m.follow(v, path)
	if text, ok := key.(string); ok && !caseSensitive {
		return m.changeCase(text, "lower")
	}
	return key
}

func (m *meter) sorted(items []any, path any, caseSensitive, reverse bool) []any {
	return slices.SortedStableFunc(slices.Values(items), func(a, b any) int {
		if reverse {
			a, b = b, a
		}
		return m.compare(m.sortKey(a, path, caseSensitive), m.sortKey(b, path, caseSensitive))
	})
}

func (m *meter) unique(items []any, path any, caseSensitive bool) *generator {
	var seen []any
	out := &generator{}
	for _, item := range items {
		if key := m.sortKey(item, path, caseSensitive); !m.contains(seen, key) {
			seen, out.items = append(seen, key), append(out.items, item)
		}
	}
	return out
}

// test is `v is name(...)`.
func (m *meter) test(name string, v any, c call) bool {
	m.read(v, c.args...)
	switch name {
	case "eq", "equalto", "==":
		return m.equal(v, c.bind("other")[0])
	case "ne", "!=":
		return !m.equal(v, c.bind("other")[0])
	case "in", "<", "<=", ">", ">=":
		return m.holds(name, v, c.bind("other")[0])
	case "sameas":
		if other := c.bind("other")[0]; other == nil || other == true || other == false {
			return v == other
		}
		panic(fail("sameas is supported only with none, true and false"))
	}
	result := plainTest(name, unmarked(v))
	c.bind("")
	return result
}

// plainTest runs the tests that take no arguments.
func plainTest(name string, v any) bool {
	switch name {
	case "defined":
		return !is[undefined](v)
	case "undefined":
		return is[undefined](v)
	case "none":
		return v == nil
	case "true", "false":
		return v == (name == "true")
	case "boolean":
		return is[bool](v)
	case "integer":
		return is[int](v)
	case "float":
		return is[float64](v)
	case "number":
		return is[bool](v) || is[int](v) || is[float64](v)
	case "string":
		return is[string](v)
	case "mapping":
		return is[*Dict](v)
	case "sequence", "iterable":
		_, sized := length(v)
		if name == "sequence" {
			return sized && !is[view](v)
		}
		return sized || is[*generator](v)
	case "even", "odd":
		return truth(arithmetic("%", v, 2)) == (name == "odd")
	}
	panic(fail("the test %q is not supported", name))
}
