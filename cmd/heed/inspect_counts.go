package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/report"
)

// tokenCounts sums the first epoch.
type tokenCounts struct {
	sequences, steps, longest          int
	tokens, trained                    int
	byRegion                           [data.NumRegions]int
	swappedRows, swappedSteps, swapped int
	merged                             int
	changed                            map[string]int
}

// add counts one micro-batch, which is what a tree holds at most.
func (t *tokenCounts) add(examples []corpus.Example) {
	var twins []*data.Sequence
	for _, e := range examples {
		if twins = append(twins, e.Swapped...); e.Swapped != nil {
			t.swappedRows++
		}
		for _, change := range e.Changes {
			t.changed[change]++
		}
	}
	for _, s := range twins {
		t.swapped, t.swappedSteps = t.swapped+len(s.IDs), t.swappedSteps+len(s.Steps)
	}
	sequences := corpus.Sequences(examples)
	for _, s := range sequences {
		t.sequences, t.steps = t.sequences+1, t.steps+len(s.Responses().Steps)
		t.tokens, t.longest = t.tokens+len(s.IDs), max(t.longest, len(s.IDs))
		regions, trained := lastView(s)
		for i, region := range regions {
			t.byRegion[region]++
			t.trained += trained[i]
		}
	}
	t.merged += len(data.Pack(append(sequences, twins...)).Tokens)
}

// count adds the first updates.
func (t *tokenCounts) count(ctx context.Context, batchOf func(step int) ([]corpus.Example, error), steps int, config *configs.Job) error {
	for step := range steps {
		batch, err := batchOf(step)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		for examples := range job.MicroBatches(ranks.Alone(), batch, config.BatchSize, math.MaxInt) {
			t.add(examples)
		}
	}
	return nil
}

// swapsSearched is how many rows' swaps are counted where each takes a search among many tasks.
const swapsSearched = 500

func showCounts(ctx context.Context, out io.Writer, c *corpus.Corpus, config *configs.Job) error {
	t := tokenCounts{changed: map[string]int{}}
	swaps, of := &t, ""
	if n := swapsSearched / config.UpdateSize(); c.SwapsAreSlow() && n < c.StepsPerEpoch() {
		swaps, of = &tokenCounts{changed: map[string]int{}}, fmt.Sprintf("in the first %d rows", max(n, 1)*config.UpdateSize())
		if err := cmp.Or(t.count(ctx, c.PlainBatch, c.StepsPerEpoch(), config), swaps.count(ctx, c.Batch, max(n, 1), config)); err != nil {
			return err
		}
	} else if err := t.count(ctx, c.Batch, c.StepsPerEpoch(), config); err != nil {
		return err
	}

	var rows [][]string
	line := func(name string, n int, note string) {
		rows = append(rows, []string{name, fmt.Sprintf("%9d", n), strings.TrimSpace(note)})
	}
	share := func(n, of int) string { return fmt.Sprintf("%.1f%%", 100*float64(n)/float64(of)) }
	n := c.Counts()
	probe, heldOutProbe := c.Probe().Examples, c.Probe().HeldOut
	line("rows", n.Rows, "")
	line("  for training", n.Training, "")
	line("  held out", n.HeldOut, fmt.Sprintf("%d measured", len(heldOutProbe)))
	line("  set aside to probe", n.SetAside, fmt.Sprintf("the probe set has %d", len(probe)))
	line("  skipped, dropped or joined", n.Skipped, "")
	line("rows with a swap", swaps.swappedRows, of)
	for _, change := range slices.Sorted(maps.Keys(swaps.changed)) {
		line("rows "+change, swaps.changed[change], of)
	}
	line("rows split", n.Split, fmt.Sprintf("into %d windows", n.Windows))
	line("observations shortened", n.Shortened, "")
	line("steps dropped", n.DroppedSteps, "")
	line("steps trained", t.steps, "")
	if filters(config) {
		line("  with the hinge", swaps.swappedSteps, share(swaps.swappedSteps, swaps.steps)+" "+of)
	}
	line("sequences", t.sequences, fmt.Sprintf("the longest has %d tokens", t.longest))
	line("tokens", t.tokens, "")
	for region, tokens := range t.byRegion {
		line("  "+data.Region(region).Label(), tokens, share(tokens, t.tokens))
	}
	line("trained tokens", t.trained, share(t.trained, t.tokens))
	line("tokens under swaps", swaps.swapped, of)
	line("tokens after prefix merging", swaps.merged, share(swaps.merged, swaps.tokens+swaps.swapped)+" of all the tokens above "+of)
	line("updates in an epoch", c.StepsPerEpoch(), "")
	_, err := io.WriteString(out, report.Align(rows, 0, 2))
	return err
}
