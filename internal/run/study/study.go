// Package study runs a grid of arms and seeds, a run at a time, and keeps what is needed to go on after a stop.
//
//	ARM-seedN/    a run folder
//	study.json    the baseline, and each run's job as it was asked for, whether it finished, and what it cost
//	figures.csv   a row for each finished run
package study

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// A Run is one arm with one seed.
type Run struct {
	Arm string
	Job *configs.Job
	Record
}

// Name is that of the run's folder.
func (r *Run) Name() string { return filepath.Base(r.Job.OutputDir) }

// Begun reports whether the run has a folder.
func (r *Run) Begun() bool { return run.IsRun(r.Job.OutputDir) }

// A Study is a config, set against what its folder holds.
type Study struct {
	// Runs has every arm of a seed before the next seed, so that a study that is cut short still has pairs.
	Runs []*Run

	config *configs.Study
	ledger ledger
}

// Open reads the study's folder, if there is one, and writes nothing. It refuses runs that the config no longer describes.
func Open(config *configs.Study) (*Study, error) {
	s := &Study{config: config}
	if err := s.ledger.read(config.Dir); err != nil {
		return nil, err
	}
	s.ledger.Baseline = config.Arms[0].Name
	var errs []error
	for _, seed := range config.Seeds {
		for _, arm := range config.Arms {
			r := &Run{Arm: arm.Name, Job: config.Job(arm, seed)}
			s.Runs, errs = append(s.Runs, r), append(errs, s.recall(r))
		}
	}
	return s, firstFew(errs)
}

func (s *Study) recall(r *Run) error {
	dir := r.Job.OutputDir
	if !r.Begun() {
		return run.Check(dir)
	}
	var known bool
	if r.Record, known = s.ledger.Runs[r.Name()]; !known {
		return fmt.Errorf("%s is a run that this study did not start; move it, or choose another output_dir", dir)
	}
	changes, err := r.Job.ChangedFrom([]byte(r.Config))
	if err != nil {
		return fmt.Errorf("%s: %s: %w", filepath.Join(s.config.Dir, ledgerFile), r.Name(), err)
	}
	if changes != nil {
		return fmt.Errorf("%s was run with other settings:\n  %s\nPut them back, rename the arm, delete that "+
			"folder, or choose another output_dir", dir, strings.Join(changes, "\n  "))
	}
	return nil
}

// firstFew joins errors. A change to the base job would otherwise be told once for each run.
func firstFew(errs []error) error {
	const few = 3
	var found []error
	for _, err := range errs {
		if err != nil {
			found = append(found, err)
		}
	}
	if more := len(found) - few; more > 0 {
		found = append(found[:few], fmt.Errorf("and %d more of the study's runs can't be used", more))
	}
	return errors.Join(found...)
}

// Lock makes a study's folder, and keeps other studies out of it until unlock is called. Call it before [Open] to train.
func Lock(dir string) (unlock func() error, err error) {
	if run.IsRun(dir) {
		return nil, fmt.Errorf("output_dir %s holds a single run; give the study a folder of its own", dir)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("output_dir can't be used: %w", err)
	}
	lock := flock.New(filepath.Join(dir, ".heed-study-lock"), flock.SetPermissions(0o666))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("%s is in use by another heed study: stop that one first, or choose another output_dir", dir)
	}
	return lock.Unlock, nil
}

// A Trainer takes a job to its end, from wherever its run stands, and returns the processor time that it used.
type Trainer func(ctx context.Context, job *configs.Job) (cpu time.Duration, err error)

// Train finishes those of the runs that are unfinished. It returns the failures of single runs, which it goes on after,
// apart from an error that stopped it.
func (s *Study) Train(ctx context.Context, runs []*Run, train Trainer, notify func(string)) (failures []error, err error) {
	for i, r := range runs {
		if r.Finished {
			continue
		}
		if err := ctx.Err(); err != nil {
			return failures, err
		}
		notify(fmt.Sprintf("\nRun %d of %d: %s", i+1, len(runs), r.Name()))
		failure, err := s.attempt(ctx, r, train)
		if err != nil {
			return failures, err
		}
		if failure != nil && ctx.Err() == nil {
			failures = append(failures, fmt.Errorf("%s: %s", ui.ShellWord(r.Job.OutputDir),
				strings.ReplaceAll(failure.Error(), "\n", "\n  ")))
		}
	}
	return failures, ctx.Err()
}

func (s *Study) attempt(ctx context.Context, r *Run, train Trainer) (failure, err error) {
	config, err := r.Job.YAML()
	if err != nil {
		return nil, err
	}
	// If this process is killed, the attempt's cost goes unrecorded, and the mark stays.
	untimed := r.Untimed
	r.Config, r.Untimed = string(config), true
	if err := s.ledger.write(s.config.Dir, r); err != nil {
		return nil, err
	}
	began := time.Now()
	cpu, failure := train(ctx, r.Job)
	r.Seconds, r.CPUSeconds = r.Seconds+time.Since(began).Seconds(), r.CPUSeconds+cpu.Seconds()
	r.Finished, r.Untimed = failure == nil, untimed
	if err := s.ledger.write(s.config.Dir, r); err != nil || !r.Finished {
		return failure, err
	}
	return nil, s.WriteFigures()
}

// Finished lists the finished runs, arm by arm.
func (s *Study) Finished() (runs []*Run) {
	for _, arm := range s.config.Arms {
		for _, r := range s.Runs {
			if r.Arm == arm.Name && r.Finished {
				runs = append(runs, r)
			}
		}
	}
	return runs
}
