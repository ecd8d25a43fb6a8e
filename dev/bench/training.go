package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// timedSteps is how many steps to run, of which all but the first are timed.
func (b *bench) timedSteps(usual int) (int, error) {
	if b.steps == 1 {
		return 0, errors.New("-steps must be at least 2, as the first is not timed")
	}
	return cmp.Or(b.steps, usual), nil
}

func stepTimes(results []*result) (times []sample) {
	for _, r := range results {
		times = append(times, r.seconds())
	}
	return times
}

func (b *bench) sft(ctx context.Context, table io.Writer) error { return b.supervised(ctx, table) }

// lora trains the agent recipe's adapter, which TRL does with PEFT.
func (b *bench) lora(ctx context.Context, table io.Writer) error {
	return b.supervised(ctx, table, "use_peft=true", "lora_target_modules=all-linear")
}

// supervised times plain SFT in TRL and in heed, and sets both against the speed of bare matrix products.
func (b *bench) supervised(ctx context.Context, table io.Writer, settings ...string) error {
	steps, err := b.timedSteps(4)
	if err != nil {
		return err
	}
	batch := cmp.Or(b.size, 16)
	data, err := b.typical(batch)
	if err != nil {
		return err
	}
	before, err := b.matmul(ctx)
	if err != nil {
		return err
	}
	results, err := b.pairs(ctx, func(p precision) (peer, heed entrant) {
		job := append([]string{"dataset_name=" + data, fmt.Sprint("per_device_train_batch_size=", batch), p.setting}, settings...)
		return b.trl("TRL", "sft", steps, job...), b.trainer("heed", "sft", plainJob, steps, job...)
	})
	if err != nil {
		return err
	}
	after, err := b.matmul(ctx)
	if err != nil {
		return err
	}

	first, times, limit := results[0].steps[0], stepTimes(results), sample{before / 1e9, after / 1e9}
	least := first.FLOPs / 1e9 / limit.median()
	fmt.Fprintf(table, "%d episodes and %.0f tokens a step, %d steps timed; median (range)\n", batch, first.Tokens, steps-1)
	fmt.Fprintln(table, "trainer\ttokens/s\tagainst TRL's best\tof the limit\tpeak GB\tlosses")
	for i, r := range results {
		seconds := times[i].median()
		fmt.Fprintf(table, "%s\t%s\t%.2f\t%.0f%%\t%.2f\t%.4f\n", r.name, times[i].over(first.Tokens).summary(0), peersBest(times)/seconds,
			100*least/seconds, r.peakGB, r.each(loss))
	}
	fmt.Fprintf(table, "the limit is %.0f tokens/s: nothing but float32 matrix products, at %s GFLOP/s\n", first.Tokens/least, limit.summary(0))
	// Like is compared with like: a checkpoint's weights are exact in bf16, so rounding hides their first small updates, and a bf16 loss
	// falls later.
	for i, p := range precisions() {
		err = errors.Join(err, results[2*i+1].agree(results[2*i], p.tolerance))
	}
	return err
}

// matmul measures the machine's FLOP/s.
func (b *bench) matmul(ctx context.Context) (float64, error) {
	out, err := output(ctx, b.python, "dev/bench/peers/matmul.py")
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(strings.TrimSpace(out), 64)
}

// regulariser times an epoch of heed plainly, with contrasts and with the paper's loss, at the recipe's rate. A seed gives both the same batches.
func (b *bench) regulariser(ctx context.Context, table io.Writer) error {
	const batch = 2
	steps, err := b.timedSteps(16)
	if err != nil {
		return err
	}
	data, err := b.typical(batch * steps)
	if err != nil {
		return err
	}
	job := []string{"dataset_name=" + data, fmt.Sprint("per_device_train_batch_size=", batch), "learning_rate=1e-4"}
	regularised := func(name string, settings ...string) entrant {
		return b.trainer(name, "sft", plainJob, steps, slices.Concat(job, []string{"task_perturbation.weight=0.3"}, settings)...)
	}
	results, err := b.race(ctx, b.trainer("plain", "sft", plainJob, steps, job...),
		regularised("contrasts", "task_perturbation.swap=contrast"), regularised("the paper's"))
	if err != nil {
		return err
	}
	plain := results[0].seconds()
	fmt.Fprintf(table, "an epoch of %d steps of %d episodes, all but the first timed; median (range)\n", steps, batch)
	fmt.Fprintln(table, "loss\tseconds\tagainst plain\tstep by step\thinges active, %\tpeak GB")
	fmt.Fprintf(table, "plain\t%.1f\t\t\t\t%.2f\n", plain.sum(), results[0].peakGB)
	for _, r := range results[1:] {
		var ratios sample
		for i, seconds := range r.seconds() {
			ratios = append(ratios, seconds/plain[i])
		}
		fmt.Fprintf(table, "%s\t%.1f\t%.2f\t%s\t%s\t%.2f\n", r.name, r.seconds().sum(), r.seconds().sum()/plain.sum(), ratios.summary(2),
			r.each(func(s step) float64 { return 100 * s.Hinges }).summary(0), r.peakGB)
	}
	return nil
}

// grpo times whole steps, rollout included: one prompt, 8 completions of up to 32 tokens, and a KL term.
func (b *bench) grpo(ctx context.Context, table io.Writer) error {
	steps, err := b.timedSteps(6)
	if err != nil {
		return err
	}
	data, err := b.prompt()
	if err != nil {
		return err
	}
	results, err := b.pairs(ctx, func(p precision) (peer, heed entrant) {
		job := []string{"dataset_name=" + data, "per_device_train_batch_size=8", "num_generations=8", "max_completion_length=32",
			"beta=0.01", "learning_rate=0.000001", p.setting}
		return b.trl("TRL", "grpo", steps, job...), b.trainer("heed", "grpo", plainJob, steps,
			append(slices.Clip(job), "reward_funcs=program", fmt.Sprintf("reward.command=[%q, dev/bench/peers/reward.py]", b.python),
				"rollout.format_penalty=0")...)
	})
	if err != nil {
		return err
	}
	times := stepTimes(results)
	fmt.Fprintf(table, "one prompt and 8 completions a step, %d steps timed; median (range)\n", steps-1)
	fmt.Fprintln(table, "trainer\tseconds a step\tagainst TRL's best\ttokens in step 1\ttokens a completion\tpeak GB")
	for i, r := range results {
		fmt.Fprintf(table, "%s\t%s\t%.2f\t%.0f\t%s\t%.2f\n", r.name, times[i].summary(2), peersBest(times)/times[i].median(),
			r.steps[0].Tokens, r.each(func(s step) float64 { return s.Completion }).summary(1), r.peakGB)
	}
	return nil
}
