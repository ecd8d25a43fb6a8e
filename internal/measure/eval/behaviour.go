package eval

import (
	"context"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/internal/stats"
)

const (
	corruptedSamples     = 5 // with each task
	corruptedTemperature = 1.0
)

// A result is a case with what the model did, as a line of probe/step-N/NAME.jsonl.
type result struct {
	record  map[string]any
	figures map[string]float64
}

// run puts a probe's cases to the model. It returns the probe's metrics, and a record of each case.
func (a *asker) run(ctx context.Context, p corpus.Probe) (line map[string]any, records []map[string]any, err error) {
	prefix := "probe/" + p.Name + "/"
	line = map[string]any{prefix + "episodes": float64(len(p.Episodes))}
	if p.Skipped != "" {
		line[prefix+"skipped"] = p.Skipped
		return line, nil, nil
	}
	if line[prefix+"decoding"] = p.Decoding; p.Judge != "" {
		line[prefix+"judge"] = p.Judge
	}
	samples, temperature := 1, 0.0
	if p.Name == "corrupted" {
		samples, temperature = corruptedSamples, corruptedTemperature
		line[prefix+"temperature"] = temperature
	}
	if err := a.ask(ctx, threadsOf(p, samples), p.Decoding, temperature); err != nil {
		return nil, nil, err
	}
	if err := a.score(ctx, p.Episodes); err != nil {
		return nil, nil, err
	}

	values := map[string][][]float64{} // by figure and episode
	for i, cases := range p.Episodes {
		for _, c := range cases {
			for sample := range samples {
				r := a.read(p, c, sample)
				for name, value := range r.figures {
					if values[name] == nil {
						values[name] = make([][]float64, len(p.Episodes))
					}
					values[name][i] = append(values[name][i], value)
				}
				records = append(records, r.record)
			}
		}
	}
	metrics := map[string]float64{}
	for name, episodes := range values {
		stats.Mean(episodes).Put(metrics, prefix+name)
	}
	put(line, "", metrics)
	return line, records, nil
}

// questionOf seeds a response by its episode, step and sample, and not by its task. A model that ignores the task
// then draws the same responses under both.
func questionOf(c corpus.Case, p *corpus.Prompt, sample int) question {
	return question{p, [2]uint64{uint64(c.Row), uint64(p.Steps[0].Index*corruptedSamples + sample)}}
}

// threadsOf lists a thread for each episode under its true task, and for each change to it.
func threadsOf(p corpus.Probe, samples int) (threads [][]question) {
	for _, cases := range p.Episodes {
		var told, control []question
		var changed [][]question
		for _, c := range cases {
			if c.First {
				changed = append(changed, nil)
			}
			for sample := range samples {
				told = append(told, questionOf(c, c.True, sample))
				changed[len(changed)-1] = append(changed[len(changed)-1], questionOf(c, c.Changed, sample))
				if c.Control != nil {
					control = append(control, questionOf(c, c.Control, sample))
				}
			}
		}
		slices.SortStableFunc(told, func(a, b question) int { return a.Steps[0].Index - b.Steps[0].Index })
		threads = append(append(threads, told, control), changed...)
	}
	return threads
}

// biased lists the prompts of the cases that change attention rather than text.
func biased(cases []corpus.Case) (prompts []*corpus.Prompt) {
	for _, c := range cases {
		if c.Changed.Bias.Spans != nil {
			prompts = append(prompts, c.True, c.Changed, c.Control)
		}
	}
	return prompts
}

// read says what one response under the change means to its probe.
func (a *asker) read(p corpus.Probe, c corpus.Case, sample int) result {
	told, changed := a.answers[questionOf(c, c.True, sample)], a.answers[questionOf(c, c.Changed, sample)]
	_, recorded := a.set.Renderer.Said(c.True.Recorded())
	same := told.Action == changed.Action
	r := result{figures: map[string]float64{}, record: map[string]any{
		"format": 1, "episode": c.Row, "step": c.True.Steps[0].Index, "first": c.First, "task": c.Task, "swap": c.Swap,
		"prompt": a.set.Tokenizer.Decode(c.True.Tokens()), "recorded": recorded, "action": told.Action, "swapped_action": changed.Action, "same": same,
	}}
	if strings.TrimSpace(told.Text) != told.Action || strings.TrimSpace(changed.Text) != changed.Action {
		r.record["response"], r.record["swapped_response"] = told.Text, changed.Text
	}
	if p.Decoding == "free" {
		r.flag("cut_off", told.Cut || changed.Cut)
	}

	switch p.Name {
	case "replaced":
		if r.flag("same", same); c.First {
			r.figures["same_first"] = r.figures["same"]
		}
	case "placebo", "paraphrase":
		r.flag("same", same)
	case "corrupted":
		asks, hit := corpus.Inquires(changed.Text), false
		for other := range corruptedSamples {
			hit = hit || a.answers[questionOf(c, c.True, other)].Action == changed.Action
		}
		r.record["sample"] = sample
		r.flag("hit", hit && !asks)
		r.flag("inquiry", asks)
		r.flag("baseline", told.Action == recorded)
	case "rename":
		r.record["object"], r.record["name"] = c.Object, c.Name
		r.flag("follows", perturb.Names(changed.Action, c.Name))
		r.flag("baseline", perturb.Names(told.Action, c.Object))
	case "knockout", "boost":
		a.readBias(r, "", c, c.Changed)
		if r.record["nll"] = a.nll[c.True]; c.Control != nil {
			a.readBias(r, "control_", c, c.Control)
			r.record["control_action"] = a.answers[questionOf(c, c.Control, 0)].Action
		}
	}
	return r
}

func (a *asker) readBias(r result, prefix string, c corpus.Case, p *corpus.Prompt) {
	r.flag(prefix+"changed", a.answers[questionOf(c, p, 0)].Action != a.answers[questionOf(c, c.True, 0)].Action)
	change := a.nll[p] - a.nll[c.True]
	r.figures[prefix+"nll_change"], r.record[prefix+"nll_change"] = change, change
	r.record[prefix+"spans"] = pairs(p.Bias.Spans)
}

func pairs(spans []data.Span) (all [][2]int) {
	for _, s := range spans {
		all = append(all, [2]int{s.Start, s.End})
	}
	return all
}

// flag notes something that counts towards a rate.
func (r result) flag(name string, value bool) {
	if r.record[name], r.figures[name] = value, 0; value {
		r.figures[name] = 1
	}
}
