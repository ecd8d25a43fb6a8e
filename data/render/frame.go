package render

import (
	"errors"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/model/tokenizer"
)

// A frame is what the chat template has the model write around a response.
type frame struct {
	before, after string // after ends with the end-of-turn token
	trims         bool   // it drops the white space that a response ends with
	stop          []int32
	tools         tokenizer.ToolSupport
	readCalls     callReader // nil if heed can't read the calls that the template writes
	callOpenings  []string
	callSample    string
	callTokens    []int32
	demands       demands
	place         tokenizer.Place // of a response
}

// findFrame reads the frame off a chat of one step.
func (r *Renderer) findFrame() (frame, error) {
	const said = markOpen + markClose
	chat := tokenizer.Chat{Messages: []data.Message{{Role: "user", Content: "?"}}, Kwargs: r.options.TemplateKwargs,
		AddGenerationPrompt: true}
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
	f := frame{after: strings.TrimRight(after, blanks), place: r.tok.PlaceAfter(prompt)}
	chat.Messages[1].Content += " "
	spaced, _ := r.tok.Render(chat)
	f.trims = spaced == whole
	if added, ok := strings.CutPrefix(before, prompt); ok {
		f.before = added
	} else if openThink(prompt) != "" {
		f.before = "\n</think>\n\n"
	}
	ids, offsets := r.tok.Encode(after)
	if i := slices.IndexFunc(ids, r.tok.IsSpecial); i >= 0 {
		f.after, f.stop = after[:offsets[i].End], []int32{ids[i]}
	}
	sample, callEnd := r.sampleCall()
	others := r.tok.Ends()
	if ids, _ := r.tok.Encode("<|eom_id|>"); len(ids) == 1 { // with which Llama may end a tool call
		others = append(others, ids[0])
	}
	if strings.HasPrefix(sample, gemmaOpening) { // whose turn goes on with the result
		others = append(others, callEnd...)
	}
	for _, id := range others {
		if !slices.Contains(f.stop, id) {
			f.stop = append(f.stop, id)
		}
	}
	f.tools = r.tok.ToolSupport(r.options.TemplateKwargs)
	f.readCalls, f.callOpenings = findCallReader(f.tools, sample), findCallOpenings(f.tools, sample)
	f.callSample, f.callTokens, f.demands = sample, r.findCallTokens(sample, f.stop), r.findDemands(sample)
	return f, nil
}

// prefilled returns a prompt that goes on into the response, as under transformers' continue_final_message.
// A prefill that reasons takes the place of the empty reasoning that a template would write.
func (f frame) prefilled(prompt, prefill string) string {
	switch reasons := strings.Contains(f.before, "think>"); {
	case reasons && strings.Contains(prefill, "<think>"):
		return strings.TrimSuffix(prompt, openThink(prompt)) + prefill
	case reasons && strings.Contains(prefill, "</think>"):
		return prompt + prefill
	}
	return prompt + f.before + prefill
}

// openThink is the opening think tag, and the white space after it, with which a prompt ends; or "".
func openThink(prompt string) string {
	if rest, ok := strings.CutSuffix(strings.TrimRight(prompt, blanks), "<think>"); ok {
		return prompt[len(rest):]
	}
	return ""
}

// Stop returns the tokens that end a turn: the template's, and the model's [tokenizer.Tokenizer.Ends].
// It is empty if the template is broken, which [Dialogue.Show] reports.
func (r *Renderer) Stop() []int32 {
	f, _ := r.frame()
	return slices.Clone(f.stop)
}

// Files returns, by name, the files with which a saved model is prompted and stopped as it is here: the tokenizer's,
// and a generation_config.json that lists [Renderer.Stop].
func (r *Renderer) Files() map[string][]byte {
	files := r.tok.Files()
	name, text := r.tok.GenerationConfig(r.Stop())
	files[name] = text
	return files
}

// command tokenises the response that gives a command.
func (r *Renderer) command(f frame, command string) []int32 {
	if ids, ok := r.commands.get(command); ok {
		return ids
	}
	said := command
	if r.options.Stepwise != nil {
		said, _ = tagged(&data.Turn{Content: command})
	}
	ids, _ := r.tok.EncodeAt(f.place, f.before+said+f.after, tokenizer.Span{Start: len(f.before), End: len(f.before) + len(said)})
	ids = slices.Clip(ids)
	r.commands.put(strings.Clone(command), ids, len(command)+4*len(ids))
	return ids
}
