package render

import (
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/data"
)

// A part is a stretch of a turn's content that has one label.
type part struct {
	text  string
	label data.Label
}

// ellipsis stands where text was cut from an observation.
const ellipsis = " ... "

// parts splits a turn's content by label, puts an ellipsis for each cut and nothing for what is omitted, and
// puts swap in place of the task unless it is empty. Text that is nothing in particular gets the label base.
func parts(e *data.Episode, t *data.Turn, base data.Label, cuts, omitted []data.Extent, swap string) []part {
	const cutLabel, omittedLabel = data.TemplateLabel + 1, data.TemplateLabel + 2
	labels := slices.Repeat([]data.Label{base}, len(t.Content))
	paint := func(l data.Label, extents []data.Extent) {
		for _, x := range extents {
			for i := x.Start; i < x.End; i++ {
				labels[i] = l
			}
		}
	}
	if base == data.ObservationLabel {
		paint(data.StyleLabel, instructions(t.Content))
		paint(data.ListLabel, actionLists(t.Content))
	}
	paint(cutLabel, cuts)
	paint(data.TaskLabel, t.Tasks)
	paint(omittedLabel, omitted)

	var parts []part
	for start, end, tasks := 0, 0, t.Tasks; start < len(labels); start = end {
		for end = start + 1; end < len(labels) && labels[end] == labels[start]; {
			end++
		}
		p := part{t.Content[start:end], labels[start]}
		switch p.label {
		case omittedLabel:
			continue
		case cutLabel:
			p = part{ellipsis, base}
		case data.TaskLabel:
			for tasks[0].End <= start {
				tasks = tasks[1:]
			}
			end = min(end, tasks[0].End)
			p.text = t.Content[start:end]
			if swap != "" {
				p.text = e.Replacement(p.text, t.Content[end:], swap)
			}
		}
		parts = append(parts, p)
	}
	return parts
}

var (
	listHeading = regexp.MustCompile(`(?i)\b(?:admissible|available|valid|possible|legal)[ _](?:actions|commands)\b[^:.\n]{0,60}:\s*`)
	bulletLines = regexp.MustCompile(`^(?:[ \t]*(?:[-*•]|\d+[.)]) [^\n]*\n?)+`)
	instruction = regexp.MustCompile(`(?m)^(?:Now it's your turn.*|.*<(?:action|think)>.*\btags?\b.*|` +
		`.*\b(?i:respond|reply|answer|response|format|output)\b.*<action>.*)$`)
)

// actionLists finds the lists of admissible actions in an observation, without their headings.
func actionLists(content string) []data.Extent {
	// Most observations have none, and the pattern is slow to find that out.
	if lower := strings.ToLower(content); !strings.Contains(lower, "actions") && !strings.Contains(lower, "commands") {
		return nil
	}
	var lists []data.Extent
	for _, heading := range listHeading.FindAllStringIndex(content, -1) {
		start := heading[1]
		ownLine := strings.Contains(content[heading[0]:start], "\n")
		lists = append(lists, data.Trimmed(content, data.Extent{Start: start, End: start + listLength(content[start:], ownLine)}))
	}
	return lists
}

// listLength measures the list that text starts with: to its closing bracket, over its bulleted lines, to
// the end of the heading's line, or else to a blank line.
func listLength(text string, ownLine bool) int {
	if end := closingBracket(text); end > 0 && !strings.HasPrefix(text[end:], ",") {
		return end
	}
	if bullets := bulletLines.FindString(text); bullets != "" {
		return len(bullets)
	}
	length := 0
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == "" || length > 0 && !ownLine {
			break
		}
		length += len(line)
	}
	return length
}

// closingBracket is the end of the bracketed text that text starts with, or 0.
func closingBracket(text string) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '[', '{':
			depth++
		case ']', '}':
			if depth--; depth == 0 {
				return i + 1
			}
		}
		if depth <= 0 {
			break
		}
	}
	return 0
}

// instructions finds the lines of an observation that say how to answer.
func instructions(content string) []data.Extent {
	if !strings.Contains(content, "<action>") && !strings.Contains(content, "<think>") {
		return nil
	}
	var lines []data.Extent
	for _, line := range instruction.FindAllStringIndex(content, -1) {
		lines = append(lines, data.Extent{Start: line[0], End: line[1]})
	}
	return lines
}
