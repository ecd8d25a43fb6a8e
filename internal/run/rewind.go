package run

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Rewind takes the run back to its newest whole checkpoint, and returns that; if there never was one, it returns
// the zero Checkpoint. Newer, damaged checkpoints are reported through notify and renamed to damaged-checkpoint-N.
// Metrics after the step are dropped, since they will be logged again.
//
// Nothing is changed if accept refuses the checkpoint, if one can't be read or is from a newer heed, or if all are damaged.
func (r *Run) Rewind(accept func(Checkpoint) error, notify func(string)) (newest Checkpoint, err error) {
	checkpoints, err := Checkpoints(r.path)
	if err != nil {
		return newest, err
	}
	var damaged, reports []string
	for _, c := range slices.Backward(checkpoints) {
		damage, err := verify(c)
		if err != nil {
			return newest, fmt.Errorf("checking %s: %w", c.Dir, err)
		}
		if damage == "" {
			newest = c
			break
		}
		damaged, reports = append(damaged, c.Dir), append(reports, fmt.Sprintf("%s is damaged (%s)", c.Dir, damage))
	}
	if len(damaged) > 0 && newest.Dir == "" {
		return newest, fmt.Errorf("no whole checkpoint is left:\n  %s\nRestore one or, to train again from step 0, move them out of %s",
			strings.Join(reports, "\n  "), r.path)
	}
	if err := accept(newest); err != nil {
		return newest, err
	}

	for i, dir := range damaged {
		name, err := r.setAside(dir, "damaged")
		if err != nil {
			return newest, fmt.Errorf("%s, and can't be set aside: %w", reports[i], err)
		}
		notify(fmt.Sprintf("%s; it is kept as %s", reports[i], name))
	}
	if len(damaged) > 0 {
		notify("falling back to " + newest.Dir)
	}
	return newest, r.Unlog(newest.Step + 1)
}

// RewindTo is [Run.Rewind] to the checkpoint of a given step, which must be whole. Later ones are renamed to superseded-checkpoint-N.
func (r *Run) RewindTo(step int, accept func(Checkpoint) error, notify func(string)) (Checkpoint, error) {
	chosen := Checkpoint{step, filepath.Join(r.path, checkpointName(step))}
	if damage, err := verify(chosen); err != nil {
		return chosen, fmt.Errorf("checking %s: %w", chosen.Dir, err)
	} else if damage != "" {
		return chosen, fmt.Errorf("%s is damaged (%s); name another checkpoint", chosen.Dir, damage)
	}
	checkpoints, err := Checkpoints(r.path)
	if err != nil {
		return chosen, err
	}
	if err := accept(chosen); err != nil {
		return chosen, err
	}
	// Newest first, so that a kill leaves a run that has only gone back less far.
	for _, c := range slices.Backward(checkpoints[slices.Index(checkpoints, chosen)+1:]) {
		name, err := r.setAside(c.Dir, "superseded")
		if err != nil {
			return chosen, fmt.Errorf("%s can't be set aside: %w", c.Dir, err)
		}
		notify(fmt.Sprintf("%s is later than step %d; it is kept as %s", c.Dir, step, name))
	}
	return chosen, r.Unlog(step + 1)
}

func (r *Run) setAside(dir, why string) (name string, err error) {
	name = why + "-" + filepath.Base(dir)
	for n := 2; exists(filepath.Join(r.path, name)); n++ {
		name = fmt.Sprintf("%s-%s.%d", why, filepath.Base(dir), n)
	}
	if err := r.disk.Rename(dir, filepath.Join(r.path, name)); err != nil {
		return "", err
	}
	return name, r.disk.SyncDir(r.path)
}
