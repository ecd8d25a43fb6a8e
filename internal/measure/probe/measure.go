package probe

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/play/endpoint"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/stats"
)

// Asking says how a model is asked. The results depend on nothing else but the model and the set.
type Asking struct {
	Batch     int // prompts in hand at once
	MaxTokens int // in a free response; it is raised to leave room for the recorded ones
	Guide     agent.Guide
	Ranks     *ranks.Group
	Progress  func(string)

	Judge, Embedder *endpoint.Client // that read the corrupted-task probe's responses; either may be nil
}

// Measurement is what the probe set shows of one checkpoint.
type Measurement struct {
	Line    run.Line
	Verdict *Verdict               // nil unless the replaced-task probe was run
	Heads   map[string][][]float64 // attention by layer and head, keyed as in the line
	Files   map[string][]byte      // by their names in a run folder
	Broken  bool                   // the model's output is not finite, so it was not asked to act
}

// Measure measures a model's attention, unless it is behind an endpoint, and runs the set's probes.
func Measure(ctx context.Context, m agent.Decoder, set *Set, step int, o Asking) (*Measurement, error) {
	out := &Measurement{Line: run.Line{Step: step}, Heads: map[string][][]float64{}, Files: map[string][]byte{}}
	if len(set.Examples)+len(set.HeldOut) == 0 {
		return out, nil
	}
	out.Line.SetText("probe/set", set.Fingerprint())
	a := newAsker(m, set, o)
	switch m := m.(type) {
	case *model.Model:
		o.Progress("measuring attention")
		if err := out.attention(ctx, m, set, o); err != nil || out.Broken {
			return out, err
		}
	case agent.Remote:
		out.Line.Set("probe/episodes", float64(len(set.Examples)))
	}
	for _, t := range set.Trials {
		records, err := out.run(ctx, a, t)
		if err == nil && records != nil {
			out.Files[run.ProbeFile(step, t.Name)], err = files.JSONLines(records...)
		}
		if err != nil {
			return nil, fmt.Errorf("the %s probe: %w", t.Name, err)
		}
	}
	return out, nil
}

// run puts a trial's cases to the model, logs its figures, and returns a record of each case.
func (out *Measurement) run(ctx context.Context, a *asker, t Trial) (records []map[string]any, err error) {
	prefix := "probe/" + t.Name + "/"
	out.Line.Set(prefix+"episodes", float64(len(t.Episodes)))
	if t.temperature > 0 && t.Skipped == "" {
		out.Line.Set(prefix+"temperature", t.temperature)
	}
	if t.Skipped == "" {
		a.Guide.Label(&out.Line, prefix)
	}
	texts := map[string]string{"decoding": t.Decoding, "judge": t.Judge}
	if t.Skipped != "" {
		texts = map[string]string{"skipped": t.Skipped}
	}
	for name, text := range texts {
		if text != "" {
			out.Line.SetText(prefix+name, text)
		}
	}
	results, unanswered, err := a.results(ctx, t)
	if err != nil {
		return nil, err
	}
	if unanswered > 0 {
		out.Line.Set(prefix+"unanswered", float64(unanswered))
	}
	for name, reader := range map[string]*endpoint.Client{judgedBy: a.Judge, embeddedBy: a.Embedder} {
		if reader != nil && t.review != nil {
			out.Line.SetText(prefix+name, reader.String())
		}
	}
	values := map[string][][]float64{} // by figure and episode
	for i, episode := range results {
		for _, r := range episode {
			for name, value := range r.figures {
				if values[name] == nil {
					values[name] = make([][]float64, len(results))
				}
				values[name][i] = append(values[name][i], value)
			}
			records = append(records, r.record)
		}
	}
	for name, episodes := range values {
		mean := stats.Mean(episodes)
		isShare := !slices.ContainsFunc(t.Figures, func(f Figure) bool { return f.Name == name && f.Unit != Share })
		if isShare && mean.Low == mean.High { // a bootstrap of episodes that agree has no width
			mean.Low, mean.High = stats.Wilson(mean.Value*float64(mean.Episodes), float64(mean.Episodes))
		}
		mean.Put(out.Line.Numbers, prefix+name)
	}
	if t.Name == "replaced" {
		out.Verdict = judgeModel(t, results)
		if a.Guide.Strength > 0 {
			out.Verdict.Reason += " The model was " + a.Guide.Way("", 0) + "."
		}
		out.Line.SetText("verdict", out.Verdict.Word)
		out.Line.SetText("verdict_reason", out.Verdict.Reason)
	}
	return records, nil
}

// results asks the model, and scores each response of each episode. It leaves out, and counts, those that lack an answer.
func (a *asker) results(ctx context.Context, t Trial) (results [][]result, unanswered int, err error) {
	if err := a.ask(ctx, t); err != nil {
		return nil, 0, err
	}
	if err := a.scoreBiased(ctx, t.Episodes); err != nil {
		return nil, 0, err
	}
	a.verbs = t.verbs(a.set.Renderer)
	results = make([][]result, len(t.Episodes))
	for i, cases := range t.Episodes {
		for _, c := range cases {
			for sample := range t.samples {
				r := a.result(t, c, sample)
				if r.told.Missing || r.changed.Missing {
					unanswered++
					continue
				}
				t.score(a, c, r)
				results[i] = append(results[i], r)
			}
		}
	}
	if all := slices.Concat(results...); len(all) == 0 && unanswered > 0 {
		err = agent.ErrUnanswered
	} else if t.review != nil {
		err = t.review(ctx, a, all)
	}
	return results, unanswered, err
}

// result has what all probes record of a case.
func (a *asker) result(t Trial, c Case, sample int) result {
	told, changed := a.answers[questionOf(c, c.True, sample)], a.answers[questionOf(c, c.Changed, sample)]
	_, recorded := a.set.Renderer.Said(c.True.Recorded())
	r := result{of: c, sample: sample, recorded: recorded, told: told, changed: changed, figures: map[string]float64{}}
	r.record = map[string]any{
		"format": 1, "episode": c.Row, "step": c.True.Steps[0].Index, "first": c.First, "task": c.Task, "swap": c.Swap,
		"prompt": a.set.Tokenizer.Decode(c.True.Tokens()), "recorded": recorded,
		"action": told.Action, "swapped_action": changed.Action, "same": told.Action == changed.Action,
	}
	if strings.TrimSpace(told.Text) != told.Action || strings.TrimSpace(changed.Text) != changed.Action {
		r.record["response"], r.record["swapped_response"] = told.Text, changed.Text
	}
	if t.Decoding == "free" {
		r.flag("cut_off", told.Cut || changed.Cut)
	}
	return r
}
