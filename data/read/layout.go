package read

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/data"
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

// A rowParser makes an episode of one row. It is the one place that knows how rows are laid out.
type rowParser struct {
	*Options
	row     jsonval.Record
	episode *data.Episode
	used    []string // the columns that gave turns
	notes   []string
}

// A layout names the columns that hold a row's turns: a conversation, or else a prompt and perhaps its completion.
type layout struct{ conversation, prompt, completion string }

func (p *rowParser) note(text string) {
	if !slices.Contains(p.notes, text) {
		p.notes = append(p.notes, text)
	}
}

func (p *rowParser) parse() error {
	l, err := p.layout()
	if err != nil {
		return err
	}
	e := &data.Episode{}
	p.episode = e
	switch {
	case l.conversation != "":
		err = p.addTurns(l.conversation)
	case l.prompt != "":
		err = p.addPair(l)
	}
	if err = cmp.Or(err, p.addSystem(), p.addTools()); err != nil {
		return err
	}
	if kwargs := p.row.Get("chat_template_kwargs"); kwargs != nil {
		if err := jsonval.Decode(kwargs, &e.Kwargs); err != nil {
			return jsonval.MustBe("chat_template_kwargs", "an object", kwargs, err)
		}
	}
	if p.Prompts {
		if err := p.dropAnswer(); err != nil {
			return err
		}
	}
	if len(p.used) > 1 || len(p.used) == 1 && p.used[0] != "messages" {
		p.note("read {rows} from `" + strings.Join(p.used, "`, `") + "`")
	}
	return nil
}

// layout chooses the columns. It is empty for a row whose turns are null. A row may lack the columns that
// the options name, since the options hold for all the data sets of a job.
func (p *rowParser) layout() (layout, error) {
	named := layout{p.Messages, p.Prompt, p.Completion}
	for _, n := range []struct{ key, path string }{{"messages", p.Messages}, {"prompt", p.Prompt}, {"completion", p.Completion}} {
		if n.path == "" || slices.ContainsFunc(p.columns(), func(column string) bool { return leadsInto(column, n.path) }) {
			continue
		}
		if l, err := p.detectLayout(); err == nil {
			p.note(fmt.Sprintf("there is no column %q in {rows}, whose layout is told from their content", n.path))
			return l, nil
		}
		return named, jsonval.Faultf("a missing column", "there is no column %q, which columns.%s names; the columns are %s", n.path, n.key, p.listColumns())
	}
	switch {
	case named.conversation != "":
		return named, nil
	case named != layout{}:
		return p.pairLayout(named)
	}
	return p.detectLayout()
}

