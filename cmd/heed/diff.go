package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model/diff"
	"github.com/heed/heed/internal/report"
	"github.com/heed/heed/internal/ui"
)

type differ struct {
	mask         string
	json, noRank bool
}

func diffCommand() *cobra.Command {
	const short = "Show what training changed: how many weights moved, how far, and at what rank"
	var d differ
	cmd := &cobra.Command{
		Use:   "diff A B [C]",
		Short: short,
		Long: short + `.

A is the model before and B the model after: a folder or a name on the hub, of any architecture; a run (its newest checkpoint);
or a PEFT adapter. C is another model trained from A; its changed weights are then set against B's, beside what chance would give.

A weight counts as changed if it moved by more than 1e-5. Where far more weights are equal in bf16 than are unchanged, an update would
look sparse from rounding alone. "rank" is that of a layer's update, and "rank 90" the fewest directions that hold 90% of its squared norm.

A job with weight_mask=FILE trains only the weights that --mask saved. That saves no time, and can't be combined with LoRA. Nearly every
weight moves in float32, so for the mask that bf16 checkpoints would give, compare two exports made with --dtype bfloat16.
See docs/comparing.md.`,
		Example: "  heed diff runs/quickstart-sft/checkpoint-150 runs/quickstart-grpo --mask changed.safetensors",
		Args: func(cmd *cobra.Command, names []string) error {
			if len(names) < 2 || len(names) > 3 {
				return fmt.Errorf("name two models or three, not %d\nUsage: %s", len(names), cmd.UseLine())
			}
			return nil
		},
		RunE: d.run,
	}
	cmd.Flags().StringVar(&d.mask, "mask", "", "save which weights changed from A to B in `FILE`, for a job's weight_mask")
	cmd.Flags().BoolVar(&d.json, "json", false, "print one JSON object, which has each tensor's figures too")
	cmd.Flags().BoolVar(&d.noRank, "no-rank", false, "leave out the ranks, which take most of the time")
	return cmd
}

func (o *differ) run(cmd *cobra.Command, names []string) error {
	if o.mask != "" {
		if err := diff.CheckMaskPath(o.mask); err != nil {
			return ui.Wrong(fmt.Errorf("--mask: %w", err))
		}
	}
	sources, err := job.DiffSources(cmd.Context(), names, notifier(cmd))
	if err != nil {
		return err
	}
	d, err := diff.Open(sources)
	if err != nil {
		return ui.Wrong(err)
	}
	defer d.Close()
	notify := notifier(cmd)
	for _, note := range d.Notes {
		notify(note)
	}
	if o.mask != "" {
		if err := files.WriteWith(o.mask, func(w io.Writer) error { return d.WriteMask(cmd.Context(), w) }); err != nil {
			return fmt.Errorf("writing %s: %w", o.mask, err)
		}
		if notify("Wrote " + o.mask); len(d.LeftOut) > 0 {
			notify(fmt.Sprintf("The mask lacks the %s left out; a job takes it only if its model has no such weight",
				ui.Plural(len(d.LeftOut), "tensor")))
		}
	}
	said := time.Now()
	measured, err := d.Measure(cmd.Context(), !o.noRank, func(done, total int) {
		if time.Since(said) > 30*time.Second {
			notify(fmt.Sprintf("%d of %d tensors", done, total))
			said = time.Now()
		}
	})
	if err != nil {
		return err
	}
	if o.json {
		return files.NewEncoder(cmd.OutOrStdout()).Encode(measured)
	}
	printDiff(cmd.OutOrStdout(), measured)
	return nil
}

func percent(part, whole float64) string {
	if whole == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f", 100*part/whole)
}

func printDiff(out io.Writer, r *diff.Report) {
	gap := ""
	for _, u := range r.Updates {
		var rows [][]string
		for _, f := range append(u.Layers, u.Total) {
			share := func(n int) string { return percent(float64(n), float64(f.Weights)) }
			row := []string{ui.OneLine(f.Name), fmt.Sprint(f.Weights), share(f.Equal), share(f.Unchanged), share(f.UnchangedBF16),
				fmt.Sprintf("%.4g", f.Norm), percent(f.Norm, f.BaseNorm), "-", "-"}
			if f.FullRank > 0 {
				row[7], row[8] = fmt.Sprint(f.Rank, "/", f.FullRank), fmt.Sprint(f.Rank90)
			}
			rows = append(rows, row)
		}
		report.Table(out, gap+ui.OneLine("From "+r.From+" to "+u.To),
			[]string{"layer", "weights", "equal %", "within 1e-5 %", "equal in bf16 %", "norm", "% of A's", "rank", "rank 90"}, rows)
		if n := u.Total.NotFinite; n > 0 {
			fmt.Fprintf(out, "Not finite in one or both: %s, counted as changed and in no norm. A matrix with any has no rank.\n",
				ui.Plural(n, "weight"))
		}
		gap = "\n"
	}
	if o := r.Overlap; o != nil {
		var rows [][]string
		for i, u := range r.Updates {
			n := float64(o.Changed[i])
			rows = append(rows, []string{ui.OneLine(u.To), fmt.Sprint(o.Changed[i]), percent(float64(o.Both), n), percent(o.Chance, n),
				percent(o.ChanceByTensor, n)})
		}
		report.Table(out, "\nOverlap of the weights that moved by more than 1e-5",
			[]string{"model", "changed", "also in the other %", "by chance %", "by chance within tensors %"}, rows)
	}
	if len(r.LeftOut) > 0 {
		fmt.Fprintf(out, "\nLeft out of every figure: %s\n", ui.Plural(len(r.LeftOut), "tensor"))
	}
	for _, left := range r.LeftOut {
		fmt.Fprintln(out, ui.OneLine(fmt.Sprintf("  %s (%s): %s", left.Name, ui.Plural(left.Weights, "weight"), left.Why)))
	}
}
