package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
)

// memory reports heed's peak on the longest episodes, cut into windows of 2,048 tokens.
func (b *bench) memory(ctx context.Context, table io.Writer) error {
	const limit = 2048
	steps, batch := cmp.Or(b.steps, 2), cmp.Or(b.batch, 2)
	data, err := b.oneBatch(batch, longest)
	if err != nil {
		return err
	}
	settings := []string{"dataset_name=" + data, fmt.Sprint("per_device_train_batch_size=", batch), fmt.Sprint("max_length=", limit)}
	lengths, err := b.sequenceLengths(ctx, settings)
	if err != nil {
		return err
	}
	// A window ends with a whole step, so it falls a little short of the limit.
	if len(lengths) == 0 || slices.Max(lengths) < limit*95/100 {
		return fmt.Errorf("the longest episodes give sequences of %d tokens: choose -data with some of %d", lengths, limit)
	}

	fmt.Fprintf(table, "%d steps, each on sequences of %d tokens\n", steps, lengths)
	fmt.Fprintln(table, "trainer\tpeak GB")
	for _, t := range []trainer{
		b.heed("heed plain", plainJob),
		// The margin turns hinges on from the first step, so the swaps get a backward pass too.
		b.heed("heed regularised", plainJob, "task_perturbation.weight=0.3", "task_perturbation.margin=1"),
	} {
		r, err := b.train(ctx, t, steps, settings...)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%.2f\n", t.name, r.peakGB)
	}
	return nil
}

// sequenceLengths asks heed what it would train on.
func (b *bench) sequenceLengths(ctx context.Context, settings []string) (lengths []int, err error) {
	args := append([]string{"inspect", plainJob, "--json", "model_name_or_path=" + b.model}, settings...)
	cmd := exec.CommandContext(ctx, b.binary, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("heed inspect: %w", err)
	}
	for line := range bytes.Lines(out) {
		var sequence struct{ IDs []int32 }
		if err := json.Unmarshal(line, &sequence); err != nil {
			return nil, fmt.Errorf("heed inspect: %w", err)
		}
		lengths = append(lengths, len(sequence.IDs))
	}
	return lengths, nil
}

// flat reports heed's memory along a run on the whole data set, where a leak
// or a compile for each new length would show as growth.
func (b *bench) flat(ctx context.Context, table io.Writer) error {
	steps, batch := cmp.Or(b.steps, 200), cmp.Or(b.batch, 1)
	if steps < 4 {
		return errors.New("-steps must be at least 4, one for each quarter")
	}
	r, err := b.train(ctx, b.heed("heed plain", plainJob), steps, "dataset_name="+b.data, fmt.Sprint("per_device_train_batch_size=", batch))
	if err != nil {
		return err
	}
	fmt.Fprintf(table, "batches of %d, peak %.2f GB; median (range)\n", batch, r.peakGB)
	fmt.Fprintln(table, "steps\tresident GB")
	for quarter := range 4 {
		from, to := quarter*steps/4, (quarter+1)*steps/4
		var resident sample
		for _, s := range r.steps[from:to] {
			resident = append(resident, s.residentGB)
		}
		fmt.Fprintf(table, "%d-%d\t%s\n", from+1, to, resident.summary(2))
	}
	return nil
}
