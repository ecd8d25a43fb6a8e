package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
)

// start reports how long a user waits for the shipped recipe on the whole data set.
func (b *bench) start(ctx context.Context, table io.Writer) error {
	rounds := cmp.Or(b.rounds, 3)
	var announced, first sample
	for range rounds {
		r, err := b.train(ctx, b.heed("heed", recipe), 1, "dataset_name="+b.data, "probe.episodes=0", "logging_steps=1")
		if err != nil {
			return err
		}
		if r.announced == 0 {
			return errors.New(`heed printed no line that starts with "Training"`)
		}
		announced = append(announced, r.announced.Seconds())
		first = append(first, r.steps[0].logged.Seconds())
	}
	fmt.Fprintf(table, "%s with the probe off, %d rounds; median (range)\n", recipe, rounds)
	fmt.Fprintln(table, "until\tseconds")
	fmt.Fprintf(table, "training begins\t%s\n", announced.summary(1))
	fmt.Fprintf(table, "step 1 is logged\t%s\n", first.summary(1))
	return nil
}
