package read

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
)

// addPair adds a prompt and its completion, each of which is text or turns.
func (p *rowParser) addPair(l layout) error {
	e := p.episode
	if err := cmp.Or(p.addHistory(), p.addPrompt(l.prompt)); err != nil {
		return err
	}
	// As in LLaMA-Factory, the responses in Alpaca's history are trained.
	if !p.TrainPrompt && e.Instruction == "" {
		e.Paired = true
		untrain(e.Turns)
	}
	if p.Prompts || l.completion == "" {
		e.Unanswered = true
		return nil
	}
	return p.addCompletion(l.completion)
}

// addCompletion adds the turns that answer those so far.
func (p *rowParser) addCompletion(column string) error {
	e := p.episode
	turns, err := p.parseCompletion(column)
	if e.Unanswered = turns == nil; err != nil || turns == nil {
		return err
	}
	p.used = append(p.used, column)
	if !p.Format1 {
		turns = p.continuePrefill(p.withoutPrompt(turns))
	}
	e.Turns = append(e.Turns, turns...)
	return nil
}

func (p *rowParser) parseCompletion(column string) ([]data.Turn, error) {
	value := p.at(column)
	if !p.Format1 {
		value = turnsOfResponse(value)
	}
	if p.holdsTurns(value) {
		return p.parseTurns(column, value)
	}
	text, ok := jsonval.AsText(value)
	if lines := []string{}; !ok && json.Unmarshal(value, &lines) == nil {
		text, ok = strings.Join(lines, "\n"), true
	}
	if !ok {
		return nil, jsonval.MustBe(column, "text or a list of turns", value, nil)
	}
	if turns := p.episode.Turns; !p.Format1 {
		if own := turnsOfText(text, headers); own != nil {
			p.note(noteMarkup)
			return own, nil
		}
		if slices.Contains(p.notes, noteMarkup) { // the template ends the turn
			text = turnEnd.ReplaceAllString(text, "")
		} else if len(turns) == 1 && among(column, []string{"chosen", "rejected"}) { // TRL's may start with their prompt
			if rest, ok := strings.CutPrefix(text, turns[0].Content); ok && strings.TrimSpace(rest) != "" && rest[0] <= ' ' {
				text = strings.TrimSpace(rest)
			}
		}
	}
	if text == "" {
		return nil, nil
	}
	return []data.Turn{{Role: "assistant", Content: text, Trained: true}}, nil
}

// withoutPrompt is for a completion that is a whole conversation, as preference data has it. The episode takes the
// completion's own copy of the prompt, which may have more turns, and the rest comes back.
func (p *rowParser) withoutPrompt(completion []data.Turn) []data.Turn {
	e := p.episode
	prompt := e.Turns
	for len(prompt) > 0 && prompt[len(prompt)-1].IsResponse() {
		prompt = prompt[:len(prompt)-1]
	}
	if len(prompt) == 0 || completion[0].IsResponse() {
		return completion
	}
	last := prompt[len(prompt)-1]
	same := func(t data.Turn) bool {
		return t.Role == last.Role && strings.TrimSpace(t.Content) == strings.TrimSpace(last.Content)
	}
	// The same words may come earlier in the prompt too.
	repeats, end := len(slices.DeleteFunc(slices.Clone(prompt), func(t data.Turn) bool { return !same(t) })), 0
	for i, t := range completion {
		if same(t) && repeats > 0 {
			repeats, end = repeats-1, i+1
		}
	}
	switch {
	case end == 0:
		return completion
	case end < len(prompt): // it repeats only the end of the prompt
		e.Turns = prompt
	default:
		if e.Turns = slices.Clone(completion[:end]); prompt[0].IsSystem() && !completion[0].IsSystem() {
			e.Turns = slices.Insert(e.Turns, 0, prompt[0])
		}
		if e.Paired {
			untrain(e.Turns)
		}
	}
	return completion[end:]
}

