package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// Evaluation writes one evaluation in full.
func Evaluation(w io.Writer, line run.Line) {
	scoreTable(w, line)
	Table(w, "Success", successHeader(), successRows(line, false))
	Table(w, "\nSuccess by task type", successHeader(), successRows(line, true))
	failureTables(w, line)
	mistakeTables(w, line)
	candidateTable(w, line)
}

// scoreTable shows how a model did on a file.
func scoreTable(w io.Writer, line run.Line) {
	var rows [][]string
	add := func(name, format string, scale float64, meaning string) {
		if key := eval.DataPrefix + name; line.Has(key) {
			rows = append(rows, []string{name, number(format, line, key, scale), interval(format, line, key, scale),
				count(line, key+"_n"), meaning})
		}
	}
	add("action", "%.1f%%", 100, "steps with the right action")
	add("tool", "%.1f%%", 100, "calls with the right tool")
	add("reply", "%.1f%%", 100, "prose replies with no call")
	add("episode", "%.1f%%", 100, "episodes with every step right")
	add("reward", "%.3f", 1, "mean reward")
	for _, key := range slices.Sorted(maps.Keys(line.Numbers)) {
		if name, ok := strings.CutPrefix(key, eval.DataPrefix+"rewards/"); ok && line.Has(key+"_n") {
			add("rewards/"+name, "%.3f", 1, "this function's mean, unweighted")
		}
	}
	add("cut_off", "%.1f%%", 100, "responses that ran out of tokens")
	add("unanswered", "%.0f", 1, "prompts left out, as the endpoint would not answer them")
	add("guided", "%.1f%%", 100, "responses whose task has contrasts")
	Table(w, guideOf(line, "eval/").Way("Scores", 0), []string{"figure", "value", "95% interval", "n", "meaning"}, rows, 4)
	if line.Has(eval.DataPrefix + "action_low") {
		fmt.Fprintln(w, "Steps of one episode go together, so an interval can be as wide as if each episode counted once.")
	}
}

// successTable has each split's success at each step that has it.
func successTable(w io.Writer, lines []run.Line) {
	var rows [][]string
	for _, line := range lines {
		for _, row := range successRows(line, false) {
			rows = append(rows, append([]string{fmt.Sprint(line.Step)}, row...))
		}
	}
	Table(w, "\nSuccess", append([]string{"step"}, successHeader()...), rows)
}

func successHeader() []string {
	return []string{"split", "tasks", "acting", "games", "won %", "95% interval", "reward", "steps", "invalid %", "cut off %",
		"skipped", "left out"}
}

func successRows(line run.Line, byType bool) (rows [][]string) {
	for _, g := range evalGroups(line, byType) {
		p := g.prefix
		rows = append(rows, []string{g.split, g.tasks, acting(line, "eval/"), count(line, p+"episodes"),
			share(line, p+"success"), interval("%.1f", line, p+"success", 100),
			number("%.3f", line, p+"reward", 1), number("%.1f", line, p+"steps", 1), share(line, p+"invalid"),
			share(line, p+"cut_off"), count(line, p+"skipped"), count(line, p+"lost")})
	}
	return rows
}

// An evalGroup is the games that a line of metrics scores under one prefix.
type evalGroup struct{ split, tasks, prefix string }

const allTasks = "all"

