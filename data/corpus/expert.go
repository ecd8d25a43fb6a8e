package corpus

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/alfworld"
)

// replayGames plays the subjects again in their games, for the admissible commands and the expert. Games that are
// missing or do not fit their rows are an error under the filter, and otherwise a notice.
func (m *caseMaker) replayGames(ctx context.Context) (err error) {
	played := slices.DeleteFunc(slices.Clone(m.subjects), func(s *subject) bool {
		c, _ := readCell(s.episode, gameColumn) // fetching reports a wrong value
		return s.episode.Column(gameColumn) == nil || play.IsRemote(c.text)
	})
	if len(played) == 0 {
		return nil
	}
	if !m.strict {
		episodes := make([]*data.Episode, len(played))
		for i, s := range played {
			episodes[i] = s.episode
		}
		err = m.games.fetch(ctx, episodes)
	}
	if err == nil {
		_, err = inParallel(ctx, played, func(s *subject) (any, error) { return nil, m.replayGame(ctx, s) })
	}
	if err == nil || m.strict || ctx.Err() != nil {
		return err
	}
	for _, s := range played {
		s.replay, s.admissible = nil, nil
	}
	if errors.Is(err, fs.ErrNotExist) && m.games.source == "" {
		m.note("the probes do without the expert: the games that the rows name were not found; env.games says where they are")
	} else {
		m.note("the probes do without the expert: %v", err)
	}
	return nil
}

func (m *caseMaker) replayGame(ctx context.Context, s *subject) error {
	r, err := m.games.replay(s.episode)
	if err == nil {
		s.replay = &r
	} else if !errors.Is(err, alfworld.ErrUnknownTask) {
		return err
	}
	if err := verify(ctx, s.episode, r.Game, r.exchanges); err != nil {
		return err
	}
	s.admissible = map[int][]string{}
	for _, x := range r.exchanges {
		s.admissible[x.Index] = x.Admissible
	}
	return nil
}

func wrongByExpert(s *subject, swap string) (steps []int, err error) {
	if s.replay == nil {
		return nil, nil
	}
	wrong, err := s.replay.madeWrong(swap)
	for i, isWrong := range wrong {
		if step := s.replay.exchanges[i].Index; isWrong && slices.Contains(s.steps, step) {
			steps = append(steps, step)
		}
	}
	return steps, err
}

// poolsInRoom holds tasks that are possible in the subject's room: those of the types that are held out, those
// that the data has, and all.
func (m *caseMaker) poolsInRoom(s *subject) []*perturb.Index {
	if s.replay == nil {
		return nil
	}
	meaning := func(sentence string) alfworld.Task {
		t, _ := s.replay.ParseTask(sentence) // one that is not understood has no type
		t.Sentence = ""
		return t
	}
	heldTypes, meanings := map[string]bool{}, make([]alfworld.Task, len(m.tasks))
	for _, sentence := range m.heldOut {
		heldTypes[meaning(sentence).Type] = true
	}
	for i, sentence := range m.tasks {
		meanings[i] = meaning(sentence)
		delete(heldTypes, meanings[i].Type)
	}
	var held, known, all []string
	possible := map[alfworld.Task]bool{}
	for _, t := range s.replay.Tasks() {
		if all = append(all, t.Sentence); heldTypes[t.Type] {
			held = append(held, t.Sentence)
		}
		t.Sentence = ""
		possible[t] = true
	}
	for i, sentence := range m.tasks {
		if possible[meanings[i]] {
			known = append(known, sentence)
		}
	}
	return []*perturb.Index{perturb.NewIndex(held), perturb.NewIndex(known), perturb.NewIndex(all)}
}
