package run

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/files"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t testing.TB) *Run {
	t.Helper()
	r, err := Create(filepath.Join(t.TempDir(), "runs", "a [run]"), []byte("seed: 1\n"))
	check(t, err)
	inject(r, &faultyDisk{}) // which never fails, and doesn't wait for the disk
	t.Cleanup(func() { r.Close() })
	return r
}

func reopen(t *testing.T, r *Run) *Run {
	t.Helper()
	r.Close()
	r, err := Open(r.Path())
	check(t, err)
	t.Cleanup(func() { r.Close() })
	return r
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(text)
}

func write(t *testing.T, text string, path ...string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(filepath.Join(path...)), 0o777))
	check(t, os.WriteFile(filepath.Join(path...), []byte(text), 0o666))
}

// contents returns every file under dir, by name.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			files[name] = read(t, dir, name)
		}
		return err
	}))
	return files
}

// filesSaying returns a checkpoint's files, each of which is label twice, with a
// colon between.
func filesSaying(label string) map[string]func(io.Writer) error {
	write := func(w io.Writer) error {
		_, err := io.WriteString(w, label+":"+label)
		return err
	}
	return map[string]func(io.Writer) error{"model.safetensors": write, "config.json": write, "state/moments": write}
}

func savedSteps(t *testing.T, path string) (steps []int) {
	t.Helper()
	checkpoints, err := Checkpoints(path)
	check(t, err)
	for _, c := range checkpoints {
		steps = append(steps, c.Step)
	}
	return steps
}

func TestANewJobNeverOverwritesARun(t *testing.T) {
	r := create(t)
	check(t, r.Log(Line{Step: 1}))
	check(t, r.Close())
	before := contents(t, r.Path())

	_, err := Create(r.Path(), []byte("seed: 2\n"))
	for _, err := range []error{err, Check(r.Path())} {
		if !errors.Is(err, ErrExists) {
			t.Fatalf("got %v, want ErrExists", err)
		}
		for _, advice := range []string{"heed resume '" + r.Path() + "'", "resume_from_checkpoint: auto", "another output_dir"} {
			if !strings.Contains(err.Error(), advice) {
				t.Errorf("%q doesn't offer %q", err, advice)
			}
		}
	}
	if after := contents(t, r.Path()); !maps.Equal(before, after) {
		t.Errorf("the run changed from %q to %q", before, after)
	}
	reopen(t, r) // the refusal let go of the lock
}

func TestOtherPeoplesFoldersAreLeftAlone(t *testing.T) {
	for _, name := range []string{"notes.txt", "config.yaml", "checkpoint-10/model.safetensors"} {
		dir := t.TempDir()
		write(t, "mine", dir, name)
		if _, err := Create(dir, nil); !errors.Is(err, ErrExists) {
			t.Errorf("with %s, Create gives %v", name, err)
		}
		if _, err := Open(dir); IsRun(dir) || err == nil || !strings.Contains(err.Error(), "not a run") {
			t.Errorf("with %s, IsRun is %v and Open gives %v", name, IsRun(dir), err)
		}
		if got := contents(t, dir); !maps.Equal(got, map[string]string{name: "mine"}) {
			t.Errorf("the folder now holds %q", got)
		}
	}
}

func TestCheckCreatesNothingAndFindsUnusablePaths(t *testing.T) {
	dir := t.TempDir()
	check(t, Check(filepath.Join(dir, "a", "b")))
	if exists(filepath.Join(dir, "a")) {
		t.Error("Check made a folder")
	}
	write(t, "", dir, "file")
	check(t, os.Symlink("unmounted", filepath.Join(dir, "link")))
	for _, name := range []string{"file", "file/run", "link", "link/run"} {
		if err := Check(filepath.Join(dir, name)); err == nil || !strings.Contains(err.Error(), "output_dir") {
			t.Errorf("Check(%s) = %v", name, err)
		}
	}
}

