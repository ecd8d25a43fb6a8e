package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heed/heed/internal/files"
)

// A faultyDisk fails one operation, as a full disk would, or that and all later
// ones, which leaves what a kill would. It records the operations it is asked for,
// and only pretends to sync.
type faultyDisk struct {
	failAt int // from 1
	killed bool
	ops    []string
}

func inject(r *Run, d *faultyDisk) {
	r.disk, r.metrics = d, faultyFile{r.metrics, d, metricsFile}
}

func (d *faultyDisk) do(op string, paths []string, act func() error) error {
	for _, path := range paths {
		name := filepath.Base(path)
		if files.IsAside(name) {
			name = "aside"
		}
		op += " " + name
	}
	d.ops = append(d.ops, op)
	if len(d.ops) == d.failAt || d.killed && len(d.ops) > d.failAt {
		return syscall.ENOSPC
	}
	return act()
}

func (d *faultyDisk) Append(path string) (f file, err error) {
	err = d.do("create", []string{path}, func() (err error) { f, err = osDisk{}.Append(path); return err })
	return faultyFile{f, d, path}, err
}

func (d *faultyDisk) MkdirAll(path string) error {
	return d.do("mkdir", []string{path}, func() error { return osDisk{}.MkdirAll(path) })
}

func (d *faultyDisk) Rename(from, to string) error {
	return d.do("rename", []string{from, to}, func() error { return osDisk{}.Rename(from, to) })
}

func (d *faultyDisk) SyncDir(path string) error {
	return d.do("sync", []string{path}, func() error { return nil })
}

// RemoveAll can fail half way.
func (d *faultyDisk) RemoveAll(path string) error {
	if err := d.do("remove", []string{path}, func() error { return os.RemoveAll(filepath.Join(path, "config.json")) }); err != nil {
		return err
	}
	return d.do("remove", []string{path}, func() error { return osDisk{}.RemoveAll(path) })
}

type faultyFile struct {
	file
	disk *faultyDisk
	path string
}

// Write gets half way before it can fail.
func (f faultyFile) Write(p []byte) (int, error) {
	n, _ := f.file.Write(p[:len(p)/2])
	if err := f.disk.do("write", []string{f.path}, func() error { _, err := f.file.Write(p[n:]); return err }); err != nil {
		return n, err
	}
	return len(p), nil
}

func (f faultyFile) Sync() error {
	return f.disk.do("sync", []string{f.path}, func() error { return nil })
}

func (f faultyFile) Close() error {
	err := f.file.Close()
	return f.disk.do("close", []string{f.path}, func() error { return err })
}

// operations returns what a save of step asks of the disk when nothing fails.
func operations(t *testing.T, step int) []string {
	r, d := trained(t), &faultyDisk{}
	inject(r, d)
	check(t, r.Save(step, 1, filesSaying("new")))
	return d.ops
}

func TestWhicheverOperationOfASaveFailsAWholeCheckpointLoads(t *testing.T) {
	for _, step := range []int{30, 20} { // a new step, and one that is replaced
		ops := operations(t, step)
		renamed := slices.Index(ops, fmt.Sprint("rename aside checkpoint-", step))
		for i, op := range ops {
			for _, killed := range []bool{false, true} {
				t.Run(fmt.Sprintf("step %d, killed %v, %d %s", step, killed, i, op), func(t *testing.T) {
					t.Parallel()
					r := trained(t)
					before := contents(t, r.Path())
					inject(r, &faultyDisk{failAt: i + 1, killed: killed})
					if err := r.Save(step, 1, filesSaying("new")); !errors.Is(err, syscall.ENOSPC) || i <= renamed &&
						!strings.Contains(err.Error(), "heed resume") {
						t.Fatalf("Save gives %v", err)
					}
					checkAllWhole(t, r.Path())
					if i <= renamed+1 && !slices.Contains(savedSteps(t, r.Path()), 10) {
						t.Error("pruned before the rename was synced")
					}
					if i <= renamed && !killed && !maps.Equal(before, contents(t, r.Path())) {
						t.Error("the failed save left the folder changed")
					}

					r = reopen(t, r)
					wantStep, want := step, "new:new"
					if i <= renamed {
						wantStep, want = 20, "20:20"
						if !maps.Equal(before, contents(t, r.Path())) {
							t.Error("Open didn't restore the folder")
						}
					}
					dir, got, notices := rewind(t, r)
					if got != wantStep || r.Logged() != wantStep || notices != "" || read(t, dir, "model.safetensors") != want {
						t.Errorf("resumed at step %d, logged %d, with notices %q; want step %d", got, r.Logged(), notices, wantStep)
					}
					for name := range contents(t, r.Path()) {
						if strings.HasPrefix(name, ".") && name != lockFile {
							t.Errorf("%s is left over", name)
						}
					}
				})
			}
		}
	}
}

