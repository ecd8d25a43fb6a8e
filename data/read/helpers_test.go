package read_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func writeFile(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func episodes(t testing.TB, path string) []*data.Episode {
	t.Helper()
	set, err := read.Path(t.Context(), path, "task", "level", "day", "notes", data.AdmissibleColumn)
	check(t, err)
	for _, e := range set.Episodes {
		check(t, e.FindTask(data.TaskFinder{Column: "task"}))
	}
	return set.Episodes
}

// trained is the text that an episode trains, with "|" after each response and "_" for each masked stretch.
func trained(e *data.Episode) string {
	var text strings.Builder
	for _, i := range e.Steps() {
		t, from := e.Turns[i], 0
		for _, x := range t.Masked {
			text.WriteString(t.Content[from:x.Start] + "_")
			from = x.End
		}
		text.WriteString(t.Content[from:] + "|")
	}
	return text.String()
}
