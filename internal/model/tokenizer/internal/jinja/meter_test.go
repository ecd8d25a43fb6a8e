package jinja

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func run(source string, variables map[string]any) (string, error) {
	t, err := Parse(source)
	if err != nil {
		return "", err
	}
	return t.Render(variables)
}

// grow applies a change to ns.v many times, and then uses it.
func grow(first, next, times, use string) string {
	return "{% set ns = namespace(v=" + first + ") %}{% for i in range(" + times + ") %}{% set ns.v = " + next + " %}{% endfor %}{{ " +
		use + " }}"
}

func TestATemplateCannotRunWithoutBound(t *testing.T) {
	const long, many = "('a' * 100000)", "range(20000)"
	const work, depth = "far more work", "nested too deeply"
	for source, want := range map[string]string{
		"{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}":                                     work,
		"{% for a in range(99999) %}{% for b in range(99999) if false %}{% endfor %}{% endfor %}":                                work,
		"{% macro f(n) %}{% if n %}{{ f(n-1) }}{{ f(n-1) }}{% endif %}{% endmacro %}{{ f(99) }}":                                 work,
		"{% set s = " + long + " %}{% for a in range(99999) %}{{ s }}{% endfor %}":                                               work,
		"{% set s = " + long + " %}{% for a in range(99999) %}{{ s[0] if 'b' in s }}{% endfor %}":                                work,
		"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}":                                                                        depth,
		"{% set ns = namespace(l=none) %}{% for x in range(9999) if not ns.l or ns.l.length %}{% set ns.l = loop %}{% endfor %}": depth,

		grow("'a'", "ns.v + ns.v", "99", "1"):                     work,
		grow("'a'", "ns.v ~ ns.v", "99", "1"):                     work,
		grow("[1]", "ns.v + ns.v", "99", "1"):                     work,
		grow(`'"'`, "ns.v | tojson", "99", "1"):                   work,
		grow("'&'", "(ns.v ~ ns.v) + '' | safe", "99", "1"):       work,
		grow("1", "[ns.v, ns.v]", "99", "ns.v"):                   work,
		grow("1", "[ns.v, ns.v]", "99", "ns.v | tojson"):          work,
		grow("1", "{'a': ns.v, 'b': ns.v}", "99", "ns.v == ns.v"): work,
		grow("{}", "dict(ns.v, **{i | string: 1})", "9999", "1"):  work,
		grow("1", "[ns.v]", "9999", "ns.v"):                       depth,
		grow("1", "[ns.v]", "9999", "ns.v | tojson"):              depth,
		grow("1", "[ns.v]", "9999", "ns.v == ns.v"):               depth,

		"{{ " + long + " * 100000 }}":                                                         work,
		"{{ " + long + ".replace('', " + long + ") }}":                                        work,
		"{{ " + long + " | replace('a', " + long + ") }}":                                     work,
		"{{ " + long + ".strip('b' * 100000 + 'a') }}":                                        work,
		"{{ " + many + " | join(" + long + ") }}":                                             work,
		"{{ " + many + " | list | tojson(indent=100000) }}":                                   work,
		"{{ " + many + " | list | tojson(separators=[" + long + ", '']) }}":                   work,
		"{{ " + many + " | unique | list }}":                                                  work,
		"{{ " + many + " | select('in', " + many + ") | list }}":                              work,
		"{{ " + many + " | map(attribute='x', default=" + long + ") | map('upper') | list }}": work,
		"{{ " + many + " | map(attribute='x', default=" + long + ") | sort }}":                work,

		"{{ range(1, 2, 0) }}{{ range(999999999) }}": "the range is too long",
		"{{ 1" + strings.Repeat("+1", 2000) + " }}":  "a tag has more than",
		strings.Repeat("{% if 1 %}", 1000):           depth,
		strings.Repeat("a", maxSource+1):             "the limit is",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := run(source, nil)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s: got %v, want %q", source, err, want)
		}
		if used := after.TotalAlloc - before.TotalAlloc; used > 4*baseWork {
			t.Errorf("%.200s: allocated %d MB", source, used>>20)
		}
	}
}

func TestALongChatMayTakeQuadraticWork(t *testing.T) {
	const source = `{% set ns = namespace(text='', later=0) %}{% for m in messages %}{% set ns.text = ns.text + m.content %}` +
		`{% for n in messages[loop.index:] %}{% if n.content %}{% set ns.later = ns.later + 1 %}{% endif %}{% endfor %}{% endfor %}{{ ` +
		`ns.text | length }} {{ ns.later }}`
	message := &Dict{}
	message.Set("content", strings.Repeat("a", 200))
	messages := make([]any, 500)
	for i := range messages {
		messages[i] = message
	}
	if got, err := run(source, map[string]any{"messages": messages}); got != "100000 124750" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestATemplateCannotReachFilesOrTheEnvironment(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte("s3cret"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HF_TOKEN", "s3cret")
	for _, source := range []string{
		"{% include path %}", "{% extends path %}", "{% import path as p %}", "{% from path import p %}", "{{ open(path).read() }}",
		"{{ env.HF_TOKEN }}", "{{ path.__class__.__mro__ }}", "{{ range.__globals__.os }}", "{{ path | attr('__class__') }}",
		"{{ '{0.__class__}'.format(path) }}",
	} {
		if got, err := run(source, map[string]any{"path": path}); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gives %q, %v", source, got, err)
		}
	}
}
