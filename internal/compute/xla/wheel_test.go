package xla

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyThePluginIsTakenFromAWheel(t *testing.T) {
	root := t.TempDir()
	var archive bytes.Buffer
	z := zip.NewWriter(&archive)
	for _, name := range []string{"../up.so", root + "/absolute.so", "beside.so", wheelMember} {
		member, _ := z.Create(name)
		member.Write([]byte(name))
	}
	z.Close()
	path := filepath.Join(root, "cache", "plugin.so")
	err := extract(write(t, path+".whl", archive.String()), path)
	got, _ := os.ReadFile(path)
	outer, _ := os.ReadDir(root)
	inner, _ := os.ReadDir(filepath.Dir(path))
	if err != nil || string(got) != wheelMember || len(outer) != 1 || len(inner) != 2 {
		t.Errorf("error %v; the plugin is %q, in %v, in %v", err, got, inner, outer)
	}
}
