package testkit

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	link        = regexp.MustCompile(`\]\(([^()\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN_ -]`)
	// Help, errors and comments name a page from the repository's root.
	namedPage = regexp.MustCompile(`(?:^|[\s("])((?:docs|dev|servers|configs|examples|internal)/[\w/-]+\.md(?:#[\w-]+)?)`)
)

// prose is a page without its blocks of code, where # and brackets mean something else.
func prose(page []byte) string { return string(codeBlock.ReplaceAll(page, nil)) }

// anchors are the names that GitHub gives to a page's headings.
func anchors(page []byte) (names []string) {
	for _, h := range heading.FindAllStringSubmatch(prose(page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return names
}

// targets are the files, each perhaps with an anchor, that a page links to or that a source file names.
func targets(name string, text []byte) (found []string) {
	if path.Ext(name) != ".md" {
		for _, m := range namedPage.FindAllSubmatch(text, -1) {
			found = append(found, string(m[1]))
		}
		return found
	}
	for _, m := range link.FindAllStringSubmatch(prose(text), -1) {
		if strings.HasPrefix(m[1], "#") {
			found = append(found, name+m[1])
		} else if !strings.Contains(m[1], "://") {
			found = append(found, path.Join(path.Dir(name), m[1]))
		}
	}
	return found
}

func TestEveryLinkAndEveryPageNamedInCodeExists(t *testing.T) {
	root, checked := os.DirFS(golden.Path()), map[string]int{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// A clone may also hold a Python environment, runs and models.
		if entry.IsDir() && name != "." && (entry.Name()[0] == '.' || slices.Contains([]string{"venv", "dist", "runs", "models"}, name)) {
			return fs.SkipDir
		}
		if !slices.Contains([]string{".md", ".go", ".yaml", ".py"}, path.Ext(name)) {
			return nil
		}
		for _, target := range targets(name, golden.Must(fs.ReadFile(root, name))) {
			checked[path.Ext(name)]++
			file, anchor, _ := strings.Cut(target, "#")
			if _, err := fs.Stat(root, file); err != nil {
				t.Errorf("%s points to %s, which does not exist", name, file)
			} else if anchor != "" && !slices.Contains(anchors(golden.Must(fs.ReadFile(root, file))), anchor) {
				t.Errorf("%s points to #%s, which is no heading of %s", name, anchor, file)
			}
		}
		return nil
	})
	if err != nil || checked[".md"] == 0 || checked[".go"] == 0 {
		t.Errorf("checked only %v: %v", checked, err)
	}
}