func TestAStartKilledBeforeItsConfigCanBeRepeated(t *testing.T) {
	dir := t.TempDir()
	write(t, "", dir, lockFile)
	write(t, "see", files.Aside(filepath.Join(dir, configFile)))
	if IsRun(dir) {
		t.Error("the leftovers pass for a run")
	}
	r, err := Create(dir, []byte("seed: 1\n"))
	check(t, err)
	defer r.Close()
	want := map[string]string{lockFile: "", metricsFile: "", configFile: "seed: 1\n"}
	if got := contents(t, dir); !maps.Equal(got, want) {
		t.Errorf("the folder holds %q", got)
	}
}

func TestAStartKilledJustAfterItsConfigCanBeResumed(t *testing.T) {
	r := create(t)
	check(t, os.Remove(filepath.Join(r.Path(), metricsFile)))
	r = reopen(t, r)
	if dir, step, notices := rewind(t, r); dir != "" || step != 0 || notices != "" || r.Logged() != -1 {
		t.Errorf("got %q, step %d, logged %d, notices %q", dir, step, r.Logged(), notices)
	}
}

func TestOnlyOneWriterAtATime(t *testing.T) {
	r := create(t)
	inFlight := files.Aside(filepath.Join(r.Path(), "checkpoint-1"))
	write(t, "", inFlight)
	if _, err := Open(r.Path()); !errors.Is(err, ErrLocked) {
		t.Errorf("Open gives %v", err)
	}
	if _, err := Create(r.Path(), nil); !errors.Is(err, ErrLocked) {
		t.Errorf("Create gives %v", err)
	}
	if !exists(inFlight) {
		t.Error("the second writer cleared away the first one's work")
	}
}

func TestOfSimultaneousStartsOneWins(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	results := make(chan *Run)
	for range 8 {
		go func() {
			r, err := Create(dir, nil)
			if err != nil && !errors.Is(err, ErrLocked) && !errors.Is(err, ErrExists) {
				t.Error(err)
			}
			results <- r
		}()
	}
	winners := 0
	for range 8 {
		if r := <-results; r != nil {
			defer r.Close()
			winners++
		}
	}
	if winners != 1 {
		t.Errorf("%d starts succeeded", winners)
	}
}

func TestOpenRemovesOnlyHalfWrittenFiles(t *testing.T) {
	r := create(t)
	check(t, r.WriteFile("attention/step-0.json", []byte("{}")))
	check(t, r.SetConfig([]byte("seed: 2\n")))
	write(t, "mine", r.Path(), "notes.tmp")
	want := contents(t, r.Path())
	write(t, "{", files.Aside(filepath.Join(r.Path(), "attention", "step-1.json")))
	write(t, "half", files.Aside(filepath.Join(r.Path(), "checkpoint-1")), "model.safetensors")

	reopen(t, r)
	got := contents(t, r.Path())
	if !maps.Equal(got, want) || got[configFile] != "seed: 2\n" || got["attention/step-0.json"] != "{}" {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func TestNamesStayInsideTheRun(t *testing.T) {
	r := create(t)
	if err := r.WriteFile("../outside", nil); err == nil {
		t.Error("WriteFile accepts ../outside")
	}
	for _, name := range []string{"../outside", manifestFile} {
		if err := r.Save(1, 0, map[string]func(io.Writer) error{name: nil}); err == nil {
			t.Errorf("Save accepts %s", name)
		}
	}
}

func TestCheckpointsOfAnyFolderAreInNumericOrder(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"checkpoint-100", "checkpoint-20", "checkpoint-3", "checkpoint-final",
		"checkpoint--1", "checkpoint-3.bak", "tmp-checkpoint-4", "damaged-checkpoint-5", "6", "moved"} {
		write(t, "", dir, name, "config.json")
	}
	write(t, "", dir, "checkpoint-7")
	check(t, os.Symlink("moved", filepath.Join(dir, "checkpoint-8")))
	if got, want := savedSteps(t, dir), []int{3, 8, 20, 100}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
