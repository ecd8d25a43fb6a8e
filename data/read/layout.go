package read

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/data/internal/jsonval"
)

// The names that columns go by, in lower case.
var (
	conversationColumns = []string{"messages", "conversations", "conversation"}
	promptColumns       = []string{"prompt", "instruction", "question", "query", "problem"}
	inputColumns        = []string{"input", "inputs", "context"} // they follow an instruction, or are the prompt
	completionColumns   = []string{"completion", "output", "response", "answer", "solution", "target", "targets", "chosen", "rejected"}
	systemColumns       = []string{"system", "system_prompt"}
	toolColumns         = []string{"tools", "functions"}

	layoutColumns = slices.Concat(conversationColumns, promptColumns, inputColumns, completionColumns, systemColumns, toolColumns,
		[]string{"history", "chat_template_kwargs"})
)

// maxTurns bounds the time that a row takes, since the chat template is run on each step's turns.
const maxTurns = 5000

// A layout names the columns that hold a row's turns: a conversation or a prompt, either with a completion or without; or steps; or text.
type layout struct{ conversation, prompt, completion, steps, text string }

// layout chooses the columns. It is empty for a row whose turns are null. A row may lack the columns that
// the options name, since the options hold for all the data sets of a job.
func (p *rowParser) layout() (layout, error) {
	named := layout{conversation: p.Messages, prompt: p.Prompt, completion: p.Completion}
	if p.Response != "" {
		named.steps = cmp.Or(p.Steps, gatheredSteps)
	}
	for _, n := range []struct{ key, path string }{
		{"messages", p.Messages}, {"prompt", p.Prompt}, {"completion", p.Completion}, {"steps", named.steps},
	} {
		if n.path == "" || slices.ContainsFunc(p.columns(), func(column string) bool { return leadsInto(column, n.path) }) {
			continue
		}
		if n.key == "steps" && p.Steps == "" {
			n.key, n.path = "response", p.Response
		}
		l, err := p.detectLayout()
		if err == nil {
			p.note(fmt.Sprintf("there is no column %q in {rows}, whose layout is told from their content", n.path))
			return l, nil
		}
		advice := "the columns are " + listColumns(p.row)
		if n.key == "response" || n.key == "steps" {
			advice = cmp.Or(stepsAdvice(p.row, true), advice)
		}
		return named, jsonval.Faultf("a missing column", "there is no column %q, which columns.%s names; %s", n.path, n.key, advice)
	}
	switch {
	case named.steps != "" && p.at(named.steps) == nil && stepsAdvice(p.row, true) != "":
		return named, jsonval.Faultf("a missing column", "there is nothing in %q, which columns.steps names; %s", p.Steps,
			stepsAdvice(p.row, true))
	case named.conversation != "" && named.completion != "" && isPlainText(p.at(named.conversation)):
		return layout{prompt: named.conversation, completion: named.completion}, nil
	case named.conversation != "" && !p.Format1 && isPlainText(p.at(named.conversation)):
		return layout{text: named.conversation}, nil
	case named.conversation != "" || named.steps != "":
		return named, nil
	case named == layout{}:
		return p.detectLayout()
	case p.Format1 || named.prompt != "" || p.row.First(promptColumns...) != "":
	case p.row.First(conversationColumns...) != "":
		named.conversation = p.row.First(conversationColumns...)
		return named, nil
	case p.row.First("input", "inputs") == "" && p.opensConversation(p.at(named.completion)): // the prompt is implicit
		return p.wholeRow(named.completion), nil
	}
	return p.pairLayout(named)
}

func isPlainText(value jsonval.Value) bool {
	text, _ := jsonval.AsText(value)
	return strings.TrimSpace(text) != "" && (!jsonval.LooksNested(value) || transcriptIn(text) != nil)
}

// opensConversation reports whether a value is a conversation from its start, as turns or as a transcript.
func (p *rowParser) opensConversation(value jsonval.Value) bool {
	if text, _ := jsonval.AsText(value); !holdsTurns(value) {
		return transcriptIn(text) != nil
	}
	messages := recordsIn(value)
	return messages != nil && !isResponse(messages[0])
}

func (p *rowParser) wholeRow(column string) layout {
	if holdsTurns(p.at(column)) {
		return layout{conversation: column}
	}
	return layout{text: column}
}

func (p *rowParser) detectLayout() (l layout, err error) {
	row := p.row
	prompt, completion, messages := row.First("prompt"), row.First("completion"), row.First("messages")
	if p.Prompts && prompt != "" {
		return layout{prompt: prompt}, nil
	}
	if messages != "" {
		return layout{conversation: messages}, nil
	}
	conversations := p.conversations()
	switch {
	case len(conversations) > 0 && prompt != "" && completion != "":
		return l, ambiguous("the episode", "columns.messages or columns.completion", conversations[0], completion)
	case len(conversations) > 1:
		return l, ambiguous("the conversation", "columns.messages", conversations...)
	case len(conversations) == 1:
		return layout{conversation: conversations[0]}, nil
	}
	return p.pairLayout(l)
}