func (p *rowParser) detectLayout() (l layout, err error) {
	row := p.row
	prompt, completion, messages := row.First("prompt"), row.First("completion"), row.First("messages")
	if p.Prompts && prompt != "" {
		return layout{prompt: prompt}, nil
	}
	if messages != "" {
		if others := row.Find("conversations", "conversation", "completion"); others != nil {
			p.note(fmt.Sprintf("read `%s` and not `%s` in {rows}; columns.messages or columns.completion chooses", messages, others[0]))
		}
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
	for name, value := range p.row {
		usual := slices.Contains(conversationColumns, strings.ToLower(name)) && jsonval.LooksNested(value)
		if usual || !slices.Contains(halves, name) && holdsTurns(value) {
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
	default:
		return l, p.unknownLayout()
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
	return jsonval.Faultf("an ambiguous layout", "it is ambiguous which column holds %s: `%s`; name it in %s", what, strings.Join(columns, "` or `"), key)
}

func (p *rowParser) unknownLayout() error {
	advice := "name the conversation's in columns.messages, or a prompt's and its response's in columns.prompt and columns.completion"
	switch {
	case isTurn(p.row):
		advice = "this is a single turn, and a row must be a whole conversation, as in {\"messages\": [...]}"
	case p.row.First("text") != "":
		advice = "heed does not train on plain `text`, in which it cannot tell the responses; " + advice
	case p.row.First("input_ids") != "":
		advice = "heed needs the text of the turns, not their tokens"
	}
	return jsonval.Faultf(jsonval.NoLayout, "found no conversation or prompt among the columns %s; %s", p.listColumns(), advice)
}

func (p *rowParser) columns() []string { return slices.Sorted(maps.Keys(p.row)) }

func (p *rowParser) listColumns() string {
	const few = 30
	var names []string
	for _, name := range p.columns()[:min(len(p.row), few)] {
		names = append(names, jsonval.Excerpt([]byte(name)))
	}
	return fmt.Sprintf("%q", names)
}

// addTurns adds the turns that a column holds.
func (p *rowParser) addTurns(column string) error {
	value := p.row.At(column)
	messages, err := turnsIn(value)
	if err != nil {
		return jsonval.MustBe(column, "a list of turns", value, err)
	}
	e := p.episode
	if len(e.Turns)+len(messages) > maxTurns {
		return errTooManyTurns
	}
	p.used, e.Turns = append(p.used, column), slices.Grow(e.Turns, len(messages))
	for i, message := range messages {
		t, err := p.parseTurn(message)
		if err != nil {
			return fmt.Errorf("%s[%d]: %w", column, i, err)
		}
		e.Turns = append(e.Turns, t)
	}
	return nil
}

var errTooManyTurns = jsonval.Faultf("too many turns", "the row has more than the limit of %d turns", maxTurns)

// addPair adds a prompt and its completion, each of which is text or turns.
func (p *rowParser) addPair(l layout) error {
	e := p.episode
	if err := cmp.Or(p.addHistory(), p.addPrompt(l.prompt)); err != nil {
		return err
	}
	// As in LLaMA-Factory, the responses in Alpaca's history are trained.
	if !p.TrainPrompt && e.Instruction == "" {
		e.Paired = true
		for i := range e.Turns {
			e.Turns[i].Trained = false
		}
	}
	value := p.row.At(l.completion)
	if holdsTurns(value) && !p.Prompts {
		return p.addTurns(l.completion)
	}
	text, ok := jsonval.AsText(value)
	if lines := []string{}; !ok && json.Unmarshal(value, &lines) == nil {
		text, ok = strings.Join(lines, "\n"), true
	}
	switch {
	case p.Prompts || l.completion == "" || ok && text == "":
		e.Unanswered = true
	case !ok:
		return jsonval.MustBe(l.completion, "text or a list of turns", value, nil)
	default:
		p.used, e.Turns = append(p.used, l.completion), append(e.Turns, data.Turn{Role: "assistant", Content: text, Trained: true})
	}
	return nil
}

func (p *rowParser) addPrompt(column string) error {
	value := p.row.At(column)
	if holdsTurns(value) {
		return p.addTurns(column)
	}
	text, ok := jsonval.AsText(value)
	if !ok {
		return jsonval.MustBe(column, "text or a list of turns", value, nil)
	}
	p.used = append(p.used, column)
	switch strings.ToLower(column) {
	case "prompt":
		p.note("put the text of `prompt` in the chat template as a user turn in {rows}; TRL would use it bare")
	case "instruction":
		p.episode.Instruction = strings.TrimSpace(text)
		fallthrough
	case "question":
		for _, name := range p.row.Find(inputColumns...) {
			input, ok := jsonval.AsText(p.row[name])
			if !ok {
				return jsonval.MustBe(name, "text", p.row[name], nil)
			}
			if input != "" && !strings.EqualFold(name, p.Completion) {
				text, p.used = text+"\n"+input, append(p.used, name)
			}
		}
	}
	for _, name := range p.row.Find(inputColumns...) {
		if input, _ := jsonval.AsText(p.row[name]); !strings.Contains(text, input) && !strings.EqualFold(name, p.Completion) {
			p.note(fmt.Sprintf("left out the `%s` of {rows}: it is added to an `instruction` or a `question`, not to `%s`", name, column))
		}
	}
	if strings.TrimSpace(text) == "" {
		return errNoPrompt
	}
	p.episode.Turns = append(p.episode.Turns, data.Turn{Role: "user", Content: text})
	return nil
}

// addHistory adds the exchanges before the prompt.
func (p *rowParser) addHistory() error {
	column := p.row.First("history")
	value := p.row[column]
	if column == "" || !jsonval.LooksNested(value) {
		return nil
	}
	if holdsTurns(value) {
		return p.addTurns(column)
	}
	var pairs [][]string
	if err := jsonval.Decode(value, &pairs); err != nil || slices.ContainsFunc(pairs, func(pair []string) bool { return len(pair) != 2 }) {
		return jsonval.MustBe(column, "a list of [prompt, response] pairs", value, err)
	}
	if 2*len(pairs) > maxTurns {
		return errTooManyTurns
	}
	for _, pair := range pairs {
		p.episode.Turns = append(p.episode.Turns, data.Turn{Role: "user", Content: pair[0]}, data.Turn{Role: "assistant", Content: pair[1], Trained: true})
	}
	if len(pairs) > 0 {
		p.used = append(p.used, column)
	}
	return nil
}

// addSystem puts a column's system prompt before turns that have none of their own.
func (p *rowParser) addSystem() error {
	e, column := p.episode, p.row.First(systemColumns...)
	if column == "" || len(e.Turns) == 0 || e.Turns[0].IsSystem() {
		return nil
	}
	t := data.Turn{Role: "system"}
	if err := p.parseContent(&t, p.row[column], jsonval.Record{}); err != nil {
		return fmt.Errorf("`%s`: %w", column, err)
	}
	if t.Content != "" {
		e.Turns, p.used = slices.Insert(e.Turns, 0, t), slices.Insert(p.used, 0, column)
	}
	return nil
}

// addTools keeps the schemas as they are, down to the order of their keys, since templates print them.
func (p *rowParser) addTools() error {
	column := p.row.First(toolColumns...)
	if column == "" {
		return nil
	}
	tools, err := objectsIn(p.row[column])
	if err != nil {
		return jsonval.MustBe(column, "a list of schemas", p.row[column], err)
	}
	if len(tools) > 0 {
		p.episode.Tools = jsonval.Marshal(tools)
	}
	return nil
}

// dropAnswer leaves the turns that the row's last response answers.
func (p *rowParser) dropAnswer() error {
	e := p.episode
	for len(e.Turns) > 0 && e.Turns[len(e.Turns)-1].IsResponse() {
		e.Turns = e.Turns[:len(e.Turns)-1]
		p.note("left out the final assistant turn of {rows}, which the model is to give")
	}
	for i := range e.Turns {
		e.Turns[i].Trained = false
	}
	if e.Unanswered = true; e.FirstObservation() < 0 {
		return errNoPrompt
	}
	return nil
}
