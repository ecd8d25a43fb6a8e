package render

import (
	"errors"
	"slices"
	"strings"

	"github.com/heed/heed/data"
)

// step renders message n of the draft as inference would: the prompt, and that with what the model should add to it.
func (r *Renderer) step(d *draft, n int) (prompt, answered string, err error) {
	prompt, err = r.apply(d, n, true)
	if err != nil {
		return "", "", err
	}
	whole, err := r.apply(d, n+1, false)
	if err != nil || strings.HasPrefix(whole, prompt) {
		return prompt, whole, err
	}
	// Adding the response changed the turns before it. It then starts after the last role header.
	past, err := r.apply(d, n, false)
	if err != nil {
		return "", "", err
	}
	header, ok := strings.CutPrefix(prompt, past)
	if last := strings.LastIndex(prompt, markOpen); header == "" && last >= 0 { // Mistral's has none, so the last text serves
		header = prompt[last:]
	}
	if ok && header != "" && strings.Count(whole, header) == strings.Count(prompt, header) {
		return prompt, prompt + whole[strings.LastIndex(whole, header)+len(header):], nil
	}
	return "", "", errors.New("the chat template does not write this response as a continuation of its own prompt; " +
		"check chat_template_kwargs (a response with reasoning cannot follow enable_thinking: false)")
}

// longChat is the count of messages past which it costs too much to render all that comes before each step.
const longChat = 128

// appended is [Renderer.step] in constant time, for a template that has so far only appended. It renders the step in a short
// chat: the messages before the first response, and those from the previous step's response on. What that adds must be
// what follows, in the whole conversation, the done bytes that end with that response; if it is not, ok is false.
func (r *Renderer) appended(d *draft, previous, n int, whole string, done int) (prompt, answered string, ok bool) {
	messages := d.chat.Messages
	opening := slices.IndexFunc(messages, func(m data.Message) bool { return m.Role == "assistant" })
	short := func(to int, prompt bool) string {
		chat := d.chat
		chat.Messages, chat.AddGenerationPrompt = slices.Concat(messages[:opening], messages[previous:to]), prompt
		text, _ := r.tok.Render(chat) // if the template refuses this chat, the real one is tried
		return text
	}
	past, prompt, answered := short(previous+1, false), short(n, true), short(n+1, false)
	if past == "" || !strings.HasPrefix(prompt, past) || !strings.HasPrefix(answered, prompt) ||
		!strings.HasPrefix(whole[done:], answered[len(past):]) {
		return "", "", false
	}
	return whole[:done+len(prompt)-len(past)], whole[:done+len(answered)-len(past)], true
}
