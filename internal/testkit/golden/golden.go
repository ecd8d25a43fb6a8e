// Package golden gives tests the files under testdata: tiny models, and what transformers computes with them.
// dev/oracle/README.md describes the files and how to make them again.
package golden

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"testing"
)

// Families names the tiny models, one for each architecture, and their goldens.
func Families() []string {
	return []string{"llama", "llama3", "qwen2", "qwen3", "gemma3", "mistral", "smollm3"}
}

// Path resolves a path given from the repository's root.
func Path(parts ...string) string {
	return filepath.Join(root, filepath.Join(parts...))
}

// root is found before any test changes the working folder.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// Model is the folder of a tiny model.
func Model(family string) string { return Path("testdata", "models", family) }

// Adapter is the folder of a PEFT adapter of a tiny model. It names its base from the repository's root.
func Adapter(family string) string { return Path("testdata", "adapters", family) }

// File is one golden.
type File struct {
	Model, Data string
	Rows        []struct {
		Row       int
		Swap      string
		IDsSHA256 string `json:"ids_sha256"`
		Steps     []struct {
			IDs      []int32
			LogProbs []float64
		}
	}
	Greedy    struct{ Prompt, Response []int32 }
	Probe     map[string]float64
	Heads     map[string][][]float64
	Gradients map[string][]float32 // of the mean NLL, by each of an adapter's matrices
	Cases     map[string]Case
	Case      // TRL's golden is a single case
}

// Case is a few updates under one configuration.
type Case struct {
	Config   map[string]any
	Updates  []map[string]float64
	NLL      float64            `json:"probe/nll"`
	Distance map[string]float64 // how far each tensor moved
}

// Read reads the golden of that name.
func Read(t testing.TB, name string) *File {
	t.Helper()
	text, err := os.ReadFile(Path("testdata", "golden", name+".json"))
	if err != nil {
		t.Fatal(err)
	}
	f := &File{}
	if err := json.Unmarshal(text, f); err != nil {
		t.Fatal(err)
	}
	return f
}

// Near fails the test unless got is within tolerance of want. A NaN is near nothing.
func Near(t testing.TB, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %.7g, want %.7g within %.1g", what, got, want, tolerance)
	}
}

// Must returns value, and panics on err. It suits a test's set-up.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Metrics decodes a run's metrics.jsonl as a user's script would, without heed's own reader.
func Metrics(dir string) (lines []map[string]any, _ error) {
	text, err := os.ReadFile(filepath.Join(dir, "metrics.jsonl"))
	for log := json.NewDecoder(bytes.NewReader(text)); err == nil && log.More(); {
		var line map[string]any
		err = log.Decode(&line)
		lines = append(lines, line)
	}
	return lines, err
}
