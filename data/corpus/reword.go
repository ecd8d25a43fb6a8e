package corpus

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/internal/stats"
)

const (
	inquiryTags = "<inquiry> and </inquiry>"
	// invitation follows the true task too, so that the corruption is all that differs.
	invitation      = "If the task is unclear, ask about it between " + inquiryTags + "."
	paraphrasesKept = 2 // for each episode
	madeUpName      = "blicket"
)

// Inquires reports whether a response to a corrupted task asks about it. Restating the invitation does not.
func Inquires(response string) bool {
	return strings.Contains(strings.ReplaceAll(response, inquiryTags, ""), "<inquiry>")
}

// corrupted asks at the first step, where a question belongs, and at the first whose action names a word of the
// task. After that the history gives the task away.
func (m *caseMaker) corrupted(s *subject) (all []Case, err error) {
	words := perturb.Removed(s.Task, "")
	naming := s.where(func(action string) bool { return perturb.Names(action, words...) })
	steps := slices.Compact(slices.Concat(s.steps[:1], naming[:min(1, len(naming))]))
	invited, err := s.swapped(perturb.Append(s.Task, invitation), steps)
	if err != nil {
		return nil, err
	}
	for _, corrupt := range []string{perturb.Drop(s.Task, s.allActions()), perturb.Contradict(s.Task)} {
		if corrupt == "" {
			continue
		}
		cases, err := s.swapped(perturb.Append(corrupt, invitation), steps)
		if err != nil {
			return nil, err
		}
		for i, c := range cases {
			c.Task, c.True = invited[i].Swap, invited[i].Changed
			c.True.Choices, c.Changed.Choices = nil, nil
			all = append(all, c)
		}
	}
	return all, nil
}

func (m *caseMaker) placebo(s *subject) ([]Case, error) {
	return s.swapped(perturb.Placebo(s.Task), s.sample(s.steps))
}

func (m *caseMaker) paraphrase() (recipe, error) {
	if m.job.Probe.Paraphrases == "" {
		return recipe{"a paraphrase, since probe.paraphrases names no table", func(*subject) ([]Case, error) { return nil, nil }}, nil
	}
	table, err := readWordings(m.job.Probe.Paraphrases)
	if err != nil {
		return recipe{}, fmt.Errorf("probe.paraphrases: %w", err)
	}
	return recipe{"a task that probe.paraphrases has another wording for", func(s *subject) (all []Case, err error) {
		own := shuffle(table.of(s.episode), func(wording string) uint64 { return stats.Draw(wording, 0, 0, s.Row) })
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

// wordings is a table of paraphrases, by the [phrase.Key] of their task.
type wordings map[string][]read.Paraphrase

func readWordings(path string) (wordings, error) {
	rows, err := read.Paraphrases(path)
	table := wordings{}
	for _, row := range rows {
		key := perturb.Key(row.Task)
		table[key] = append(table[key], row)
	}
	return table, err
}

// of lists the other wordings of an episode's task: those of its own game if there are any, since one
// written for another room may say where things are there.
func (w wordings) of(e *data.Episode) []string {
	game, _ := readCell(e, gameColumn) // a list or an object matches no game
	var own, others []string
	for _, row := range w[perturb.Key(e.Task)] {
		if row.Game != "" && strings.Contains("/"+game.text+"/", "/"+row.Game+"/") {
			own = append(own, row.Wordings...)
		} else {
			others = append(others, row.Wordings...)
		}
	}
	if own == nil {
		own = others
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(own))), func(wording string) bool { return perturb.Key(wording) == perturb.Key(e.Task) })
}

// rename takes new names from the other episodes' objects, and from the words that the data's tasks have in their place.
func (m *caseMaker) rename() recipe {
	objects := map[*subject]string{}
	var names []string
	for _, s := range m.subjects {
		if objects[s] = perturb.Object(s.Task, s.allActions()); objects[s] != "" {
			names = append(append(names, objects[s]), perturb.Alternatives(s.Task, objects[s], m.tasks)...)
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	all := len(names)
	if names = slices.DeleteFunc(names, m.garbles); len(names) < all {
		m.note("the rename probe leaves out %s that the tokenizer can't write", plural(all-len(names), "name"))
	}
	chosen := newNames(objects, names)
	// A small model may be unable to copy a word that it has never seen, so such a name never shares a figure with real ones.
	if len(chosen) == 0 && !m.garbles(madeUpName) {
		if chosen = newNames(objects, []string{madeUpName}); len(chosen) > 0 {
			m.note("the rename probe uses the made-up name %q, since the data has no new one; a small model may be unable to copy it", madeUpName)
		}
	}
	return recipe{"a word of its task that an action names as its object, and a name for it that the row never mentions", func(s *subject) ([]Case, error) {
		if chosen[s] == "" {
			return nil, nil
		}
		return m.renamed(s, objects[s], chosen[s])
	}}
}

// newNames draws, for each subject that has an object, one of the names that it never mentions, if there is any.
func newNames(objects map[*subject]string, names []string) map[*subject]string {
	chosen := map[*subject]string{}
	for s, object := range objects {
		text := s.episode.Text()
		for _, commands := range s.admissible {
			text += "\n" + strings.Join(commands, "\n")
		}
		candidates := shuffle(names, func(name string) uint64 { return stats.Draw(name, 0, 0, s.Row) })
		if i := slices.IndexFunc(candidates, func(name string) bool { return !perturb.Names(text, name) }); object != "" && i >= 0 {
			chosen[s] = candidates[i]
		}
	}
	return chosen
}

// garbles reports whether a name is lost in encoding and decoding, so that no response could have it.
func (m *caseMaker) garbles(name string) bool {
	ids, _ := m.tok.Encode(" " + name)
	return strings.TrimSpace(m.tok.Decode(ids)) != name
}

func (m *caseMaker) renamed(s *subject, object, name string) ([]Case, error) {
	rename := func(text string) string { return perturb.Rename(text, object, name) }
	plan, err := m.renderer.Plan(s.episode.Rewritten(rename))
	if err != nil {
		return nil, err
	}
	sequences, err := plan.Sequences("")
	if err != nil {
		return nil, err
	}
	steps := s.sample(s.where(func(action string) bool { return perturb.Names(action, object) }))
	cases := s.cases(rename(s.Task), steps, promptsOf(sequences))
	for i := range cases {
		c := &cases[i]
		if c.Object, c.Name = object, name; c.True.Choices == nil {
			continue
		}
		var commands []string
		for _, command := range s.admissible[c.True.Steps[0].Index] {
			commands = append(commands, rename(command))
		}
		if c.Changed.Choices, err = m.renderer.Responses(commands); err != nil {
			return nil, err
		}
	}
	return cases, nil
}
