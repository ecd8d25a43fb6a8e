package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/ui"
)

const (
	shownEpisodes = 3
	shownLines    = 14 // at each end of a sequence
)

func wantsColour(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// showEpisodes prints the first few training rows: the first and last sequence of each.
func showEpisodes(out io.Writer, rows int, example func(int) (corpus.Example, error), tok *tokenizer.Tokenizer, colour,
	filtered bool) error {
	fmt.Fprint(out, "Marks show what is trained, and the regions of the prompt at the last response:")
	for _, name := range []string{"trained", "task", "tools", "system prompt", "observation", "history"} {
		sample := "..."
		if colour {
			sample = name
		}
		fmt.Fprint(out, " ", highlight(name, sample, colour))
	}
	fmt.Fprint(out, "\n\n")

	var shown []corpus.Example
	for i := range min(shownEpisodes, rows) {
		e, err := example(i)
		if err != nil {
			return err
		}
		if shown = append(shown, e); e.Relabelled != nil && !e.Relabelled.Twin { // a twin is all but its row's swap
			shown = append(shown, *e.Relabelled)
		}
	}
	for _, e := range shown {
		fmt.Fprintf(out, "== %s\ntask: %s\nswap: %s\n", ui.SafeText(e.Where), oneLine(e.Task), oneLine(e.Swap))
		if e.Changes != nil {
			fmt.Fprintf(out, "augmentation: %s\n", strings.Join(e.Changes, ", "))
		}
		if e.Pair != nil {
			fmt.Fprintf(out, "CoIN pairs step %d with: %s\n", e.Pair[0].Steps[0].Index, oneLine(e.Paraphrase))
		}
		if filtered {
			fmt.Fprintf(out, "hinge: %s\n", hingeSteps(e))
		}
		if e.Relabelled != nil && e.Relabelled.True[len(e.Relabelled.True)-1].Steps[0].Tie {
			fmt.Fprintf(out, "tie: both tools are trained to be equally likely when the task is only: %s\n", oneLine(e.Contrast.Neutral))
		}
		for _, n := range slices.Compact([]int{0, len(e.True) - 1}) {
			s, steps := e.True[n], stepsOf(e.True[n])
			fmt.Fprintf(out, "-- sequence %d of %d: %d tokens, with assistant turns %d to %d trained\n",
				n+1, len(e.True), len(s.IDs), steps[0], steps[len(steps)-1])
			fmt.Fprintln(out, strings.Join(abridged(highlighted(s, tok, colour)), "\n"))
		}
		fmt.Fprintln(out)
	}
	return nil
}

// hingeSteps names the steps that have the hinge, counted from 0 as the probes and the files count them.
func hingeSteps(e corpus.Example) string {
	var numbers []string
	for _, index := range stepsOf(e.Swapped...) {
		numbers = append(numbers, strconv.Itoa(index))
	}
	if numbers == nil {
		return "at no step"
	}
	if c := e.Contrast; c != nil {
		text := fmt.Sprintf("at step %s, where the row has %s, and the swap's own episode %s", numbers[0], oneLine(ui.Clip(c.Own, 120)),
			oneLine(ui.Clip(c.Action, 120)))
		if e.Relabelled != nil && e.Relabelled.Twin {
			text += ", which is trained under the swap"
		}
		return text
	}
	return "where the swap makes the action wrong, at step " + strings.Join(numbers, ", ")
}

func oneLine(task string) string {
	switch task {
	case "":
		return "(none)"
	case data.Removal:
		return "(the task is removed)"
	}
	return strings.ReplaceAll(ui.SafeText(task), "\n", `\n`)
}

// highlighted returns a sequence's lines of text, with each run of tokens marked by what it is.
func highlighted(s *data.Sequence, tok *tokenizer.Tokenizer, colour bool) []string {
	regions, trained := lastView(s)
	name := func(i int) string {
		if trained[i] == 1 {
			return "trained"
		}
		return regions[i].Label()
	}
	var text strings.Builder
	for start, end := 0, 0; start < len(s.IDs); start = end {
		for end < len(s.IDs) && name(end) == name(start) {
			end++
		}
		// Marks close at each line's end, so that lines can be left out.
		for i, line := range strings.Split(ui.SafeText(tok.Decode(s.IDs[start:end])), "\n") {
			if i > 0 {
				text.WriteByte('\n')
			}
			text.WriteString(highlight(name(start), line, colour))
		}
	}
	return strings.Split(strings.TrimRight(text.String(), "\n"), "\n")
}

func highlight(name, text string, colour bool) string {
	styles := map[string]string{
		"trained": "1;4;32", "task": "1;7;33", "tools": "35", "system prompt": "34", "observation": "36", "history": "0", "other": "2",
	}
	switch {
	case text == "" || !colour && name == "other":
		return text
	case colour:
		return "\x1b[" + styles[name] + "m" + text + "\x1b[0m"
	}
	return "[" + name + "|" + text + "]"
}

func abridged(lines []string) []string {
	hidden := len(lines) - 2*shownLines
	if hidden < 2 {
		return lines
	}
	return slices.Concat(lines[:shownLines], []string{fmt.Sprintf("   (%d more lines)", hidden)}, lines[len(lines)-shownLines:])
}
