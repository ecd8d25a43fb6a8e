// Package reporttest writes made-up run folders for tests.
package reporttest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

// Line is a line of metrics.jsonl.
type Line map[string]any

// With returns the line with other's keys set, or removed where they are nil.
func (l Line) With(other Line) Line {
	line := maps.Clone(l)
	maps.Copy(line, other)
	maps.DeleteFunc(line, func(_ string, value any) bool { return value == nil })
	return line
}

// Checkpoint is a line on which the three headline figures all have this value, each from 100 episodes.
func Checkpoint(step int, value float64) Line {
	return Line{
		"step": step, "loss": 1.0, "probe/set": "set1", "probe/episodes": 100, "attention/task": value, "attention/task_uniform": 0.05,
		"probe/replaced/same": value, "probe/replaced/episodes": 100, "probe/replaced/judge": "expert", "probe/replaced/decoding": "rank",
		"eval/new/success": value, "eval/new/episodes": 100, "eval/decoding": "rank", "eval/temperature": 0,
	}
}

// File writes a file, and its folders.
func File(t testing.TB, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

// JSONL writes a line of JSON for each of lines.
func JSONL(lines ...Line) string {
	var text bytes.Buffer
	for _, line := range lines {
		text.Write(append(golden.Must(json.Marshal(line)), '\n'))
	}
	return text.String()
}

// Run writes a run folder with just a config and a log, and returns dir.
func Run(t testing.TB, dir, config string, lines ...Line) string {
	t.Helper()
	File(t, filepath.Join(dir, "config.yaml"), config)
	File(t, filepath.Join(dir, "metrics.jsonl"), JSONL(lines...))
	return dir
}

// Whole describes a run with every figure and every file that a report reads.
type Whole struct {
	Seed             int
	Weight           float64 // of the regulariser, which here raises task attention and lowers the same-action rate
	Steps, SaveSteps int
	Layers, Tokens   int
	Text             string // put wherever a user's or a model's text can stand
}

// Write writes the run, which logs every step, and returns dir.
func (w Whole) Write(t testing.TB, dir string) string {
	t.Helper()
	random := rand.New(rand.NewPCG(uint64(w.Seed), math.Float64bits(w.Weight)))
	var log []byte
	for step := 0; step <= w.Steps; step++ {
		loss := 0.1 + 3*math.Exp(-8*float64(step)/float64(w.Steps)) + 0.1*random.Float64()
		if step%w.SaveSteps == 0 {
			log = append(log, JSONL(w.checkpoint(t, dir, step, random).With(Line{"loss": loss, "nll": loss}))...)
			continue
		}
		log = fmt.Appendf(log, `{"step":%d,"epoch":%v,"grad_norm":%v,"learning_rate":%v,"loss":%v,"mean_token_accuracy":%v,"nll":%v,"num_tokens":%d,`+
			`"task_perturbation/active":%v,"task_perturbation/log_ratio":%v,"task_perturbation/loss":%v}`+"\n",
			step, float64(step)/77, random.Float64(), 1e-4*random.Float64(), loss, random.Float64(), 0.9*loss, 4321*step,
			random.Float64(), random.Float64(), loss/3)
	}
	File(t, filepath.Join(dir, "metrics.jsonl"), string(log))
	File(t, filepath.Join(dir, "config.yaml"), fmt.Sprintf("seed: %d\nmax_steps: %d\ntask_perturbation:\n "+
		" weight: %g\nprompt:\n  template: %q\n", w.Seed, w.Steps, w.Weight, w.Text))
	return dir
}

func (w Whole) checkpoint(t testing.TB, dir string, step int, random *rand.Rand) Line {
	done := float64(step) / float64(w.Steps)
	line := Checkpoint(step, 0).With(Line{"probe/replaced/judge": w.Text, "probe/nll": 3 - 2.9*done})
	put := func(key string, value, noise float64) {
		value = min(max(value+noise*random.NormFloat64(), 0), 1)
		line[key], line[key+"_low"], line[key+"_high"], line[key+"_n"] = value, max(value-noise, 0), min(value+noise, 1), 300
	}
	put("attention/task", 0.1+done*(0.2*w.Weight-0.03), 0.002)
	put("probe/replaced/same", 0.9-done*(0.3+w.Weight), 0.02)
	put("eval/new/success", 0.7*done, 0.04)
	for i, key := range strings.Fields("style observation actions history other sink back/1 back/2 back/3 " +
		"back/4 back/5 back/6 back/7 back/8+") {
		line["attention/"+key] = (0.2 + 0.1*done + 0.02*random.Float64()) / float64(1+i)
	}
	for _, key := range strings.Fields("replaced/same_first placebo/same paraphrase/same rename/follows corrupted/hit corrupted/inquiry " +
		"knockout/changed knockout/nll_change knockout/control_changed knockout/control_nll_change boost/changed " +
		"boost/nll_change boost/control_changed boost/control_nll_change") {
		name, _, _ := strings.Cut(key, "/")
		put("probe/"+key, 0.2+done*float64(len(key)%7)/10, 0.03)
		line["probe/"+name+"/episodes"], line["probe/"+name+"/decoding"] = 100, "rank"
	}

	layers := make([][]float64, w.Layers)
	for layer := range layers {
		for range 9 {
			layers[layer] = append(layers[layer], random.Float64()*(0.1+done*w.Weight*float64(layer)/float64(w.Layers)))
		}
	}
	var prompts, cases []Line
	for n := range 3 {
		tokens, regions, masses := make([]string, w.Tokens), make([]string, w.Tokens), make([]float64, w.Tokens)
		for i := range tokens {
			tokens[i], regions[i], masses[i] = fmt.Sprint(" word", i), "history", 2*random.Float64()/float64(w.Tokens)
		}
		tokens[w.Tokens/2], regions[w.Tokens/2] = w.Text, "task"
		prompts = append(prompts, Line{"name": fmt.Sprint(w.Text, n), "tokens": tokens, "regions": regions, "attention": masses,
			"action": w.Text})
		cases = append(cases, Line{"format": 1, "episode": fmt.Sprint(w.Text, n), "step": 2, "first": n == 1, "task": "heat " + w.Text,
			"swap":   "cool " + w.Text,
			"prompt": w.Text, "recorded": "go to microwave 1", "action": w.Text, "swapped_action": w.Text, "same": n > 0})
	}
	File(t, filepath.Join(dir, fmt.Sprintf("attention/step-%d.json", step)),
		JSONL(Line{"format": 1, "step": step, "attention/task": layers, "prompts": prompts}))
	File(t, filepath.Join(dir, fmt.Sprintf("probe/step-%d/replaced.jsonl", step)), JSONL(cases...))
	return line
}
