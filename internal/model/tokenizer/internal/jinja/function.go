package jinja

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// A call holds the arguments of a function, filter or test.
type call struct {
	args   []any
	kwargs Dict
}

// missing stands for an argument that was not given.
type missing struct{}

// match returns an argument, or missing, for each of the parameters.
func (c call) match(parameters []string) []any {
	if len(c.args) > len(parameters) {
		panic(fail("%d arguments given, and at most %d supported", len(c.args), len(parameters)))
	}
	values := slices.Repeat([]any{missing{}}, len(parameters))
	copy(values, c.args)
	for name, value := range c.kwargs.All() {
		i := slices.Index(parameters, name)
		if i < len(c.args) {
			panic(fail("the argument %q is repeated or not supported", name))
		}
		values[i] = value
	}
	return values
}

// bind returns the arguments for parameters, which are names with spaces
// between. The defaults belong to the last of them.
func (c call) bind(parameters string, defaults ...any) []any {
	names := strings.Fields(parameters)
	values := c.match(names)
	required := len(names) - len(defaults)
	for i, value := range values {
		if value != (missing{}) {
			continue
		}
		if i < required {
			panic(fail("the argument %q is missing", names[i]))
		}
		values[i] = defaults[i-required]
	}
	return values
}

func (m *meter) global(name string) any {
	switch name {
	case "raise_exception":
		return function(func(c call) any { panic(fail("the template refuses this chat: %q", m.str(c.bind("message")[0]))) })
	case "range":
		return function(m.integers)
	case "dict":
		return function(func(c call) any { return m.newDict(c) })
	case "namespace":
		return function(func(c call) any { return &namespace{*m.newDict(c)} })
	}
	return undefined(name)
}

func (m *meter) integers(c call) any {
	if len(c.args) == 1 {
		c.args = []any{0, c.args[0]}
	}
	a := c.bind("start stop step", 1)
	start, stop, step := as[int](a[0]), as[int](a[1]), as[int](a[2])
	var items view
	for i := start; step >= 0 && i < stop || step <= 0 && i > stop; i += step {
		m.spend(2 * step)
		if items = append(items, i); len(items) > maxRepeat {
			panic(fail("the range is too long"))
		}
	}
	return items
}

func (m *meter) newDict(c call) *Dict {
	d := &Dict{}
	for _, source := range append(slices.Clip(c.args), &c.kwargs) {
		for key, value := range as[*Dict](source).All() {
			m.set(d, key, value)
		}
	}
	return d
}

// method returns v's method of that name, if Python has one. That decides what
// `is defined` says, so even those that can't be called are listed.
func (m *meter) method(v any, name string) (any, bool) {
	switch v := v.(type) {
	case *Dict:
		switch name {
		case "get", "items", "keys", "values", "copy", "fromkeys":
			return function(func(c call) any { return m.dictMethod(v, name, c) }), true
		case "clear", "pop", "popitem", "setdefault", "update":
			return undefined(name), true // transformers' sandbox hides what would change a value
		}
	case []any, tuple:
		if name == "count" || name == "index" {
			return function(func(call) any { panic(fail("the list method %q is not supported", name)) }), true
		}
	case string:
		const names = " capitalize casefold center count encode endswith expandtabs find format format_map index" +
			" isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle" +
			" isupper join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust" +
			" rpartition rsplit rstrip split splitlines startswith strip swapcase title translate upper zfill "
		if strings.Contains(names, " "+name+" ") {
			return function(func(c call) any { return m.stringMethod(v, name, c) }), true
		}
	}
	return nil, false
}

func (m *meter) dictMethod(d *Dict, name string, c call) any {
	if name == "get" {
		a := c.bind("key default", nil)
		if key, ok := unmarked(a[0]).(string); ok {
			if value, ok := m.get(d, key); ok {
				return value
			}
		}
		return a[1]
	}
	c.bind("")
	switch name {
	case "items":
		return view(m.pairs(d))
	case "keys":
		return view(m.iterate(d))
	case "values":
		return view(d.values)
	}
	panic(fail("the dict method %q is not supported", name))
}

func (m *meter) stringMethod(s, name string, c call) any {
	m.read(s, c.args...)
	switch name {
	case "strip", "lstrip", "rstrip":
		return m.strip(s, name, c.bind("chars", nil)[0])
	case "split":
		a := c.bind("sep maxsplit", nil, -1)
		return list(m.split(s, a[0], as[int](a[1])))
	case "startswith", "endswith":
		has := strings.HasPrefix
		if name == "endswith" {
			has = strings.HasSuffix
		}
		affixes := c.bind("affix")
		if several, ok := affixes[0].(tuple); ok {
			affixes = several
		}
		return slices.ContainsFunc(affixes, func(affix any) bool {
			m.read(affix)
			return has(s, as[string](affix))
		})
	case "replace":
		a := c.bind("old new count", -1)
		return m.replace(s, as[string](a[0]), as[string](a[1]), as[int](a[2]))
	case "join":
		return m.join(m.iterate(c.bind("iterable")[0]), s, as[string])
	case "upper", "lower", "capitalize":
		c.bind("")
		return m.changeCase(s, name)
	}
	panic(fail("the string method %q is not supported", name))
}

func (m *meter) replace(s, old, with string, count int) string {
	m.spend(len(s) + strings.Count(s, old)*len(with))
	return strings.Replace(s, old, with, count)
}

func (m *meter) strip(s, method string, chars any) string {
	stripped := isSpace
	if chars != nil {
		set := as[string](chars)
		stripped = func(r rune) bool {
			m.spend(len(set))
			return strings.ContainsRune(set, r)
		}
	}
	if method != "rstrip" {
		s = strings.TrimLeftFunc(s, stripped)
	}
	if method != "lstrip" {
		s = strings.TrimRightFunc(s, stripped)
	}
	return s
}

func (m *meter) split(s string, separator any, maxSplits int) []string {
	if separator == "" {
		panic(fail("can't split at an empty separator"))
	}
	if separator != nil {
		m.spend(2 * step * strings.Count(s, as[string](separator)))
		if maxSplits < 0 {
			return strings.Split(s, as[string](separator))
		}
		return strings.SplitN(s, as[string](separator), min(maxSplits, len(s))+1)
	}
	var parts []string
	for s = strings.TrimLeftFunc(s, isSpace); s != ""; s = strings.TrimLeftFunc(s, isSpace) {
		end := strings.IndexFunc(s, isSpace)
		if end < 0 || len(parts) == maxSplits {
			end = len(s)
		}
		m.spend(2 * step)
		parts, s = append(parts, s[:end]), s[end:]
	}
	return parts
}

// changeCase uses Unicode's full mappings, as Python does: ß becomes SS.
func (m *meter) changeCase(s, method string) string {
	m.spend(8*step + 4*len(s))
	switch method {
	case "upper":
		return cases.Upper(language.Und).String(s)
	case "lower":
		return cases.Lower(language.Und).String(s)
	}
	_, size := utf8.DecodeRuneInString(s)
	return cases.Title(language.Und).String(s[:size]) + m.changeCase(s[size:], "lower")
}
