package read

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
)

// headers match the start of a turn in the chat templates that data sets are saved with. The group is the role.
var headers = compileAll(
	`<\|im_start\|>(\w+)(?:\n|<\|im_sep\|>)`,           // ChatML: Qwen, SmolLM, Phi-4
	`<\|start_header_id\|>(\w+)<\|end_header_id\|>\n*`, // Llama 3
	`<start_of_turn>(\w+)\n`,                           // Gemma
	`<\|start_of_role\|>(\w+)<\|end_of_role\|>`,        // Granite
	`<\|(system|user|assistant|observation)\|>\n?`,     // Zephyr, Phi-3, Tulu
	`<｜(User|Assistant)｜>`,                             // DeepSeek
	`\[(/?INST)\] ?`,                                   // Llama 2, Mistral
)

// plainHeaders are in ordinary words. A prompt may quote such a transcript, so they count only where a column is a whole row.
var plainHeaders = compileAll(
	`\s*### ?(System|Human|User|Instruction|Assistant|Response):\s*`,
	`(?:^|\n+)(System|Human|User|Assistant|SYSTEM|USER|ASSISTANT): ?`,
)

var (
	textStart = regexp.MustCompile(`^\s*(?:(?:<s>|<bos>|<\|begin_of_text\|>|<\|endoftext\|>|<｜begin▁of▁sentence｜>)\s*)*`)
	turnEnd   = regexp.MustCompile(`(?:(?:<\|(?:im_end|eot_id|eom_id|end|endoftext|end_of_text)\|>|` +
		`<end_of_turn>|</?s>|<eos>|<｜end▁of▁sentence｜>)\s*)+$`)
	// Llama 3's template writes these lines itself.
	llamaDates  = regexp.MustCompile(`^Cutting Knowledge Date: [^\n]*\nToday Date: [^\n]*\n*`)
	llamaSystem = regexp.MustCompile(`(?s)^<<SYS>>\s*(.*?)\s*<</SYS>>\s*`)
	// Alpaca's preamble comes before any header.
	alpacaStart = regexp.MustCompile(`^Below is an instruction that describes a task[^\n]*\n`)
)

var headerRoles = map[string]string{"INST": "user", "/INST": "assistant", "Instruction": "user", "Response": "assistant"}

func compileAll(patterns ...string) (all []*regexp.Regexp) {
	for _, pattern := range patterns {
		all = append(all, regexp.MustCompile(pattern))
	}
	return all
}

// turnsOfText reads the turns back from text that has a chat template applied, so that the model's own is not applied on
// top. It is nil for other text. The header that asks for a response gives a last, empty turn.
func turnsOfText(text string, headers []*regexp.Regexp) (turns []data.Turn) {
	text = text[len(textStart.FindString(text)):]
	if alpacaStart.MatchString(text) {
		text = "### System: " + text
	}
	i := slices.IndexFunc(headers, func(h *regexp.Regexp) bool {
		at := h.FindStringIndex(text[:min(len(text), 64)])
		return at != nil && at[0] == 0
	})
	if i < 0 {
		return nil
	}
	found := headers[i].FindAllStringSubmatchIndex(text, maxTurns+1)
	for n, at := range found {
		spelling, content := text[at[2]:at[3]], text[at[1]:]
		if n+1 < len(found) {
			content = text[at[1]:found[n+1][0]]
		}
		role := cmp.Or(headerRoles[spelling], roleOf(spelling))
		closed := turnEnd.MatchString(content)
		content = turnEnd.ReplaceAllString(content, "")
		if closed || n+1 < len(found) || role != "assistant" { // a prefill keeps its last space
			content = strings.TrimRight(content, " \n")
		}
		if m := llamaSystem.FindStringSubmatch(content); m != nil {
			turns, content = append(turns, data.Turn{Role: "system", Content: m[1]}), content[len(m[0]):]
		}
		switch content = llamaDates.ReplaceAllString(content, ""); {
		case role == "" || role == callRole:
			return nil
		case role != "system" || content != "":
			turns = append(turns, data.Turn{Role: role, Content: content, Trained: role == "assistant"})
		}
	}
	return turns
}

// transcriptIn is [turnsOfText] for text that is a whole conversation, in any markup.
func transcriptIn(text string) []data.Turn {
	turns := turnsOfText(text, slices.Concat(headers, plainHeaders))
	if !slices.ContainsFunc(turns, func(t data.Turn) bool { return t.IsResponse() }) {
		return nil
	}
	if last := &turns[len(turns)-1]; strings.TrimSpace(last.Content) == "" {
		return turns[:len(turns)-1]
	}
	return turns
}

const noteMarkup = "read the turns of {rows} back from text that has a chat template's markup, and applied the model's own"

// addText adds a column that is a whole row: a transcript, or else a document, every token of which is trained.
func (p *rowParser) addText(column string) error {
	e, value := p.episode, p.at(column)
	text, ok := jsonval.AsText(value)
	if !ok {
		return jsonval.MustBe(column, "text", value, nil)
	}
	p.used = append(p.used, column)
	switch e.Turns = transcriptIn(text); {
	case len(e.Turns) > maxTurns:
		return errTooManyTurns
	case e.Turns != nil:
		p.note(noteMarkup)
	case p.Prompts:
		e.Turns = []data.Turn{{Role: "user", Content: text}}
	case strings.TrimSpace(text) != "":
		e.Document, e.Turns = true, []data.Turn{{Role: "user"}, {Role: "assistant", Content: text, Trained: true}}
		p.note("trained on all the plain text of {rows}, with no chat template, as TRL does")
	}
	return nil
}
