package train

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/play/rollout"
)

// reinforced is GRPO: it plays a round of episodes, and takes one or more updates on them.
type reinforced struct {
	session *session
	source  *rollout.Source
	scorer  *reward.Scorer
	tasks   *rollout.Pool
	probe   *corpus.ProbeSet // once it is loaded
	round   *round           // that the next update belongs to, if that is not its first
	said    map[string]bool  // the notices that are given only once
}

func newReinforced(s *session) *reinforced {
	in := s.inputs
	return &reinforced{session: s, source: in.Rollouts, scorer: in.Scorer, tasks: in.Rollouts.Pool(), probe: in.ProbeSet, said: map[string]bool{}}
}

func (m *reinforced) stepsPerRound() int {
	return rollout.Updates(m.session.job) * m.session.job.GRPO.NumIterations
}

func (m *reinforced) stepsPerEpoch() int { return m.source.RoundsPerEpoch() * m.stepsPerRound() }

func (m *reinforced) objective() *policyObjective {
	s := m.session
	return &policyObjective{group: s.group, device: s.device, job: s.job, policy: s.policy, reference: s.reference}
}

func (m *reinforced) accumulate(ctx context.Context, grads model.Tensors) (_ *batchResult, err error) {
	s := m.session
	o, r, result := m.objective(), m.round, &batchResult{}
	if s.state.Step%m.stepsPerRound() == 0 {
		if r, err = m.play(ctx); err != nil {
			return nil, err
		}
		// The first update finds its own old log-probabilities. Later ones would find the weights changed.
		if err := o.scoreOld(ctx, slices.Concat(r.Updates[1:]...)); err != nil {
			return nil, err
		}
		result.tokens = r.tokens()
	}
	if result.metrics, err = o.accumulate(ctx, r.Updates[s.state.Step%len(r.Updates)], grads); err != nil {
		return nil, err
	}
	maps.Copy(result.metrics, r.Metrics)
	m.round, result.rows = r, r.Games
	s.console.reward(r.Metrics)
	return result, nil
}

// play plays the round that the next update begins.
func (m *reinforced) play(ctx context.Context) (*round, error) {
	s, number := m.session, m.session.state.Step/m.stepsPerRound()
	picked := m.source.Games(number)
	played, err := m.playGames(ctx, picked, number)
	if err != nil {
		return nil, err
	}
	r := &round{Metrics: played.Metrics(), Updates: make([][]*sample, rollout.Updates(s.job))}
	samples, err := played.Samples(m.tasks, r.Metrics)
	if err != nil {
		return nil, err
	}
	for _, one := range samples {
		update := one.Episode / s.job.UpdateSize()
		r.Updates[update] = append(r.Updates[update], &sample{Sample: one})
	}
	for _, g := range picked {
		r.Games = append(r.Games, g.Name)
	}
	m.remark(played, r.Metrics)
	if s.job.GRPO.LogCompletions {
		text, err := played.Completions(samples)
		if err != nil {
			return nil, err
		}
		return r, s.write(fmt.Sprintf("completions/step-%d.jsonl", s.state.Step+1), text)
	}
	return r, nil
}

func (m *reinforced) playGames(ctx context.Context, picked []play.Game, number int) (*rollout.Round, error) {
	s := m.session
	player := rollout.Player{Job: s.job, Agent: agent.Learner(s.policy, s.inputs.Renderer, s.job), Scorer: m.scorer, Progress: s.working(s.state.Step + 1)}
	played, err := player.Play(ctx, picked, number)
	if err != nil {
		return nil, outage{err}
	}
	return played, nil
}

// remark tells the user what in a round they may not expect.
func (m *reinforced) remark(played *rollout.Round, metrics map[string]float64) {
	s := m.session
	once := func(kind, text string) {
		if !m.said[kind] {
			m.said[kind] = true
			s.console.notice(text)
		}
	}
	if leftOut := played.LeftOut(); leftOut != "" {
		s.console.notice(fmt.Sprintf("step %d: %s", s.state.Step+1, leftOut))
	}
	if game := played.Unlike(); game != "" {
		once("unlike", fmt.Sprintf("the episodes of %s did not all start alike, so advantages also reflect the luck of the start; have the environment honour its seed", game))
	}
	if metrics["task_perturbation/unswappable"] > 0 {
		once("unswappable", "some samples have no task, or no other task is known yet to swap in; they train plainly, and task_perturbation/unswappable counts them")
	}
	if metrics["rollout/abridged"] > 0 {
		once("abridged", "some episodes had their oldest steps dropped, or an observation shortened, to fit; rollout/abridged gives their share")
	}
	if metrics["completions/clipped_ratio"] > 0.5 {
		once("clipped", fmt.Sprintf("most responses are cut off at max_completion_length %d; completions/clipped_ratio shows how many", s.job.GRPO.MaxCompletionLength))
	}
}

// validate plays every validation prompt as training would, with the same draws at every step.
func (m *reinforced) validate(ctx context.Context) (map[string]float64, error) {
	played, err := m.playGames(ctx, m.source.Validation.Games, -1)
	if err != nil {
		return nil, err
	}
	metrics := map[string]float64{}
	for name, value := range played.Metrics() {
		metrics["eval_"+name] = value
	}
	return metrics, nil
}
