package probe

import (
	"context"
	"fmt"
	"slices"

	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/parallel"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/ui"
)

// Options says which probes are run, and on what. The comments give the keys of a job.
type Options struct {
	Names       []string
	Episodes    int     // probe.episodes: how many of the sample's rows the probes take
	SwapColumn  string  // probe.swap_column
	WrongColumn string  // probe.wrong_column
	Paraphrases string  // probe.paraphrases
	Boost       float64 // probe.boost
	Decoding    string  // eval.decoding

	// Tasks and HeldOutTasks may be swapped in, besides those of the sample's own source.
	Tasks, HeldOutTasks []string

	Expert env.Expert
	// Fetched says that the expert has the rows' games already, because training needs them. They must then fit their rows.
	Fetched bool
	// Format1 leaves out the data judge, so that a run in that format goes on with the figures that it began with.
	Format1 bool

	Tokenizer *tokenizer.Tokenizer
	Renderer  *render.Renderer
}

// Columns lists those that the probes' rows must have.
func (o Options) Columns() []corpus.Column {
	if o.Episodes == 0 || !slices.Contains(o.Names, "replaced") {
		return nil
	}
	return []corpus.Column{
		corpus.SwapColumn("probe.swap_column", o.SwapColumn),
		{Key: "probe.wrong_column", Name: o.WrongColumn, Check: checkWrongSteps},
	}
}

// A Set is what each checkpoint is measured on: rows for attention, and the probes' cases.
type Set struct {
	*corpus.Sample
	Trials    []Trial
	Notices   []string // about the cases
	Tokenizer *tokenizer.Tokenizer
	Renderer  *render.Renderer
}

// NewSet makes the cases of the probes from a sample's rows.
func NewSet(ctx context.Context, sample *corpus.Sample, o Options) (*Set, error) {
	set := &Set{Sample: sample, Tokenizer: o.Tokenizer, Renderer: o.Renderer}
	examples := sample.Fewer(o.Episodes)
	if len(o.Names) == 0 || len(examples) == 0 {
		return set, nil
	}
	m := &maker{Options: o, sample: sample}
	m.Tasks = slices.Concat(o.Tasks, corpus.Tasks(sample.Source))
	m.HeldOutTasks = slices.Concat(o.HeldOutTasks, corpus.Tasks(sample.HeldOutSource))
	if len(examples) < len(sample.Examples) {
		m.note("behaviour is measured on %d of the %d episodes; probe.episodes sets that number", len(examples), len(sample.Examples))
	}
	if err := m.chooseSubjects(ctx, examples); err != nil {
		return nil, err
	}
	for _, p := range All() {
		if slices.Contains(o.Names, p.Name) {
			trial, err := m.trial(ctx, p)
			if err != nil {
				return nil, err
			}
			set.Trials = append(set.Trials, trial)
		}
	}
	set.Notices = m.notes
	return set, nil
}

// A maker makes the cases of a set's probes.
type maker struct {
	Options
	sample   *corpus.Sample
	subjects []*subject
	notes    []string
}

// A recipe makes one probe's cases for an episode, which has none if it lacks what the probe needs.
type recipe struct {
	needs string
	cases func(*subject) ([]Case, error)
}

func (m *maker) trial(ctx context.Context, p Probe) (Trial, error) {
	t := Trial{Probe: p, Decoding: m.Decoding, samples: 1}
	r, err := p.prepare(m, &t)
	if err != nil {
		return t, err
	}
	if t.Episodes, err = parallel.Map(ctx, m.subjects, r.cases); err != nil {
		return t, err
	}
	t.Episodes = slices.DeleteFunc(t.Episodes, func(cases []Case) bool { return len(cases) == 0 })
	switch missed := len(m.subjects) - len(t.Episodes); {
	case len(m.subjects) == 0:
		t.Skipped = "no probe row has a task that its prompts show"
	case len(t.Episodes) == 0:
		t.Skipped = "no probe row has " + r.needs
	case missed > 0:
		m.note("the %s probe leaves out %s without %s", p.Name, ui.Plural(missed, "probe row"), r.needs)
	}
	if t.Skipped != "" {
		m.note("the %s probe has no cases: %s", p.Name, t.Skipped)
	}
	return t, nil
}

func (m *maker) note(format string, args ...any) {
	m.notes = append(m.notes, fmt.Sprintf(format, args...))
}
