package main

import (
	"slices"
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

func TestRatesLeaveOutTheFirstAndLastStepsAndProbes(t *testing.T) {
	r := parse(t, `{"step":0,"attention/task":0.1}
{"step":1,"loss":3,"num_tokens":100}
{"step":2,"loss":2,"num_tokens":200}
{"step":3,"loss":1,"num_tokens":300}
{"step":4,"loss":1,"num_tokens":400}
`)
	for i, seconds := range []time.Duration{50, 52, 56, 99} {
		r.steps[i].logged = seconds * time.Second
	}
	if got, want := rates([]*result{r}).summary(1), "37.5 (25.0-50.0)"; got != want {
		t.Errorf("tokens/s = %s, want %s", got, want)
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
	if got := r.losses(); !slices.Equal(got, []float64{3, 2}) {
		t.Errorf("losses = %v, want [3 2]", got)
	}
}

func TestRunsThatDidOtherWorkDisagree(t *testing.T) {
	logging := func(line string) *entrant { return &entrant{runs: []*result{parse(t, line+"\n")}} }
	peer := logging(`{"loss":2,"num_tokens":1000}`)
	for line, want := range map[string]bool{
		`{"loss":2.01,"num_tokens":1002}`: true,
		`{"loss":2.1,"num_tokens":1000}`:  false,
		`{"loss":2,"num_tokens":900}`:     false,
	} {
		if err := logging(line).agree(peer, 0.02); (err == nil) != want {
			t.Errorf("%s: got %v, want agreement to be %t", line, err, want)
		}
	}
}
