package render_test

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"

	"github.com/heed/heed/data/read"
	"github.com/heed/heed/data/render"
)

func TestActionsAreComparedAsTextAndToolCallsAsParsed(t *testing.T) {
	tok := tiny(t, "qwen3")
	r := render.New(tok, render.Options{})
	for response, want := range map[string]string{
		" go to desk 1\n": "go to desk 1",
		`<think>{"name": "f", "arguments": {}}</think> <action> look </action>`:                      "look",
		"Sure.<tool_call>\n{\"name\": \"f\", \"arguments\": {\"b\": 1.0, \"a\": \"é\"}}</tool_call>": `f({"a":"é","b":1})`,
		`{"arguments":"{\"a\":\"\\u00e9\",\"b\":1}","name":"f"}`:                                     `f({"a":"é","b":1})`,
		`{"name": "f", "parameters": {}} {"name": "g", "parameters": {}}`:                            "f({})\ng({})",
		`{"name": "Ann"}`: `{"name": "Ann"}`,
	} {
		ids, _ := tok.Encode(response)
		if text, action := r.Said(append(ids, r.Stop()[0])); action != want || text != response {
			t.Errorf("%q gives %q and the action %q, want %q", response, text, action, want)
		}
	}
}

func TestARewriteReachesToolCallsButNotTheirKeys(t *testing.T) {
	call := object{"role": "assistant", "content": "", "tool_calls": []object{{"name": "take", "arguments": object{"egg": "an\negg"}}}}
	e := episode(t, chat(user(kitchen), call))
	before := e.Text()
	got := e.Rewritten(func(text string) string { return strings.ReplaceAll(text, "egg", "bun") })
	if want := strings.Replace(strings.ReplaceAll(before, "egg", "bun"), `"bun":`, `"egg":`, 1); got.Text() != want || e.Text() != before {
		t.Errorf("got %q, want %q", got.Text(), want)
	}
	if swapped := got.Exchanges("rest.")[0].Observation; !strings.Contains(swapped, "to: rest.") {
		t.Errorf("the task was not found again: %q", swapped)
	}
}

func TestParaphraseTables(t *testing.T) {
	got := func(text []byte) ([]read.Paraphrase, error) {
		path := filepath.Join(t.TempDir(), "table")
		check(t, os.WriteFile(path, text, 0o666))
		return read.Paraphrases(path)
	}
	const good = `{"task": "heat egg", "paraphrases": [" 卵を温めて ", "", null]}` + "\n"
	var zipped, columns bytes.Buffer
	w := gzip.NewWriter(&zipped)
	w.Write([]byte(good))
	check(t, w.Close())
	type row struct {
		Task       string `parquet:"task"`
		Paraphrase string `parquet:"paraphrase"`
	}
	check(t, parquet.Write(&columns, []row{{"heat egg", "卵を温めて"}}))
	for _, text := range [][]byte{[]byte(good), zipped.Bytes(), columns.Bytes(), []byte("task,paraphrase\nheat egg,卵を温めて")} {
		table, err := got(text)
		if diff := cmp.Diff([]read.Paraphrase{{Task: "heat egg", Wordings: []string{"卵を温めて"}}}, table); diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	}
	for want, text := range map[string]string{
		`line 2: a row needs ` + "`task` and `paraphrases`" + `, but its columns are ["other" "task"]`: good + `{"task": "a", "other": "b"}`,
		"line 1: `task` must be the task as text":                                                      `{"task": null, "paraphrases": "b"}`,
		"`paraphrases` must hold text or a list":                                                       `{"task": "a", "paraphrases": [1]}`,
		"the gzip file is cut off":                                                                     zipped.String()[:zipped.Len()-6],
		"the table has no rows":                                                                        "\n",
	} {
		_, err := got([]byte(text))
		wantError(t, err, want)
	}
}
