// Package compare works out what a set of runs shows: which are seeds of one arm, their curves, and which differences
// exceed the noise. The page, the terminal's table and the paper's figure are all views of one [Comparison].
package compare

import (
	"context"
	"slices"

	"github.com/heed/heed/internal/run"
)

// Comparison is what the runs show. Each arm is set against the first.
type Comparison struct {
	Arms     []*Arm
	Measures []*Measure // in the order of the catalogue
	Settings []Setting  // the config keys that differ between arms
	Last     int        // the last step of any run
	Paired   bool       // arms are set against the first seed by seed

	courses []course
}

// Measure is one figure under one way of acting: a panel of the page, and a row of its table.
type Measure struct {
	Figure
	Way     string    // of acting, where the model acts
	Results []*Result // one for each arm; nil where it has none

	bundles []*bundle
}

// Label is the figure's title, with the way of acting that gave it.
func (m *Measure) Label() string { return m.labelFor(m.Way) }

// Load reads the runs and compares them.
func Load(ctx context.Context, folders []run.Folder) (*Comparison, error) {
	return loadAs(ctx, folders, false)
}

// LoadPaired is [Load] for a study, whose arms are known by run_name, were run with the same seeds, and are set against
// the first seed by seed.
func LoadPaired(ctx context.Context, folders []run.Folder) (*Comparison, error) {
	return loadAs(ctx, folders, true)
}

func loadAs(ctx context.Context, folders []run.Folder, paired bool) (*Comparison, error) {
	all, err := run.LoadAll(ctx, folders, isUsed)
	if err != nil {
		return nil, err
	}
	known := identity
	if paired {
		known = studied
	}
	c := &Comparison{Arms: group(all, known), Paired: paired}
	c.Settings = settings(c.Arms)
	nameArms(c.Arms)
	c.courses = follow(c.Arms)
	for _, r := range all {
		c.Last = max(c.Last, r.Last)
	}
	for _, figure := range catalogue(all) {
		c.measure(figure)
	}
	return c, nil
}

func (c *Comparison) measure(figure Figure) {
	byArm := make([][]*bundle, len(c.Arms))
	var measures []*Measure
	for _, arm := range c.Arms {
		byArm[arm.Index] = bundles(arm, figure.Key)
		for _, b := range byArm[arm.Index] {
			i := slices.IndexFunc(measures, func(m *Measure) bool { return m.Way == b.Way })
			if i < 0 {
				i, measures = len(measures), append(measures, &Measure{Figure: figure, Way: b.Way, Results: make([]*Result, len(c.Arms))})
			}
			m := measures[i]
			m.bundles = append(m.bundles, b)
			// A resume may change how a run is measured; its result is the newer.
			if known := m.Results[arm.Index]; known == nil || b.last() > known.bundle.last() {
				m.Results[arm.Index] = newResult(figure, b, byArm[0], c.Paired)
			}
		}
	}
	c.Measures = append(c.Measures, measures...)
}

// Headlines are the measures that a report leads with. Runs that have none are shown by how they trained.
func (c *Comparison) Headlines() []*Measure {
	headlines := c.where(func(m *Measure) bool { return m.rank == headline })
	if len(headlines) == 0 {
		return c.Training()
	}
	return headlines
}

// Training is the loss, the reward and the training episodes' success, as far as the runs have them.
func (c *Comparison) Training() []*Measure {
	return c.where(func(m *Measure) bool { return m.training && m.rank != drawn })
}

// Listed are the measures whose results are worth a row of a table.
func (c *Comparison) Listed() []*Measure {
	return c.where(func(m *Measure) bool { return m.rank != drawn })
}

// HasCurve reports whether any arm was measured at more than one step. A single value is for a table, not a chart.
func (m *Measure) HasCurve() bool {
	first := map[*Arm]int{}
	for _, b := range m.bundles {
		for _, t := range b.traces {
			if _, seen := first[b.arm]; !seen {
				first[b.arm] = t.Steps[0]
			}
			if t.Steps[0] != first[b.arm] || t.last() != first[b.arm] {
				return true
			}
		}
	}
	return false
}

// In gives the measures of one section.
func (c *Comparison) In(section Section) []*Measure {
	return c.where(func(m *Measure) bool { return m.section == section })
}

func (c *Comparison) where(test func(*Measure) bool) []*Measure {
	return slices.DeleteFunc(slices.Clone(c.Measures), func(m *Measure) bool { return !test(m) })
}
