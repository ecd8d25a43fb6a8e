package serve

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/compute/xla/xlatest"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/golden"
)

func tiny(t *testing.T) *model.Model {
	return golden.Must(golden.Must(model.Open(golden.Model("qwen2"))).Load(t.Context(), xlatest.Device(t), model.Options{}))
}

func tinyEngine(t *testing.T, m *model.Model, batch int) *Engine {
	tok := golden.Must(tokenizer.Load(golden.Model("qwen2")))
	e := New(Options{Renderer: render.New(tok, render.Options{TaskBoost: 1}), Context: 2000, Batch: batch})
	t.Cleanup(e.Start(m))
	return e
}

func answer(t *testing.T, e *Engine, r Request) Result {
	r.MaxTokens = 6
	return golden.Must(golden.Must(e.Prepare(r)).Write(t.Context(), func(string) error { return nil }))
}

func TestGreedyTokensEqualTransformers(t *testing.T) {
	var g struct {
		Models map[string]struct {
			Prompt []int32
			Cases  map[string]struct{ Greedy []int32 }
		}
	}
	if err := json.Unmarshal(golden.Must(os.ReadFile(golden.Path("testdata", "golden", "bias.json"))), &g); err != nil {
		t.Fatal(err)
	}
	e, prompt, want := tinyEngine(t, tiny(t), 2), g.Models["qwen2"].Prompt, g.Models["qwen2"].Cases["none"].Greedy
	for range 2 { // read afresh, and then from the cache
		reply := &generation{ctx: t.Context(), text: text{ids: slices.Clip(prompt)}, left: len(want), tokens: make(chan int32, len(want))}
		e.waiting <- reply
		var got []int32
		for id := range reply.tokens {
			got = append(got, id)
		}
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("got %v, want %v: %v", got, want, reply.err)
		}
	}
}

func TestAReplyDependsOnlyOnItsRequest(t *testing.T) {
	m, system := tiny(t), data.Message{Role: "system", Content: strings.Repeat("?!", passTokens/2+20)} // read in two passes
	e := tinyEngine(t, m, 3)
	e.Guide.Given = []string{""}
	var requests []Request
	var want []string
	for i, task := range []string{"heat an egg", "cool a mug", "heat an egg", "find two pens", "heat an egg"} {
		r := Request{Messages: []data.Message{system, {Role: "user", Content: task}}, Seed: new(int64(i)), MaxTokens: 6}
		r.Temperature, r.Guidance = float64(i%2), &configs.Guidance{Strength: float64(i / 2 * 5)}
		alone := golden.Must(e.Prepare(r))
		g, cache := alone.generation, &model.Cache{}
		request := model.Request{Cache: cache, Prompt: g.ids, Bias: g.bias, Rand: g.random, Guidance: g.guidance}
		ids := golden.Must(m.Generate(t.Context(), []model.Request{request},
			model.Sampling{Temperature: r.Temperature, MaxTokens: 6, Stop: g.ends}))[0]
		cache.Free()
		text, _ := alone.dialogue.Read(ids)
		requests, want = append(requests, r), append(want, text)
	}
	if want[0] == want[4] {
		t.Errorf("guidance made no difference to %q", want[0])
	}
	var clients sync.WaitGroup
	for i, r := range requests {
		clients.Go(func() {
			if got := answer(t, e, r).Text; got != want[i] {
				t.Errorf("request %d: got %q in a batch, and %q alone", i, got, want[i])
			}
		})
	}
	clients.Wait()
}

func TestConversationsThatAlternateEachKeepTheirPrefix(t *testing.T) {
	e, system := tinyEngine(t, tiny(t), 2), data.Message{Role: "system", Content: "You work at a front desk."}
	opening := func(task string) Request {
		return Request{Messages: []data.Message{system, {Role: "user", Content: task}}}
	}
	requests, read := []Request{opening("heat an egg"), opening("cool a mug")}, make([]int, 2)
	for turn := range 3 {
		for i := range requests {
			r := answer(t, e, requests[i])
			if first := turn+i == 0; r.CachedTokens < read[i] || (r.CachedTokens == 0) != first {
				t.Errorf("conversation %d, turn %d: %d tokens were cached, and its last prompt had %d", i, turn, r.CachedTokens, read[i])
			}
			read[i] = r.PromptTokens
			requests[i].Messages = append(requests[i].Messages, data.Message{Role: "assistant", Content: "go"}, opening("on").Messages[1])
		}
	}
	answer(t, e, opening("find two pens"))
	if r := answer(t, e, requests[0]); r.CachedTokens >= read[0] {
		t.Error("a third conversation did not take the place of the oldest")
	}
}
