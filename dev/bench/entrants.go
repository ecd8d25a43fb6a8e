package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/cpu"

	"github.com/heed/heed/internal/hub"
)

const (
	plainJob = "dev/bench/job.yaml"
	outDir   = "{output}" // in a command, the folder for its results
)

// An entrant is a command to measure.
type entrant struct {
	name    string
	command []string
	env     []string
	steps   int // it is stopped once it has logged so many; 0 lets it end
}

// trainer is heed sft or heed grpo. It is given a step more than is wanted, so that no checkpoint is timed.
func (b *bench) trainer(name, method, config string, steps int, settings ...string) entrant {
	return entrant{name: name, steps: steps, command: slices.Concat([]string{b.binary, method, config, "device=cpu"}, b.training(steps),
		settings)}
}

func (b *bench) training(steps int) []string {
	return []string{"model_name_or_path=" + b.model, "output_dir=" + outDir, fmt.Sprint("max_steps=", steps+1)}
}

// trl is the same job in TRL.
func (b *bench) trl(name, method string, steps int, settings ...string) entrant {
	e := b.peer(name, method, slices.Concat([]string{plainJob}, b.training(steps), settings)...)
	e.steps = steps
	return e
}

func (b *bench) peer(name, script string, settings ...string) entrant {
	return entrant{
		name: name,
		command: slices.Concat([]string{b.python, "dev/bench/peers/" + script + ".py", "model_name_or_path=" + b.model, "output_dir=" +
			outDir}, settings),
		// heed tunes glibc's allocator itself; the peer gets the same from outside.
		env: []string{"MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=68719476736", "MALLOC_ARENA_MAX=1"},
	}
}

// A precision has a name, and the setting that chooses it.
type precision struct {
	name, setting string
	tolerance     float64 // between heed's figures and a peer's
}

// precisions leaves out bf16 where the CPU would only emulate it.
func precisions() []precision {
	all := []precision{{"float32", "bf16=false", 0.001}}
	if cpu.X86.HasAVX512BF16 || cpu.X86.HasAMXBF16 {
		all = append(all, precision{"bf16", "bf16=true", 0.02})
	}
	return all
}

// pairs races heed and a peer in each precision. Their results alternate, the peer's first.
func (b *bench) pairs(ctx context.Context, pair func(precision) (peer, heed entrant)) (results []*result, _ error) {
	for _, p := range precisions() {
		peer, heed := pair(p)
		peer.name, heed.name = peer.name+" "+p.name, heed.name+" "+p.name
		both, err := b.race(ctx, peer, heed)
		if err != nil {
			return nil, err
		}
		results = append(results, both...)
	}
	return results, nil
}

func download(ctx context.Context, model string) error {
	_, _, err := hub.Resolve(ctx, model, hub.Options{Notify: func(text string) { fmt.Fprintln(os.Stderr, text) }})
	return err
}

// installPeers keeps a virtual environment in the user's cache.
func (b *bench) installPeers(ctx context.Context, requirements []string) error {
	cache, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	venv := filepath.Join(cache, "heed-bench", "venv")
	b.python = filepath.Join(venv, "bin", "python")
	fmt.Fprintln(os.Stderr, "installing the peers into", venv)
	for _, command := range [][]string{
		{"python3", "-m", "venv", venv},
		{b.python, "-m", "pip", "install", "uv==0.13.15"},
		append([]string{b.python, "-m", "uv", "pip", "install", "--system-certs", "--python", b.python}, requirements...),
	} {
		if _, err := output(ctx, command...); err != nil {
			return err
		}
	}
	return nil
}
