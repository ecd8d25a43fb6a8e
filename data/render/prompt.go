package render

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/data"
)

// DefaultStepwise is heed's own stepwise template.
// It starts every placeholder on a line of its own, so that no token lies in two regions.
const DefaultStepwise = `You act in a text environment, one action at a time.

Task:
{task}

Your latest steps, each an observation and then your action:
{history}

Current observation:
{observation}

Admissible actions:
{admissible_actions}

Reason about what the task needs next, then give one action between <action> and </action>.`

// The placeholders of a stepwise prompt.
const (
	taskSlot        = "task"
	historySlot     = "history"
	observationSlot = "observation"
	admissibleSlot  = "admissible_actions"
)

var (
	placeholder = regexp.MustCompile(`\{(\{\w+\})\}|\{(\w+)\}`)
	// slotHeading matches what only leads up to a placeholder: white space, and a clause that ends in a colon.
	slotHeading = regexp.MustCompile(`\s*(?:[^\n.!?]*:\s*)?$`)
)

// Stepwise is the prompt format that gives each step a fresh prompt.
type Stepwise struct {
	history int
	clauses []clause
}

// A clause is fixed wording and the placeholder after it, if any. An empty placeholder takes its heading with it.
type clause struct{ wording, heading, slot string }

// NewStepwise returns the format that shows the last history steps in a template, or in heed's own if that is
// empty. A template must have {task} and {observation}, and may have {history} and {admissible_actions}.
// Doubled braces, as in {{task}}, stand for single ones.
func NewStepwise(template string, history int) (*Stepwise, error) {
	if template == "" {
		template = DefaultStepwise
	}
	s, wording, from := &Stepwise{history: history}, "", 0
	for _, m := range placeholder.FindAllStringSubmatchIndex(template, -1) {
		wording, from = wording+template[from:m[0]], m[1]
		if m[2] >= 0 {
			wording += template[m[2]:m[3]]
			continue
		}
		slot := template[m[4]:m[5]]
		if !slices.Contains([]string{taskSlot, historySlot, observationSlot, admissibleSlot}, slot) {
			return nil, fmt.Errorf("there is no placeholder {%s}: use {task}, {history}, {observation} and {admissible_actions}, "+
				"or write {{%[1]s}} to keep it as text", slot)
		}
		at := slotHeading.FindStringIndex(wording)[0]
		s.clauses, wording = append(s.clauses, clause{wording[:at], wording[at:], slot}), ""
	}
	s.clauses = append(s.clauses, clause{wording: wording + template[from:]})
	for _, slot := range []string{taskSlot, observationSlot} {
		if !s.has(slot) {
			return nil, fmt.Errorf("the template has no {%s}, so the model would never see the %[1]s", slot)
		}
	}
	if !s.has(historySlot) {
		s.history = 0
	}
	return s, nil
}

func (s *Stepwise) has(slot string) bool {
	return slices.ContainsFunc(s.clauses, func(c clause) bool { return c.slot == slot })
}

// fill returns the prompt, given what stands for each placeholder.
func (s *Stepwise) fill(values map[string][]part) []part {
	var parts []part
	for _, c := range s.clauses {
		if value := values[c.slot]; len(value) > 0 {
			parts = append(append(parts, part{c.wording + c.heading, data.StyleLabel}), value...)
		} else {
			parts = append(parts, part{c.wording, data.StyleLabel})
		}
	}
	return parts
}

// labelled is text as parts: none if it is empty.
func labelled(text string, l data.Label) []part {
	if text == "" {
		return nil
	}
	return []part{{text, l}}
}

func joined(parts []part) string {
	if len(parts) == 1 {
		return parts[0].text
	}
	var text strings.Builder
	for _, p := range parts {
		text.WriteString(p.text)
	}
	return text.String()
}
