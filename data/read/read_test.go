package read_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/tokenizer"
)

const goodLine = `{"messages":[{"role":"user","content":"Your task is to: go."},{"role":"assistant","content":"go"}]}`

// The fixtures were written by pyarrow; see dev/oracle/data_fixtures.py.
func TestParquetRendersAsJSONLAcrossPagesRowGroupsAndMergedSchemas(t *testing.T) {
	tok, err := tokenizer.Load("../../testdata/models/qwen2")
	check(t, err)
	want := episodes(t, "testdata/nested.jsonl")
	text := func(e *data.Episode) (all string) {
		plan, err := render.New(tok, render.Options{}).Plan(e)
		check(t, err)
		sequences, err := plan.Sequences("")
		check(t, err)
		for _, s := range sequences {
			all += tok.Decode(s.IDs)
		}
		for _, column := range []string{"level", "day", "notes"} {
			all += " " + strings.ReplaceAll(string(e.Column(column)), " ", "")
		}
		return all
	}
	if call := `{"name": "wait", "arguments": {"steps": [[2], []], "quiet": true}}`; !strings.Contains(text(want[2]), call) {
		t.Fatalf("row 2 lacks %s:\n%s", call, text(want[2]))
	}
	for _, path := range []string{"testdata/nested-v1.parquet", "testdata/nested-v2.parquet"} {
		got := episodes(t, path)
		if len(got) != 24 {
			t.Fatalf("%s: %d rows, want 24", path, len(got))
		}
		for i := range want {
			if text(got[i]) != text(want[i]) {
				t.Errorf("%s:\n%s\nwant\n%s", got[i].Where, text(got[i]), text(want[i]))
			}
		}
	}
}

func TestJSONLIsReadHoweverItWasSaved(t *testing.T) {
	two := goodLine + "\n" + goodLine + "\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(two)
	check(t, err)
	for name, content := range map[string]string{
		"byte-order mark":  "\ufeff" + two,
		"UTF-16":           utf16,
		"CRLF":             strings.ReplaceAll(two, "\n", "\r\n"),
		"blank lines":      "\n" + strings.ReplaceAll(two, "\n", "\n \n"),
		"no final newline": strings.TrimSpace(two),
		"a long line":      strings.Replace(two, `"go"`, `"`+strings.Repeat("go ", 1<<17)+`"`, 1),
		"text parts": strings.Replace(two, `"Your task is to: go."`,
			`[{"type":"text","text":"Your task is"},{"type":"text","text":" to: go."}]`, 1),
	} {
		got := episodes(t, writeFile(t, t.TempDir(), "misnamed.parquet", content))
		if len(got) != 2 || got[0].Task != "go." || got[1].Row != 1 {
			t.Errorf("%s: got %d rows, and the task %q", name, len(got), got[0].Task)
		}
	}
}

func TestABadFileIsNamedWithItsPlaceAndCause(t *testing.T) {
	parquet, err := os.ReadFile("testdata/nested-v1.parquet")
	check(t, err)
	second := func(turn string) string { return goodLine + "\n\n" + `{"messages":[` + turn + "]}\n" }
	const place = "row 1 (line 3): "
	for content, want := range map[string]string{
		"":     "the file is empty",
		"\n\n": "it has no rows",
		"version https://git-lfs.github.com/spec/v1\n": "Git LFS pointer",
		string(parquet[:len(parquet)/2]):               "cut off",
		"PAR1":                                         "cut off",
		"\x1f\x8b\x08":                                 "gzip",
		"task,reply\ngo,ok\n":                          "found no conversation or prompt",
		`{"messages":"hello"}`:                         "must be a list",

		goodLine + "\n\n" + goodLine[:30]:                       place + "invalid JSON",
		second(`{"role":"user","content":"caf` + "\xe9" + `"}`): place + "the text is not valid UTF-8",
		second(`null`): place + "messages[0]: a turn must be an object",
		second(`{"role":"narrator","content":"a"}`):               `unknown role "narrator"`,
		second(`{"role":"assistant","content":null}`):             "no `content`",
		second(`{"role":"assistant","content":"a","weight":0.5}`): "`weight` is 0.5",
		second(`{"role":"assistant","content":"a","loss":[1]}`):   "`loss` is [1]",
		second(`{"role":"user","content":"a","loss":true}`):       "only assistant turns are trained",
		second(`{"role":"assistant","tool_calls":[{}]}`):          "names no function",
	} {
		path := writeFile(t, t.TempDir(), "bad", content)
		_, err := read.Path(t.Context(), path)
		wantError(t, err, path+": ", want)
	}
}

func TestDamagedParquetIsAnErrorAndNeverAPanic(t *testing.T) {
	whole, err := os.ReadFile("testdata/nested-v1.parquet")
	check(t, err)
	dir, refused := t.TempDir(), 0
	for i := 4; i < len(whole)-8; i += 211 {
		damaged := slices.Clone(whole)
		clear(damaged[i : i+8])
		if _, err := read.Path(t.Context(), writeFile(t, dir, "damaged", string(damaged))); err != nil {
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestAFolderOrGlobIsOneDataSet(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"b[1].jsonl", "a/x.jsonl", ".cache/x.jsonl", "README.md", "more.txt"} {
		writeFile(t, dir, name, goodLine)
	}
	check(t, os.Symlink(dir, filepath.Join(dir, "a", "loop")))
	for _, name := range []string{"config.yaml", "metrics.jsonl", "x.jsonl"} {
		writeFile(t, dir, "run/"+name, "not data")
	}
	for path, want := range map[string]int{
		dir: 2, dir + "/*.jsonl": 1, dir + "/b[1].jsonl": 1, dir + "/[b]*": 1,
		dir + "/**/x.jsonl": 1, dir + "/{a,c}/x.*": 1, dir + "/.c*/x.*": 1,
	} {
		if got := episodes(t, path); len(got) != want {
			t.Errorf("%s: %d rows, want %d", path, len(got), want)
		}
	}
	set, err := read.Path(t.Context(), dir)
	check(t, err)
	if want := filepath.Join(dir, "b[1].jsonl") + ": row 1 (line 1)"; set.Episodes[1].Where != want {
		t.Errorf("got %q, want %q", set.Episodes[1].Where, want)
	}
	for path, want := range map[string]string{dir + "/*.parquet": "no file matches", dir + "/x": "no such file", t.TempDir(): "holds no"} {
		_, err := read.Path(t.Context(), path)
		wantError(t, err, want)
	}
}
