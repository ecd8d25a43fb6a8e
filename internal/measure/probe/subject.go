package probe

import (
	"context"
	"fmt"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/parallel"
	"github.com/heed/heed/internal/stats"
	"github.com/heed/heed/internal/ui"
)

// stepsAsked is how many steps of an episode a probe takes, unless a judge picks them.
const stepsAsked = 4

// A subject is a probe episode. Its steps are known by [data.Step.Index].
type subject struct {
	corpus.Example
	steps      []int // those of its first request whose prompt shows the task
	requests   []data.Request
	told       map[int]*prompt
	actions    map[int]string
	admissible map[int][]string
	replay     env.Replay // nil unless it has a game whose expert understands its task
}

// chooseSubjects makes the subjects, and settles how the model will act.
func (m *maker) chooseSubjects(ctx context.Context, examples []corpus.Example) error {
	for _, e := range examples {
		if s := m.newSubject(e); len(s.steps) > 0 && e.Episode.TaskSource != data.NotInPrompt {
			m.subjects = append(m.subjects, s)
		}
	}
	if missed := len(examples) - len(m.subjects); missed > 0 && len(m.subjects) > 0 {
		m.note("the probes leave out %s whose prompts show no task", ui.Plural(missed, "probe row"))
	}
	if err := m.replayGames(ctx); err != nil {
		return err
	}
	if m.Decoding == "free" {
		return nil
	}
	for _, s := range m.subjects {
		if s.admissible == nil {
			s.admissible = s.Episode.Admissible()
		}
		if slices.ContainsFunc(s.steps, func(step int) bool { return len(s.admissible[step]) == 0 }) {
			m.note("the probes let the model write freely: eval.decoding %s needs a game or `%s`, and %s has neither",
				m.Decoding, data.AdmissibleColumn, s.Where)
			m.Decoding = "free"
			return nil
		}
	}
	for _, s := range m.subjects {
		for _, step := range s.steps {
			var err error
			if s.told[step].Choices, err = m.Renderer.Responses(s.admissible[step]); err != nil {
				return fmt.Errorf("%s: %w", s.Where, err)
			}
		}
	}
	return nil
}

// replayGames plays the subjects again in their games, for the admissible commands and the expert. Games that are
// missing or do not fit their rows are an error if training needs them, and otherwise a notice.
func (m *maker) replayGames(ctx context.Context) (err error) {
	played := slices.DeleteFunc(slices.Clone(m.subjects), func(s *subject) bool { return !m.Expert.Plays(s.Episode) })
	if len(played) == 0 {
		return nil
	}
	if !m.Fetched {
		episodes := make([]*data.Episode, len(played))
		for i, s := range played {
			episodes[i] = s.Episode
		}
		err = m.Expert.Fetch(ctx, episodes)
	}
	if err == nil {
		_, err = parallel.Map(ctx, played, func(s *subject) (any, error) { return nil, s.replayIn(ctx, m.Expert) })
	}
	if err == nil || m.Fetched || ctx.Err() != nil {
		return err
	}
	for _, s := range played {
		s.replay, s.admissible = nil, nil
	}
	m.note("the probes do without the expert: %v", err)
	return nil
}

func (s *subject) replayIn(ctx context.Context, expert env.Expert) error {
	replay, err := expert.Replay(s.Episode)
	if err != nil {
		return err
	}
	if replay.Understands(s.Task) {
		s.replay = replay
	}
	s.admissible, err = replay.Verify(ctx)
	return err
}

func (m *maker) newSubject(e corpus.Example) *subject {
	s := &subject{Example: e, told: promptsOf(e.True, nil), actions: map[int]string{}}
	requests := e.Episode.Requests()
	if len(requests) > 0 && requests[0].Task != e.Task { // no trained step follows the first
		s.Task, s.Episode, s.Plan = requests[0].Task, e.Episode.Under(requests[0].Task), e.Plan.Under(requests[0].Task)
	}
	s.requests = requests
	for _, request := range requests {
		shows := &showing{e.Plan.Under(request.Task), request.Task}
		for index, p := range s.told {
			if request.Has(index) {
				p.shows = shows
			}
		}
	}
	for _, sequence := range e.True {
		for i, step := range sequence.Steps {
			if len(requests) > 0 && requests[0].Has(step.Index) && slices.Contains(sequence.Regions(i), data.Task) {
				s.steps = append(s.steps, step.Index)
				_, s.actions[step.Index] = m.Renderer.Said(s.told[step.Index].Recorded())
			}
		}
	}
	return s
}

func promptsOf(sequences []*data.Sequence, shows *showing) map[int]*prompt {
	prompts := map[int]*prompt{}
	for _, s := range sequences {
		for _, step := range s.Steps {
			prompts[step.Index] = &prompt{Sequence: s.Only(func(other data.Step) bool { return other == step }), shows: shows}
		}
	}
	return prompts
}

// sample picks the steps to ask about. It is the same for each probe, so that they share the true task's answers.
func (s *subject) sample(steps []int) []int {
	picked := stats.Shuffle(steps, func(step int) uint64 { return stats.Draw("step", 0, step, s.Row) })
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
	return s.swappedFor(s.Task, swap, steps)
}

// swappedFor is swapped for any of the episode's tasks.
func (s *subject) swappedFor(task, swap string, steps []int) ([]Case, error) {
	plan := s.Plan.Under(task)
	sequences, err := plan.Sequences(swap)
	cases := s.cases(swap, steps, promptsOf(sequences, &showing{plan, swap}))
	for i := range cases {
		cases[i].Task = task
	}
	return cases, err
}

// cases pairs each of the steps with its changed prompt, if it has one.
func (s *subject) cases(swap string, steps []int, changed map[int]*prompt) (cases []Case) {
	for _, step := range steps {
		if p := changed[step]; p != nil {
			p.Choices = s.told[step].Choices
			cases = append(cases, Case{Row: s.Row, Task: s.Task, Swap: swap, First: cases == nil, True: s.told[step], Changed: p})
		}
	}
	return cases
}
