// Bench measures heed's command line beside TRL, transformers and the official ALFWorld engine, which it installs,
// and beside llama.cpp's server.
//
// Run it from the repository's root, on an idle Linux machine:
//
//	go run ./dev/bench [flags] [scenario]...
//
// With no scenario it runs them all. Results go to standard output.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
)

// A bench holds what the scenarios share.
type bench struct {
	data, games, model, large string
	steps, rounds, size       int // 0 leaves the choice to each scenario

	scratch, binary, python string
}

// A scenario writes a table, with tabs between its columns.
type scenario struct {
	name  string
	run   func(b *bench, ctx context.Context, table io.Writer) error
	peers string // the file of the Python packages that it needs, if any
}

// ALFWorld's engine takes minutes to compile, so it is installed only where it is played.
const trainers, withEngine = ".ci/requirements.txt", "dev/bench/requirements.txt"

var scenarios = []scenario{
	{"sft", (*bench).sft, trainers},
	{"lora", (*bench).lora, trainers},
	{"regulariser", (*bench).regulariser, ""},
	{"grpo", (*bench).grpo, trainers},
	{"eval", (*bench).eval, withEngine},
	{"probe", (*bench).probe, trainers},
	{"serve", (*bench).serve, ""},
	{"memory", (*bench).memory, trainers},
	{"start", (*bench).start, ""},
	{"rows", (*bench).rows, ""},
	{"steps", (*bench).manySteps, ""},
	{"growth", (*bench).growth, ""},
}

func main() {
	var b bench
	flag.StringVar(&b.data, "data", "../shared/data/alfworld/expert_train.parquet", "Parquet `file` with messages, task and task_type columns")
	flag.StringVar(&b.games, "games", "../shared/data/alfworld/valid_unseen.games.tar.xz", "tar `file` of ALFWorld's games")
	flag.StringVar(&b.model, "model", "HuggingFaceTB/SmolLM2-135M-Instruct", "hub name or folder")
	flag.StringVar(&b.large, "large", "HuggingFaceTB/SmolLM2-360M-Instruct", "the larger `model` of the memory scenario")
	flag.IntVar(&b.steps, "steps", 0, "steps of a run, of a game or of a conversation")
	flag.IntVar(&b.rounds, "rounds", 0, "repeats of eval, probe, serve and start")
	flag.IntVar(&b.size, "size", 0, "episodes, games, rows, or tokens of a reply")
	flag.Parse()
	if err := b.run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func choose(names []string) (chosen []scenario, _ error) {
	var known []string
	for _, s := range scenarios {
		known = append(known, s.name)
	}
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("no scenario %q: after any flags, choose among %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, scenarios[i])
	}
	if chosen == nil {
		return scenarios, nil
	}
	return chosen, nil
}

func (b *bench) run(names []string) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	if min(b.steps, b.rounds, b.size) < 0 {
		return errors.New("-steps, -rounds and -size can't be negative")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.scratch, err = os.MkdirTemp("", "heed-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if err := b.install(ctx, chosen); err != nil {
		return err
	}

	var failures []error // one doesn't cost the rest of a long run
	for _, s := range chosen {
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
		fmt.Fprintf(table, "\n%s: ", s.name)
		if err := errors.Join(s.run(b, ctx, table), table.Flush()); err != nil {
			fmt.Println("FAILED")
			failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(failures...)
}

// install builds heed, fills the caches so that no download is timed, and describes the machine.
func (b *bench) install(ctx context.Context, chosen []scenario) error {
	b.binary = filepath.Join(b.scratch, "heed")
	if _, err := output(ctx, "go", "build", "-o", b.binary, "./cmd/heed"); err != nil {
		return fmt.Errorf("run this from the repository's root: %w", err)
	}
	machine, err := output(ctx, b.binary, "doctor", "--device", "cpu")
	if err != nil {
		return err
	}
	for line := range strings.Lines(machine) {
		if strings.HasPrefix(line, "CPU") || strings.HasPrefix(line, "kernels") {
			fmt.Print(line)
		}
	}
	var requirements []string
	for _, s := range chosen {
		if s.peers != "" {
			requirements = append(requirements, "-r", s.peers)
		}
	}
	if err := download(ctx, b.model); err != nil || requirements == nil {
		return err
	}
	return b.installPeers(ctx, requirements)
}

// output runs a command that is not timed.
func output(ctx context.Context, command ...string) (string, error) {
	var said strings.Builder
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, &said)
	}
	return string(out), nil
}
