package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// rows reports what loading costs as a Parquet file grows tenfold, and tenfold again.
func (b *bench) rows(ctx context.Context, table io.Writer) error {
	most := cmp.Or(b.size, 1_000_000)
	if most < 100 {
		return errors.New("-size must be at least 100")
	}
	fmt.Fprintf(table, "until training begins, with the model loaded; episodes are cut to %d steps\n", stepsOfARow)
	fmt.Fprintln(table, "rows\tseconds\tpeak GB")
	for n := most / 100; n <= most; n *= 10 {
		data, err := b.manyRows(n)
		if err != nil {
			return err
		}
		r, err := b.alone(ctx, b.trainer(fmt.Sprint(n, " rows"), "sft", plainJob, 1, "dataset_name="+data, "per_device_train_batch_size=1"))
		if err := errors.Join(err, os.Remove(data)); err != nil {
			return err
		}
		fmt.Fprintf(table, "%d\t%.1f\t%.2f\n", n, r.began.Seconds(), r.loadedGB)
	}
	return nil
}

// manySteps reports time and memory along a run, where a leak or a compile for each new length would show.
// The quick start's model takes enough steps for that in a minute.
func (b *bench) manySteps(ctx context.Context, table io.Writer) error {
	const lines = 100 // of the log
	every := max(cmp.Or(b.steps, 3000)/lines, 1)
	r, err := b.alone(ctx, entrant{name: "quickstart", steps: lines, command: []string{b.binary, "sft", "quickstart", "device=cpu", "output_dir=" + outDir,
		"probe.episodes=0", "save_strategy=no", fmt.Sprint("logging_steps=", every), fmt.Sprint("max_steps=", every*lines+1)}})
	if err != nil {
		return err
	}
	fmt.Fprintln(table, "the quick start, with its regulariser")
	fmt.Fprintln(table, "step\tseconds of training\tresident GB")
	for _, line := range []int{lines / 10, lines / 2, lines} {
		s := r.steps[line-1]
		fmt.Fprintf(table, "%d\t%.1f\t%.3f\n", line*every, (s.logged - r.began).Seconds(), s.residentGB)
	}
	return nil
}
