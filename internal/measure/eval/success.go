// Package eval measures how often a model is right.
//
// A [Suite] lets it play games, and reports how many it wins and how it loses the others. A [File] scores it without an
// environment: on the [Recorded] steps of conversations, or on [Prompts] by reward functions.
//
// Results are keyed as in metrics.jsonl, so that heed eval and a training run report alike.
package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/stats"
)

// Options say which games a [Suite] has, and how they are played.
type Options struct {
	Games    map[string]string // by split
	Episodes int               // a fixed sample of each split; 0 is all
	HeldOut  []string          // task types that are reported apart
	Batch    int
	MaxSteps int
	Seed     int64
	Ranks    *ranks.Group // nil is this process alone
	Notify   func(string)

	// These two say how the policy acts, and stand beside the results.
	Decoding    string
	Temperature float64
}

// Suite is the games that a model is evaluated on.
type Suite struct {
	options Options
	splits  []split
	by      *agent.Agent // says how the games are guided, if they are
}

type split struct {
	name string
	*play.Set
}

// Load reads every split's games. With none, the suite plays nothing.
func Load(ctx context.Context, loader *play.Loader, o Options) (*Suite, error) {
	s, types := &Suite{options: o}, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(o.Games)) {
		set, err := loader.Load(ctx, o.Games[name], o.Episodes)
		if err != nil {
			return nil, fmt.Errorf("eval.games.%s: %w", name, err)
		}
		o.Notify(fmt.Sprintf("eval split %s: %s", name, set))
		s.splits = append(s.splits, split{name, set})
		for _, g := range set.Games {
			types[g.Type] = true
		}
	}
	for _, value := range o.HeldOut {
		if !types[value] && len(s.splits) > 0 {
			o.Notify(fmt.Sprintf("no eval game is of the held-out type %q; their types are %q", value, slices.Sorted(maps.Keys(types))))
		}
	}
	return s, nil
}

// Guided returns the suite for a policy that this agent acts for, so that the figures say how it was guided.
func (s *Suite) Guided(by *agent.Agent) *Suite {
	return &Suite{s.options, s.splits, by}
}

// Splits yields each split's name and games.
func (s *Suite) Splits(yield func(string, *play.Set) bool) {
	for _, split := range s.splits {
		if !yield(split.name, split.Set) {
			return
		}
	}
}

// Episodes returns every split's [play.Set.Openings].
func (s *Suite) Episodes() (episodes []*env.Episode) {
	for _, split := range s.splits {
		episodes = append(episodes, split.Openings()...)
	}
	return episodes
}

// Largest counts the games of the largest split.
func (s *Suite) Largest() (n int) {
	for _, split := range s.splits {
		n = max(n, len(split.Games))
	}
	return n
}

// An Analysis is given each split once it is played and reviewed. It may add to the records, which are saved after it,
// and returns more metrics for the split.
type Analysis func(context.Context, played) (map[string]float64, error)

// A Saver keeps a file of results.
type Saver func(name string, text []byte) error

// played is a split with a record of each game, and where to report on it.
type played struct {
	split
	records  []play.Record
	progress func(string)
	save     Saver
}

func (s *Suite) playOptions(progress func(string)) play.PlayOptions {
	return play.PlayOptions{Batch: s.options.Batch, MaxSteps: s.options.MaxSteps, Ranks: s.options.Ranks, Progress: progress}
}

// Play plays every split, saves each one's transcripts as a file, and returns the metrics.
func (s *Suite) Play(ctx context.Context, policy env.Policy, progress func(string), save Saver, analyses ...Analysis) (run.Line, error) {
	var line run.Line
	for _, split := range s.splits {
		prefix, report := "eval/"+split.name+"/", func(text string) { progress(split.name + ": " + text) }
		records, err := split.Play(ctx, policy, s.playOptions(report))
		if err != nil {
			return line, err
		}
		if err := review(split.Set, records); err != nil {
			return line, err
		}
		for _, analyse := range analyses {
			var more map[string]float64
			if more, err = analyse(ctx, played{split, records, report, save}); err != nil {
				break // the games that were played are still worth their transcripts
			}
			line.SetAll(prefix, more)
		}
		if err := errors.Join(err, s.transcribe(split.name, records, save)); err != nil {
			return line, err
		}
		for group, records := range s.groups(records) {
			line.SetAll(prefix+group, score(records))
			s.labelGuidance(&line, prefix+group, records)
		}
		line.Set(prefix+"skipped", float64(split.Skipped))
		line.SetText("eval/decoding", s.options.Decoding)
		line.Set("eval/temperature", s.options.Temperature)
	}
	return line, nil
}

// labelGuidance notes the guidance, if there is any, and the share of a group's games that had contrasts.
func (s *Suite) labelGuidance(line *run.Line, prefix string, records []play.Record) {
	if s.by == nil || s.by.Guide().Strength == 0 {
		return
	}
	s.by.Guide().Label(line, "eval/")
	var episodes []*env.Episode
	for _, r := range records {
		if r.Lost == nil {
			episodes = append(episodes, r.Episode)
		}
	}
	if episodes != nil {
		line.Set(prefix+"guided", s.by.ShareGuided(episodes))
	}
}

// transcribe saves a split's records, and says which games went wrong.
func (s *Suite) transcribe(split string, records []play.Record, save Saver) error {
	played, leftOut, notice := play.Played(records)
	if resigned := play.Resignations(played, false); resigned != "" {
		s.options.Notify(split + ": " + resigned)
	}
	text, err := play.JSONL(played)
	if err == nil {
		err = save(split+".jsonl", text)
	}
	if err != nil || leftOut == nil {
		return err
	}
	s.options.Notify(split + ": " + notice)
	if text, err = play.Failures(leftOut); err != nil {
		return err
	}
	return save(split+".lost.jsonl", text)
}

// groups sorts records under the parts of a key that they count towards.
func (s *Suite) groups(records []play.Record) map[string][]play.Record {
	groups := map[string][]play.Record{"": records}
	for _, r := range records {
		keys := []string{"type/" + cmp.Or(r.TaskType, "unknown") + "/"}
		if slices.Contains(s.options.HeldOut, r.TaskType) {
			keys = append(keys, "holdout/")
		} else if len(s.options.HeldOut) > 0 && r.TaskType != "" {
			keys = append(keys, "trained/")
		}
		for _, key := range keys {
			groups[key] = append(groups[key], r)
		}
	}
	return groups
}

// score gives no rate if no game was played to its end.
func score(all []play.Record) map[string]float64 {
	records, leftOut, _ := play.Played(all)
	if records == nil {
		return map[string]float64{"episodes": 0, "lost": float64(len(leftOut))}
	}
	var won, reward, steps, invalid, cutOff, tooLong float64
	for _, r := range records {
		if r.Won {
			won++
		}
		if r.Resigned {
			tooLong++
		}
		reward, steps, invalid = reward+r.Reward, steps+float64(r.Steps()), invalid+float64(r.Invalid)
		cutOff += float64(r.CutOff)
	}
	n := float64(len(records))
	low, high := stats.Wilson(won, n)
	metrics := map[string]float64{
		"episodes": n, "success": won / n, "success_low": low, "success_high": high, "reward": reward / n,
		"steps": steps / n, "invalid": invalid / max(steps, 1), "cut_off": cutOff / max(steps, 1),
		"too_long": tooLong, "lost": float64(len(leftOut)),
	}
	addFailures(metrics, records)
	return metrics
}
