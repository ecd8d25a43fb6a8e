package data

import (
	"regexp"
	"slices"
	"strings"
)

// A part is a stretch of a turn's content that has one label.
type part struct {
	text  string
	label label
}

// ellipsis stands where text was cut from an observation.
const ellipsis = " ... "

// parts splits a turn's content by label, puts an ellipsis for each cut and nothing for what is omitted, and
// puts swap in place of the task unless it is empty. Text that is nothing in particular gets the label base.
func (e *Episode) parts(t *turn, base label, cuts, omitted []extent, swap string) []part {
	const cutLabel, omittedLabel = templateLabel + 1, templateLabel + 2
	labels := slices.Repeat([]label{base}, len(t.content))
	paint := func(l label, extents []extent) {
		for _, x := range extents {
			for i := x.start; i < x.end; i++ {
				labels[i] = l
			}
		}
	}
	if base == observationLabel {
		paint(styleLabel, instructions(t.content))
		paint(listLabel, actionLists(t.content))
	}
	paint(cutLabel, cuts)
	paint(taskLabel, t.tasks)
	paint(omittedLabel, omitted)

	var parts []part
	for start, end, tasks := 0, 0, t.tasks; start < len(labels); start = end {
		for end = start + 1; end < len(labels) && labels[end] == labels[start]; {
			end++
		}
		p := part{t.content[start:end], labels[start]}
		switch p.label {
		case omittedLabel:
			continue
		case cutLabel:
			p = part{ellipsis, base}
		case taskLabel:
			for tasks[0].end <= start {
				tasks = tasks[1:]
			}
			end = min(end, tasks[0].end)
			p.text = t.content[start:end]
			if swap != "" {
				p.text = e.replacement(p.text, t.content[end:], swap)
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
func actionLists(content string) []extent {
	// Most observations have none, and the pattern is slow to find that out.
	if lower := strings.ToLower(content); !strings.Contains(lower, "actions") && !strings.Contains(lower, "commands") {
		return nil
	}
	var lists []extent
	for _, heading := range listHeading.FindAllStringIndex(content, -1) {
		start := heading[1]
		ownLine := strings.Contains(content[heading[0]:start], "\n")
		lists = append(lists, trimmed(content, extent{start, start + listLength(content[start:], ownLine)}))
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
func instructions(content string) []extent {
	if !strings.Contains(content, "<action>") && !strings.Contains(content, "<think>") {
		return nil
	}
	var lines []extent
	for _, line := range instruction.FindAllStringIndex(content, -1) {
		lines = append(lines, extent{line[0], line[1]})
	}
	return lines
}
