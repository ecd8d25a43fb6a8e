package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// speed times plain SFT in heed and in TRL, which take turns so that a change
// in the machine's load falls on all of them.
func (b *bench) speed(ctx context.Context, table io.Writer) error {
	steps, rounds, batch := cmp.Or(b.steps, 4), cmp.Or(b.rounds, 2), cmp.Or(b.batch, 4)
	if steps < 3 {
		return errors.New("-steps must be at least 3, as the first and the last are not timed")
	}
	data, err := b.oneBatch(batch, typical)
	if err != nil {
		return err
	}
	trlFull := &entrant{trainer: b.trl("TRL float32", "bf16=false")}
	trlHalf := &entrant{trainer: b.trl("TRL bf16", "bf16=true")}
	heedFull := &entrant{trainer: b.heed("heed float32", plainJob, "bf16=false")}
	heedHalf := &entrant{trainer: b.heed("heed bf16", plainJob, "bf16=true")}

	// TRL in float32 is here for its losses, so it runs once.
	turns := append([]*entrant{trlFull}, slices.Repeat([]*entrant{heedFull, trlHalf, heedHalf}, rounds)...)
	for _, e := range turns {
		r, err := b.train(ctx, e.trainer, steps, "dataset_name="+data, fmt.Sprint("per_device_train_batch_size=", batch))
		if err != nil {
			return err
		}
		e.runs = append(e.runs, r)
	}

	best := max(rates(trlFull.runs).median(), rates(trlHalf.runs).median())
	fmt.Fprintf(table, "%d episodes and %.0f tokens a step, %d rounds of %d steps; median (range)\n", batch, trlFull.runs[0].steps[0].Tokens, rounds, steps)
	fmt.Fprintln(table, "trainer\ttokens/s\tratio to TRL's best\tpeak GB\tseconds to step 1\tlosses")
	for _, e := range []*entrant{trlFull, heedFull, trlHalf, heedHalf} {
		var peak, first sample
		for _, r := range e.runs {
			peak = append(peak, r.peakGB)
			first = append(first, r.steps[0].logged.Seconds())
		}
		rate := rates(e.runs)
		fmt.Fprintf(table, "%s\t%s\t%.2f\t%s\t%s\t%.4f\n", e.name, rate.summary(0),
			rate.median()/best, peak.summary(2), first.summary(1), e.runs[0].losses())
	}
	// Like is compared with like: a checkpoint's weights are exact in bf16, so
	// rounding hides their first small updates, and a bf16 loss falls later.
	return errors.Join(heedFull.agree(trlFull, 0.001), heedHalf.agree(trlHalf, 0.02))
}

// An entrant is a trainer and its runs.
type entrant struct {
	trainer
	runs []*result
}

// rates gives the tokens a second from one line of metrics to the next. It leaves out a run's
// first step, which compiles and allocates, and its last, which in heed saves a checkpoint.
func rates(runs []*result) (rate sample) {
	for _, r := range runs {
		for i, s := range r.steps[1 : len(r.steps)-1] {
			rate = append(rate, (s.Tokens-r.steps[i].Tokens)/(s.logged-r.steps[i].logged).Seconds())
		}
	}
	return rate
}

func (r *result) losses() (losses []float64) {
	for _, s := range r.steps {
		losses = append(losses, *s.Loss)
	}
	return losses
}

// agree checks that every run counted the peer's tokens, give or take the line
// break that ends an episode, and had its losses, to a tolerance that is
// relative above 1 and absolute below.
func (e *entrant) agree(peer *entrant, tolerance float64) error {
	for _, r := range e.runs {
		for i, got := range r.steps {
			want := peer.runs[0].steps[i]
			if math.Abs(got.Tokens-want.Tokens) > 0.01*want.Tokens {
				return fmt.Errorf("by step %d %s counted %.0f tokens, and %s %.0f", i+1, e.name, got.Tokens, peer.name, want.Tokens)
			}
			if math.Abs(*got.Loss-*want.Loss) > tolerance*max(1, *want.Loss) {
				return fmt.Errorf("at step %d %s had a loss of %.4f, and %s %.4f", i+1, e.name, *got.Loss, peer.name, *want.Loss)
			}
		}
	}
	return nil
}
