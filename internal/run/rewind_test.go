package run

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// trained returns a run that has logged steps 0 to 30, and saved 10 and 20.
func trained(t *testing.T) *Run {
	t.Helper()
	r := create(t)
	for step := range 31 {
		check(t, r.Log(Line{Step: step}))
		if step == 10 || step == 20 {
			check(t, r.Save(step, 0, filesSaying(strconv.Itoa(step))))
		}
	}
	return r
}

func rewind(t *testing.T, r *Run) (dir string, step int, notices string) {
	t.Helper()
	c, err := r.Rewind(acceptAny, func(notice string) { notices += notice + "\n" })
	check(t, err)
	return c.Dir, c.Step, notices
}

func acceptAny(Checkpoint) error { return nil }

func TestRewindFindsTheNewestCheckpoint(t *testing.T) {
	r := reopen(t, trained(t))
	write(t, "extra files are no damage", r.Path(), "checkpoint-20", "README.md")
	dir, step, notices := rewind(t, r)
	if dir != filepath.Join(r.Path(), "checkpoint-20") || step != 20 || notices != "" || r.Logged() != 20 {
		t.Errorf("got %s, step %d, logged %d, notices %q", dir, step, r.Logged(), notices)
	}
}

func TestADamagedCheckpointIsKeptAndTheOneBeforeIsUsed(t *testing.T) {
	for want, damage := range map[string]func(dir string){
		"model.safetensors has 3 bytes, not 5": func(dir string) { write(t, "20:", dir, "model.safetensors") },
		"config.json has 6 bytes, not 5":       func(dir string) { write(t, "20:20\n", dir, "config.json") },
		"state/moments fails its checksum":     func(dir string) { write(t, "20:30", dir, "state/moments") },
		"config.json is missing":               func(dir string) { os.Remove(filepath.Join(dir, "config.json")) },
		"manifest.json is missing":             func(dir string) { os.Remove(filepath.Join(dir, manifestFile)) },
		"manifest.json is unreadable":          func(dir string) { write(t, "", dir, manifestFile) },
		"manifest.json is that of step 10": func(dir string) {
			write(t, read(t, dir, "../checkpoint-10", manifestFile), dir, manifestFile)
		},
	} {
		r := trained(t)
		newest := filepath.Join(r.Path(), "checkpoint-20")
		damage(newest)
		damaged := contents(t, newest)

		dir, step, notices := rewind(t, r)
		if step != 10 || r.Logged() != 10 || len(loggedSteps(t, r.Path())) != 11 {
			t.Errorf("%s: rewound to step %d, logged %d", want, step, r.Logged())
		}
		if !strings.Contains(notices, want) || !strings.Contains(notices, "falling back to "+dir) {
			t.Errorf("%s: the notices are %q", want, notices)
		}
		if kept := contents(t, filepath.Join(r.Path(), "damaged-checkpoint-20")); !maps.Equal(kept, damaged) || exists(newest) {
			t.Errorf("%s: the damaged checkpoint was not moved as it stood", want)
		}
	}
}

func TestNoFlippedBitInAManifestHidesDamage(t *testing.T) {
	c := Checkpoint{20, filepath.Join(trained(t).Path(), "checkpoint-20")}
	write(t, "20:30", c.Dir, "state/moments")
	text := []byte(read(t, c.Dir, manifestFile))
	for bit := range 8 * len(text) {
		flipped := slices.Clone(text)
		flipped[bit/8] ^= 1 << (bit % 8)
		check(t, os.Remove(filepath.Join(c.Dir, manifestFile))) // rewriting in place would wait for the disk
		write(t, string(flipped), c.Dir, manifestFile)
		// A flip in the format's number can't be told from a newer format.
		if damage, err := verify(c); damage == "" && (err == nil || !strings.Contains(err.Error(), "upgrade heed")) {
			t.Fatalf("verify gives %v for %s", err, flipped)
		}
	}
}

func TestAFallBackOverwritesNothingAndKeepsTheOldLog(t *testing.T) {
	r := trained(t)
	write(t, "from an earlier resume", r.Path(), "damaged-checkpoint-20", "config.json")
	write(t, "", r.Path(), "checkpoint-20", "config.json")
	before := contents(t, r.Path())
	if _, err := r.Rewind(func(Checkpoint) error { return os.ErrInvalid }, nil); err != os.ErrInvalid ||
		!maps.Equal(before, contents(t, r.Path())) {
		t.Errorf("a refused checkpoint gave %v, or the folder changed", err)
	}

	log := read(t, r.Path(), metricsFile)
	if _, _, notices := rewind(t, r); !strings.Contains(notices, "damaged-checkpoint-20.2") {
		t.Errorf("the notices are %q", notices)
	}
	if r.Logged() != 10 || read(t, r.Path(), metricsFile+".before-resume") != log {
		t.Errorf("the log ends at step %d, or the old one is lost", r.Logged())
	}
}

