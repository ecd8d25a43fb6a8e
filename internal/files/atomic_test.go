package files

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestCreateKeepsBothFilesWhenTheNameIsTaken(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := Create(path, []byte("first")); err != nil {
		t.Fatal(err)
	}
	err := Create(path, []byte("second"))
	names, _ := filepath.Glob(path + "*")
	if err == nil || len(names) != 2 {
		t.Fatalf("error %v, files %v", err, names)
	}
	for i, want := range []string{"first", "second"} {
		if got, _ := os.ReadFile(names[i]); string(got) != want {
			t.Errorf("%s holds %q, want %q", names[i], got, want)
		}
	}
}

func TestReadersSeeOnlyWholeContents(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	contents := func(b byte) []byte { return bytes.Repeat([]byte{b}, 1<<18) }
	if err := Write(path, contents('-')); err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	for _, b := range []byte("abc") {
		wg.Go(func() {
			for range 10 {
				if err := Write(path, contents(b)); err != nil {
					t.Error(err)
				}
				if got, err := os.ReadFile(path); len(got) == 0 || !bytes.Equal(got, contents(got[0])) || got[0] == '-' {
					t.Errorf("read %d torn or stale bytes (error %v)", len(got), err)
				}
			}
		})
	}
	wg.Wait()
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestFailureNamesTheFileAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	taken := filepath.Join(dir, "taken")
	if err := os.Mkdir(taken, 0o777); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{taken, filepath.Join(dir, "missing", "file")} {
		if err := Write(path, []byte("x")); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("Write(%s) = %v", path, err)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestPermissionsAreThoseOfAnOrdinaryFile(t *testing.T) {
	dir := t.TempDir()
	var modes []os.FileMode
	for name, write := range map[string]func(string, []byte) error{
		"ordinary":               func(path string, data []byte) error { return os.WriteFile(path, data, 0o666) },
		strings.Repeat("n", 255): Write, // the longest name there can be
	} {
		path := filepath.Join(dir, name)
		if err := write(path, nil); err != nil {
			t.Fatal(err)
		}
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		modes = append(modes, info.Mode())
	}
	if modes[0] != modes[1] {
		t.Errorf("modes differ: %v", modes)
	}
}
