package render

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
	"github.com/heed/heed/internal/model/tokenizer"
)

// A frame is what the chat template has the model write around a response.
type frame struct {
	before, after string // after ends with the end-of-turn token
	stop          []int32
	tools         tokenizer.ToolSupport
}

// findFrame reads the frame off a chat of one step.
func (r *Renderer) findFrame() (frame, error) {
	const said = markOpen + markClose
	chat := tokenizer.Chat{Messages: []data.Message{{Role: "user", Content: "?"}}, Kwargs: r.options.TemplateKwargs, AddGenerationPrompt: true}
	prompt, err := r.tok.Render(chat)
	if err != nil {
		return frame{}, err
	}
	chat.Messages, chat.AddGenerationPrompt = append(chat.Messages, data.Message{Role: "assistant", Content: said}), false
	whole, err := r.tok.Render(chat)
	if err != nil {
		return frame{}, err
	}
	before, after, found := strings.Cut(whole, said)
	if !found {
		return frame{}, errors.New("the model's chat template does not write responses")
	}
	f := frame{after: strings.TrimRight(after, blanks)}
	if added, ok := strings.CutPrefix(before, prompt); ok {
		f.before = added
	} else if openThink(prompt) != "" {
		f.before = "\n</think>\n\n"
	}
	ids, offsets := r.tok.Encode(after)
	if i := slices.IndexFunc(ids, r.tok.IsSpecial); i >= 0 {
		f.after, f.stop = after[:offsets[i].End], []int32{ids[i]}
	}
	for _, token := range []string{endOfText(r.tok), "<|eom_id|>"} { // with which Llama may end a tool call
		if ids, _ := r.tok.Encode(token); len(ids) == 1 && !slices.Contains(f.stop, ids[0]) {
			f.stop = append(f.stop, ids[0])
		}
	}
	f.tools = r.tok.ToolSupport(r.options.TemplateKwargs)
	return f, nil
}

// endOfText is the tokenizer's eos_token, or "". A base model may end a turn with it.
func endOfText(tok *tokenizer.Tokenizer) string {
	var config jsonval.Record
	var token struct{ Content string }
	_ = json.Unmarshal(tok.Files()["tokenizer_config.json"], &config) // the tokenizer has checked it, if it is there
	if eos := config.Get("eos_token"); json.Unmarshal(eos, &token.Content) != nil && json.Unmarshal(eos, &token) != nil {
		return ""
	}
	return token.Content
}

// openThink is the opening think tag, and the white space after it, with which a prompt ends; or "".
func openThink(prompt string) string {
	if rest, ok := strings.CutSuffix(strings.TrimRight(prompt, blanks), "<think>"); ok {
		return prompt[len(rest):]
	}
	return ""
}

// Stop returns the tokens that end a turn: the template's, and the tokenizer's end of text.
// It is empty if the template is broken, which [Dialogue.Show] reports.
func (r *Renderer) Stop() []int32 {
	f, _ := r.frame()
	return slices.Clone(f.stop)
}

// command tokenises the response that gives a command.
func (r *Renderer) command(f frame, command string) []int32 {
	if ids, ok := r.commands.get(command); ok {
		return ids
	}
	said := command
	if r.options.Stepwise != nil {
		said = tagged((&data.Turn{Content: command}))
	}
	ids, _ := r.tok.Encode(f.before+said+f.after, tokenizer.Span{Start: len(f.before), End: len(f.before) + len(said)})
	ids = slices.Clip(ids)
	r.commands.put(strings.Clone(command), ids, len(command)+4*len(ids))
	return ids
}
