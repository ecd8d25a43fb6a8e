package train

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/play/rollout"
)

// probeSet is probe.dataset or, with none, episodes of the games that were set aside. Those are played
// once, at step 0, and kept in the run folder, so that every checkpoint is measured on the same tokens.
func (m *grpo) probeSet(ctx context.Context) (_ *corpus.ProbeSet, err error) {
	if m.probe != nil {
		return m.probe, nil
	}
	played := corpus.Played{Tasks: rollout.Tasks(m.source.Training), HeldOut: rollout.Tasks(m.source.HeldOut)}
	if played.Path, err = m.probeFile(ctx, "probe/episodes.jsonl", m.source.Probe); err != nil || played.Path == "" {
		return &corpus.ProbeSet{Tokenizer: m.inputs.Tokenizer, Renderer: m.inputs.Renderer}, err
	}
	heldOut, _ := rollout.Split(m.source.HeldOut, m.job.Probe.Episodes)
	if played.HeldOutPath, err = m.probeFile(ctx, "probe/holdout-episodes.jsonl", heldOut); err != nil {
		return nil, err
	}
	var notices []string
	m.probe, notices, err = corpus.LoadPlayed(ctx, m.job, played, m.inputs.Tokenizer, m.inputs.Shape.ContextLength)
	for _, notice := range notices {
		m.console.notice("probe set: " + notice)
	}
	return m.probe, err
}

// probeFile returns the path of the run's episodes of those games, or "" if there are none. If the file is not there yet,
// their expert plays them or, where they have none, the model.
func (m *grpo) probeFile(ctx context.Context, name string, set *play.Set) (string, error) {
	path := filepath.Join(m.job.OutputDir, name)
	if len(set.Games) == 0 {
		return "", nil
	}
	there := false
	if m.group.Leads() { // a network file system would remember that the others missed it
		_, err := os.Stat(path)
		there = !errors.Is(err, fs.ErrNotExist)
	}
	if there, err := ranks.Leader(m.group, there); there || err != nil {
		return path, err
	}
	records, err := set.Demonstrate(ctx, m.job, m.working(m.state.Step))
	if errors.Is(err, play.ErrNoExpert) {
		m.console.notice("there is no expert, so attention is measured on the model's own episodes, kept as " + path)
		records, err = set.Play(ctx, agent.Learner(m.policy, m.inputs.Renderer, m.job), m.job, m.working(m.state.Step))
	}
	if err != nil {
		return "", err
	}
	records, _, notice := play.Played(records)
	if notice != "" {
		m.console.notice("probe set: " + notice)
	}
	if records = slices.DeleteFunc(records, func(r play.Record) bool { return r.Steps() == 0 }); len(records) == 0 {
		m.console.notice("no game for " + name + " could be played, so attention is not measured on them")
		return "", nil
	}
	if m.job.Dataset != "" { // a prompt's name is no game that the probes could replay
		for i := range records {
			records[i].Game = ""
		}
	}
	text, err := play.JSONL(records)
	if err != nil {
		return "", err
	}
	if err := m.write(name, text); err != nil {
		return "", err
	}
	return path, m.group.Meet()
}
