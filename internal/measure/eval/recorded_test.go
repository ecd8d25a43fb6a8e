package eval

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/testkit/golden"
)

// reciter is a model that gives its responses in turn, and stops as a real one would.
type reciter struct {
	agent.Decoder
	tok       *tokenizer.Tokenizer
	responses []string
}

func (m *reciter) Sample(_ context.Context, requests []model.Request, s model.Sampling) ([]model.Response, error) {
	ids, _ := m.tok.Encode(m.responses[0])
	ids, m.responses = append(ids, s.Stop[0]), m.responses[1:]
	n := 1
	for n < min(len(ids), s.MaxTokens) && !requests[0].Enough(ids[:n]) {
		n++
	}
	return []model.Response{{IDs: ids[:n]}}, nil
}

func callOf(name, arguments string) string {
	return "<tool_call>\n{\"name\": \"" + name + "\", \"arguments\": " + arguments + "}\n</tool_call>"
}

// scoreScript scores rows of recorded responses, where the model says the given ones instead.
func scoreScript(t *testing.T, tools bool, recorded [][]string, said ...string) (map[string]float64, []prediction) {
	tok := golden.Must(tokenizer.Load(golden.Model("qwen2")))
	renderer := render.New(tok, render.Options{})
	var rows []Row
	for i, responses := range recorded {
		e := &data.Episode{Row: i}
		if tools {
			e.Tools = json.RawMessage(`[{"type":"function","function":{"name":"find"}}]`)
		}
		for _, response := range responses {
			e.Turns = append(e.Turns, data.Turn{Role: "user", Content: "And now?"},
				data.Turn{Role: "assistant", Content: response, Trained: true})
		}
		rows = append(rows, Row{Episode: e, Sequences: golden.Must(golden.Must(renderer.Plan(e)).Sequences(""))})
	}
	r := NewRecorded(rows, RecordedOptions{Tokenizer: tok, Renderer: renderer, Batch: 1, MaxTokens: 400})
	scores := golden.Must(r.Score(t.Context(), &reciter{tok: tok, responses: said}, agent.Guide{}, ranks.Alone(), func(string) {}))
	var predictions []prediction
	for line := range strings.Lines(string(scores.Predictions)) {
		var p prediction
		if err := json.Unmarshal([]byte(line), &p); err != nil {
			t.Fatal(err)
		}
		predictions = append(predictions, p)
	}
	return scores.Metrics, predictions
}

func TestWhatCountsAsTheRightAction(t *testing.T) {
	find, pay := callOf("find", `{"id": 7, "tags": ["é"]}`), callOf("pay", `{"id": 9007199254740993}`)
	ramble := strings.Repeat("so then ", 600)
	for name, c := range map[string]struct {
		tools          bool
		recorded, said string
		right, cut     bool
		tool           float64
	}{
		"arguments spelled otherwise": {true, find, "Looking. " + callOf("find", `{"tags":["\u00e9"],"id":7.0}`), true, false, 1},
		"a number as text":            {true, find, callOf("find", `{"id": "7", "tags": ["é"]}`), false, false, 1},
		"a long id that is one off":   {true, pay, callOf("pay", `{"id": 9007199254740992}`), false, false, 1},
		"another tool":                {true, find, pay, false, false, 0},
		"calls in another order":      {true, find + pay, pay + find, true, false, 1},
		"one call of two":             {true, find + pay, pay, false, false, 0.5},
		"a call too many":             {true, find, find + pay, false, false, 0},
		"a call that is not closed":   {true, find, strings.TrimSuffix(find, "</tool_call>"), false, false, 0},
		"a call after long prose":     {true, find, ramble[:400] + find, true, false, 1},
		"prose where a call is due":   {true, find, ramble, false, true, 0},
		"a reply in other words":      {true, "No tool fits.", "I can't. Action: none taken.", true, false, 0},
		"no reply at all":             {true, "No tool fits.", " ", false, false, 0},
		"a long reply":                {true, "No tool fits.", ramble, true, false, 0},
		"a call where no tool fits":   {true, "No tool fits.", "Let me see. " + find, false, false, 0},
		"a call after long reasoning": {true, "No tool fits.", "<think>" + ramble[:400] + "</think>Well. " + find, false, false, 0},
		"reasoning beyond the limit":  {true, find, "<think>" + ramble[:1200] + "</think>" + find, true, false, 1},
		"reasoning with no end":       {true, "No tool fits.", "<think>" + ramble, false, true, 0},
		"a marked action":             {false, "Thought: a\nAction: go north", "Thought: b\nAction: go north", true, false, 0},
		"another marked action":       {false, "<action>go north</action>", "<action>go south</action>", false, false, 0},
		"a bare command":              {false, "go north", "<think>up</think> go north", true, false, 0},
		"another bare command":        {false, "go north", "go south", false, false, 0},
		"a long text":                 {false, ramble[:400] + "é", ramble[:400] + "é", true, false, 0},
	} {
		metrics, predictions := scoreScript(t, c.tools, [][]string{{c.recorded}}, c.said)
		if p := predictions[0]; p.Right != c.right || p.CutOff != c.cut || metrics["eval/data/tool"] != c.tool {
			t.Errorf("%s: got %.300s, and a share of right tools of %v", name, files.JSON(p), metrics["eval/data/tool"])
		}
	}
}

func TestSharesAreOfStepsCallsAndEpisodes(t *testing.T) {
	find, pay, payOther := callOf("find", `{}`), callOf("pay", `{"id": 1}`), callOf("pay", `{"id": 2}`)
	metrics, predictions := scoreScript(t, true,
		[][]string{{find, pay, "Done."}, {find, pay, "Done."}, {find, pay, "Done."}, {"No."}},
		find, pay, strings.Repeat("All done. ", 500), find, payOther, "Done.", find, find, "Done.", find)
	for key, want := range map[string]float64{
		"action": 7. / 10, "action_n": 10, "tool": 5. / 6, "tool_n": 6, "reply": 3. / 4, "episode": 1. / 4, "episode_n": 4, "cut_off": 0,
	} {
		if got, ok := metrics[DataPrefix+key]; !ok || got != want {
			t.Errorf("%s is %v, want %v", key, got, want)
		}
	}
	want := prediction{2, 1, false, kindCall, kindCall, "pay", "find", `pay({"id":1})`, "find({})", false, find}
	if !slices.Contains(predictions, want) {
		t.Errorf("no %+v among %+v", want, predictions)
	}
	if n := len(predictions[2].Response); n > 1000 {
		t.Errorf("%d bytes were written of a reply whose wording is not scored", n)
	}
}
