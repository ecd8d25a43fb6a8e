// Command mistakes scores a locator on conversations whose first mistake is known, such as BIG-Bench Mistake's. See docs/measuring.md.
package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/measure/locator"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: go run ./dev/bench/mistakes LOCATOR FILE")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Stdout, os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, name, path string) error {
	notify := func(text string) { fmt.Fprintln(os.Stderr, text) }
	all, err := locator.Read(ctx, []string{path}, notify)
	if err != nil {
		return err
	}
	l, free, err := job.LoadLocator(ctx, configs.Default(), name, notify)
	if err != nil {
		return err
	}
	defer free()

	var marks, forced []eval.Mark
	for _, e := range all {
		if e.Mistake < 0 {
			continue
		}
		chances, err := l.Chances(ctx, "", e.Steps)
		if err != nil {
			return err
		}
		n := len(e.Steps)
		marks = append(marks, eval.Mark{Known: e.Mistake, Found: locator.Likeliest(chances), Steps: n})
		forced = append(forced, eval.Mark{Known: e.Mistake, Found: locator.Likeliest(chances[:n]), Steps: n})
	}
	guesses := eval.Guesses(marks)
	fmt.Fprintf(out, "%d of %d rows have a mistake. A random step hits %.1f%% of them, and the best constant %.1f%%\n", len(marks), len(all),
		100*guesses["mistake/chance"], 100*guesses["mistake/constant"])
	show(out, "as in heed eval", marks)
	show(out, "told that there is a mistake", forced)
	return nil
}

func show(out io.Writer, how string, marks []eval.Mark) {
	m := eval.Agreement(marks)
	figure := func(name string) string {
		key := "mistake/" + name
		return fmt.Sprintf("%.1f (%.1f to %.1f)", 100*m[key], 100*m[key+"_low"], 100*m[key+"_high"])
	}
	fmt.Fprintf(out, "%s: hits %s; less a random step %s; less the best constant %s\n", how, figure("agree"), figure("over_chance"),
		figure("over_constant"))
}
