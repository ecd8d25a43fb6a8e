// Command mistakes scores the locator of `heed eval --mistakes` on reasoning traces whose first wrong step
// people have labelled: the arithmetic of BIG-Bench Mistake. See docs/failures.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play/agent"
)

func main() {
	name := flag.String("model", "HuggingFaceTB/SmolLM2-135M-Instruct", "a model folder, or a name on the hub")
	first := flag.Int("traces", 0, "score only the first so many traces that have a mistake; 0 is all")
	flag.Parse()
	if flag.NArg() != 1 || *first < 0 {
		fmt.Fprintln(os.Stderr, "usage: go run ./dev/bench/mistakes [-model NAME] [-traces N] FILE.jsonl")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Stdout, *name, flag.Arg(0), *first); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, name, path string, first int) error {
	all, err := readTraces(path)
	if err != nil {
		return err
	}
	traces := slices.DeleteFunc(slices.Clone(all), func(t trace) bool { return t.Mistake == nil })
	if len(traces) == 0 {
		return fmt.Errorf("%s: no trace has a mistake_index", path)
	}
	fmt.Fprintf(out, "%d traces, of which %d have a mistake\n", len(all), len(traces))
	if first > 0 {
		traces = traces[:min(first, len(traces))]
	}
	reader, err := load(ctx, name)
	if err != nil {
		return err
	}

	var found eval.Agreement
	marked, labelled := map[int]int{}, map[int]int{}
	for some := range slices.Chunk(traces, 40) {
		var episodes []*env.Episode
		for _, t := range some {
			episodes = append(episodes, t.episode())
		}
		confidence, err := reader.Confidence(ctx, episodes)
		if err != nil {
			return err
		}
		for i, t := range some {
			step := eval.FirstDoubt(confidence[i][len(example.Steps):])
			found.Add(step, *t.Mistake, len(t.Steps))
			marked[step]++
			labelled[*t.Mistake]++
		}
		fmt.Fprintf(os.Stderr, "%.0f of %d scored\n", found.Metrics()["mistake/agree_n"], len(traces))
	}
	m := found.Metrics()
	_, err = fmt.Fprintf(out, "%d scored: the first doubt is at the labelled step in %.1f%% (95%% interval %.1f to %.1f), "+
		"and a random step in %.1f%%\n"+
		"traces by first doubt:   %v\ntraces by labelled step: %v\n", len(traces),
		100*m["mistake/agree"], 100*m["mistake/agree_low"], 100*m["mistake/agree_high"], 100*m["mistake/chance"], marked, labelled)
	return err
}

// load gives the model as an agent, on the CPU and in float32.
func load(ctx context.Context, name string) (*agent.Agent, error) {
	j, notify := configs.Default(), func(text string) { fmt.Fprintln(os.Stderr, text) }
	folder, err := job.Finder{Notify: notify}.Find(ctx, name, j.ModelRevision, true)
	if err != nil {
		return nil, err
	}
	config, tok, err := folder.Text("", "")
	if err != nil {
		return nil, err
	}
	renderer, err := job.NewRenderer(j, tok, config.ContextLength)
	if err != nil {
		return nil, err
	}
	source, err := folder.Open(ctx)
	if err != nil {
		return nil, err
	}
	runtime, err := xla.Open(ctx, xla.Options{Device: "cpu", Notify: notify})
	if err != nil {
		return nil, err
	}
	m, err := source.Load(ctx, runtime.Kernels, model.Options{})
	return job.Agent(j, m, renderer), err
}
