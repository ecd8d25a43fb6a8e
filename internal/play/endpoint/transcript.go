package endpoint

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/buger/jsonparser"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/model/tokenizer"
)

//go:embed transcript.jinja
var template string

// The special tokens of a transcript. Text that spells one stays text, so no message can pass for another.
const (
	endToken int32 = iota
	turnToken
	schemasToken
	kwargsToken
	thinkToken // a recorded response's <think> block is a field of its own, and not part of its content
	callToken
	callEndToken
)

const thinkEnd = "</think>"

// A transcript is a way to write conversations as tokens, one for each byte, that can be undone.
type transcript struct {
	*tokenizer.Tokenizer
	// thoughts are the reasoning that the endpoint gave apart from its content. A response shows it in <think> tags, as a local
	// model's does, and when that response comes back in a prompt, it is set apart again.
	thoughts map[string]bool
}

func newTranscript() (transcript, error) {
	tok, err := tokenizer.Bytes([]string{"<|end|>", "<|turn|>", "<|schemas|>", "<|kwargs|>", "<|think|>", "<tool_call>", "</tool_call>"},
		template)
	return transcript{tok, map[string]bool{}}, err
}

// A turn is a message as a transcript has it.
type turn struct {
	role, text, reasoning string
	calls                 []string // each a JSON object, unless the model wrote it wrongly
	answers               int      // of a tool's result: which call it is for; -1 if it doesn't say
}

// read undoes the template. ok is false for a prompt that ends within a response, or that is plain text.
func (t transcript) read(prompt []int32) (chat Chat, turns []turn, ok bool) {
	for {
		end := slices.Index(prompt, endToken)
		if end < 0 {
			return chat, turns, len(turns) > 0 && t.Decode(prompt) == "<|turn|>assistant\n"
		}
		switch body := prompt[min(1, end):end]; prompt[0] {
		case schemasToken:
			chat.Tools = functions([]byte(t.Decode(body)))
		case kwargsToken:
			chat.Kwargs = json.RawMessage(t.Decode(body))
		case turnToken:
			turns = append(turns, t.readTurn(body))
		}
		prompt = prompt[min(end+2, len(prompt)):] // and the newline
	}
}

func (t transcript) readTurn(ids []int32) turn {
	var parts []string // the text, and then each call
	for rest := ids; ; {
		end := slices.Index(rest, callToken)
		if end < 0 {
			parts = append(parts, t.Decode(rest))
			break
		}
		parts, rest = append(parts, t.Decode(rest[:end])), rest[end+1:]
	}
	header, text, _ := strings.Cut(parts[0], "\n")
	role, index, _ := strings.Cut(header, " ")
	read := turn{role: role, text: text, answers: -1}
	if n, err := strconv.Atoi(index); err == nil {
		read.answers = n
	}
	recorded := slices.Contains(ids, thinkToken)
	if text, thinks := strings.CutPrefix(strings.TrimPrefix(text, "<|think|>"), "<think>"); thinks && role == "assistant" {
		if thought, rest, _ := strings.Cut(text, thinkEnd); recorded || t.thoughts[thought] {
			read.reasoning, read.text = thought, rest
		}
	}
	for _, call := range parts[1:] {
		read.calls = append(read.calls, strings.TrimSuffix(call, "</tool_call>"))
	}
	return read
}

// functions puts each tool's schema in the form that the API demands. Chat templates also take a bare function, and Anthropic's form.
func functions(list []byte) json.RawMessage {
	var tools []json.RawMessage
	_ = json.Unmarshal(list, &tools) // the template wrote it
	for i, tool := range tools {
		if _, kind, _, _ := jsonparser.Get(tool, "function"); kind == jsonparser.Object {
			continue
		}
		if schema, _, _, err := jsonparser.Get(tool, "input_schema"); err == nil {
			schema = slices.Clone(schema)
			tool, _ = jsonparser.Set(jsonparser.Delete(tool, "input_schema"), schema, "parameters")
		}
		tools[i] = fmt.Appendf(nil, `{"type":"function","function":%s}`, jsonparser.Delete(tool, "type"))
	}
	return files.JSON(tools)
}

