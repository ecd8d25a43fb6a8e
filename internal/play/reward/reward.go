// Package reward scores played episodes with a job's reward functions: the environment's return or its stages, a comparison with
// a data set's answer, a pattern, or the user's own program.
package reward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/ui"
)

// Played is an episode that was played to its end, and its game.
type Played struct {
	Game    play.Game
	Episode *env.Episode
}

// completion is the episode's last response.
func (p Played) completion() string {
	if steps := p.Episode.Steps; len(steps) > 0 {
		return steps[len(steps)-1].Response
	}
	return ""
}

// continuation is the completion without the prefill that its prompt ended with, if there was one.
func (p Played) continuation() string {
	if steps := p.Episode.Steps; len(steps) > 0 {
		if turns := steps[len(steps)-1].Turns; len(turns) > 0 && turns[len(turns)-1].Role == "assistant" {
			return strings.TrimPrefix(strings.TrimLeft(p.completion(), " \t\r\n"), strings.TrimSpace(turns[len(turns)-1].Content))
		}
	}
	return p.completion()
}

// either reports whether the completion passes with its prefill or without: a row's answer may be written in both ways.
func (p Played) either(passes func(string) bool) bool {
	return passes(p.completion()) || passes(p.continuation())
}

// validShare is the share of the episode's commands that the environment would take.
func (p Played) validShare() float64 {
	valid := 0.0
	for _, step := range p.Episode.Steps {
		if step.Valid() {
			valid++
		}
	}
	return valid / float64(len(p.Episode.Steps))
}

// Scorer is a job's reward functions. It is not safe for concurrent use.
type Scorer struct {
	Names   []string  // as in metrics: rewards/NAME/mean
	Weights []float64 // for each name

	pattern *regexp.Regexp
	column  string // with the answers; "" if no function needs them
	program *program
	own     []Func // for each name; nil for heed's functions
}

// Options name the reward functions, and say what they score.
type Options struct {
	configs.Reward
	Dataset string // the name of the data set whose rows are the games, or "" in an environment
}

// Open checks that the functions can score every game of the set, and starts the reward program, if there is one.
func Open(o Options, set *play.Set, own map[string]Func) (*Scorer, error) {
	s, err := newScorer(o, set.Games)
	if err != nil {
		return nil, ui.Wrong(err)
	}
	if err := s.adopt(own); err != nil {
		return nil, ui.Wrong(err)
	}
	for _, g := range set.Games {
		if _, err := s.answerOf(g); err != nil {
			return nil, ui.Wrong(fmt.Errorf("%s: %w", g.Name, err))
		}
		if slices.Contains(s.Names, "stages") && g.Native() == nil {
			return nil, ui.Wrong(fmt.Errorf("%s: %w", g.Name, errNoStages))
		}
	}
	if slices.Contains(s.Names, "program") {
		if s.program, err = start(o.Reward); err != nil {
			return nil, ui.Wrong(fmt.Errorf("reward.command: %w", err))
		}
	}
	return s, nil
}

// Screen says for each of a data set's games why it can't be scored, or nil, and what to tell the user about the rest.
func Screen(o Options, rows []play.Game) (faults []error, notices []string, err error) {
	s, err := newScorer(o, rows)
	if err != nil {
		return nil, nil, err
	}
	faults = make([]error, len(rows))
	var none, noNumber int
	for i, g := range rows {
		var a answer
		switch a, faults[i] = s.answerOf(g); {
		case faults[i] != nil:
		case a.texts == nil:
			none++
		case a.numbers == nil && slices.Contains(s.Names, "numeric"):
			noNumber++
		}
	}
	if s.column == "" {
		return faults, nil, nil
	}
	notices = []string{fmt.Sprintf("answers are read from the column %s", s.column)}
	if none > 0 {
		notices = append(notices, fmt.Sprintf("rows with no answer, scored only by the functions that need none: %d", none))
	}
	if noNumber > 0 {
		notices = append(notices, fmt.Sprintf("rows whose answer is no number, to which numeric does not apply: %d", noNumber))
	}
	return faults, notices, nil
}

func newScorer(o Options, rows []play.Game) (s *Scorer, err error) {
	s = &Scorer{Names: o.Funcs, Weights: o.Weights}
	if len(s.Names) == 0 {
		if o.Dataset != "" {
			return nil, errors.New("reward_funcs is required with dataset_name: " +
				"numeric or exact compares a completion with its row's answer, " +
				"regex looks for a pattern, and program asks a program of yours; see docs/grpo.md")
		}
		s.Names = []string{"env"}
	}
	if len(s.Weights) == 0 {
		s.Weights = slices.Repeat([]float64{1}, len(s.Names))
	}
	if s.pattern, err = regexp.Compile(o.Pattern); err != nil {
		return nil, fmt.Errorf("reward.pattern: %w", err)
	}
	if slices.ContainsFunc(s.Names, s.needsAnswer) {
		if s.column, err = findColumn(rows, o.AnswerColumn); err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(o.Dataset, "reward_funcs"), err)
		}
	}
	return s, nil
}

func (s *Scorer) needsAnswer(name string) bool {
	return name == "exact" || name == "numeric" || name == "regex" && s.pattern.SubexpIndex("answer") >= 0
}

// Score returns, for each episode, each function's reward: NaN where the function does not apply.
// With no episodes it only checks that the reward program still runs.
func (s *Scorer) Score(ctx context.Context, played []Played) (scores [][]float64, err error) {
	var replies []float64
	if s.program != nil {
		err := s.program.try(func() (err error) {
			replies, err = s.program.score(ctx, played)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	for i, p := range played {
		want, err := s.answerOf(p.Game)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.Game.Name, err)
		}
		row := make([]float64, len(s.Names))
		for k, name := range s.Names {
			switch {
			case s.own[k] != nil:
				if row[k], err = s.own[k].score(ctx, name, p); err != nil {
					return nil, err
				}
			case name == "env":
				row[k] = p.Episode.Return()
			case name == "stages":
				if row[k], err = p.stagesReached(); err != nil {
					return nil, err
				}
			case name == "valid":
				row[k] = p.validShare()
			case name == "program":
				row[k] = replies[i]
			case s.needsAnswer(name) && want.texts == nil, name == "numeric" && want.numbers == nil:
				row[k] = math.NaN()
			case name == "exact" && p.either(want.isText),
				name == "numeric" && p.either(want.isNumber),
				name == "regex" && p.either(func(text string) bool { return want.isMatch(text, s.pattern) }):
				row[k] = 1
			}
		}
		scores = append(scores, row)
	}
	return scores, nil
}

// Confirm makes sure that the reward program has answered the last episodes with one line each, so that their scores may be trained on.
// If they are the last of all, it ends the program's input, and no more can be scored.
func (s *Scorer) Confirm(ctx context.Context, last bool) error {
	switch {
	case s.program == nil:
		return nil
	case last:
		return s.program.try(func() error { return s.program.confirmLast(ctx) })
	}
	return s.program.try(func() error { return s.program.confirm(ctx) })
}

// Sum adds one episode's weighted scores to start. A score or a weight that is NaN adds nothing, and if all are, the sum is NaN.
func Sum(start float64, scores, weights []float64) float64 {
	sum := math.NaN()
	for k, score := range scores {
		if !math.IsNaN(score) && !math.IsNaN(weights[k]) {
			start += weights[k] * score
			sum = start
		}
	}
	return sum
}

// Close stops the reward program.
func (s *Scorer) Close() error {
	if s.program != nil {
		s.program.close()
	}
	return nil
}
