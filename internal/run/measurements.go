package run

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/buger/jsonparser"
	"github.com/heed/heed/internal/files"
)

// fileFormat is the newest version of the attention and probe files that this package knows.
const fileFormat = 1

// AttentionFile names, within a run, the attention by layer and head at a checkpoint.
func AttentionFile(step int) string { return fmt.Sprintf("attention/step-%d.json", step) }

// ProbeFile names, within a run, the cases of one probe at a checkpoint.
func ProbeFile(step int, probe string) string {
	return fmt.Sprintf("probe/step-%d/%s.jsonl", step, probe)
}

// EvalFile names, within a run, a file of what the model said when it was evaluated at a checkpoint.
func EvalFile(step int, name string) string { return fmt.Sprintf("eval/step-%d/%s", step, name) }

// CompletionsFile names, within a run, the episodes that GRPO played for a step.
func CompletionsFile(step int) string { return fmt.Sprintf("completions/step-%d.jsonl", step) }

// Prompt is one step's prompt, with an entry in each list for each of its tokens.
type Prompt struct {
	Name string `json:"name"`
	// Tokens join to the prompt's text. A character goes whole to the token in which it starts, so a token may be empty.
	Tokens  []string `json:"tokens"`
	Regions []string `json:"regions"`
	// Attention is a mean over layers, heads and the step's queries. What it lacks of 1 is on the response so far.
	Attention []float32 `json:"attention"`
	Action    string    `json:"action"` // the recorded one, which the queries predict
}

// EncodeAttention returns the contents of an [AttentionFile]. The heads are by metric, layer and head.
func EncodeAttention(step int, heads map[string][][]float64, prompts []Prompt) ([]byte, error) {
	file := map[string]any{"format": fileFormat, "step": step}
	for key, layers := range heads {
		file[key] = layers
	}
	if prompts != nil {
		file["prompts"] = prompts
	}
	return files.JSONLines(file)
}

// Case is what reports use of a line of probe/step-N/replaced.jsonl.
type Case struct {
	Format                       int
	Episode                      any
	Step                         int
	First, Same                  bool
	Task, Swap, Prompt, Recorded string
	Action                       string // the model's under Task
	SwappedAction                string `json:"swapped_action"`
	Expected                     string // the right action under Swap, where the data shows it
	Worst                        bool   // the case that the verdict cites
}

// Layers reads the task's mass at a checkpoint, by layer and head. It is nil if that can't be had.
func (r *Results) Layers(step int) [][]float64 {
	return attentionPart(r, step, "attention/task", func([]float64) bool { return true })
}

// Prompts reads the prompts that were shaded at a checkpoint.
func (r *Results) Prompts(step int) []Prompt {
	return attentionPart(r, step, "prompts", func(p Prompt) bool {
		return len(p.Regions) == len(p.Tokens) && len(p.Attention) == len(p.Tokens)
	})
}

// attentionPart decodes one list of attention/step-N.json. The files are large and many, so the rest is only skimmed.
func attentionPart[T any](r *Results, step int, key string, isWhole func(T) bool) (list []T) {
	name := AttentionFile(step)
	text, found := r.read(name)
	if !found {
		return nil
	}
	var format int64
	var part []byte
	err := jsonparser.ObjectEach(text, func(name, value []byte, _ jsonparser.ValueType, _ int) (err error) {
		switch string(name) {
		case "format":
			format, err = jsonparser.ParseInt(value)
		case key:
			part = value
		}
		return err
	})
	if err != nil {
		err = errors.New("it is not a whole JSON object with a format")
	} else if part != nil {
		err = json.Unmarshal(part, &list)
	}
	if err == nil && slices.ContainsFunc(list, func(item T) bool { return !isWhole(item) }) {
		err = fmt.Errorf("the lists in its %s differ in length", key)
	}
	if err = checkFormat(err, int(format)); err != nil {
		r.note("%s is left out: %v", name, err)
		return nil
	}
	return list
}

// Replaced reads a checkpoint's cases of the replaced-task probe.
func (r *Results) Replaced(step int) (cases []Case) {
	name := ProbeFile(step, "replaced")
	text, _ := r.read(name)
	var first error
	number, bad := 0, 0
	for line := range bytes.Lines(text) {
		if number++; len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var c Case
		err := json.Unmarshal(line, &c)
		if err = checkFormat(err, c.Format); err == nil {
			cases = append(cases, c)
		} else if bad++; first == nil {
			first = fmt.Errorf("line %d of %s is left out: %w", number, name, err)
		}
	}
	if first != nil {
		r.note("%v (lines like it in all: %d)", first, bad)
	}
	return cases
}

// checkFormat prefers the version to err as the reason, since a newer file may not fit the types here.
func checkFormat(err error, format int) error {
	switch {
	case format > fileFormat:
		return fmt.Errorf("it has format %d, and this version of heed reads format %d", format, fileFormat)
	case err == nil && format < 1:
		return errors.New("it has no format")
	}
	return err
}

func (r *Results) read(name string) (text []byte, found bool) {
	text, err := files.ReadText(filepath.Join(r.Dir, name))
	if err != nil && !os.IsNotExist(err) {
		r.note("%s is left out: %v", name, err)
	}
	return text, err == nil
}
