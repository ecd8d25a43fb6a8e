package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// Checkpoints writes what was measured at each checkpoint of a run.
func Checkpoints(w io.Writer, lines []run.Line) {
	attentionTable(w, "Attention by region, %", "", lines)
	attentionTable(w, "\nAttention by region on held-out episodes, %", "holdout/", lines)
	if slices.ContainsFunc(lines, func(line run.Line) bool { return line.Has("probe/nll") }) {
		fmt.Fprintln(w, "The first token also counts in its region, and nll is the loss. "+
			"A model can follow its task with little attention on it, so trust the probes first.")
	}
	probeTable(w, lines)
	successTable(w, lines)
}

// attentionTable has a row for each line that holds the probe set's keys under prefix.
func attentionTable(w io.Writer, title, prefix string, lines []run.Line) {
	var rows [][]string
	columns, header := []string{"task", "task_uniform"}, []string{"step", "task", "95% interval", "task if even"}
	for _, region := range []data.Region{data.Style, data.Actions, data.Observation, data.History, data.Other} {
		columns, header = append(columns, region.String()), append(header, region.Label())
	}
	columns, header = append(columns, "sink"), append(header, "first token", "nll", "n")
	for _, line := range lines {
		if _, measured := line.Numbers[prefix+"probe/nll"]; !measured {
			continue
		}
		row := []string{fmt.Sprint(line.Step)}
		for _, column := range columns {
			row = append(row, number("%.2f", line, prefix+"attention/"+column, 100))
		}
		row = slices.Insert(row, 2, interval("%.2f", line, prefix+"attention/task", 100))
		rows = append(rows, append(row, number("%.4f", line, prefix+"probe/nll", 1), count(line, prefix+"attention/task_n")))
	}
	Table(w, title, header, rows)
}

// Heads writes the attention on the task at a step, given by layer and then by head.
func Heads(w io.Writer, step int, layers [][]float64) {
	var header []string
	var rows [][]string
	for l, heads := range layers {
		row := []string{fmt.Sprint(l)}
		header = []string{"layer"}
		for h, mass := range heads {
			header, row = append(header, fmt.Sprint("head ", h)), append(row, fmt.Sprintf("%.2f", 100*mass))
		}
		rows = append(rows, row)
	}
	Table(w, fmt.Sprintf("\nAttention on the task at step %d, %%", step), header, rows)
}

// probeTable has each figure of the probes at each step that has it, and says why a probe has none.
func probeTable(w io.Writer, lines []run.Line) {
	var rows [][]string
	var meanings, notes []string
	for _, p := range probe.All() {
		name, prefix := p.Name, "probe/"+p.Name+"/"
		for _, f := range append(p.Figures, probe.Figure{Name: "cut_off"}) {
			figure, format, scale := f.Name, "%.1f", 100.0
			switch f.Unit {
			case probe.Nats:
				format, scale = "%+.3f", 1
			case probe.Cosine:
				format, scale = "%.3f", 1
			}
			for _, line := range lines {
				key := prefix + figure
				if !line.Has(key+"_n") || figure == "cut_off" && line.Numbers[key] == 0 {
					continue
				}
				rows = append(rows, []string{name + "/" + figure, fmt.Sprint(line.Step), number(format, line, key, scale),
					interval(format, line, key, scale), count(line, key+"_n"), count(line, prefix+"episodes"), acting(line, prefix),
					cmp.Or(line.Texts[prefix+"judge"], "-")})
				if f.Label != "" {
					meanings = append(meanings, name+"/"+figure+": "+f.Label+"."+f.Better.Advice())
				}
			}
		}
		for _, line := range lines {
			if n := int(line.Numbers[prefix+"unanswered"]); n > 0 {
				notes = append(notes, fmt.Sprintf("The %s probe leaves out %s that the endpoint would not answer.", name,
					ui.Plural(n, "case")))
			}
			if why, ok := line.Texts[prefix+"skipped"]; ok {
				notes = append(notes, ui.SafeText(fmt.Sprintf("The %s probe has no cases: %s.", name, why)))
			}
		}
	}
	Table(w, "\nProbes, with shares in %", []string{"probe", "step", "value", "95% interval", "n", "episodes", "acting", "judge"}, rows)
	if slices.ContainsFunc(rows, func(row []string) bool { return row[0] == "corrupted/baseline" }) {
		notes = append(notes, "corrupted/baseline is the control: how often the true task gets the recorded action. "+
			"Where it is low, corrupted/hit says little.")
	}
	if slices.ContainsFunc(rows, func(row []string) bool { return strings.HasSuffix(row[0], "/cut_off") }) {
		notes = append(notes, "cut_off: a response ran into eval.max_completion_length, so its action may be missing. "+
			"Where that is common, the other figures say little.")
	}
	if len(lines) > 0 {
		notes = append(notes, reviewNotes(lines[len(lines)-1])...)
	}
	if notes = append(meanings, notes...); len(notes) > 0 {
		fmt.Fprintln(w, "\n"+strings.Join(slices.Compact(notes), "\n"))
	}
}

// reviewNotes say which models read the corrupted-task probe's responses, and how to read their figures.
func reviewNotes(line run.Line) (notes []string) {
	const prefix = "probe/corrupted/"
	if judge := line.Texts[prefix+"judged_by"]; judge != "" {
		notes = append(notes, "corrupted/judged_*: does a hit pursue the original task? Shares of the hits, model-labelled by "+
			ui.SafeText(judge)+". Without hits there are none.")
	}
	if embedder := line.Texts[prefix+"embedded_by"]; embedder != "" {
		notes = append(notes, "corrupted/similarity: the cosine, by "+ui.SafeText(embedder)+", of a response's opening \"Task:\" line "+
			"and the original task. Above shown_similarity, the model puts back what was taken out. Without such lines there is none.")
	}
	return notes
}

// guideOf is the guidance that a line records under prefix.
func guideOf(line run.Line, prefix string) agent.Guide {
	return agent.Labelled(prefix, func(key string) float64 { return line.Numbers[key] })
}

// acting names the way of acting that a line records under prefix.
func acting(line run.Line, prefix string) string {
	way := guideOf(line, prefix).Way(line.Texts[prefix+"decoding"], line.Numbers[prefix+"temperature"])
	if n, chosen := line.Number(prefix + "candidates"); chosen {
		way += fmt.Sprintf(", best of %.0f by %s", n, line.Texts[prefix+"scorer"])
	}
	return way
}
