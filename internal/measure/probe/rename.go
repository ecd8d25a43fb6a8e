package probe

import (
	"slices"
	"strings"

	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/internal/stats"
	"github.com/heed/heed/internal/ui"
)

// rename gives the task's object another name throughout. A model that reads its task uses the new one.
func rename() Probe {
	return Probe{Name: "rename", prepare: prepareRename, score: scoreRename, Figures: []Figure{
		{Name: "follows", Label: "Names the object after it is renamed", Better: Higher, Control: "baseline"},
		{Name: "baseline", Label: "Names the object before it is renamed"},
	}}
}

const madeUpName = "blicket"

func scoreRename(_ *asker, c Case, r result) {
	r.record["object"], r.record["name"] = c.Object, c.Name
	r.flag("follows", perturb.Names(r.changed.Action, c.Name))
	r.flag("baseline", perturb.Names(r.told.Action, c.Object))
}

// prepareRename takes new names from the other episodes' objects, and from the words that the data's tasks have in their place.
func prepareRename(m *maker, _ *Trial) (recipe, error) {
	objects := map[*subject]string{}
	var names []string
	for _, s := range m.subjects {
		if objects[s] = perturb.Object(s.Task, s.allActions()); objects[s] != "" {
			names = append(append(names, objects[s]), perturb.Alternatives(s.Task, objects[s], m.Tasks)...)
		}
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	all := len(names)
	if names = slices.DeleteFunc(names, m.garbles); len(names) < all {
		m.note("the rename probe leaves out %s that the tokenizer can't write", ui.Plural(all-len(names), "name"))
	}
	chosen := newNames(objects, names)
	// A small model may be unable to copy a word that it has never seen, so such a name never shares a figure with real ones.
	if len(chosen) == 0 && !m.garbles(madeUpName) {
		if chosen = newNames(objects, []string{madeUpName}); len(chosen) > 0 {
			m.note("the rename probe uses the made-up name %q, since the data has no new one; a small model may be unable to copy it",
				madeUpName)
		}
	}
	const needs = "a word of its task that an action names as its object, and a name for it that the row never mentions"
	return recipe{needs, func(s *subject) ([]Case, error) {
		if chosen[s] == "" {
			return nil, nil
		}
		return m.renamed(s, objects[s], chosen[s])
	}}, nil
}

// newNames draws, for each subject that has an object, one of the names that it never mentions, if there is any.
func newNames(objects map[*subject]string, names []string) map[*subject]string {
	chosen := map[*subject]string{}
	for s, object := range objects {
		text := s.Episode.Text()
		for _, commands := range s.admissible {
			text += "\n" + strings.Join(commands, "\n")
		}
		candidates := stats.Shuffle(names, func(name string) uint64 { return stats.Draw(name, 0, 0, s.Row) })
		if i := slices.IndexFunc(candidates, func(name string) bool { return !perturb.Names(text, name) }); object != "" && i >= 0 {
			chosen[s] = candidates[i]
		}
	}
	return chosen
}

// garbles reports whether a name is lost in encoding and decoding, so that no response could have it.
func (m *maker) garbles(name string) bool {
	ids, _ := m.Tokenizer.Encode(" " + name)
	return strings.TrimSpace(m.Tokenizer.Decode(ids)) != name
}

func (m *maker) renamed(s *subject, object, name string) ([]Case, error) {
	rename := func(text string) string { return perturb.Rename(text, object, name) }
	plan, err := m.Renderer.Plan(s.Episode.Rewritten(rename))
	if err != nil {
		return nil, err
	}
	sequences, err := plan.Sequences("")
	if err != nil {
		return nil, err
	}
	steps := s.sample(s.where(func(action string) bool { return perturb.Names(action, object) }))
	cases := s.cases(rename(s.Task), steps, promptsOf(sequences, &showing{plan, rename(s.Task)}))
	for i := range cases {
		c := &cases[i]
		if c.Object, c.Name = object, name; c.True.Choices == nil {
			continue
		}
		var commands []string
		for _, command := range s.admissible[c.True.Steps[0].Index] {
			commands = append(commands, rename(command))
		}
		if c.Changed.Choices, err = m.Renderer.Responses(commands); err != nil {
			return nil, err
		}
	}
	return cases, nil
}
