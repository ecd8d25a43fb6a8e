package rollout

import (
	"math"
	"slices"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/stats"
)

// Metrics describes the round, under TRL's names where it has them. A figure that has no value, such as
// the deviation of one reward, is left out.
func (r *Round) Metrics() map[string]float64 {
	m, played := map[string]float64{}, r.played()
	column := func(value func(*Episode) float64) (values []float64) {
		for _, e := range played {
			values = append(values, value(e))
		}
		return values
	}
	m["reward"], m["reward_std"] = stats.MeanStd(column(func(e *Episode) float64 { return e.Reward }))
	for i, name := range r.names {
		m["rewards/"+name+"/mean"], m["rewards/"+name+"/std"] = stats.MeanStd(column(func(e *Episode) float64 { return e.Rewards[i] }))
	}
	m["frac_reward_zero_std"] = float64(r.zeroStd) / float64(len(r.Episodes))

	var lengths, ended []float64
	var n struct{ won, steps, tokens, entropy, cutOff, malformed, invalid, calls, withTools, abridged float64 }
	for _, e := range played {
		length := 0.0
		for i, step := range e.Steps {
			length, n.entropy = length+float64(len(e.Trail.Responses[i].IDs)), n.entropy+e.Trail.Responses[i].Entropy
			n.cutOff, n.invalid, n.calls = n.cutOff+oneIf(e.CutOff[i]), n.invalid+oneIf(!step.Valid()), n.calls+float64(len(step.Calls))
		}
		if lengths = append(lengths, length); !slices.Contains(e.CutOff, true) {
			ended = append(ended, length)
		}
		n.won, n.steps, n.tokens = n.won+oneIf(e.State.Won), n.steps+float64(len(e.Steps)), n.tokens+length
		n.abridged += oneIf(e.Abridged)
		n.malformed, n.withTools = n.malformed+float64(e.Malformed), n.withTools+oneIf(e.First().Tools != nil)
	}
	if ended == nil {
		ended = []float64{0} // as in TRL
	}
	for kind, values := range map[string][]float64{"length": lengths, "terminated_length": ended} {
		if values != nil {
			m["completions/mean_"+kind], _ = stats.MeanStd(values)
			m["completions/min_"+kind], m["completions/max_"+kind] = slices.Min(values), slices.Max(values)
		}
	}
	episodes := float64(len(played))
	m["entropy"], m["completions/clipped_ratio"] = n.entropy/n.tokens, n.cutOff/n.steps
	m["rollout/malformed"], m["rollout/left_out"] = n.malformed/n.steps, float64(len(r.Episodes)-len(played))
	m["rollout/abridged"] = n.abridged / episodes
	if !r.options.Prompts {
		m["rollout/success"], m["rollout/steps"], m["rollout/invalid"] = n.won/episodes, n.steps/episodes, n.invalid/n.steps
	}
	if n.withTools > 0 {
		m["tools/call_frequency"] = n.calls / episodes
	}
	for name, value := range m {
		if math.IsNaN(value) {
			delete(m, name)
		}
	}
	return m
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// Completions returns a line of JSON for each episode that was played: its record, its scores, and the tasks swapped into its samples.
func (r *Round) Completions(samples []*Sample) ([]byte, error) {
	type line struct {
		play.Record
		Group     int                    `json:"group"`
		Reward    files.Float            `json:"reward"`
		Rewards   map[string]files.Float `json:"rewards"`
		Malformed int                    `json:"malformed"`
		Advantage float64                `json:"advantage"`
		Swaps     []string               `json:"swaps,omitempty"`
	}
	swaps := map[int][]string{}
	for _, s := range samples {
		if s.Swap != "" {
			swaps[s.Episode] = append(swaps[s.Episode], s.Swap)
		}
	}
	var lines []line
	for i, e := range r.Episodes {
		if e.Trail == nil {
			continue
		}
		record, err := play.NewRecord(e.Game, e.Episode)
		if err != nil {
			return nil, err
		}
		l := line{record, i / r.options.NumGenerations, files.Float(e.Reward), map[string]files.Float{}, e.Malformed, e.Advantage, swaps[i]}
		for j, name := range r.names {
			l.Rewards[name] = files.Float(e.Rewards[j])
		}
		lines = append(lines, l)
	}
	return files.JSONLines(lines...)
}
