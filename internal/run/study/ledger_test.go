package study

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
)

func TestANewStudyReplacesNoFile(t *testing.T) {
	for _, name := range []string{"figures.csv", "report.html", "study.json"} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o666); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(&configs.Study{Dir: dir}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("a folder with someone's %s gives %v", name, err)
		}
	}
}
