package run

import (
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/heed/heed/internal/testkit/golden"
)

func load(t *testing.T, files map[string]string) (*Results, error) {
	dir := t.TempDir()
	write(t, "seed: 1", dir, configFile)
	write(t, "", dir, metricsFile)
	for name, text := range files {
		write(t, text, dir, name)
	}
	return Load(Folder{Dir: dir}, func(key string) bool { return key != "unwanted" })
}

func TestADamagedLogLosesOnlyItsDamagedLinesAndSaysSo(t *testing.T) {
	const first, last = `{"step":1,"loss":2e-1,"unwanted":1}` + "\n", `{"loss": 3, "step": 2.0, "heads": [[1]]}`
	for _, c := range []struct{ name, log, note string }{
		{"no last newline", first + last, ""},
		{"saved on Windows", "\ufeff" + strings.ReplaceAll(first+"\n"+last+"\n", "\n", "\r\n"), ""},
		{"torn in a number", first + last + "\n" + `{"step":3,"loss":0.1`, "line 3, the last"},
		{"zeros after a power cut", first + last + "\n\x00\x00\x00", "line 3, the last"},
		{"torn and written on", first + `{"step":7,"loss":1,"un{"step":8,"loss":1}` + "\n" + last, "line 2 of"},
		{"two on a line", first + `{"step":7,"loss":1}{"step":8,"loss":1}` + "\n{}\n" + last, "in all: 2"},
		{"a step logged again", `{"step":2,"loss":9}` + "\n" + first + last, "more than once"},
	} {
		r := golden.Must(load(t, map[string]string{metricsFile: c.log}))
		if diff := cmp.Diff(map[string]*Series{"loss": {[]int{1, 2}, []float64{0.2, 3}}}, r.Numbers); diff != "" || r.Last != 2 {
			t.Errorf("%s: last step %d, (-want +got):\n%s", c.name, r.Last, diff)
		}
		if notes := strings.Join(r.Notes, "\n"); !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
			t.Errorf("%s: notes %q, want %q", c.name, notes, c.note)
		}
	}
}

func TestNullAndTextAreKeptApartFromNumbers(t *testing.T) {
	r := golden.Must(load(t, map[string]string{metricsFile: `{"step":1,"loss":null,"eval\/decoding":"a\u001b\nb"}`}))
	if diff := cmp.Diff(&Series{[]int{1}, []float64{math.NaN()}}, r.Numbers["loss"], cmpopts.EquateNaNs()); diff != "" {
		t.Error(diff)
	}
	if got := r.Texts["eval/decoding"][1]; got != `a\x1b\nb` {
		t.Errorf("got %q", got)
	}
}

func TestAFileThatIsNoLogIsRefusedByLine(t *testing.T) {
	for _, log := range []string{"\nstep,loss\n1,2\n", "\n" + `{"global_step":1}`} {
		if _, err := load(t, map[string]string{metricsFile: log}); err == nil ||
			!strings.Contains(err.Error(), "metrics.jsonl:2: not a JSON object") {
			t.Errorf("got %v", err)
		}
	}
	if r, err := load(t, map[string]string{metricsFile: `{"ste`}); err != nil || !r.Unfinished() {
		t.Errorf("a run that is writing its first line gives %v", err)
	}
}

func TestAnyConfigIsReadByValue(t *testing.T) {
	r := golden.Must(load(t, map[string]string{"config.yaml": "beta: 1e-2\nmax_steps: 2000000.0\nnone: null\nempty: []\nreward: {funcs: " +
		"[a, 1], deep: {er: true}}"}))
	if diff := cmp.Diff(Config{"beta": "0.01", "max_steps": "2000000", "reward.funcs": `["a",1]`, "reward.deep.er": "true"},
		r.Config); diff != "" {
		t.Error(diff)
	}
	if r = golden.Must(load(t, map[string]string{"config.yaml": "a: [1"})); r.Config != nil ||
		!strings.Contains(r.Notes[0], "config.yaml can't be read") {
		t.Errorf("config %v, notes %q", r.Config, r.Notes)
	}
}

func TestFilesThatCantBeTrustedAreLeftOutWithANote(t *testing.T) {
	r := golden.Must(load(t, map[string]string{
		"attention/step-1.json":       `{"format":2,"attention/task":"new"}`,
		"attention/step-2.json":       `{"format":1,"prompts":[{"tokens":["a"],"regions":["task"],"attention":[]}]}`,
		"probe/step-1/replaced.jsonl": `{"format":1,"episode":7,"same":true}` + "\n" + `{"format":1,"epi`,
	}))
	if r.Layers(1) != nil || r.Prompts(1) != nil || r.Prompts(2) != nil || r.Layers(3) != nil || len(r.Replaced(1)) != 1 {
		t.Error("a bad file was used, or a good line wasn't")
	}
	for i, want := range []string{"has format 2", "differ in length", "line 2 of probe/step-1/replaced.jsonl"} {
		if len(r.Notes) != 3 || !strings.Contains(r.Notes[i], want) {
			t.Errorf("want %q in %q", want, r.Notes)
		}
	}
}

func TestFindTakesRunsAsAShellWouldNameThem(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"runs/a/1/metrics.jsonl", "runs/a/2/metrics.jsonl", "runs/a/notes/x", "runs/b/1/metrics.jsonl",
		"runs/report.html", "trl/checkpoint-5/config.json"} {
		write(t, "", name)
	}
	var names, notices []string
	for _, f := range golden.Must(Find([]string{"runs/b/1/metrics.jsonl", "runs/a", "runs/a/2/", "runs/report.html", "trl"},
		func(text string) {
			notices = append(notices, text)
		})) {
		names = append(names, f.Name)
	}
	if got := strings.Join(names, " "); got != "b/1 a/1 a/2" || len(notices) != 4 ||
		notices[3] != "trl has no metrics.jsonl, and is left out" {
		t.Errorf("found %s, with notices %q", got, notices)
	}
	for path, want := range map[string]string{"trl": "heed probe", "gone": "no such file", "runs/report.html": "no run was named"} {
		if _, err := Find([]string{path}, func(string) {}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
