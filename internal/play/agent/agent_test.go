package agent

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/xla/xlatest"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestAgent(t *testing.T) {
	source, tok := golden.Must(model.Open(golden.Model("llama"))), golden.Must(tokenizer.Load(golden.Model("llama")))
	m := golden.Must(source.Load(t.Context(), xlatest.Device(t), model.Options{}))
	defer m.Weights.Free()
	set := golden.Must(play.Load(t.Context(), "house:0-3", 0))
	newAgent := func(decoding string, temperature float64) *Agent {
		return New(m, render.New(tok, render.Options{MaxLength: source.Config.ContextLength}), Options{
			Decoding: decoding, Sampling: model.Sampling{Temperature: temperature, MaxTokens: 4}, Seed: 42, Batch: 32,
		})
	}
	play := func(t *testing.T, a *Agent, episodes []*env.Episode, batch int) map[string][]env.Step {
		if err := env.Play(t.Context(), a, episodes, env.Rollout{Batch: batch, MaxSteps: 3}); err != nil || len(a.threads) > 0 {
			t.Fatalf("error %v, with %d caches left", err, len(a.threads))
		}
		steps := map[string][]env.Step{}
		for _, e := range episodes {
			steps[e.Name] = e.Steps
		}
		return steps
	}

	for _, way := range []string{"free", "constrained", "rank"} {
		t.Run(way+" draws depend on the seed, and not on batch or order", func(t *testing.T) {
			a := newAgent(way, 1)
			alone, reversed := play(t, a, set.Episodes(), 1), set.Episodes()
			slices.Reverse(reversed)
			if diff := cmp.Diff(alone, play(t, a, reversed, 3)); diff != "" {
				t.Error(diff)
			}
			if a.options.Seed++; cmp.Equal(alone, play(t, a, set.Episodes(), 3)) {
				t.Error("another seed gives the same games")
			}
			for _, steps := range alone {
				for _, step := range steps {
					if step.Valid() == (way == "free") { // a random model spells no command by itself
						t.Errorf("%q is valid: %v", step.Command, step.Valid())
					}
				}
			}
		})
	}

	t.Run("a row's variables reach the chat template", func(t *testing.T) {
		qwen3 := golden.Must(tokenizer.Load(golden.Model("qwen3")))
		a := New(m, render.New(qwen3, render.Options{}), Options{})
		for _, thinks := range []bool{false, true} {
			th := &thread{}
			e := &env.Episode{State: env.State{Observation: "a", TemplateKwargs: map[string]any{"enable_thinking": thinks}}}
			if err := a.begin(th, e); err != nil {
				t.Fatal(err)
			}
			if prompt := qwen3.Decode(golden.Must(th.Dialogue.Show(turns(e.State), nil))); strings.Contains(prompt, "</think>") == thinks {
				t.Errorf("with enable_thinking %v the prompt is %q", thinks, prompt)
			}
		}
	})

	// alone is the log-probability of each token of a response to a prompt, from a pass over that and nothing else.
	alone := func(prompt, response []int32) []float32 {
		s := &data.Sequence{IDs: slices.Concat(prompt, response),
			Steps: []data.Step{{Trained: data.Span{Start: len(prompt), End: len(prompt) + len(response)}}}}
		return golden.Must(m.Forward(t.Context(), data.Pack([]*data.Sequence{s}), model.Want{})).LogProbs
	}

	t.Run("proposals are its own action and then distinct draws, likeliest first", func(t *testing.T) {
		a, plain, episodes := newAgent("free", 3).Greedy(), newAgent("free", 0), set.Episodes()[:2]
		for _, e := range episodes {
			e.State = golden.Must(e.Env.Reset(t.Context()))
			defer a.End(e)
			defer plain.End(e)
		}
		for range 2 { // the second time after a draw was taken
			own := golden.Must(plain.Act(t.Context(), episodes))
			for i, proposals := range golden.Must(a.Propose(t.Context(), episodes, 5)) {
				e := episodes[i]
				if len(proposals) < 4 || !cmp.Equal(proposals[0], own[i]) {
					t.Fatalf("proposed %+v, where it acts %+v", proposals, own[i])
				}
				prompt, last := golden.Must(newAgent("free", 0).request(e)).Prompt, float32(0)
				for _, p := range proposals[1:] {
					now := logProb(model.Response{LogProbs: alone(prompt, p.Tokens)})
					if now > last+1e-4 {
						t.Errorf("%q at %g comes after one at %g", p.Command, now, last)
					}
					last = now
				}
				e.Steps = append(e.Steps, env.Step{State: e.State, Action: proposals[2]})
			}
		}
	})

	t.Run("steps that it did not choose replace its own", func(t *testing.T) {
		led, fresh, e := newAgent("free", 0), newAgent("free", 0), set.Episodes()[0]
		defer led.End(e)
		e.State = golden.Must(e.Env.Reset(t.Context()))
		golden.Must(led.Act(t.Context(), []*env.Episode{e}))
		e.Steps = []env.Step{{State: e.State, Action: env.Action{Response: "go desk", Command: "go desk"}}}
		e.State = golden.Must(e.Env.Step(t.Context(), "go desk"))
		got, want := tok.Decode(golden.Must(led.request(e)).Prompt), tok.Decode(golden.Must(fresh.request(e)).Prompt)
		if got != want || !strings.Contains(got, "go desk") {
			t.Errorf("the prompt is\n%s\nwant\n%s", got, want)
		}
	})
}
