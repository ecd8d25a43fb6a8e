package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/ui"
)

// printFailures prints how far one evaluation's games got, and how the lost ones failed.
func printFailures(out io.Writer, line map[string]any) {
	groups := slices.Concat(evalGroups(line, false), evalGroups(line, true))
	printShares(out, "\nStages reached, % of the games whose task has them", line, groups, "stage/", play.StageNames())
	for _, g := range evalSplits(line) {
		if n, _ := line[g.prefix+"unstaged"].(float64); n > 0 {
			fmt.Fprintf(out, "\n%s: %.0f games have no stages and no expert to mark mistakes. Only ALFWorld's and the house's do, where heed understands the task.\n", ui.SafeText(g.split), n)
		}
	}
	printShares(out, "\nFailures, % of games", line, groups, "failure/", play.FailureNames())
}

// printShares leaves out the columns that are 0 or absent throughout, and the rows that have none.
func printShares(out io.Writer, title string, line map[string]any, groups []evalGroup, family string, names []string) {
	names = slices.DeleteFunc(names, func(name string) bool {
		return !slices.ContainsFunc(groups, func(g evalGroup) bool {
			share, _ := line[g.prefix+family+name].(float64)
			return share > 0 || line[g.prefix+family+name+"_n"] != nil
		})
	})
	var rows [][]string
	for _, g := range groups {
		var shares []string
		for _, name := range names {
			shares = append(shares, number("%.1f", line[g.prefix+family+name], 100))
		}
		if slices.ContainsFunc(shares, func(share string) bool { return share != "-" }) {
			rows = append(rows, append([]string{ui.SafeText(g.split), ui.SafeText(g.tasks)}, shares...))
		}
	}
	printTable(out, title, append([]string{"split", "tasks"}, names...), rows)
}

func evalSplits(line map[string]any) []evalGroup {
	return slices.DeleteFunc(evalGroups(line, false), func(g evalGroup) bool { return g.tasks != allTasks })
}

// printMistakes prints how well the model's confidence finds the expert's mark, and what going back won and lost.
func printMistakes(out io.Writer, line map[string]any) {
	var marks, tries [][]string
	for _, g := range evalSplits(line) {
		if key := g.prefix + "mistake/agree"; line[key] != nil {
			marks = append(marks, []string{ui.SafeText(g.split), number("%.0f", line[key+"_n"], 1), number("%.1f", line[key], 100),
				interval("%.1f", line, key, 100), number("%.1f", line[g.prefix+"mistake/chance"], 100)})
		}
		for _, locator := range eval.LocatorNames() {
			prefix := g.prefix + "backtrack/" + locator + "/"
			count := func(name string) string { return number("%.0f", line[prefix+name], 1) }
			if line[prefix+"success"] != nil {
				tries = append(tries, []string{ui.SafeText(g.split), locator, count("rescued") + " of " + count("rescued_n"), count("spoiled") + " of " + count("spoiled_n"),
					count("unchanged"), count("lost"), number("%.1f", line[prefix+"success"], 100), number("%.1f", line[prefix+"success_either"], 100)})
			}
		}
	}
	printTable(out, "\nFirst mistakes: lost games in which the model's first doubt is at the step that the expert marks",
		[]string{"split", "games", "agree %", "95% interval", "chance %"}, marks)
	printTable(out, "\nBacktracking: lost games that a second try wins, and won games that it loses",
		[]string{"split", "back to", "rescued", "spoiled", "unchanged", "left out", "won %", "either try %"}, tries)
}

// printChoices prints how much say a scorer had.
func printChoices(out io.Writer, line map[string]any) {
	var rows [][]string
	for _, g := range evalSplits(line) {
		if prefix := g.prefix + "candidates/"; line[prefix+"distinct"] != nil {
			rows = append(rows, []string{ui.SafeText(g.split), number("%.2f", line[prefix+"distinct"], 1), number("%.1f", line[prefix+"overruled"], 100)})
		}
	}
	printTable(out, "\nCandidates", []string{"split", "distinct, a step", "steps overruled %"}, rows)
}
