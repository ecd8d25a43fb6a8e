package render

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
	"github.com/heed/heed/internal/model/tokenizer"
)

// A callReader finds the tool calls in the text after a response's reasoning, and returns them with the rest of that text.
type callReader func(text string) (calls []Call, prose string, wellFormed bool)

const (
	sampleName, sampleArguments = "called_tool", `{"key":"value"}`

	sampleCalls = `{"tool_calls":[{"id":"000000001","type":"function","function":{"name":"` + sampleName + `","arguments":` +
		sampleArguments + `}}]}`

	toolName = `[\pL\pN_.:/-]+?` // as a regular expression
)

// findCallReader returns the reader that gets a call back from what the template makes of it, or nil if none does.
// A template that writes no calls may still ask for them in its prompt.
func findCallReader(tools tokenizer.ToolSupport, written string) callReader {
	usual := readBareCalls
	if tools.Tagged {
		usual = taggedReader("<tool_call>", "</tool_call>", readCall)
	}
	if written == "" {
		return usual
	}
	for _, read := range []callReader{usual, readGemmaCalls, readMistralCalls, readerOf(written)} {
		if calls, _, _ := read(written); len(calls) == 1 && calls[0].Name == sampleName && string(calls[0].Arguments) == sampleArguments {
			return read
		}
	}
	return nil
}

// sampleCall returns the response that the template writes for a call, without its reasoning; or "".
// The token that ends it, if any, comes apart.
func (r *Renderer) sampleCall() (text string, end []int32) {
	answered := func(response data.Message) string {
		text, _ := r.tok.Render(tokenizer.Chat{Messages: []data.Message{{Role: "user", Content: "?"}, response},
			Kwargs: r.options.TemplateKwargs})
		return text
	}
	prompt, _, _ := strings.Cut(answered(data.Message{Role: "assistant", Content: markOpen}), markOpen)
	text, ok := strings.CutPrefix(answered(data.Message{Role: "assistant", Extra: json.RawMessage(sampleCalls)}),
		strings.TrimRight(prompt, blanks))
	if !ok || !strings.Contains(text, sampleName) {
		return "", nil
	}
	ids, offsets := r.tok.Encode(text)
	for i := len(ids) - 1; i >= 0; i-- {
		if token := strings.TrimSpace(text[offsets[i].Start:offsets[i].End]); token != "" {
			if r.tok.IsSpecial(ids[i]) || slices.Contains(r.tok.Ends(), ids[i]) {
				text, end = text[:offsets[i].Start], ids[i:i+1]
			}
			break
		}
	}
	return strings.TrimSpace(text), end
}

// readerOf returns a reader for calls that look like the sample: fixed text around a JSON object, or around the name and JSON arguments.
func readerOf(sample string) callReader {
	if at := strings.IndexByte(sample, '{'); at > 0 {
		if call, closing, _ := readCall(sample[at:]); call.Name == sampleName {
			return taggedReader(strings.TrimSpace(sample[:at]), strings.TrimSpace(closing), readCall)
		}
	}
	before, rest, _ := strings.Cut(sample, sampleName)
	key := max(0, strings.Index(rest, `"key"`))
	at := max(0, strings.LastIndexByte(rest[:key], '{'))
	_, after, _ := readObject(rest[at:])
	loosely := func(text string) string { // any white space, or none, matches any other
		words := strings.Fields(text)
		for i := range words {
			words[i] = regexp.QuoteMeta(words[i])
		}
		return `\s*` + strings.Join(words, `\s*`) + `\s*`
	}
	opening := regexp.MustCompile(loosely(before) + `(` + toolName + `)` + loosely(rest[:at]) + `\{`)
	closing := regexp.MustCompile(`^` + loosely(after))
	return func(text string) (calls []Call, prose string, wellFormed bool) {
		for {
			m := opening.FindStringSubmatchIndex(text)
			if m == nil {
				return calls, prose + text, strings.TrimSpace(before) == "" || !strings.Contains(text, strings.TrimSpace(before))
			}
			arguments, rest, ok := readObject(text[m[1]-1:])
			end := closing.FindStringIndex(rest)
			if !ok || end == nil {
				return nil, "", false
			}
			calls, prose, text = append(calls, Call{text[m[2]:m[3]], arguments}), prose+text[:m[0]], rest[end[1]:]
		}
	}
}

// readObject reads the JSON object that text starts with.
func readObject(text string) (object json.RawMessage, rest string, ok bool) {
	in := json.NewDecoder(strings.NewReader(text))
	if in.Decode(&object) != nil || object[0] != '{' {
		return nil, "", false
	}
	return jsonval.Marshal(object), text[in.InputOffset():], true
}

// CallOpenings lists the texts with which a tool call may begin. What a response says before any of them is sure to be prose,
// and can be shown while the rest is being written. One of them is empty if a call begins with nothing but the tool's name.
func (r *Renderer) CallOpenings() []string {
	f, _ := r.frame()
	return f.callOpenings
}

func findCallOpenings(tools tokenizer.ToolSupport, sample string) []string {
	before, _, _ := strings.Cut(sample, sampleName)
	before, _, hasObject := strings.Cut(before, "{")
	switch words := strings.Fields(before); {
	case tools.Tagged:
		return []string{"<tool_call>"}
	case strings.HasPrefix(sample, gemmaOpening):
		return []string{gemmaOpening}
	case strings.HasPrefix(sample, mistralOpening):
		return []string{mistralOpening}
	case sample != "" && len(words) == 0 && !hasObject:
		return []string{""}
	default:
		return append(words[:min(len(words), 1)], "{", "[", "<|python_tag|>") // the last three are those of [readBareCalls]
	}
}

// Naming returns a function that lists the tokens with which an unfinished response would spell, or end, the name of one of the
// episode's tools in a call. Naming is nil if there are no tools, or if nothing in the template's calls announces the name.
func (p *Plan) Naming() func(response []int32) []int32 {
	f, _ := p.renderer.frame()
	before, after, _ := strings.Cut(f.callSample, sampleName)
	names := p.episode.ToolNames()
	if names == nil || before == "" || after == "" {
		return nil
	}
	// Only a name's own tokens count. "re" also begins "refund", but a model that spells that "ref" and "und" has never written it.
	next := map[string][]int32{} // by the call's text so far
	for _, name := range names {
		call := before + name + after
		ids, offsets := p.renderer.tok.Encode(call)
		for i, at := range offsets {
			if at.End > len(before) && at.Start <= len(before+name) {
				next[call[:at.Start]] = append(next[call[:at.Start]], ids[i])
			}
		}
	}
	return func(response []int32) (tokens []int32) {
		text := p.renderer.tok.Decode(response)
		for written, ids := range next {
			if strings.HasSuffix(text, written) {
				tokens = append(tokens, ids...)
			}
		}
		return tokens
	}
}
