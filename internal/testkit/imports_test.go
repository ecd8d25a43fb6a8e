package testkit

import (
	"bytes"
	"cmp"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

const module = "github.com/heed/heed/"

// levels is the table in docs/architecture.md. A package has the level of its nearest folder here.
var levels = [][]string{
	{"data", "data/perturb", "losses", "internal/stats", "internal/files", "internal/ui"},
	{"attention", "env", "configs", "internal/hub", "internal/run", "internal/model/tokenizer", "internal/model/weights"},
	{"internal/compute", "data/internal", "data/read", "data/render", "data/augment", "data/corpus"},
	{"internal/model"},
	{"internal/play"},
	{"internal/measure"},
	{"internal/report", "internal/run/track", "internal/run/study", "internal/model/diff", "internal/model/export"},
	{"internal/job"},
	{"train"},
	{"cmd", "dev", "examples", "internal/testkit"},
}

func levelOf(dir string) (level int, known bool) {
	for ; dir != "."; dir = path.Dir(dir) {
		if level = slices.IndexFunc(levels, func(dirs []string) bool { return slices.Contains(dirs, dir) }); level >= 0 {
			return level, true
		}
	}
	return 0, false
}

// forbidden says why one package may not import another, or is "".
func forbidden(from, to string) string {
	own, known := levelOf(from)
	other, _ := levelOf(to)
	switch {
	case !known:
		return "it has no level"
	case other > own:
		return "that is above it"
	case from == "data":
		return "the types need only the standard library"
	case own == 2 && (to == "configs" || strings.HasPrefix(to, "internal/run")):
		return "the data and compute code know neither configs nor runs"
	}
	return ""
}

func TestImportsGoOnlyDownwards(t *testing.T) {
	takesJob, checked := []string{"configs", "internal/job", "internal/run/study", "train"}, 0
	err := fs.WalkDir(os.DirFS(golden.Path()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && (entry.Name() == "testdata" || entry.Name() == ".git") {
			return cmp.Or(err, fs.SkipDir)
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		source, dir := golden.Must(os.ReadFile(golden.Path(name))), path.Dir(name)
		for _, spec := range golden.Must(parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)).Imports {
			if to, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ours {
				if checked++; forbidden(dir, to) != "" && !strings.HasSuffix(dir, "test") {
					t.Errorf("%s imports %s, but %s", name, to, forbidden(dir, to))
				}
			}
		}
		if level, _ := levelOf(dir); bytes.Contains(source, []byte("*configs.Job")) && level < len(levels)-1 &&
			!slices.Contains(takesJob, dir) {
			t.Errorf("%s takes a whole job; give it options of its own", name)
		}
		return nil
	})
	if err != nil || checked < 100 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}
