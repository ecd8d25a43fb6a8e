package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/heed/heed/internal/measure/probenames"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/ui"
)

// printAttention prints a row for each line of metrics that holds a probe's keys under prefix, and nothing if none does.
func printAttention(out io.Writer, title, prefix string, lines []map[string]any) {
	var rows [][]string
	columns := []string{"task", "task_uniform", "actions", "style", "observation", "history", "other", "sink"}
	for _, line := range lines {
		if _, measured := line[prefix+"probe/nll"]; !measured {
			continue
		}
		row := []string{number("%.0f", line["step"], 1)}
		for _, column := range columns {
			row = append(row, number("%.2f", line[prefix+"attention/"+column], 100))
		}
		row = slices.Insert(row, 2, interval("%.2f", line, prefix+"attention/task", 100))
		rows = append(rows, append(row, number("%.4f", line[prefix+"probe/nll"], 1), number("%.0f", line[prefix+"attention/task_n"], 1)))
	}
	printTable(out, title, slices.Concat([]string{"step", "task", "95% interval"}, columns[1:], []string{"nll", "n"}), rows)
}

func number(format string, value any, scale float64) string {
	if x, ok := value.(float64); ok {
		return fmt.Sprintf(format, x*scale)
	}
	return "-"
}

// printTable prints nothing when there are no rows.
func printTable(out io.Writer, title string, header []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintln(out, title)
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, row := range append([][]string{header}, rows...) {
		fmt.Fprintln(w, strings.Join(row, "\t")+"\t")
	}
	w.Flush()
}

// printHeads prints the task's mass for each layer and head, if the line holds them.
func printHeads(out io.Writer, line map[string]any) {
	heads, _ := line["heads"].(map[string][][]float64)
	var header []string
	var rows [][]string
	for l, values := range heads["attention/task"] {
		row := []string{fmt.Sprint(l)}
		header = []string{"layer"}
		for h, value := range values {
			header, row = append(header, fmt.Sprint("head ", h)), append(row, number("%.2f", value, 100))
		}
		rows = append(rows, row)
	}
	printTable(out, fmt.Sprintf("\nAttention on the task at step %v, %%", line["step"]), header, rows)
}

// printProbes prints each figure of the probes at each step that has it, and says why a probe has none.
func printProbes(out io.Writer, lines []map[string]any) {
	var rows [][]string
	var notes []string
	for _, name := range probenames.All() {
		prefix := "probe/" + name + "/"
		for _, figure := range []string{"same", "same_first", "hit", "inquiry", "follows", "baseline",
			"changed", "control_changed", "nll_change", "control_nll_change", "cut_off"} {
			format, scale := "%.1f", 100.0
			if strings.HasSuffix(figure, "nll_change") {
				format, scale = "%+.3f", 1
			}
			for _, line := range lines {
				key := prefix + figure
				if line[key+"_n"] == nil || figure == "cut_off" && line[key] == 0.0 {
					continue
				}
				judge, _ := line[prefix+"judge"].(string)
				rows = append(rows, []string{name + "/" + figure, number("%.0f", line["step"], 1), number(format, line[key], scale), interval(format, line, key, scale),
					number("%.0f", line[key+"_n"], 1), number("%.0f", line[prefix+"episodes"], 1), acting(line, prefix), ui.SafeText(cmp.Or(judge, "-"))})
			}
		}
		for _, line := range lines {
			if why, ok := line[prefix+"skipped"].(string); ok {
				notes = append(notes, ui.SafeText(fmt.Sprintf("The %s probe has no cases: %s.", name, why)))
			}
		}
	}
	printTable(out, "\nProbes: rates in %, NLL in nats a token. A model that reads its task scores low on replaced/same",
		[]string{"probe", "step", "value", "95% interval", "n", "episodes", "acting", "judge"}, rows)
	if slices.ContainsFunc(rows, func(row []string) bool { return row[0] == "corrupted/baseline" }) {
		notes = append(notes, "corrupted/baseline is the control: how often the true task gets the recorded action. Where it is low, corrupted/hit says little.")
	}
	if slices.ContainsFunc(rows, func(row []string) bool { return strings.HasSuffix(row[0], "/cut_off") }) {
		notes = append(notes, "cut_off: a response ran into eval.max_completion_length, so its action may be missing. Where that is common, the other figures say little.")
	}
	if len(notes) > 0 {
		fmt.Fprintln(out, "\n"+strings.Join(slices.Compact(notes), "\n"))
	}
}

func interval(format string, line map[string]any, key string, scale float64) string {
	if line[key+"_low"] == nil {
		return "-"
	}
	return number(format, line[key+"_low"], scale) + " to " + number(format, line[key+"_high"], scale)
}

// printSuccess prints each split's success at each step that has it.
func printSuccess(out io.Writer, lines []map[string]any) {
	var rows [][]string
	for _, line := range lines {
		for _, row := range successRows(line, false) {
			rows = append(rows, append([]string{number("%.0f", line["step"], 1)}, row...))
		}
	}
	printTable(out, "\nSuccess", append([]string{"step"}, successHeader()...), rows)
}

// printSuccessByType prints one evaluation in full.
func printSuccessByType(out io.Writer, line map[string]any) {
	printTable(out, "Success", successHeader(), successRows(line, false))
	printTable(out, "\nSuccess by task type", successHeader(), successRows(line, true))
}

func successHeader() []string {
	return []string{"split", "tasks", "acting", "games", "won %", "95% interval", "reward", "steps", "invalid %", "skipped", "left out"}
}

// An evalGroup is the games that a line of metrics scores under one prefix.
type evalGroup struct{ split, tasks, prefix string }

const allTasks = "all"

// evalGroups gives each task type of each split, or else each split and its trained and held-out parts.
func evalGroups(line map[string]any, byType bool) (groups []evalGroup) {
	for key := range line {
		prefix, isGroup := strings.CutSuffix(key, "/episodes")
		path, isEval := strings.CutPrefix(prefix, "eval/")
		split, group, _ := strings.Cut(path, "/")
		if group, isType := strings.CutPrefix(group, "type/"); isGroup && isEval && isType == byType {
			groups = append(groups, evalGroup{split, cmp.Or(group, allTasks), prefix + "/"})
		}
	}
	slices.SortFunc(groups, func(a, b evalGroup) int { return cmp.Or(cmp.Compare(a.split, b.split), cmp.Compare(a.tasks, b.tasks)) })
	return groups
}

func successRows(line map[string]any, byType bool) (rows [][]string) {
	for _, g := range evalGroups(line, byType) {
		value := func(format, name string, scale float64) string { return number(format, line[g.prefix+name], scale) }
		rows = append(rows, []string{ui.SafeText(g.split), ui.SafeText(g.tasks), acting(line, "eval/"),
			value("%.0f", "episodes", 1), value("%.1f", "success", 100), value("%.1f", "success_low", 100) + "-" + value("%.1f", "success_high", 100),
			value("%.3f", "reward", 1), value("%.1f", "steps", 1), value("%.1f", "invalid", 100), value("%.0f", "skipped", 1), value("%.0f", "lost", 1)})
	}
	return rows
}

// acting names the way of acting that a line records under prefix.
func acting(line map[string]any, prefix string) string {
	decoding, _ := line[prefix+"decoding"].(string)
	temperature, _ := line[prefix+"temperature"].(float64)
	way := agent.Way(decoding, temperature)
	if n, chosen := line[prefix+"candidates"].(float64); chosen {
		way += fmt.Sprintf(", best of %.0f by %v", n, line[prefix+"scorer"])
	}
	return ui.SafeText(way)
}
