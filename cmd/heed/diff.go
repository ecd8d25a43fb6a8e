package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model/diff"
	"github.com/heed/heed/internal/model/weights"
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
or a PEFT adapter. C is another model trained from A; its changed weights are then set against B's. See docs/diff.md.`,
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
		if err := checkMaskPath(o.mask); err != nil {
			return ui.Wrong(err)
		}
	}
	sources, err := diffSources(cmd, names)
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
		if err := saveMask(cmd.Context(), d, o.mask); err != nil {
			return fmt.Errorf("writing %s: %w", o.mask, err)
		}
		if notify("Wrote " + o.mask); len(d.LeftOut) > 0 {
			notify(fmt.Sprintf("The mask lacks the %s left out; a job takes it only if its model has no such weight", ui.Plural(len(d.LeftOut), "tensor")))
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

func diffSources(cmd *cobra.Command, names []string) (sources []diff.Source, err error) {
	find := job.Finder{Notify: notifier(cmd)}
	if slices.Contains(names, job.House) {
		i := slices.IndexFunc(names, func(name string) bool { return trainingConfig(name) != "" })
		if i < 0 {
			return nil, ui.Wrong(errors.New(job.House + " is drawn from a run's seed, so compare it with a run, or a checkpoint in one"))
		}
		j, err := configs.Load(trainingConfig(names[i]), nil)
		if err != nil {
			return nil, ui.Wrong(err)
		}
		find.Seed = j.Seed
		find.Notify(fmt.Sprintf("%s is drawn from seed %d, as for %s", job.House, j.Seed, names[i]))
	}
	for _, name := range names {
		folder, err := find.Find(cmd.Context(), name, "main", true)
		if err != nil {
			return nil, err
		}
		source := diff.Source{Name: name, Dir: folder.BaseDir()}
		if folder.Adapter != nil {
			if source.Adapted, err = folder.Open(cmd.Context()); err != nil {
				return nil, err
			}
			find.Notify(fmt.Sprintf("%s is an adapter: taking its base, with the adapter merged in float32", name))
		}
		sources = append(sources, source)
	}
	return sources, nil
}

// checkMaskPath lets only a mask be replaced, since a slip could name a model's weights.
func checkMaskPath(path string) error {
	if old, err := weights.OpenMask(path); err == nil {
		old.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("--mask: %s is there already, and is not a mask; choose another name", path)
	}
	if err := unix.Access(filepath.Dir(path), unix.W_OK|unix.X_OK); err != nil {
		return fmt.Errorf("--mask: can't write in the folder %s: %w", filepath.Dir(path), err)
	}
	return nil
}

func saveMask(ctx context.Context, d *diff.Diff, path string) error {
	file, err := os.Create(files.Aside(path))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(d.WriteMask(ctx, file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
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
			fmt.Fprintf(out, "Not finite in one or both: %s, counted as changed and in no norm. A matrix with any has no rank.\n", ui.Plural(n, "weight"))
		}
		gap = "\n"
	}
	if o := r.Overlap; o != nil {
		var rows [][]string
		for i, u := range r.Updates {
			n := float64(o.Changed[i])
			rows = append(rows, []string{ui.OneLine(u.To), fmt.Sprint(o.Changed[i]), percent(float64(o.Both), n), percent(o.Chance, n), percent(o.ChanceByTensor, n)})
		}
		report.Table(out, "\nOverlap of the weights that moved by more than 1e-5", []string{"model", "changed", "also in the other %", "by chance %", "by chance within tensors %"}, rows)
	}
	if len(r.LeftOut) > 0 {
		fmt.Fprintf(out, "\nLeft out of every figure: %s\n", ui.Plural(len(r.LeftOut), "tensor"))
	}
	for _, left := range r.LeftOut {
		fmt.Fprintln(out, ui.OneLine(fmt.Sprintf("  %s (%s): %s", left.Name, ui.Plural(left.Weights, "weight"), left.Why)))
	}
}
