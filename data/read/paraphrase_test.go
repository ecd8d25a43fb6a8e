package read_test

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"

	"github.com/heed/heed/data/read"
)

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
