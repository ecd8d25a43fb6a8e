package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/internal/model/tokenizer"
)

// demands are what a template insists on in the turns of a call and its result. Qwen's and Llama's have none of them.
type demands struct {
	links      bool // a result must name its tool, as in FunctionGemma's, or share an id of nine characters with its call, as in Mistral's
	toolCalls  bool // a call that stays in a response's text is not written as its tool_calls would be
	callsAlone bool // a response can't have both text and calls
	words      bool // nor neither
}

// findDemands tries the template on short chats. sample is how it writes a call.
func (r *Renderer) findDemands(sample string) (d demands) {
	render := func(turns ...passage) (string, bool) {
		chat := tokenizer.Chat{Kwargs: r.options.TemplateKwargs, AddGenerationPrompt: true}
		for _, p := range turns {
			chat.Messages = append(chat.Messages, p.message())
		}
		text, err := r.tok.Render(chat)
		return text, err == nil
	}
	say := func(role, text string) passage { return passage{role: role, parts: []part{{text: text}}} }
	user, result, call := say("user", "?"), say("tool", "!"), passage{role: "assistant", extra: json.RawMessage(sampleCalls)}
	_, plain := render(user, say("assistant", "!"), user)
	_, empty := render(user, say("assistant", ""), user)
	if d.words = plain && !empty; sample == "" {
		return d
	}

	_, bare := render(user, call, result)
	chat := linked([]passage{user, call, result})
	want, ok := render(chat...)
	d.links = ok && !bare
	asText, _ := render(user, say("assistant", sample), chat[2])
	d.toolCalls = ok && (asText != want && d.links || r.tok.Reserved(sample) > 0)
	chat[1].parts = result.parts
	_, both := render(chat...)
	d.callsAlone = ok && !both
	return d
}

// callTurn is the turn for a response that was sampled, in the form that the template takes.
func (r *Renderer) callTurn(t data.Turn) data.Turn {
	f, _ := r.frame()
	if t.Content == "" && f.demands.words {
		t.Content = " "
	}
	if !f.demands.toolCalls {
		return t
	}
	calls, prose, _ := r.Calls(t.Content)
	if calls == nil {
		return t
	}
	list := make([]any, len(calls))
	for i, call := range calls {
		list[i] = map[string]any{"type": "function", "function": call}
	}
	if t.Content, t.Extra = prose, jsonval.Marshal(map[string]any{"tool_calls": list}); f.demands.callsAlone {
		t.Content = ""
	}
	return t
}

var shortID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)

// linked gives each call an id of nine letters and digits, and each result that id and its tool's name, unless they have them.
// A result answers the call whose id it has, or else the first that has no answer yet.
// New ids count up, since Mistral's models are trained to write them.
func linked(passages []passage) []passage {
	type call struct{ logged, id, name string }
	var open []call
	passages, count := slices.Clone(passages), 0
	for i, p := range passages {
		fields := jsonval.Record{}
		_ = json.Unmarshal(p.extra, &fields) // there may be none
		var calls []jsonval.Record
		if json.Unmarshal(fields["tool_calls"], &calls) == nil && len(calls) > 0 {
			open = nil
			for _, c := range calls {
				logged, _ := jsonval.AsText(c["id"])
				id := logged
				if count++; !shortID.MatchString(id) {
					id = fmt.Sprintf("call%05d", count%1e5)
				}
				c["id"], open = jsonval.Marshal(id), append(open, call{logged, id, read.ToolName(jsonval.Marshal(c))})
			}
			fields["tool_calls"] = jsonval.Marshal(calls)
		} else if p.role == "tool" {
			logged, _ := jsonval.AsText(fields["tool_call_id"])
			answered := call{id: "call00000", name: "unknown"}
			if at := max(0, slices.IndexFunc(open, func(c call) bool { return c.logged == logged })); at < len(open) {
				answered, open = open[at], slices.Delete(slices.Clone(open), at, at+1)
			}
			name, _ := jsonval.AsText(fields["name"])
			fields["tool_call_id"], fields["name"] = jsonval.Marshal(answered.id), jsonval.Marshal(cmp.Or(name, answered.name))
		} else {
			continue
		}
		passages[i].extra = jsonval.Marshal(fields)
	}
	return passages
}

// A CallFormat is what another server must know of how the template writes tool calls.
type CallFormat struct {
	Tokens []int32 // the reserved ones within a call, such as Mistral's [TOOL_CALLS], which end no turn
	Linked bool    // the template refuses a result that has no name, or no short id
	Gemma  bool    // the calls are FunctionGemma's
}

// CallFormat describes the template's calls.
func (r *Renderer) CallFormat() CallFormat {
	f, _ := r.frame()
	return CallFormat{slices.Clone(f.callTokens), f.demands.links, slices.Contains(f.callOpenings, gemmaOpening)}
}

func (r *Renderer) findCallTokens(sample string, stop []int32) []int32 {
	ids, _ := r.tok.Encode(sample)
	return slices.DeleteFunc(ids, func(id int32) bool { return !r.tok.IsReserved(id) || slices.Contains(stop, id) })
}