// continuePrefill makes one turn of a response that the prompt starts and the completion goes on with, as TRL does.
func (p *rowParser) continuePrefill(completion []data.Turn) []data.Turn {
	e := p.episode
	last := len(e.Turns) - 1
	if last < 0 || len(completion) == 0 || !completion[0].IsResponse() || !e.Turns[last].IsResponse() || e.Turns[last].Calls() != nil {
		return completion
	}
	var text maskedText
	prefill, t := e.Turns[last], &completion[0]
	text.addTurn(prefill)
	text.addTurn(*t)
	if t.Content, t.Masked = string(text.text), text.masked; t.Extra == nil {
		t.Extra = prefill.Extra
	}
	settleMask(t)
	e.Turns = e.Turns[:last]
	return completion
}

// addReply adds the column that answers a conversation's last turn: the named one, or else one with a response's name.
func (p *rowParser) addReply(column string) error {
	turns := p.episode.Turns
	if column != "" {
		return p.addAnswer(column)
	}
	if len(turns) == 0 || turns[len(turns)-1].IsResponse() {
		return nil
	}
	var responses []string
	for _, t := range turns {
		if t.IsResponse() {
			responses = append(responses, strings.TrimSpace(t.Content))
		}
	}
	found := slices.DeleteFunc(p.row.Find(completionColumns...), func(name string) bool {
		value := turnsOfResponse(p.row[name])
		text, _ := jsonval.AsText(value)
		text = strings.TrimSpace(text)
		// A log may end with an observation, and repeat its last response in a column.
		return p.uses(name) || value[0] == 't' || value[0] == 'f' || !holdsTurns(value) && (text == "" || slices.Contains(responses, text))
	})
	switch {
	case len(found) == 0 || len(found) == 1 && strings.EqualFold(found[0], "rejected"):
		return nil
	case len(found) > 1:
		return ambiguous("the response", "columns.completion", found...)
	case responses != nil && among(found[0], []string{"answer", "solution", "target", "targets"}):
		return jsonval.Faultf("an ambiguous layout", "`%s` may be the response to the last turn, or only the right answer; "+
			"columns.completion=%[1]s trains on it, and columns.ignore=%[1]s does not", found[0])
	}
	return p.addAnswer(found[0])
}

// addAnswer is addCompletion for a conversation, whose other responses are trained whether or not there is one more.
func (p *rowParser) addAnswer(column string) error {
	err := p.addCompletion(column)
	p.episode.Unanswered, p.answered = false, true
	return err
}

func (p *rowParser) addPrompt(column string) error {
	value := p.at(column)
	if p.holdsTurns(value) {
		return p.addTurns(column)
	}
	text, ok := jsonval.AsText(value)
	if !ok {
		return jsonval.MustBe(column, "text or a list of turns", value, nil)
	}
	p.used = append(p.used, column)
	if turns := turnsOfText(text, headers); turns != nil && !p.Format1 {
		p.episode.Turns = append(p.episode.Turns, turns...)
		p.note(noteMarkup)
		return nil
	}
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
	// Any other prompt may have been written with its input already.
	for _, name := range p.row.Find(inputColumns...) {
		if input, _ := jsonval.AsText(p.row[name]); !p.Format1 && !strings.Contains(text, input) && !strings.EqualFold(name, p.Completion) {
			text, p.used = text+"\n"+input, append(p.used, name)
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
	if p.holdsTurns(value) {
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
		p.episode.Turns = append(p.episode.Turns,
			data.Turn{Role: "user", Content: pair[0]},
			data.Turn{Role: "assistant", Content: pair[1], Trained: true})
	}
	if len(pairs) > 0 {
		p.used = append(p.used, column)
	}
	return nil
}

// dropAnswer leaves the turns that the row's last response answers. If prefills, that response is instead the start of the model's.
func (p *rowParser) dropAnswer(prefills bool) error {
	e := p.episode
	untrain(e.Turns)
	for len(e.Turns) > 0 && e.Turns[len(e.Turns)-1].IsResponse() {
		last := &e.Turns[len(e.Turns)-1]
		if prefills && last.Content != "" && last.Calls() == nil {
			last.Masked = []data.Extent{{End: len(last.Content)}}
			break
		}
		if last.Content != "" || last.Extra != nil {
			p.note("left out the final assistant turn of {rows}, which the model is to give")
		}
		e.Turns = e.Turns[:len(e.Turns)-1]
	}
	if e.Unanswered = true; e.FirstObservation() < 0 {
		return errNoPrompt
	}
	return nil
}
