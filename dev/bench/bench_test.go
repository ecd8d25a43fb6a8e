package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func parse(t *testing.T, metrics string) *result {
	t.Helper()
	steps, err := new(metricsReader).next([]byte(metrics))
	if err != nil {
		t.Fatal(err)
	}
	return &result{steps: steps}
}

func TestTimesLeaveOutTheFirstStepAndProbes(t *testing.T) {
	r := parse(t, `{"step":0,"attention/task":0.1}
{"step":1,"loss":3}
{"step":2,"loss":2}
{"step":3,"loss":1}
`)
	for i, seconds := range []time.Duration{50, 52, 56} {
		r.steps[i].logged = seconds * time.Second
	}
	if got, want := r.seconds().over(100).summary(1), "37.5 (25.0-50.0)"; got != want {
		t.Errorf("tokens/s = %s, want %s", got, want)
	}
}

func TestHeedIsSetAgainstThePeersBestPrecision(t *testing.T) {
	if got := peersBest([]sample{{9}, {1}, {5, 6, 20}, {2}}); got != 6 {
		t.Errorf("got %g, want 6", got)
	}
}

func TestAHalfWrittenLineIsReadOnceWhenWhole(t *testing.T) {
	const file = "{\"loss\":3}\n{\"loss\":2}\n"
	var metrics metricsReader
	var r result
	for n := range len(file) + 1 {
		steps, err := metrics.next([]byte(file[:n]))
		if err != nil {
			t.Fatal(err)
		}
		r.steps = append(r.steps, steps...)
	}
	if got := r.each(loss); !slices.Equal(got, sample{3, 2}) {
		t.Errorf("losses = %v, want [3 2]", got)
	}
}

func TestRunsThatDidOtherWorkDisagree(t *testing.T) {
	peer := parse(t, `{"loss":2,"num_tokens":1000}`+"\n")
	for line, want := range map[string]bool{
		`{"loss":2.01,"num_tokens":1002}`: true,
		`{"loss":2.1,"num_tokens":1000}`:  false,
		`{"loss":2,"num_tokens":900}`:     false,
	} {
		if err := parse(t, line+"\n").agree(peer, 0.02); (err == nil) != want {
			t.Errorf("%s: got %v, want agreement to be %t", line, err, want)
		}
	}
}

// script is an entrant that runs shell text, with its folder as $1.
func script(name string, steps int, text string) entrant {
	return entrant{name: name, steps: steps, command: []string{"sh", "-c", `mkdir "$1"; ` + text, name, outDir}}
}

func TestOnlyOneEntrantRunsAtOnceAndEachIsStoppedAtItsLastStep(t *testing.T) {
	b := bench{scratch: t.TempDir()}
	trace := filepath.Join(b.scratch, "trace")
	endless := func(name string) entrant {
		return script(name, 3, `while sleep 0.05; do printf $0 >> `+trace+`; echo '{"loss":1}' >> "$1/metrics.jsonl"; done`)
	}
	results, err := b.race(t.Context(), endless("a"), endless("b"))
	if err != nil {
		t.Fatal(err)
	}
	order, _ := os.ReadFile(trace)
	if got := string(slices.Compact(order)); got != "ab" || len(results[0].steps) != 3 || len(results[1].steps) != 3 {
		t.Errorf("they ran in the order %s, for %d and %d steps", got, len(results[0].steps), len(results[1].steps))
	}
}

func TestAFailedEntrantIsQuoted(t *testing.T) {
	b := bench{scratch: t.TempDir()}
	for want, e := range map[string]entrant{
		"no such model":       script("a", 0, "echo no such model >&2; exit 1"),
		"logged 0 steps of 2": script("b", 2, "true"),
	} {
		if _, err := b.race(t.Context(), e, script("waiting", 0, "sleep 600")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