func checkAllWhole(t *testing.T, path string) {
	t.Helper()
	checkpoints, err := Checkpoints(path)
	check(t, err)
	for _, c := range checkpoints {
		if damage, err := verify(c); damage != "" || err != nil {
			t.Errorf("%s: damage %q, error %v", c.Dir, damage, err)
		}
	}
}

// Only a power cut shows a missing sync, so this checks the order instead.
func TestEverythingIsSyncedBeforeTheRenameAndTheRenameBeforePruning(t *testing.T) {
	ops := operations(t, 30)
	renamed := slices.Index(ops, "rename aside checkpoint-30")
	for _, name := range []string{metricsFile, "model.safetensors", "config.json", "moments", manifestFile, "state", "aside"} {
		if at := slices.Index(ops, "sync "+name); at < 0 || at > renamed || slices.Contains(ops[at:], "write "+name) {
			t.Errorf("%s is not synced between its last write and the rename: %q", name, ops)
		}
	}
	pruning := regexp.MustCompile(`^sync a \[run\](;rename checkpoint-\d+ aside;sync a \[run\](;remove aside)+){2}$`)
	if after := strings.Join(ops[renamed+1:], ";"); !pruning.MatchString(after) {
		t.Errorf("after the rename come %s", after)
	}
}

func TestAnInterruptedWriterSavesNothing(t *testing.T) {
	r := trained(t)
	before := contents(t, r.Path())
	files := filesSaying("new")
	files["model.safetensors"] = func(io.Writer) error { return context.Canceled }
	if err := r.Save(30, 1, files); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "model.safetensors") {
		t.Errorf("Save gives %v", err)
	}
	if !maps.Equal(before, contents(t, r.Path())) {
		t.Error("the folder changed")
	}
}

func TestAFailedWriteCountsEvenIfTheWriterOverlooksIt(t *testing.T) {
	r := create(t)
	d := &faultyDisk{failAt: slices.Index(operations(t, 30), "write config.json") + 1}
	inject(r, d)
	err := r.Save(1, 0, map[string]func(io.Writer) error{"config.json": func(w io.Writer) error {
		w.Write(make([]byte, 2<<20))
		return nil
	}})
	if !errors.Is(err, syscall.ENOSPC) || savedSteps(t, r.Path()) != nil {
		t.Errorf("Save gives %v, after %q", err, d.ops)
	}
}

func TestPruningKeepsTheNewestAndAlwaysTheOneJustSaved(t *testing.T) {
	for _, c := range []struct {
		step, keep int
		want       []int
	}{
		{100, 0, []int{10, 20, 100}},
		{100, 5, []int{10, 20, 100}},
		{100, 2, []int{20, 100}},
		{100, 1, []int{100}},
		{20, 2, []int{10, 20}},
		{5, 2, []int{5, 20}},
	} {
		r := trained(t)
		check(t, r.Save(c.step, c.keep, filesSaying("new")))
		if got := savedSteps(t, r.Path()); !slices.Equal(got, c.want) {
			t.Errorf("saving %d and keeping %d leaves %v, want %v", c.step, c.keep, got, c.want)
		}
	}
}

func TestTheManifestHoldsSizesAndCRC32C(t *testing.T) {
	r := create(t)
	check(t, r.Save(7, 0, map[string]func(io.Writer) error{"digits": func(w io.Writer) error {
		_, err := io.WriteString(w, "123456789")
		return err
	}}))
	const checkValue = 0xe3069283 // the algorithm's published result for this input
	want := fmt.Sprintf(`{"format":1,"step":7,"files":{"digits":{"size":9,"crc32c":%d}}}`, checkValue)
	if got := strings.Join(strings.Fields(read(t, r.Path(), "checkpoint-7", manifestFile)), ""); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func BenchmarkCheckpoint(b *testing.B) {
	r, tensor := create(b), make([]byte, 4<<20)
	const tensors = 64
	files := map[string]func(io.Writer) error{"model.safetensors": func(w io.Writer) (err error) {
		for i := 0; i < tensors && err == nil; i++ {
			_, err = w.Write(tensor)
		}
		return err
	}}
	check(b, r.Save(1, 1, files))
	b.Run("save", func(b *testing.B) {
		b.SetBytes(int64(tensors * len(tensor)))
		for b.Loop() {
			check(b, r.Save(1, 1, files))
		}
	})
	b.Run("verify", func(b *testing.B) {
		b.SetBytes(int64(tensors * len(tensor)))
		for b.Loop() {
			_, err := r.Rewind(acceptAny, func(notice string) { b.Fatal(notice) })
			check(b, err)
		}
	})
}
