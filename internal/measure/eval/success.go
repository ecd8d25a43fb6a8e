// Package eval measures what a model does, rather than what it finds likely: whether it wins
// games ([Suite]), and whether its actions change when its task does ([Probe], which adds where it looks).
//
// Results are flat maps, keyed as in metrics.jsonl, so that `heed eval`, `heed probe` and a training run report alike.
package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/stats"
)

// Suite is the games of a job's eval section.
type Suite struct {
	job     *configs.Job
	splits  []split
	heldOut []string // task types
	notify  func(string)
}

type split struct {
	name string
	*play.Set
}

// Load reads every split's games. A job with none gives a suite that plays nothing.
func Load(ctx context.Context, job *configs.Job, worlds *play.Worlds, notify func(string)) (*Suite, error) {
	s, types := &Suite{job: job, notify: notify}, map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(job.Eval.Games)) {
		set, err := worlds.Load(ctx, job.Eval.Games[name], job.Eval.Episodes)
		if err != nil {
			return nil, fmt.Errorf("eval.games.%s: %w", name, err)
		}
		notify(fmt.Sprintf("eval split %s: %s", name, set))
		s.splits = append(s.splits, split{name, set})
		for _, g := range set.Games {
			types[g.Type] = true
		}
	}
	if job.Holdout.Column == "task_type" && len(s.splits) > 0 {
		s.heldOut = job.Holdout.Values
		for _, value := range s.heldOut {
			if !types[value] {
				notify(fmt.Sprintf("no eval game is of the held-out type %q; their types are %q", value, slices.Sorted(maps.Keys(types))))
			}
		}
	}
	if e := job.Eval; e.Temperature == 0 && (e.TopK > 0 || e.TopP < 1) {
		notify("eval.top_k and eval.top_p have no effect unless eval.temperature is above 0")
	}
	return s, nil
}

// Episodes returns every split's [games.Set.Openings].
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

// A Sequel is given each split once it is played and reviewed. It may add to the records, which are saved after it,
// and returns more metrics for the split.
type Sequel func(context.Context, played) (map[string]float64, error)

// played is a split with a record of each game, and where to report on it.
type played struct {
	split
	records  []play.Record
	progress func(string)
	save     func(name string, text []byte) error
}

// Play plays every split, hands each one's transcripts to save as a file, and returns the metrics.
func (s *Suite) Play(ctx context.Context, policy env.Policy, progress func(string), save func(name string, text []byte) error, sequels ...Sequel) (map[string]any, error) {
	line := map[string]any{}
	for _, split := range s.splits {
		prefix, report := "eval/"+split.name+"/", func(text string) { progress(split.name + ": " + text) }
		records, err := split.Play(ctx, policy, s.job, report)
		if err != nil {
			return nil, err
		}
		if err := review(split.Set, records); err != nil {
			return nil, err
		}
		for _, sequel := range sequels {
			var more map[string]float64
			if more, err = sequel(ctx, played{split, records, report, save}); err != nil {
				break // the games that were played are still worth their transcripts
			}
			for key, value := range more {
				line[prefix+key] = value
			}
		}
		if err := errors.Join(err, s.transcribe(split.name, records, save)); err != nil {
			return nil, err
		}
		for group, records := range s.groups(records) {
			for key, value := range score(records) {
				line[prefix+group+key] = value
			}
		}
		line[prefix+"skipped"] = float64(split.Skipped)
		e := s.job.Eval
		line["eval/decoding"], line["eval/temperature"] = e.Decoding, e.Temperature
	}
	return line, nil
}

// transcribe saves a split's records, and says which games went wrong.
func (s *Suite) transcribe(split string, records []play.Record, save func(name string, text []byte) error) error {
	played, leftOut, notice := play.Played(records)
	if resigned := play.Resignations(played, false); resigned != "" {
		s.notify(split + ": " + resigned)
	}
	text, err := play.JSONL(played)
	if err == nil {
		err = save(split+".jsonl", text)
	}
	if err != nil || leftOut == nil {
		return err
	}
	s.notify(split + ": " + notice)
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
		if slices.Contains(s.heldOut, r.TaskType) {
			keys = append(keys, "holdout/")
		} else if len(s.heldOut) > 0 && r.TaskType != "" {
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
