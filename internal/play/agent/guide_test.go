package agent

import (
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestAGuideChoosesItsContrasts(t *testing.T) {
	trained := perturb.NewSwapper([]string{"paint the pipe", "sand the pipe"}, perturb.Options{}).Wordings(nil)
	for name, c := range map[string]struct {
		Guide
		task  string
		tools bool
		want  []string
	}{
		"off":            {Guide{Trained: trained}, "oil the pipe", false, nil},
		"no task":        {Guide{Strength: 1, Given: []string{"rest"}}, "", true, nil},
		"a new word":     {Guide{Strength: 1, Trained: trained}, "oil the pipe", false, []string{"paint the pipe", "sand the pipe"}},
		"a trained task": {Guide{Strength: 1, Trained: trained}, "sand the pipe", false, nil},
		"tools":          {Guide{Strength: 1, Trained: trained}, "oil the pipe", true, []string{data.Removal}},
		"tools, trained": {Guide{Strength: 1, Trained: trained}, "sand the pipe", true, nil},
		"no kept tasks":  {Guide{Strength: 1}, "sand the pipe", false, nil},
		"given": {Guide{Strength: 1, Given: []string{"Sand the pipe.", "", "rest"}}, "sand the pipe", true,
			[]string{data.Removal, "rest"}},
	} {
		if got := c.Contrasts(c.task, c.tools); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAContrastIsThePromptUnderAnotherTask(t *testing.T) {
	tok := golden.Must(tokenizer.Load(golden.Model("llama")))
	const task = "oil the pipe"
	for name, o := range map[string]render.Options{
		"conversation": {}, "forgetting": {MaxLength: 250}, "stepwise": {Stepwise: golden.Must(render.NewStepwise("", 2))},
	} {
		a := New(nil, render.New(tok, o), Options{Decoding: "free", Guide: Guide{Strength: 2, Given: []string{"sand the bolt", ""}}})
		e := &env.Episode{Task: task, State: env.State{Observation: "Your job: " + task + " today", Admissible: []string{"look"}}}
		for step := range 12 {
			r := golden.Must(a.request(e))
			prompt := tok.Decode(r.Prompt)
			for i, swap := range []string{"sand the bolt", ""} {
				got := tok.Decode(r.Guidance.Contrasts[i].Prompt)
				if !slices.Equal(strings.Fields(got), strings.Fields(strings.ReplaceAll(prompt, task, swap))) {
					t.Fatalf("%s, step %d: under %q the prompt %q is %q", name, step, swap, prompt, got)
				}
			}
			th := a.threads[e]
			th.Dialogue.Respond(golden.Must(a.renderer.Responses([]string{"look"}))[0])
			th.said = append(th.said, "look")
			e.Steps = append(e.Steps, env.Step{State: e.State, Action: env.Action{Response: "look", Command: "look"}})
			e.State.Observation = "You see a shelf, and you are still to " + task
		}
	}
}

func TestWithToolsGuidanceOnlyChoosesAmongTheirNames(t *testing.T) {
	tok := golden.Must(tokenizer.Load(golden.Model("qwen2")))
	a := New(nil, render.New(tok, render.Options{}), Options{Decoding: "free", Guide: Guide{Strength: 1, Given: []string{""}}})
	tools := `[{"type":"function","function":{"name":"refund"}},{"type":"function","function":{"name":"reship"}}]`
	r := golden.Must(a.request(&env.Episode{Task: "Repay me.", State: env.State{Observation: "Repay me.", Tools: []byte(tools)}}))
	const call = "<tool_call>\n{\"name\": \""
	// Of a name's beginnings, only those that end with one of its tokens go on.
	whole, offsets := tok.Encode(call + `refund"`)
	for end := len(call) + 1; end <= len(call+"refund"); end++ {
		ids, _ := tok.Encode((call + "refund")[:end])
		own := slices.ContainsFunc(offsets, func(at tokenizer.Span) bool { return at.End == end })
		if goesOn := r.Guidance.Among.Next(slices.Concat(r.Prompt, ids)) != nil; goesOn != own {
			t.Errorf("%q goes on: %v, though the name is spelled %v", tok.Decode(ids), goesOn, whole)
		}
	}
	// spelled is what can be written from a text on, by tokens that guidance may choose.
	var spelled func(ids []int32) []string
	spelled = func(ids []int32) (texts []string) {
		for _, token := range r.Guidance.Among.Next(slices.Concat(r.Prompt, ids)) {
			texts = append(texts, spelled(append(slices.Clip(ids), token))...)
		}
		if texts == nil {
			return []string{tok.Decode(ids)}
		}
		return slices.Compact(slices.Sorted(slices.Values(texts)))
	}
	both := []string{`refund"`, `reship"`}
	for text, endings := range map[string][]string{
		call: both, call + `reship"}</tool_call>` + call: both, call + "refund": {`"`},
		"I will repay": {""}, call + "rep": {""}, call + "refunds": {""}, call + `refund", "arguments": {"name": "`: {""},
		call + `ref"`: {""}, call + `reship"}</tool_call>` + call + "x": {""},
	} {
		var want []string
		for _, ending := range endings {
			want = append(want, text+ending)
		}
		if ids, _ := tok.Encode(text); !slices.Equal(spelled(ids), want) {
			t.Errorf("guidance can write %q, want %q", spelled(ids), want)
		}
	}
}
