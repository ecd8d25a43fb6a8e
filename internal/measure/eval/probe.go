package eval

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/model"
)

// shadedSteps is how many prompts are saved with the attention on each token.
const shadedSteps = 3

// Measurement is what the probe set shows of one checkpoint.
type Measurement struct {
	Line   map[string]any         // keyed as in metrics.jsonl; nil stands for a number that is not finite
	Heads  map[string][][]float64 // attention by layer and head, under the same keys
	Files  map[string][]byte      // by their names in a run folder
	Broken bool                   // the model's output is not finite, so it was not asked to act
}

// Probe measures a model's attention, and runs the set's probes. The result depends on nothing but the model,
// the set, and the job's eval.batch_size and eval.max_completion_length.
func Probe(ctx context.Context, m *model.Model, set *corpus.ProbeSet, job *configs.Job, step int, progress func(string)) (*Measurement, error) {
	out := &Measurement{Line: map[string]any{}, Heads: map[string][][]float64{}, Files: map[string][]byte{}}
	if len(set.Examples)+len(set.HeldOut) == 0 {
		return out, nil
	}
	progress("measuring attention")
	if err := out.attention(ctx, m, set, step); err != nil || out.Broken {
		return out, err
	}
	a := newAsker(m, set, job)
	for _, p := range set.Probes {
		a.progress = func(done, total int) { progress(fmt.Sprintf("%s probe, %d of %d responses", p.Name, done, total)) }
		line, records, err := a.run(ctx, p)
		if err == nil && records != nil {
			out.Files[fmt.Sprintf("probe/step-%d/%s.jsonl", step, p.Name)], err = jsonLines(records...)
		}
		if err != nil {
			return nil, fmt.Errorf("the %s probe: %w", p.Name, err)
		}
		maps.Copy(out.Line, line)
	}
	return out, nil
}

func (out *Measurement) attention(ctx context.Context, m *model.Model, set *corpus.ProbeSet, step int) (err error) {
	out.Line["probe/set"] = set.Fingerprint()
	file := map[string]any{"format": 1, "step": step}
	for prefix, examples := range map[string][]corpus.Example{"": set.Examples, "holdout/": set.HeldOut} {
		if len(examples) == 0 {
			continue
		}
		episodes := make([][]*data.Sequence, len(examples))
		for i, e := range examples {
			episodes[i] = e.True
		}
		attention, err := probe.Measure(ctx, m, episodes)
		if err != nil {
			return err
		}
		put(out.Line, prefix, attention.Metrics())
		out.Line[prefix+"probe/episodes"] = float64(len(examples))
		out.Broken = out.Broken || out.Line[prefix+"probe/nll"] == nil
		for key, layers := range attention.Heads() {
			if out.Line[prefix+key] != nil {
				out.Heads[prefix+key], file[prefix+key] = layers, layers
			}
		}
	}
	if len(out.Heads) == 0 {
		return nil
	}
	if !out.Broken && len(set.Examples) > 0 {
		if file["prompts"], err = shade(ctx, m, set); err != nil {
			return err
		}
	}
	out.Files[fmt.Sprintf("attention/step-%d.json", step)], err = jsonLines(file)
	return err
}

// shade takes the first episodes in turn, each at a later step: the first, where all is in view, and ones with
// some history, but not so much that a page can't show it.
func shade(ctx context.Context, m *model.Model, set *corpus.ProbeSet) (prompts []probe.Prompt, err error) {
	shown := map[string]bool{}
	for i := range shadedSteps {
		e := set.Examples[i%len(set.Examples)]
		sequence, step := e.True[0], 2*i
		for _, later := range e.True[1:] {
			if step < len(sequence.Steps) {
				break
			}
			sequence, step = later, step-len(sequence.Steps)
		}
		step = min(step, len(sequence.Steps)-1)
		name := fmt.Sprintf("row %d, step %d", e.Row, sequence.Steps[step].Index)
		if shown[name] {
			continue
		}
		prompt, err := probe.Shade(ctx, m, set.Tokenizer, name, sequence, step)
		if err != nil {
			return nil, err
		}
		prompts, shown[name] = append(prompts, prompt), true
	}
	return prompts, nil
}

// put copies metrics into a line. JSON has no NaN or infinity, so those become null.
func put(line map[string]any, prefix string, metrics map[string]float64) {
	for key, value := range metrics {
		if line[prefix+key] = value; math.IsNaN(value) || math.IsInf(value, 0) {
			line[prefix+key] = nil
		}
	}
}

func jsonLines(records ...map[string]any) ([]byte, error) {
	var text bytes.Buffer
	out := json.NewEncoder(&text)
	out.SetEscapeHTML(false)
	for _, r := range records {
		if err := out.Encode(r); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}
