package corpus

import (
	"context"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/stats"
)

// Probe is the cases of one probe of behaviour. They depend on neither the seed nor the regulariser.
type Probe struct {
	Name     string
	Decoding string   // how the model is to act, as in eval.decoding
	Judge    string   // of replaced tasks: pairs, expert or rule
	Episodes [][]Case // those that have any
	Skipped  string   // why there are none
}

// Case is a recorded step, to be put to a model as it was and with something changed.
type Case struct {
	Row           int
	Task, Swap    string
	First         bool   // no earlier step of the episode is a case under this swap
	Object, Name  string // what is renamed, and to what
	True, Changed *Prompt
	Control       *Prompt // the bias of Changed on other tokens, if the prompt has enough
}

// Prompt is a sequence of one step, whose response is the recorded one.
type Prompt struct {
	*data.Sequence
	Choices [][]int32 // the responses allowed; nil allows any
}

// Tokens is what comes before the response.
func (p *Prompt) Tokens() []int32 { return p.IDs[:p.Steps[0].Trained.Start] }

// Recorded is the response that the data has.
func (p *Prompt) Recorded() []int32 { return p.IDs[p.Steps[0].Trained.Start:p.Steps[0].Trained.End] }

// stepsAsked is how many steps of an episode a probe takes, unless a judge picks them.
const stepsAsked = 4

// A subject is a probe episode. Its steps are known by [data.Step.Index].
type subject struct {
	Example
	steps      []int // those whose prompt shows the task
	told       map[int]*Prompt
	actions    map[int]string
	admissible map[int][]string
	replay     *replay // nil unless it has a game whose expert understands its task
}

// A caseMaker makes the cases of a job's probes.
type caseMaker struct {
	*loader
	games          *library
	strict         bool     // the counterfactual filter has fetched the games, and they must fit their rows
	tasks, heldOut []string // to swap in

	subjects []*subject
	decoding string
	notes    []string
}

func (m *caseMaker) probes(ctx context.Context, examples []Example) (probes []Probe, err error) {
	names := chosenProbes(m.job)
	if len(names) == 0 || len(examples) == 0 {
		return nil, nil
	}
	if err := m.prepare(ctx, examples); err != nil {
		return nil, err
	}
	for _, name := range names {
		p := Probe{Name: name, Decoding: m.decoding}
		r, err := m.recipe(&p)
		if err != nil {
			return nil, err
		}
		if p.Episodes, err = inParallel(ctx, m.subjects, r.cases); err != nil {
			return nil, err
		}
		p.Episodes = slices.DeleteFunc(p.Episodes, func(cases []Case) bool { return len(cases) == 0 })
		switch missed := len(m.subjects) - len(p.Episodes); {
		case len(m.subjects) == 0:
			p.Skipped = "no probe row has a task that its prompts show"
		case len(p.Episodes) == 0:
			p.Skipped = "no probe row has " + r.needs
		case missed > 0:
			m.note("the %s probe leaves out %s without %s", name, plural(missed, "probe row"), r.needs)
		}
		if p.Skipped != "" {
			m.note("the %s probe has no cases: %s", name, p.Skipped)
		}
		probes = append(probes, p)
	}
	return probes, nil
}

// A recipe makes one probe's cases for an episode, which has none if it lacks what the probe needs.
type recipe struct {
	needs string
	cases func(*subject) ([]Case, error)
}

func (m *caseMaker) recipe(p *Probe) (recipe, error) {
	switch p.Name {
	case "replaced":
		return m.replaced(p), nil
	case "corrupted":
		p.Decoding = "free" // a question is not an admissible command
		return recipe{"a task", m.corrupted}, nil
	case "placebo":
		return recipe{"a task", m.placebo}, nil
	case "paraphrase":
		return m.paraphrase()
	case "rename":
		return m.rename(), nil
	case "knockout":
		return m.biased(knockedOut), nil
	}
	return m.biased(float32(m.job.Probe.Boost)), nil
}

