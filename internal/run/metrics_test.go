package run

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func loggedSteps(t *testing.T, path string) (steps []int) {
	t.Helper()
	rows, err := ReadLog(path)
	check(t, err)
	for _, row := range rows {
		steps = append(steps, row.Step)
	}
	return steps
}

func TestALineHasStepFirstThenSortedKeysAndNoNaN(t *testing.T) {
	r := create(t)
	check(t, r.Log(Line{Step: 3, Texts: map[string]string{"judge": "a"}, Numbers: map[string]float64{
		"nll": 0.1, "loss": math.NaN(), "grad_norm": math.Inf(1), "attention/task": 1e-9, "num_tokens": 1 << 40, "step": 99}}))
	want := `{"step":3,"attention/task":1e-9,"grad_norm":null,"judge":"a","loss":null,"nll":0.1,"num_tokens":1099511627776}` + "\n"
	if got := read(t, r.Path(), metricsFile); got != want || r.Logged() != 3 {
		t.Errorf("logged step %d as %s, want %s", r.Logged(), got, want)
	}
}

func TestMetricsCutAtAnyByteResumeWithNoGapOrRepeat(t *testing.T) {
	r := create(t)
	logFrom := func(first int) {
		for step := first; step <= 3; step++ {
			check(t, r.Log(Line{Step: step, Numbers: map[string]float64{"loss": 0.5}}))
		}
	}
	logFrom(0)
	check(t, r.Save(1, 0, filesSaying("1")))
	whole := read(t, r.Path(), metricsFile)
	for end := strings.Index(whole, `{"step":2`) - 1; end <= len(whole); end++ {
		for _, tail := range []string{"", "\x00\x00\x00"} { // a power cut can leave zeros
			if tail != "" && end < len(whole)/2 {
				continue // but not in what a save has synced
			}
			write(t, whole[:end]+tail, r.Path(), metricsFile)
			if got := loggedSteps(t, r.Path()); len(got) < strings.Count(whole[:end], "\n") {
				t.Fatalf("cut at %d, ReadLog finds only steps %v", end, got)
			}
			r = reopen(t, r)
			rewind(t, r)
			logFrom(r.Logged() + 1)
			if got := read(t, r.Path(), metricsFile); got != whole {
				t.Fatalf("cut at %d, the log becomes %q", end, got)
			}
		}
	}
}

func TestAnEditedLogLosesNothing(t *testing.T) {
	r := create(t)
	check(t, r.Save(2, 0, filesSaying("2")))
	const kept = "{\"step\":0}\r\n\r\n{\"step\":1,oops\n{\"loss\": 1, \"step\": 2}\n"
	write(t, "\ufeff"+kept+"{\"step\":3}\n", r.Path(), metricsFile)
	if _, err := ReadLog(r.Path()); err == nil || !strings.Contains(err.Error(), "metrics.jsonl:3:") {
		t.Errorf("ReadLog gives %v", err)
	}
	r = reopen(t, r)
	rewind(t, r)
	if got := read(t, r.Path(), metricsFile); got != kept || r.Logged() != 2 {
		t.Errorf("kept %q, up to step %d", got, r.Logged())
	}
}

func TestAFailedLineDoesNotSpoilTheNext(t *testing.T) {
	r := create(t)
	check(t, r.Log(Line{Step: 1}))
	inject(r, &faultyDisk{failAt: 1})
	if err := r.Log(Line{Step: 2}); err == nil || r.Logged() != 1 {
		t.Fatalf("Log gives %v, and Logged %d", err, r.Logged())
	}
	check(t, r.Log(Line{Step: 2}))
	if got := loggedSteps(t, r.Path()); !slices.Equal(got, []int{1, 2}) {
		t.Errorf("logged steps %v", got)
	}
}

func TestTailGivesEachWholeLineOnceWithinItsLimit(t *testing.T) {
	dir := t.TempDir()
	const log = "{\"step\":1}\n{\"step\":2,\"a\":1}\nbroken\n{\"step\":3,\"a\":1,\"b\":1,\"c\":1}\n{\"step\":4}\n{\"step\":5}\n{\"step\":6"
	check(t, os.WriteFile(filepath.Join(dir, "metrics.jsonl"), []byte(log), 0o666))
	var offset int64
	for _, want := range [][]int{{2}, {3}, {4, 5}, nil} {
		rows, next, err := Tail(dir, offset, 1, 3)
		var steps []int
		for _, row := range rows {
			steps = append(steps, row.Step)
		}
		if offset = next; err != nil || !slices.Equal(steps, want) {
			t.Fatalf("got steps %v (%v), want %v", steps, err, want)
		}
	}
}

func TestALogSavedAsUTF16ResumesWhole(t *testing.T) {
	const kept = "{\"step\":1,\"judge\":\"é\"}\r\n{\"step\":2}\r\n"
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		r := create(t)
		check(t, r.Save(2, 0, filesSaying("2")))
		saved, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(kept + "{\"step\":3}\r\n")
		check(t, err)
		write(t, saved, r.Path(), metricsFile)
		r = reopen(t, r)
		rewind(t, r)
		check(t, r.Log(Line{Step: 3}))
		if got := read(t, r.Path(), metricsFile); got != kept+"{\"step\":3}\n" {
			t.Errorf("the log becomes %q", got)
		}
	}
}

func TestALogWithNoReadableLineIsRefusedAndKept(t *testing.T) {
	r := create(t)
	r.Close()
	for _, log := range []string{"step,loss\n1,2\n", "{\n  \"step\": 1\n}\n", "{\"step\":1}\r{\"step\":2}\r", "{\x00\"\x00\n\x00",
		`[{"step":1}]`} {
		write(t, log, r.Path(), metricsFile)
		if _, err := Open(r.Path()); err == nil || !strings.Contains(err.Error(), "no line is") || read(t, r.Path(), metricsFile) != log {
			t.Errorf("%q: got %v, and the log is now %q", log, err, read(t, r.Path(), metricsFile))
		}
	}
}

func TestWhateverAResumeDropsIsInTheCopy(t *testing.T) {
	r := create(t)
	check(t, r.Save(2, 0, filesSaying("2")))
	const log = "{\"step\":1}\n{\"step\":2}\n{\"step\":3}\nmy note\n"
	write(t, log, r.Path(), metricsFile)
	r = reopen(t, r)
	rewind(t, r)
	check(t, r.Unlog(2))
	if got := read(t, r.Path(), metricsFile+".before-resume"); got != log {
		t.Errorf("the copy holds %q", got)
	}
}
