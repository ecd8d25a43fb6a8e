package train

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/rollout"
)

// probeSet is probe.dataset or, with none, episodes of the games that were set aside. Those are played
// once, at step 0, and kept in the run folder, so that every checkpoint is measured on the same tokens.
func (m *grpo) probeSet(ctx context.Context) (*probe.Set, error) {
	if m.probe != nil {
		return m.probe, nil
	}
	path, err := m.probeFile(ctx, "probe/episodes.jsonl", m.source.Probe)
	if err != nil {
		return nil, err
	}
	var heldOutPath string
	if heldOut, _ := rollout.Split(m.source.HeldOut, m.job.Probe.Episodes); path != "" {
		if heldOutPath, err = m.probeFile(ctx, "probe/holdout-episodes.jsonl", heldOut); err != nil {
			return nil, err
		}
	}
	if m.probe, err = m.inputs.PlayedProbeSet(ctx, path, heldOutPath); err != nil {
		return nil, err
	}
	for _, notice := range m.probe.Notices {
		m.console.notice("probe set: " + notice)
	}
	return m.probe, nil
}

// probeFile returns the path of the run's episodes of those games, or "" if there are none. If the file is not there yet,
// their expert plays them or, where they have none, the model.
//
// Rank 0 decides each turn of this for all, since a server may lose the games of one rank and not those of another.
func (m *grpo) probeFile(ctx context.Context, name string, set *play.Set) (_ string, err error) {
	if len(set.Games) == 0 {
		return "", nil
	}
	path := filepath.Join(m.job.OutputDir, name)
	var found struct{ File, NoExpert bool }
	var records []play.Record
	if m.group.Leads() {
		_, err := os.Stat(path)
		if found.File = !errors.Is(err, fs.ErrNotExist); !found.File {
			records, err = set.Demonstrate(ctx, job.PlayOptions(m.job, m.group, m.working(m.state.Step)))
			if found.NoExpert = errors.Is(err, play.ErrNoExpert); err != nil && !found.NoExpert {
				return "", err
			}
		}
	}
	if found, err = ranks.Leader(m.group, found); found.File || err != nil {
		return path, err
	}
	if found.NoExpert {
		m.console.notice("there is no expert, so attention is measured on the model's own episodes, kept as " + path)
		learner := job.Learner(m.job, m.policy, m.inputs.Renderer)
		if records, err = set.Play(ctx, learner, job.PlayOptions(m.job, m.group, m.working(m.state.Step))); err != nil {
			return "", err
		}
	}
	written := false
	if m.group.Leads() {
		if written, err = m.writeProbeFile(name, records); err != nil {
			return "", err
		}
	}
	if written, err = ranks.Leader(m.group, written); !written || err != nil {
		return "", err
	}
	return path, nil
}

// writeProbeFile keeps the records that have a step, and reports whether there were any.
func (m *grpo) writeProbeFile(name string, records []play.Record) (bool, error) {
	records, _, notice := play.Played(records)
	if notice != "" {
		m.console.notice("probe set: " + notice)
	}
	if records = slices.DeleteFunc(records, func(r play.Record) bool { return r.Steps() == 0 }); len(records) == 0 {
		m.console.notice("no game for " + name + " could be played, so attention is not measured on them")
		return false, nil
	}
	if m.job.Dataset != "" { // a prompt's name is no game that the probes could replay
		for i := range records {
			records[i].Game = ""
		}
	}
	text, err := play.JSONL(records)
	if err != nil {
		return false, err
	}
	return true, m.write(name, text)
}
