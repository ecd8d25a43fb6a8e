package export

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"errors"
	"fmt"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"

	"github.com/heed/heed/internal/report/compare"
	"github.com/heed/heed/internal/report/reporttest"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/testkit/golden"
)

func load(t *testing.T, dirs ...string) *compare.Comparison {
	return golden.Must(compare.Load(t.Context(), golden.Must(run.Find(dirs, func(string) {}))))
}

func written(t *testing.T, name string, c *compare.Comparison) []byte {
	path := filepath.Join(t.TempDir(), name)
	if err := Write(t.Context(), path, c); err != nil {
		t.Fatal(err)
	}
	return golden.Must(os.ReadFile(path))
}

func TestTheNumbersAreExactAndNamesAreNoFormulas(t *testing.T) {
	c := load(t, reporttest.Run(t, filepath.Join(t.TempDir(), "=1+1,\"\n"), "seed: 0\nrun_name: ' @SUM(A1)'",
		reporttest.Line{"step": 0, "-odd": nil, "grad_norm": -1.2345678901234567e-9, "probe/set": "+1", "probe/replaced/judge": "rule",
			"probe/replaced/decoding": "free",
			"probe/replaced/same":     0.5, "probe/replaced/same_low": 0.0, "probe/replaced/same_high": 0.75, "probe/replaced/same_n": 8},
		reporttest.Line{"step": 9, "eval/new/success": 0.25, "eval/new/episodes": 4, "eval/decoding": "rank"}))
	var got []string
	for _, record := range golden.Must(csv.NewReader(bytes.NewReader(written(t, "a.csv", c))).ReadAll()) {
		got = append(got, strings.Join(record, "|"))
	}
	const run = `'=1+1,"\n|' @SUM(A1)|0|`
	want := []string{
		"run|arm|seed|step|metric|value|low|high|n|acting|probe_set|judge",
		run + "0|'-odd|||||||",
		run + "9|eval/new/episodes|4||||rank||",
		run + "9|eval/new/success|0.25|||4|rank||",
		run + "0|grad_norm|-1.2345678901234566e-09||||||",
		run + "0|probe/replaced/same|0.5|0|0.75|8|free|'+1|rule",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	file := written(t, "a.parquet", c)
	rows := golden.Must(parquet.Read[row](bytes.NewReader(file), int64(len(file))))
	last := row{`=1+1,"\n`, " @SUM(A1)", new(int64(0)), 0, "probe/replaced/same", new(0.5), new(0.0), new(0.75), new(8.0), "free",
		"+1", "rule"}
	if diff := cmp.Diff(last, rows[len(rows)-1]); diff != "" || len(rows) != 5 || rows[0].Value != nil {
		t.Error(diff, rows)
	}
}

func TestFigures(t *testing.T) {
	root := t.TempDir()
	for i, name := range []string{"<b>é&", "日本"} {
		for seed := range 2 {
			reporttest.Whole{Seed: seed, Weight: 0.3 * float64(i), Steps: 20, SaveSteps: 5, Tokens: 1}.Write(t,
				filepath.Join(root, fmt.Sprint(name, "-", seed)))
		}
	}
	c := load(t, root)

	var svg struct {
		Texts []string `xml:"g>text"`
	}
	if err := xml.Unmarshal(written(t, "a.svg", c), &svg); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"Task attention", "step (acting: rank)", "<b>é&, 2 seeds", "日本, 2 seeds"} {
		if !slices.Contains(svg.Texts, want) {
			t.Errorf("no %q in %q", want, svg.Texts)
		}
	}

	picture, pixels := golden.Must(png.Decode(bytes.NewReader(written(t, "a.PNG", c)))), map[color.Color]int{}
	for y := range picture.Bounds().Dy() * 2 / 3 { // above the legend
		for x := range picture.Bounds().Dx() {
			pixels[color.NRGBAModel.Convert(picture.At(x, y))]++
		}
	}
	for _, arm := range c.Arms {
		if pixels[arm.Colour()] < 1000 {
			t.Errorf("%s has only %d pixels", arm.Name, pixels[arm.Colour()])
		}
	}

	if pdf := written(t, "a.pdf", c); !bytes.HasPrefix(pdf, []byte("%PDF-")) || !bytes.Contains(pdf, []byte("/FontFile2")) {
		t.Error("not a PDF with its font embedded")
	}
	if got := spell("éж日", ".pdf") + spell(" éж日", ".png"); got != `é\u0436\u65e5 éж\u65e5` {
		t.Errorf("got %s", got)
	}
}

func TestAFailedWriteKeepsTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a.svg")
	old := "<svg/><!-- " + signature + " -->"
	reporttest.File(t, path, old)
	err := Write(t.Context(), path, load(t, reporttest.Run(t, t.TempDir(), "seed: 1")))
	if err == nil || string(golden.Must(os.ReadFile(path))) != old || len(golden.Must(os.ReadDir(dir))) != 1 {
		t.Errorf("got %v, and left %v", err, golden.Must(os.ReadDir(dir)))
	}
}

func TestOnlyItsOwnFilesAreReplaced(t *testing.T) {
	c := load(t, reporttest.Run(t, t.TempDir(), "seed: 1", reporttest.Line{"step": 0, "loss": 2}, reporttest.Line{"step": 1, "loss": 1}))
	var table bytes.Buffer
	if err := parquet.Write(&table, []struct{ Run string }{{"a"}}, parquet.KeyValueMetadata(formatKey, "1")); err != nil {
		t.Fatal(err)
	}
	for name, theirs := range map[string]string{
		"a.html": "<!doctype html><title>heed</title>", "a.csv": "run,arm\n1,2\n", "a.parquet": table.String(), "b.parquet": "PAR1",
		"a.svg": "<svg/>", "a.PNG": "\x89PNG", "a.pdf": "%PDF-1.4",
	} {
		path := filepath.Join(t.TempDir(), name)
		if err := errors.Join(Write(t.Context(), path, c), Check(path)); err != nil {
			t.Errorf("its own %s: %v", name, err)
		}
		reporttest.File(t, path, theirs)
		if err := Write(t.Context(), path, c); err == nil || string(golden.Must(os.ReadFile(path))) != theirs {
			t.Errorf("another's %s is replaced (%v)", name, err)
		}
	}
}

func TestRunsThatDifferInAKeySaySoWithoutShowingIt(t *testing.T) {
	config := "seed: 1\nreward: {command: [judge.py --key %s]}"
	c := load(t, reporttest.Run(t, t.TempDir(), fmt.Sprintf(config, "sk-one")),
		reporttest.Run(t, t.TempDir(), fmt.Sprintf(config, "sk-two")))
	if page := string(written(t, "a.html", c)); strings.Contains(page, "sk-") || !strings.Contains(page, "(variant 2)") {
		t.Errorf("got %s", page[strings.Index(page, "<body>"):])
	}
}
