package main

import (
	"context"
	"fmt"
	"io"
)

// memory reports the peak of full fine-tuning on one long episode, with activations recomputed.
// A run takes two steps, since only the second has AdamW's moments beside its activations.
func (b *bench) memory(ctx context.Context, table io.Writer) error {
	const steps = 2
	if err := download(ctx, b.large); err != nil {
		return err
	}
	fmt.Fprintln(table, "every weight trained in float32, with activation_checkpointing")
	fmt.Fprintln(table, "trainer\tmodel\ttokens\tpeak GB")
	for _, c := range []struct {
		model  string
		tokens int
		peer   bool
	}{{b.model, 2048, true}, {b.large, 4096, false}} {
		data, length, err := b.long(ctx, c.model, c.tokens)
		if err != nil {
			return err
		}
		job := []string{"model_name_or_path=" + c.model, "dataset_name=" + data, "per_device_train_batch_size=1",
			"activation_checkpointing=true", "bf16=false"}
		entrants := []entrant{b.trainer("heed", "sft", plainJob, steps, job...)}
		if c.peer {
			thrifty := b.trl("TRL, glibc's own settings", "sft", steps, job...)
			thrifty.env = nil // heed's are for speed, and may cost the peer memory
			entrants = append(entrants, b.trl("TRL", "sft", steps, job...), thrifty)
		}
		results, err := b.race(ctx, entrants...)
		if err != nil {
			return err
		}
		for _, r := range results {
			fmt.Fprintf(table, "%s\t%s\t%d\t%.2f\n", r.name, c.model, length, r.peakGB)
			if err := r.agree(results[0], precisions()[0].tolerance); err != nil {
				return err
			}
		}
	}
	return nil
}