// conversations lists the columns that hold one, whatever they are called. A prompt or a completion is only half of one.
func (p *rowParser) conversations() (found []string) {
	halves := p.row.Find(promptColumns...)
	if halves = append(halves, p.row.Find("input")...); halves != nil {
		halves = append(halves, p.row.Find(slices.Concat(completionColumns, []string{"history"})...)...)
	}
	if !p.Format1 && p.row.First(conversationColumns...)+p.row.First("request") != "" { // a response answers those
		halves = append(halves, p.row.Find(completionColumns...)...)
	}
	for name, value := range p.row {
		usual := slices.Contains(conversationColumns, strings.ToLower(name)) && jsonval.LooksNested(value)
		if usual || !slices.Contains(halves, name) && p.holdsTurns(value) {
			found = append(found, name)
		}
	}
	slices.Sort(found)
	return found
}

// pairLayout finds whichever of the prompt and the completion l lacks.
func (p *rowParser) pairLayout(l layout) (layout, error) {
	prompts, completions := p.row.Find(promptColumns...), p.row.Find(completionColumns...)
	if prompts == nil {
		prompts = p.row.Find("input", "inputs")
	}
	for _, pair := range [][2]string{{"prompt", "completion"}, {"instruction", "output"}} {
		if found := p.row.Find(pair[:]...); len(found) == 2 && p.row.First(pair[0]) != "" && p.row.First(pair[1]) != "" {
			prompts, completions = found[:1], found[1:]
			break
		}
	}
	switch {
	case l.prompt != "":
	case len(prompts) > 1:
		return l, ambiguous("the prompt", "columns.prompt", prompts...)
	case len(prompts) == 1:
		l.prompt = prompts[0]
	case p.hasNull(conversationColumns) && l.completion == "":
		return l, nil
	case p.hasNull(promptColumns):
		return l, errNoPrompt
	case p.Format1:
		return l, p.unknownLayout()
	default:
		return p.otherLayout(l)
	}
	switch {
	case l.completion != "" || p.Prompts:
	case len(completions) > 1:
		return l, ambiguous("the response", "columns.completion", completions...)
	case len(completions) == 1 && !strings.EqualFold(completions[0], "rejected"): // which is trained only if it is named
		l.completion = completions[0]
	}
	return l, nil
}

var errNoPrompt = jsonval.Faultf("an empty prompt", "the prompt is empty")

func (p *rowParser) hasNull(names []string) bool {
	return slices.ContainsFunc(p.columns(), func(column string) bool {
		return slices.Contains(names, strings.ToLower(column)) && p.row.Get(column) == nil
	})
}

func ambiguous(what, key string, columns ...string) error {
	return jsonval.Faultf("an ambiguous layout", "it is ambiguous which column holds %s: `%s`; name it in %s",
		what, strings.Join(columns, "` or `"), key)
}

// otherLayout is for a row with neither a conversation nor a prompt among its own columns.
func (p *rowParser) otherLayout(l layout) (layout, error) {
	nested := nestedConversations(p.row, "", 3)
	if request := slices.DeleteFunc(slices.Clone(nested), func(path string) bool { return leadsInto("response", path) }); len(request) > 0 {
		nested = request
	}
	chosen, _ := jsonval.AsText(firstOf(p.row, "chosen"))
	switch text := p.row.First("text"); {
	case p.row.At("request.input") != nil && len(nested) <= 1:
		return layout{prompt: "request.input", completion: cmp.Or(l.completion, p.row.First("response"))}, nil
	case len(nested) > 1:
		return l, ambiguous("the conversation", "columns.messages", nested...)
	case len(nested) == 1:
		l.conversation = nested[0]
		return l, nil
	case transcriptIn(chosen) != nil:
		return l, ambiguous("the conversation", "columns.messages", p.row.Find("chosen", "rejected")...)
	case text != "" && l.completion == "" && !isTurn(p.row) && stepsAdvice(p.row, false) == "":
		return layout{text: text}, nil
	case p.hasNull([]string{"text"}):
		return layout{}, nil
	}
	return l, p.unknownLayout()
}

// nestedConversations lists the paths of the lists of turns in an object's objects, down to that depth.
func nestedConversations(fields jsonval.Record, prefix string, depth int) (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		var inner jsonval.Record
		switch value := fields[name]; {
		case !jsonval.LooksNested(value):
		case jsonval.Decode(value, &inner) != nil:
			if prefix != "" && holdsTurns(value) {
				paths = append(paths, prefix+name)
			}
		case depth > 1:
			paths = append(paths, nestedConversations(inner, prefix+name+".", depth-1)...)
		}
	}
	return paths
}

func (p *rowParser) columns() []string { return slices.Sorted(maps.Keys(p.row)) }