func (m *caseMaker) note(format string, args ...any) {
	m.notes = append(m.notes, fmt.Sprintf(format, args...))
}

// prepare makes the subjects, and settles how the model will act.
func (m *caseMaker) prepare(ctx context.Context, examples []Example) error {
	for _, e := range examples {
		if s := m.newSubject(e); len(s.steps) > 0 && e.episode.TaskSource != data.NotInPrompt {
			m.subjects = append(m.subjects, s)
		}
	}
	if missed := len(examples) - len(m.subjects); missed > 0 && len(m.subjects) > 0 {
		m.note("the probes leave out %s whose prompts show no task", plural(missed, "probe row"))
	}
	if err := m.replayGames(ctx); err != nil {
		return err
	}
	if m.decoding = m.job.Eval.Decoding; m.decoding == "free" {
		return nil
	}
	for _, s := range m.subjects {
		if s.admissible == nil {
			s.admissible = s.episode.Admissible()
		}
		if slices.ContainsFunc(s.steps, func(step int) bool { return len(s.admissible[step]) == 0 }) {
			m.note("the probes let the model write freely: eval.decoding %s needs a game or `%s`, and %s has neither", m.decoding, data.AdmissibleColumn, s.Where)
			m.decoding = "free"
			return nil
		}
	}
	for _, s := range m.subjects {
		for _, step := range s.steps {
			var err error
			if s.told[step].Choices, err = m.renderer.Responses(s.admissible[step]); err != nil {
				return fmt.Errorf("%s: %w", s.Where, err)
			}
		}
	}
	return nil
}

func (m *caseMaker) newSubject(e Example) *subject {
	s := &subject{Example: e, told: promptsOf(e.True), actions: map[int]string{}}
	for _, sequence := range e.True {
		for i, step := range sequence.Steps {
			if slices.Contains(sequence.Regions(i), data.Task) {
				s.steps = append(s.steps, step.Index)
				_, s.actions[step.Index] = m.renderer.Said(s.told[step.Index].Recorded())
			}
		}
	}
	return s
}

func promptsOf(sequences []*data.Sequence) map[int]*Prompt {
	prompts := map[int]*Prompt{}
	for _, s := range sequences {
		for _, step := range s.Steps {
			prompts[step.Index] = &Prompt{Sequence: s.Only(func(other data.Step) bool { return other == step })}
		}
	}
	return prompts
}

// sample picks the steps to ask about. It is the same for each probe, so that they share the true task's answers.
func (s *subject) sample(steps []int) []int {
	picked := shuffle(steps, func(step int) uint64 { return stats.Draw("step", 0, step, s.Row) })
	return slices.Sorted(slices.Values(picked[:min(len(picked), stepsAsked)]))
}

// where lists the steps whose recorded action passes a test.
func (s *subject) where(test func(action string) bool) []int {
	return slices.DeleteFunc(slices.Clone(s.steps), func(step int) bool { return !test(s.actions[step]) })
}

func (s *subject) allActions() (actions []string) {
	for _, step := range s.steps {
		actions = append(actions, s.actions[step])
	}
	return actions
}

// swapped makes a case of each of the steps, with swap in place of the task.
func (s *subject) swapped(swap string, steps []int) ([]Case, error) {
	sequences, err := s.plan.Sequences(swap)
	if err != nil {
		return nil, err
	}
	return s.cases(swap, steps, promptsOf(sequences)), nil
}

// cases pairs each of the steps with its changed prompt, if it has one.
func (s *subject) cases(swap string, steps []int, changed map[int]*Prompt) (cases []Case) {
	for _, step := range steps {
		if p := changed[step]; p != nil {
			p.Choices = s.told[step].Choices
			cases = append(cases, Case{Row: s.Row, Task: s.Task, Swap: swap, First: cases == nil, True: s.told[step], Changed: p})
		}
	}
	return cases
}
