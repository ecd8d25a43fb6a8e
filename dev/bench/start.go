package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
)

// start reports how long a user waits for a shipped recipe, on its whole data set.
func (b *bench) start(ctx context.Context, table io.Writer) error {
	fmt.Fprintln(table, "seconds from the command, with the probe off; median (range)")
	fmt.Fprintln(table, "recipe\ttraining begins\tstep 1 is logged")
	for _, recipe := range [][]string{{"alfworld-sft", "model_name_or_path=" + b.model, "dataset_name=" + b.data}, {"quickstart"}} {
		e := entrant{name: recipe[0], steps: 1, command: append([]string{b.binary, "sft", "device=cpu", "output_dir=" + outDir,
			"probe.episodes=0", "logging_steps=1"}, recipe...)}
		var began, first sample
		for range cmp.Or(b.rounds, 3) {
			r, err := b.alone(ctx, e)
			if err != nil {
				return err
			}
			began, first = append(began, r.began.Seconds()), append(first, r.steps[0].logged.Seconds())
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", e.name, began.summary(1), first.summary(1))
	}
	return nil
}