func TestWithNoCheckpointKnownToBeWholeTheResumeStopsAndNothingMoves(t *testing.T) {
	for want, spoil := range map[string]func(dir string){
		"no whole checkpoint": func(dir string) { write(t, "", dir, "config.json") },
		"upgrade heed":        func(dir string) { write(t, `{"files": ["a"], "format": 2}`, dir, manifestFile) },
		"config.json": func(dir string) { // an I/O error that even root gets
			check(t, os.Remove(filepath.Join(dir, "config.json")))
			check(t, os.Symlink("config.json", filepath.Join(dir, "config.json")))
		},
		"no such file": func(dir string) {
			check(t, os.RemoveAll(dir))
			check(t, os.Symlink("unmounted", dir))
		},
	} {
		r := trained(t)
		write(t, "", r.Path(), "checkpoint-20", "config.json")
		spoil(filepath.Join(r.Path(), "checkpoint-10"))
		before := contents(t, r.Path())
		if _, err := r.Rewind(acceptAny, func(notice string) { t.Error(notice) }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		if !maps.Equal(before, contents(t, r.Path())) {
			t.Errorf("%s: the folder changed", want)
		}
	}
}

func TestRewindingToAnEarlierCheckpointKeepsTheLaterOnes(t *testing.T) {
	r := trained(t)
	unchanged := func(step int, accept func(Checkpoint) error) {
		t.Helper()
		if _, err := r.RewindTo(step, accept, nil); err == nil || r.Logged() != 30 || !exists(filepath.Join(r.Path(), "checkpoint-20")) {
			t.Fatalf("to step %d: error %v, and the log ends at %d", step, err, r.Logged())
		}
	}
	unchanged(15, acceptAny)
	unchanged(10, func(Checkpoint) error { return os.ErrInvalid })
	write(t, "{}", r.Path(), "checkpoint-5", manifestFile)
	unchanged(5, acceptAny)

	var notices string
	c, err := r.RewindTo(10, acceptAny, func(notice string) { notices += notice })
	check(t, err)
	if c.Step != 10 || r.Logged() != 10 || !strings.Contains(notices, "superseded-checkpoint-20") {
		t.Errorf("at step %d, with the log at %d, after %q", c.Step, r.Logged(), notices)
	}
	if damage, err := verify(Checkpoint{20, filepath.Join(r.Path(), "superseded-checkpoint-20")}); damage != "" || err != nil {
		t.Errorf("the later checkpoint was not kept whole: %s, %v", damage, err)
	}
	if _, step, _ := rewind(t, r); step != 10 {
		t.Errorf("the next resume starts from step %d", step)
	}
}

func TestAModelsWeightsAreCheckedWhereverItsCheckpointWasMoved(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "best")
	check(t, os.Rename(filepath.Join(trained(t).Path(), "checkpoint-20"), dir))
	check(t, os.RemoveAll(filepath.Join(dir, "state")))
	write(t, "edited", dir, "config.json")
	check(t, verified(dir))

	write(t, "20:21", dir, "model.safetensors")
	if err := verified(dir); err == nil || !strings.Contains(err.Error(), "model.safetensors fails its checksum") {
		t.Errorf("a flipped bit gives %v", err)
	}
	write(t, `{"name": "another tool's"}`, dir, manifestFile)
	check(t, verified(dir))
	check(t, verified(t.TempDir()))
}

func verified(dir string) error {
	_, err := Model(dir, func(string) {})
	return err
}

func TestARunStandsForItsNewestCheckpoint(t *testing.T) {
	dir := trained(t).Path()
	newest := Checkpoint{20, filepath.Join(dir, "checkpoint-20")}
	for _, name := range []string{dir, newest.Dir} {
		if got, err := Model(name, func(string) {}); got != newest || err != nil || Of(name) != dir {
			t.Errorf("%s stands for %v of the run %q, %v", name, got, Of(name), err)
		}
	}
	write(t, "20:21", newest.Dir, "model.safetensors")
	if err := verified(dir); err == nil || !strings.Contains(err.Error(), "checkpoint-20 is damaged") {
		t.Errorf("a flipped bit gives %v", err)
	}
}
