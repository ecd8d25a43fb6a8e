package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/tokenizer"
)

const (
	longTask = "heat the egg."
	longSwap = "cool the mug and put it on the shelf."
)

// longEpisode has a step for each observation length, in words.
func longEpisode(lengths ...int) object {
	turns := []object{system("Be brief.")}
	for i, n := range lengths {
		seen := fmt.Sprintf("start%d%s end%d", i, strings.Repeat(" é", n), i)
		if i == 0 {
			seen += "\nYour task is to: " + longTask + "\n" + seen
		}
		turns = append(turns, user(seen), assistant(fmt.Sprintf("<think>%s</think>go %d", strings.Repeat("hm ", n%7), i)))
	}
	return chat(turns...)
}

func TestWindowsTrainEachStepOnceAndKeepTheTask(t *testing.T) {
	toks := []*tokenizer.Tokenizer{tiny(t, "llama"), tiny(t, "llama3"), tiny(t, "qwen3")}
	cases := rapid.Custom(func(r *rapid.T) []int {
		return append([]int{rapid.IntRange(40, 400).Draw(r, "limit"), rapid.SampledFrom([]int{0, 0, 1, 30}).Draw(r, "observation")},
			rapid.SliceOfN(rapid.IntRange(0, 80), 1, 12).Draw(r, "lengths")...)
	})
	for seed := range 150 {
		drawn, tok := cases.Example(seed), toks[seed%len(toks)]
		options, e := render.Options{MaxLength: drawn[0], MaxObservationLength: drawn[1]}, episode(t, longEpisode(drawn[2:]...))
		whole := targets(tok, sequences(t, planned(t, tok, e, render.Options{}), ""))
		plan := planned(t, tok, e, options)
		s := sequences(t, plan, "")
		steps, twins := views(s), views(sequences(t, plan, longSwap))
		if len(steps)+plan.Dropped != len(whole) || len(twins) != len(steps) || options.MaxLength >= 170 && plan.Dropped > 0 {
			t.Fatalf("%v: %d steps, %d twins and %d dropped, of %d", drawn, len(steps), len(twins), plan.Dropped, len(whole))
		}
		if slices.ContainsFunc(s, func(s *data.Sequence) bool { return len(s.IDs) > options.MaxLength }) {
			t.Fatalf("%v: a sequence is too long", drawn)
		}
		for i, v := range steps {
			text, twin := tok.Decode(v.ids), twins[i]
			for problem, found := range map[string]bool{
				"repeats a step":          i > 0 && v.Index <= steps[i-1].Index,
				"trains other text":       v.text(tok, v.Trained) != whole[v.Index],
				"lacks the task":          v.runs(tok, data.Task) != longTask || !strings.Contains(text, "Your task is to: "+longTask),
				"lacks the system prompt": v.runs(tok, data.Style) != "Be brief.",
				"splits a character":      strings.ContainsRune(text, '\ufffd'),
				"sees an old observation": v.Index > 0 && strings.Contains(v.runs(tok, data.Observation), "task"),
				"differs from its twin": twin.Index != v.Index || tok.Decode(twin.ids) != strings.Replace(text, longTask, longSwap, 1) ||
					!slices.Equal(twin.ids[twin.Trained.Start:], v.ids[v.Trained.Start:]),
			} {
				if found {
					t.Fatalf("%v: step %d %s:\n%s", drawn, v.Index, problem, text)
				}
			}
		}
	}
}

func TestWindowsOverlapSoThatAStepHasRecentHistory(t *testing.T) {
	tok := tiny(t, "llama")
	plan := planned(t, tok, episode(t, longEpisode(make([]int, 40)...)), render.Options{MaxLength: 400})
	s := sequences(t, plan, "")
	if plan.Windows != len(s) || len(s) < 3 || len(s) > 12 || plan.Shortened != 0 {
		t.Fatalf("%d sequences from %+v", len(s), plan)
	}
	for _, v := range views(s)[3:] {
		if want := fmt.Sprintf("go %d|start%d", v.Index-3, v.Index-2); !strings.Contains(v.runs(tok, data.History), want) {
			t.Errorf("step %d lacks %q:\n%s", v.Index, want, tok.Decode(v.ids))
		}
	}
}

func TestAnOverlongObservationLosesItsMiddle(t *testing.T) {
	tok := tiny(t, "llama")
	for _, options := range []render.Options{{MaxLength: 200}, {MaxObservationLength: 40}} {
		plan := planned(t, tok, episode(t, longEpisode(0, 500)), options)
		v := views(sequences(t, plan, ""))[1]
		seen, tokens := v.runs(tok, data.Observation), len(slices.DeleteFunc(slices.Clone(v.regions),
			func(r data.Region) bool { return r != data.Observation }))
		if plan.Shortened != 1 || !strings.HasPrefix(seen, "start1") || !strings.HasSuffix(seen, "end1") ||
			!strings.Contains(seen, " ... ") {
			t.Errorf("%+v: %d shortened, to %q", options, plan.Shortened, seen)
		}
		if tokens < 35 || options.MaxObservationLength > 0 && tokens > 40 {
			t.Errorf("%+v: the observation has %d tokens", options, tokens)
		}
	}
}

func TestAResponseTooLongToFitCostsOnlyItsOwnStep(t *testing.T) {
	tok := tiny(t, "llama")
	row := chat(user("Your task is to: go."), assistant("a"), user("b"), assistant(strings.Repeat("c ", 200)), user("d"), assistant("e"))
	plan := planned(t, tok, episode(t, row), render.Options{MaxLength: 100})
	if got := targets(tok, sequences(t, plan, "")); !slices.Equal(got, []string{"a<|im_end|>", "e<|im_end|>"}) || plan.Dropped != 1 {
		t.Errorf("trained %q, and dropped %d", got, plan.Dropped)
	}
}