// messages gives turns the shape that hosted APIs insist on: each call has an id, and is followed by one result with that id.
// reshaped says that this took more than ids. Calls that have no result at all are then text, and a result with no call is the user's.
func messages(turns []turn) (all []Message, reshaped bool) {
	ids := 0
	for i := 0; i < len(turns); i++ {
		t := turns[i]
		m := Message{Role: t.role, Content: t.text, Reasoning: t.reasoning}
		if t.role == "tool" {
			m.Role, reshaped = "user", true
		}
		n := 0
		for n < len(t.calls) && i+1+n < len(turns) && turns[i+1+n].role == "tool" {
			n++
		}
		calls, readable := parseCalls(t.calls)
		if n == 0 || !readable {
			for _, call := range t.calls {
				t.text, reshaped = t.text+"<tool_call>"+call+"</tool_call>", true
			}
			m.Content = t.text
			all = append(all, m)
			continue
		}
		if t.text == "" {
			m.Content = nil
		}
		results := resultsOf(turns[i+1:i+1+n], len(calls))
		for k, call := range calls {
			ids++
			results[k].CallID = fmt.Sprintf("call%05d", ids) // Mistral takes only nine letters and digits
			m.Calls = append(m.Calls, toolCall{results[k].CallID, "function", call})
		}
		all, i, reshaped = append(append(all, m), results...), i+n, reshaped || n < len(calls)
	}
	return all, reshaped
}

// parseCalls leaves each call's arguments as a string of JSON.
func parseCalls(written []string) (calls []function, ok bool) {
	for _, text := range written {
		var f function
		if json.Unmarshal([]byte(text), &f) != nil || len(f.Arguments) == 0 || f.Arguments[0] != '{' {
			return nil, false
		}
		calls = append(calls, function{f.Name, files.JSON(string(f.Arguments))})
	}
	return calls, true
}

// resultsOf gives a result for each of n calls, in their order. It is empty for a call that the log has none for.
func resultsOf(turns []turn, n int) []Message {
	results := make([]Message, n)
	var unplaced []string
	for _, t := range turns {
		if 0 <= t.answers && t.answers < n && results[t.answers].Role == "" {
			results[t.answers] = Message{Role: "tool", Content: t.text}
		} else {
			unplaced = append(unplaced, t.text)
		}
	}
	unplaced = append(unplaced, make([]string, n)...)
	for i := range results {
		if results[i].Role == "" {
			results[i], unplaced = Message{Role: "tool", Content: unplaced[0]}, unplaced[1:]
		}
	}
	return results
}

// write gives the tokens of a reply, as the template would write it. They end the turn unless the reply was cut off.
func (t transcript) write(r Reply) (ids []int32) {
	say := func(text string) {
		more, _ := t.Encode(text, tokenizer.Span{End: len(text)})
		ids = append(ids, more...)
	}
	ranOut := r.CutOff && r.Text == "" && r.Calls == nil // while it reasoned
	if r.Reasoning != "" || ranOut {
		thought := strings.ReplaceAll(r.Reasoning, thinkEnd, "")
		t.thoughts[thought] = true
		if say("<think>" + thought); !ranOut {
			say(thinkEnd)
		}
	}
	say(r.Text)
	for i, call := range r.Calls {
		var arguments string
		if json.Unmarshal(call.Arguments, &arguments) != nil { // it is the object itself
			arguments = string(call.Arguments)
		}
		ids = append(ids, callToken)
		say(fmt.Sprintf(`{"name": %s, "arguments": %s`, files.JSON(call.Name), cmp.Or(strings.TrimSpace(arguments), "{}")))
		if !r.CutOff || i < len(r.Calls)-1 { // a server may hand over as much of a call as was written
			say("}")
			ids = append(ids, callEndToken)
		}
	}
	if !r.CutOff {
		ids = append(ids, endToken)
	}
	return ids
}
