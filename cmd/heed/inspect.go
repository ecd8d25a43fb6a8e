package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/report"
)

func inspectCommand() *cobra.Command {
	var asJSON bool
	cmd := jobCommand("inspect CONFIG", "Check a job, and show what it would train on", func(cmd *cobra.Command, config *configs.Job) error {
		return inspect(cmd, config, asJSON)
	})
	cmd.Long = cmd.Short + `.

CONFIG and the overrides are those of heed sft or heed grpo. No weights are loaded.
For GRPO it also checks how often the reward ranks a right action above wrong ones: see docs/gaming.md.`
	cmd.Example = "  heed inspect quickstart\n  heed inspect job.yaml --json"
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON for each training sequence")
	return cmd
}

func inspect(cmd *cobra.Command, config *configs.Job, asJSON bool) error {
	ctx, out, notify := cmd.Context(), cmd.OutOrStdout(), notifier(cmd)
	j, err := job.Open(ctx, config, job.Options{Purpose: job.ToInspect, Notify: notify})
	if err != nil {
		return err
	}
	defer j.Close()
	for _, notice := range j.Notices {
		notify(notice)
	}
	if config.Method == "grpo" {
		return inspectRollout(cmd, j, asJSON)
	}
	c := j.Corpus
	if asJSON {
		return writeSequences(ctx, out, c.Counts().Training, c.Example, filters(config))
	}
	if err := showEpisodes(out, c.Counts().Training, c.Example, j.Tokenizer, wantsColour(out), filters(config)); err != nil {
		return err
	}
	return showCounts(ctx, out, c, config)
}

// filters reports whether the counterfactual filter decides which steps have the hinge.
func filters(config *configs.Job) bool {
	return config.Perturbation.Weight > 0 && config.Perturbation.Counterfactual
}

// stepsOf lists the sequences' steps by their index in the episode.
func stepsOf(sequences ...*data.Sequence) []int {
	var indices []int
	for _, s := range sequences {
		for _, step := range s.Responses().Steps {
			indices = append(indices, step.Index)
		}
	}
	return indices
}

// lastView gives every token's region as the sequence's last response sees it, and 1 for each trained token.
func lastView(s *data.Sequence) (regions []data.Region, trained []int) {
	regions, trained = s.Regions(len(s.Steps)-1), make([]int, len(s.IDs))
	for len(regions) < len(s.IDs) {
		regions = append(regions, data.Other)
	}
	for _, step := range s.Steps {
		for i := step.Trained.Start; i < step.Trained.End; i++ {
			trained[i] = 1
		}
	}
	return regions, trained
}

// writeSequences prints the training sequences in the order of the data set.
func writeSequences(ctx context.Context, out io.Writer, rows int, example func(int) (corpus.Example, error), filtered bool) error {
	type line struct {
		Row     int      `json:"row"`
		Task    *string  `json:"task"`
		Swap    *string  `json:"swap"`
		IDs     []int32  `json:"ids"`
		Trained []int    `json:"trained"`
		Regions []string `json:"regions"`
		Hinge   []bool   `json:"hinge,omitempty"`

		Changes    []string `json:"changes,omitempty"`
		Paraphrase string   `json:"paraphrase,omitempty"`
	}
	orNull := func(text string) *string {
		if text == "" {
			return nil
		}
		return new(strings.TrimPrefix(text, data.Removal))
	}
	encoder := files.NewEncoder(out)
	write := func(e corpus.Example) error {
		for _, s := range e.True {
			regions, trained := lastView(s)
			names := make([]string, len(regions))
			for i, region := range regions {
				names[i] = region.String()
			}
			var hinge []bool
			if filtered {
				for _, step := range s.Responses().Steps {
					hinge = append(hinge, slices.Contains(stepsOf(e.Swapped...), step.Index))
				}
			}
			if err := encoder.Encode(line{e.Row, orNull(e.Task), orNull(e.Swap), s.IDs, trained, names, hinge, e.Changes, e.Paraphrase}); err != nil {
				return err
			}
		}
		return nil
	}
	for i := 0; i < rows && ctx.Err() == nil; i++ {
		row, err := example(i)
		if err != nil {
			return err
		}
		for _, e := range row.WithRelabelled() {
			if err := write(e); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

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

func showCounts(ctx context.Context, out io.Writer, c *corpus.Corpus, config *configs.Job) error {
	t := tokenCounts{changed: map[string]int{}}
	for step := range c.StepsPerEpoch() {
		if err := ctx.Err(); err != nil {
			return err
		}
		batch, err := c.Batch(step)
		if err != nil {
			return err
		}
		for examples := range slices.Chunk(batch, config.BatchSize) {
			t.add(examples)
		}
	}

	var rows [][]string
	line := func(name string, n int, note string) {
		rows = append(rows, []string{name, fmt.Sprintf("%9d", n), note})
	}
	share := func(n, of int) string { return fmt.Sprintf("%.1f%%", 100*float64(n)/float64(of)) }
	n := c.Counts()
	probe, heldOutProbe := c.Probe().Examples, c.Probe().HeldOut
	line("rows", n.Rows, "")
	line("  for training", n.Training, "")
	line("  held out", n.HeldOut, fmt.Sprintf("%d measured", len(heldOutProbe)))
	line("  set aside to probe", n.SetAside, fmt.Sprintf("the probe set has %d", len(probe)))
	line("  skipped or dropped", n.Skipped, "")
	line("rows with a swap", t.swappedRows, "")
	for _, change := range slices.Sorted(maps.Keys(t.changed)) {
		line("rows "+change, t.changed[change], "")
	}
	line("rows split", n.Split, fmt.Sprintf("into %d windows", n.Windows))
	line("observations shortened", n.Shortened, "")
	line("steps dropped", n.DroppedSteps, "")
	line("steps trained", t.steps, "")
	if filters(config) {
		line("  with the hinge", t.swappedSteps, share(t.swappedSteps, t.steps))
	}
	line("sequences", t.sequences, fmt.Sprintf("the longest has %d tokens", t.longest))
	line("tokens", t.tokens, "")
	for region, tokens := range t.byRegion {
		line("  "+data.Region(region).Label(), tokens, share(tokens, t.tokens))
	}
	line("trained tokens", t.trained, share(t.trained, t.tokens))
	line("tokens under swaps", t.swapped, "")
	line("tokens after prefix merging", t.merged, share(t.merged, t.tokens+t.swapped)+" of true and swapped")
	line("updates in an epoch", c.StepsPerEpoch(), "")
	_, err := io.WriteString(out, report.Align(rows, 0, 2))
	return err
}
