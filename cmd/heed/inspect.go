package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/ui"
)

func inspectCommand() *cobra.Command {
	var asJSON bool
	cmd := jobCommand("inspect CONFIG", "Check a job, and show what it would train on",
		func(cmd *cobra.Command, config *configs.Job) error {
			return inspect(cmd, config, asJSON)
		})
	cmd.Long = cmd.Short + `.

CONFIG and the overrides are those of heed sft or heed grpo. No weights are loaded.
For GRPO it also checks how often the reward ranks a right action above wrong ones: see docs/grpo.md.`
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
	if shortcut := c.Shortcut(); shortcut != nil {
		notify(shortcutWarning(shortcut, config))
	}
	if asJSON {
		return writeSequences(ctx, out, c.Counts().Training, c.Example, filters(config))
	}
	if err := showEpisodes(out, c.Counts().Training, c.Example, j.Tokenizer, wantsColour(out), filters(config)); err != nil {
		return err
	}
	return showCounts(ctx, out, c, config)
}

// filters reports whether only some steps of a row have the hinge.
func filters(config *configs.Job) bool {
	p := config.Perturbation
	return p.Weight > 0 && (p.Counterfactual || p.Swap == "contrast")
}

func shortcutWarning(s *perturb.Shortcut, config *configs.Job) string {
	const named = 4
	var signs []string
	for _, sign := range s.Signs[:min(len(s.Signs), named)] {
		signs = append(signs, fmt.Sprintf("%q is followed by %s in %d of %d", sign.Text, ui.Clip(sign.Action, 60), sign.With, sign.Seen))
	}
	remedy := "task_perturbation.swap=contrast trains against that"
	if p := config.Perturbation; p.Weight > 0 && p.Swap == "contrast" {
		remedy = "This job's contrasts train against that"
	}
	return fmt.Sprintf("warning: a model can act rightly on this data without reading its task. At %d of %d steps where the task decides, "+
		"what the agent observes gives the action away: %s. %s", s.GivenAway, s.Decisions, strings.Join(signs, "; "), remedy)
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
			if err := encoder.Encode(line{e.Row, orNull(e.Task), orNull(e.Swap), s.IDs, trained, names, hinge, e.Changes,
				e.Paraphrase}); err != nil {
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
