package train

import (
	"context"
	"fmt"

	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/rollout"
	"github.com/heed/heed/internal/run"
)

// play plays the round that the next update begins.
func (m *grpo) play(ctx context.Context) (*round, error) {
	number := m.state.Step / m.stepsPerRound()
	picked := m.source.Games(number)
	last := m.state.Step+m.stepsPerRound() >= m.schedule.total
	played, err := m.playGames(ctx, picked, number, last && !m.job.Validates())
	if err != nil {
		return nil, err
	}
	r := &round{Metrics: played.Metrics(), Updates: make([][]*sample, m.source.Options.Updates)}
	samples, err := played.Samples(m.tasks, r.Metrics)
	if err != nil {
		return nil, err
	}
	for _, one := range samples {
		update := one.Episode / m.job.UpdateSize()
		r.Updates[update] = append(r.Updates[update], &sample{Sample: one})
	}
	for _, g := range picked {
		r.Games = append(r.Games, g.Name)
	}
	if err := m.checkLearning(played, r, last); err != nil {
		return nil, outage{err}
	}
	m.remark(played, r.Metrics)
	if m.job.GRPO.LogCompletions {
		text, err := played.Completions(samples)
		if err != nil {
			return nil, err
		}
		return r, m.write(run.CompletionsFile(m.state.Step+1), text)
	}
	return r, nil
}

// playGames plays and scores a group from each game. If last is set, they are the last that the run scores.
func (m *grpo) playGames(ctx context.Context, picked []play.Game, number int, last bool) (*rollout.Round, error) {
	player := rollout.Player{
		Options: m.source.Options, Group: m.group,
		Agent: job.Learner(m.job, m.policy, m.inputs.Renderer), Scorer: m.scorer, Progress: m.working(m.state.Step + 1),
	}
	played, err := player.Play(ctx, picked, number)
	if err == nil {
		err = m.scorer.Confirm(ctx, last)
	}
	if err != nil {
		return nil, outage{err}
	}
	return played, nil
}

// remark tells the user what in a round they may not expect.
func (m *grpo) remark(played *rollout.Round, metrics map[string]float64) {
	once := func(kind, text string) {
		if !m.said[kind] {
			m.said[kind] = true
			m.console.notice(text)
		}
	}
	if leftOut := played.LeftOut(); leftOut != "" {
		m.console.notice(fmt.Sprintf("step %d: %s", m.state.Step+1, leftOut))
	}
	if game := played.Unlike(); game != "" {
		once("unlike", fmt.Sprintf("the episodes of %s did not all start alike, so advantages also reflect the luck of the start; "+
			"have the environment honour its seed", game))
	}
	if metrics["task_perturbation/unswappable"] > 0 {
		once("unswappable", "some samples have no task, or no other task is known yet to swap in; "+
			"they train plainly, and task_perturbation/unswappable counts them")
	}
	if metrics["rollout/abridged"] > 0 {
		once("abridged", "some episodes had their oldest steps dropped, or an observation shortened, to fit; "+
			"rollout/abridged gives their share")
	}
	if metrics["frac_reward_zero_std"] == 1 {
		once("no advantage", fmt.Sprintf("step %d: no attempt was rewarded more than another of its group, so the rewards teach nothing here. "+
			"If frac_reward_zero_std stays at 1 while the reward is low, read the attempts with log_completions=true", m.state.Step+1))
	}
	if metrics["completions/clipped_ratio"] > 0.5 {
		once("clipped", fmt.Sprintf("most responses are cut off at max_completion_length %d; completions/clipped_ratio shows how many",
			m.job.GRPO.MaxCompletionLength))
	}
}

// validate plays every validation prompt as training would, with the same draws at every step.
func (m *grpo) validate(ctx context.Context) (map[string]float64, error) {
	played, err := m.playGames(ctx, m.source.Validation.Games, -1, m.state.Step == m.schedule.total)
	if err != nil {
		return nil, err
	}
	metrics := map[string]float64{}
	for name, value := range played.Metrics() {
		metrics["eval_"+name] = value
	}
	return metrics, nil
}
