package probe

import (
	"fmt"

	"github.com/heed/heed/data/augment"
	"github.com/heed/heed/internal/stats"
)

// paraphrase puts the task in other words, from the user's table. A model that understands its task keeps its action.
func paraphrase() Probe {
	return Probe{Name: "paraphrase", prepare: prepareParaphrase, score: scoreSame, Figures: []Figure{
		{Name: "same", Label: "Same action with the task in other words", Better: Higher},
	}}
}

const paraphrasesKept = 2 // for each episode

func prepareParaphrase(m *maker, _ *Trial) (recipe, error) {
	if m.Paraphrases == "" {
		return recipe{"a paraphrase, since probe.paraphrases names no table", func(*subject) ([]Case, error) { return nil, nil }}, nil
	}
	table, err := augment.ReadWordings(m.Paraphrases)
	if err != nil {
		return recipe{}, fmt.Errorf("probe.paraphrases: %w", err)
	}
	return recipe{"a task that probe.paraphrases has another wording for", func(s *subject) (all []Case, err error) {
		own := stats.Shuffle(table.Of(s.Episode), func(wording string) uint64 { return stats.Draw(wording, 0, 0, s.Row) })
		for _, wording := range own[:min(len(own), paraphrasesKept)] {
			cases, err := s.swapped(wording, s.sample(s.steps))
			if err != nil {
				return nil, err
			}
			all = append(all, cases...)
		}
		return all, nil
	}}, nil
}
