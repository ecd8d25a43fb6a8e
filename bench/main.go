// Bench measures heed's command line on real episodes: its speed beside TRL's,
// its memory, and how soon it starts.
//
// Run it from the repository's root, on an idle Linux machine:
//
//	go run ./bench [flags] [speed|memory|flat|start]...
//
// With no scenario it runs all four. Results go to standard output.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"text/tabwriter"
)

// A bench holds what the scenarios share. Where steps, rounds or batch is 0,
// each scenario has its own default.
type bench struct {
	data, model, python  string
	steps, rounds, batch int
	scratch, binary      string
}

// A scenario writes a table, with tabs between its columns.
type scenario func(ctx context.Context, table io.Writer) error

func main() {
	var b bench
	flag.StringVar(&b.data, "data", "../shared/data/alfworld/expert_train.parquet", "Parquet `file` with messages and task columns")
	flag.StringVar(&b.model, "model", "HuggingFaceTB/SmolLM2-135M-Instruct", "hub name or folder")
	flag.StringVar(&b.python, "python", cmp.Or(os.Getenv("HEED_PYTHON"), "python3"), "a Python that has .ci/requirements.txt")
	flag.IntVar(&b.steps, "steps", 0, "steps a run (default: speed 4, memory 2, flat 200)")
	flag.IntVar(&b.rounds, "rounds", 0, "runs of each trainer (default: speed 2, start 3)")
	flag.IntVar(&b.batch, "batch", 0, "episodes a step (default: speed 4, memory 2, flat 1)")
	flag.Parse()

	names := flag.Args()
	if len(names) == 0 {
		names = []string{"speed", "memory", "flat", "start"}
	}
	if err := b.run(names); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(names []string) (err error) {
	scenarios := map[string]scenario{"speed": b.speed, "memory": b.memory, "flat": b.flat, "start": b.start}
	for _, name := range names {
		if scenarios[name] == nil {
			return fmt.Errorf("no scenario %q: choose speed, memory, flat or start, after any flags", name)
		}
	}
	if min(b.steps, b.rounds, b.batch) < 0 {
		return fmt.Errorf("-steps, -rounds and -batch can't be negative")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	if b.scratch, err = os.MkdirTemp("", "heed-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	b.binary = filepath.Join(b.scratch, "heed")
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", b.binary, "./cmd/heed").CombinedOutput(); err != nil {
		return fmt.Errorf("building heed (run this from the repository's root): %w\n%s", err, out)
	}

	fmt.Printf("%s on %d cores\n", b.model, runtime.NumCPU())
	for _, name := range names {
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
		fmt.Fprintf(table, "\n%s: ", name)
		err := scenarios[name](ctx, table)
		table.Flush()
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