// evalGroups gives each task type of each split, or else each split and its trained and held-out parts.
func evalGroups(line run.Line, byType bool) (groups []evalGroup) {
	for key := range line.Numbers {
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

func evalSplits(line run.Line) []evalGroup {
	return slices.DeleteFunc(evalGroups(line, false), func(g evalGroup) bool { return g.tasks != allTasks })
}

// failureTables show how far the games got, and how the lost ones failed.
func failureTables(w io.Writer, line run.Line) {
	groups := slices.Concat(evalGroups(line, false), evalGroups(line, true))
	shareTable(w, "\nStages reached, % of the games whose task has them", line, groups, "stage/", play.StageNames())
	for _, g := range evalSplits(line) {
		if n := line.Numbers[g.prefix+"unstaged"]; n > 0 {
			fmt.Fprintf(w, "\n%s: %.0f games have no stages and no expert to mark mistakes. "+
				"Only ALFWorld's and the house's do, where heed understands the task.\n", ui.SafeText(g.split), n)
		}
	}
	shareTable(w, "\nFailures, % of games", line, groups, "failure/", play.FailureNames())
}

// shareTable leaves out the columns that are 0 or absent throughout, and the rows that have none.
func shareTable(w io.Writer, title string, line run.Line, groups []evalGroup, family string, names []string) {
	names = slices.DeleteFunc(names, func(name string) bool {
		return !slices.ContainsFunc(groups, func(g evalGroup) bool {
			return line.Numbers[g.prefix+family+name] > 0 || line.Has(g.prefix+family+name+"_n")
		})
	})
	var rows [][]string
	for _, g := range groups {
		var shares []string
		for _, name := range names {
			shares = append(shares, share(line, g.prefix+family+name))
		}
		if slices.ContainsFunc(shares, func(share string) bool { return share != "-" }) {
			rows = append(rows, append([]string{g.split, g.tasks}, shares...))
		}
	}
	Table(w, title, append([]string{"split", "tasks"}, names...), rows)
}

// mistakeTables show how well guesses and a locator find the expert's marks, and what going back won and lost.
func mistakeTables(w io.Writer, line run.Line) {
	var marks, found, tries [][]string
	outOf := func(key string) string { return count(line, key) + " of " + count(line, key+"_n") }
	points := func(key string) string {
		if !line.Has(key + "_low") {
			return number("%+.1f", line, key, 100)
		}
		return number("%+.1f", line, key, 100) + " (" + interval("%+.1f", line, key, 100) + ")"
	}
	for _, g := range evalSplits(line) {
		p := g.prefix + "mistake/"
		if line.Has(p + "chance") {
			marks = append(marks, []string{g.split, count(line, p+"marked"), share(line, p+"chance"), share(line, p+"constant")})
		}
		if line.Has(p + "located") {
			found = append(found, []string{g.split, count(line, p+"located"), share(line, p+"agree"), interval("%.1f", line, p+"agree", 100),
				points(p + "over_chance"), points(p + "over_constant"), outOf(p + "false_alarms")})
		}
		for _, by := range eval.MarkNames() {
			if p := g.prefix + "backtrack/" + by + "/"; line.Has(p + "success") {
				tries = append(tries, []string{g.split, by, outOf(p + "rescued"), outOf(p + "spoiled"), count(line, p+"unchanged"),
					count(line, p+"lost"), share(line, p+"success"), points(p + "gain"), share(line, p+"success_either")})
			}
		}
	}
	Table(w, "\nFirst mistakes: lost games that the expert marks, and how often a guess hits the mark",
		[]string{"split", "games", "random step %", "best constant %"}, marks)
	Table(w, "\nThe locator: how often it hits those marks, and marks a game that has no mistake",
		[]string{"split", "games marked", "hits %", "95% interval", "over random", "over constant", "false alarms"}, found)
	Table(w, "\nBacktracking: lost games that a second try wins, and won games that it loses",
		[]string{"split", "back to", "rescued", "spoiled", "unchanged", "left out", "won %", "gain (95% interval)", "either try %"}, tries)
}

// candidateTable shows how much say a scorer had.
func candidateTable(w io.Writer, line run.Line) {
	var rows [][]string
	for _, g := range evalSplits(line) {
		if p := g.prefix + "candidates/"; line.Has(p + "distinct") {
			rows = append(rows, []string{g.split, number("%.2f", line, p+"distinct", 1), share(line, p+"overruled")})
		}
	}
	Table(w, "\nCandidates", []string{"split", "distinct, a step", "steps overruled %"}, rows)
}
