package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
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
	r, err := b.alone(ctx, entrant{name: "quickstart", steps: lines, command: []string{b.binary, "sft", "quickstart", "device=cpu",
		"output_dir=" + outDir,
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

// growth reports how the CPU time of heed inspect, with the regulariser, grows with ten times the input. It should be ten times or less.
func (b *bench) growth(ctx context.Context, table io.Writer) error {
	fmt.Fprintln(table, "CPU seconds of heed inspect, with the regulariser")
	fmt.Fprintln(table, "input\tsize\tseconds\tten times the size\tratio")
	for _, c := range []struct {
		name string
		size int
		rows func(size int) []episode
	}{
		{"distinct tasks of 8 words", 2000, func(n int) []episode { return madeUp(n, 8, 1) }},
		{"distinct tasks of 60 words", 500, func(n int) []episode { return madeUp(n, 60, 1) }},
		{"steps in each of 4 episodes", 240, func(n int) []episode { return madeUp(4, 8, n) }},
	} {
		var seconds [2]float64
		for i, size := range []int{c.size, 10 * c.size} {
			path, err := writeRows(b, c.rows(size)...)
			if err != nil {
				return err
			}
			cmd := exec.CommandContext(ctx, b.binary, "inspect", "model_name_or_path="+b.model, "dataset_name="+path,
				"task_perturbation.weight=1", "probe.episodes=0")
			if said, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", c.name, err, said)
			}
			seconds[i] = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
		}
		fmt.Fprintf(table, "%s\t%d\t%.2f\t%.2f\t%.1f\n", c.name, c.size, seconds[0], seconds[1], seconds[1]/seconds[0])
	}
	return nil
}

// madeUp returns n episodes of so many steps. Each has its own task, drawn from few words so that tasks have much in common.
func madeUp(n, wordsInTask, steps int) []episode {
	const vocabulary = 300
	random := rand.New(rand.NewPCG(1, 2))
	words := func(count int) string {
		drawn := make([]string, count)
		for i := range drawn {
			w := random.IntN(vocabulary)
			drawn[i] = fmt.Sprintf("%co%cer", 'b'+w%20, 'b'+w/20)
		}
		return strings.Join(drawn, " ")
	}
	episodes := make([]episode, n)
	for i := range episodes {
		e := &episodes[i]
		e.Task = words(wordsInTask)
		for observation := e.Task; len(e.Messages) < 2*steps; observation = "You see " + words(3) + "." {
			e.Messages = append(e.Messages, message{"user", observation}, message{"assistant", "take " + words(1)})
		}
	}
	return episodes
}
