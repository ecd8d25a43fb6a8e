package render

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heed/heed/data"
)

const (
	// leastObservation is the fewest tokens that an observation is cut to for a step to fit. With fewer, the
	// step would teach acting blind, and is better dropped.
	leastObservation = 16
	// longestIntroduction is how many bytes before a task, on its line, are kept with it: "Your task is to: ".
	longestIntroduction = 40
)

// An observation is a turn that may be shortened.
type observation struct {
	turn  int
	kept  []data.Extent // the task, with the words that introduce it
	loose []data.Extent // the other tokens
}

func (p *planner) observations(w window) []observation {
	var observations []observation
	briefing := p.episode.Briefing()
	for i := range w.to {
		t := &p.episode.Turns[i]
		if i < w.from && !slices.Contains(p.pinned, i) || !t.IsObservation() || i == briefing {
			continue
		}
		o := observation{turn: i}
		for _, task := range t.Tasks {
			if line := strings.LastIndexByte(t.Content[:task.Start], '\n') + 1; task.Start-line <= longestIntroduction {
				task.Start = line
			}
			o.kept = append(o.kept, task)
		}
		for _, at := range p.encoder.plain(t.Content).offsets {
			if !slices.ContainsFunc(o.kept, func(k data.Extent) bool { return at.Start < k.End && k.Start < at.End }) {
				o.loose = append(o.loose, data.Extent{Start: at.Start, End: at.End})
			}
		}
		observations = append(observations, o)
	}
	return observations
}

// cuts takes the middle out of each observation that has more than limit tokens besides the task. The start
// says where the agent is, and the end often lists what it can do.
func (p *planner) cuts(observations []observation, limit int) map[int][]data.Extent {
	cuts := map[int][]data.Extent{}
	keep := max(0, limit-len(p.encoder.plain(ellipsis).ids))
	for _, o := range observations {
		if len(o.loose) <= limit {
			continue
		}
		content := p.episode.Turns[o.turn].Content
		cut := data.Extent{Start: o.loose[(keep+1)/2].Start, End: o.loose[len(o.loose)-1-keep/2].End}
		for cut.Start > 0 && !utf8.RuneStart(content[cut.Start]) {
			cut.Start--
		}
		for cut.End < len(content) && !utf8.RuneStart(content[cut.End]) {
			cut.End++
		}
		for _, kept := range append(slices.Clip(o.kept), data.Extent{Start: cut.End, End: cut.End}) {
			if end := min(kept.Start, cut.End); cut.Start < end {
				cuts[o.turn] = append(cuts[o.turn], data.Extent{Start: cut.Start, End: end})
			}
			cut.Start = max(cut.Start, kept.End)
		}
	}
	return cuts
}

// shorten cuts the longest observations of a window, now length tokens long, until it fits in room.
func (p *planner) shorten(w *window, length, room int, measure ruler) (fits bool, err error) {
	options, observations, limit := p.renderer.options, p.observations(*w), 0
	for _, o := range observations {
		limit = max(limit, len(o.loose))
	}
	if options.MaxObservationLength > 0 {
		limit = min(limit, options.MaxObservationLength)
	}
	for length > room {
		if limit <= leastObservation {
			return false, nil
		}
		for ; length > room && limit > leastObservation; limit-- {
			for _, o := range observations {
				if len(o.loose) >= limit {
					length--
				}
			}
		}
		w.cuts = p.cuts(observations, limit)
		if length, err = measure(*w); err != nil {
			return false, err
		}
	}
	return true, nil
}
