package render_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/tokenizer"
)

func roomTour(steps int, response string) *data.Episode {
	e := &data.Episode{Task: "room 0"}
	for i := range steps {
		e.Turns = append(e.Turns, data.Turn{Role: "user", Content: fmt.Sprint("room ", i)},
			data.Turn{Role: "assistant", Content: response, Trained: true})
	}
	e.Turns[0].Tasks = []data.Extent{{Start: 0, End: len(e.Task)}}
	return e
}

func TestLateStepsOfALongEpisodeRenderAsEachWouldAlone(t *testing.T) {
	const numbered = `{% for m in messages %}{{ m.role }} {{ loop.index }}:{{ '\n' ~ m.content }}<|im_end|>{% endfor %}` +
		`{{ 'assistant ' ~ (messages | length + 1) ~ ':\n' if add_generation_prompt }}`
	e := roomTour(70, "<think>hm</think>go")
	var messages []data.Message
	for _, turn := range e.Turns {
		messages = append(messages, data.Message{Role: turn.Role, Content: turn.Content})
	}
	for _, tok := range []*tokenizer.Tokenizer{tiny(t, "llama"), tiny(t, "llama3"), tiny(t, "qwen3"), withTemplate(t, "qwen2", numbered)} {
		steps := views(sequences(t, planned(t, tok, e, render.Options{}), ""))
		for i := 60; i < 70; i++ {
			text, err := tok.Render(tokenizer.Chat{Messages: messages[:2*i+2]})
			check(t, err)
			want, _ := tok.Encode(strings.TrimSuffix(text, "\n"))
			if v := steps[i]; !slices.Equal(v.ids, want) || !strings.HasPrefix(v.text(tok, v.Trained), "<think>hm</think>go<|") {
				t.Fatalf("step %d trains %q of\n%q, want\n%q", i, v.text(tok, v.Trained), tok.Decode(v.ids), text)
			}
		}
	}
}

// Allocations stand for work, and unlike time they are the same on a busy machine.
func TestWorkGrowsInProportionToAnEpisodesSteps(t *testing.T) {
	for model, options := range map[string]render.Options{"llama": {}, "qwen3": {MaxLength: 128}} {
		tok := tiny(t, model)
		work := func(steps int) float64 {
			e := roomTour(steps, "<think>hm</think>go")
			return testing.AllocsPerRun(1, func() { planned(t, tok, e, options) })
		}
		if few, many := work(100), work(400); many > 5*few {
			t.Errorf("%s: four times the steps take %.1f times the allocations", model, many/few)
		}
	}
}
