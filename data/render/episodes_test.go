package render_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model/tokenizer"
)

// This file holds what the tests of rendering share.

type object = map[string]any

func system(text string) object    { return object{"role": "system", "content": text} }
func user(text string) object      { return object{"role": "user", "content": text} }
func assistant(text string) object { return object{"role": "assistant", "content": text} }
func chat(turns ...object) object  { return object{"messages": turns} }

func with(o object, key string, value any) object {
	o[key] = value
	return o
}

// fataler is a testing.TB or a rapid.T.
type fataler interface {
	Helper()
	Fatal(...any)
}

func check(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func writeFile(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// tiny loads a test model's tokenizer.
func tiny(t testing.TB, name string) *tokenizer.Tokenizer {
	t.Helper()
	tok, err := tokenizer.Load("../../testdata/models/" + name)
	check(t, err)
	return tok
}

// retemplated copies a tokenizer to a new folder, with another chat template.
func retemplated(t *testing.T, tok *tokenizer.Tokenizer, template string) (*tokenizer.Tokenizer, string) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range tok.Files() {
		writeFile(t, dir, name, string(content))
	}
	writeFile(t, dir, "chat_template.jinja", template)
	tok, err := tokenizer.Load(dir)
	check(t, err)
	return tok, dir
}

// episodes reads a file, and finds each task.
func episodes(t testing.TB, path string) []*data.Episode {
	t.Helper()
	set, err := read.Path(t.Context(), path, "task", "level", "day", "notes", data.AdmissibleColumn)
	check(t, err)
	for _, e := range set.Episodes {
		check(t, e.FindTask(data.TaskFinder{Column: "task"}))
	}
	return set.Episodes
}

func episode(t testing.TB, row object) *data.Episode {
	t.Helper()
	line, err := json.Marshal(row)
	check(t, err)
	return episodes(t, writeFile(t, t.TempDir(), "row.jsonl", string(line)))[0]
}

func planned(t fataler, tok *tokenizer.Tokenizer, e *data.Episode, options render.Options) *render.Plan {
	t.Helper()
	plan, err := render.New(tok, options).Plan(e)
	check(t, err)
	return plan
}

func sequences(t fataler, plan *render.Plan, swap string) []*data.Sequence {
	t.Helper()
	s, err := plan.Sequences(swap)
	check(t, err)
	return s
}

func rendered(t *testing.T, tok *tokenizer.Tokenizer, row object) []*data.Sequence {
	t.Helper()
	return sequences(t, planned(t, tok, episode(t, row), render.Options{}), "")
}

// A view is a step with the tokens that it reads.
type view struct {
	data.Step
	ids     []int32
	regions []data.Region
}

func views(sequences []*data.Sequence) []view {
	var all []view
	for _, s := range sequences {
		for i, step := range s.Steps {
			all = append(all, view{step, s.IDs[:step.Trained.End], s.Regions(i)})
		}
	}
	return all
}

func (v view) text(tok *tokenizer.Tokenizer, span data.Span) string {
	return tok.Decode(v.ids[span.Start:span.End])
}

// runs gives each unbroken run of a region's tokens as trimmed text, joined by "|".
func (v view) runs(tok *tokenizer.Tokenizer, region data.Region) string {
	var runs []string
	for start, end := 0, 0; start < len(v.ids); start = end {
		for end < len(v.ids) && v.regions[end] == v.regions[start] {
			end++
		}
		if text := strings.TrimSpace(tok.Decode(v.ids[start:end])); v.regions[start] == region && text != "" {
			runs = append(runs, text)
		}
	}
	return strings.Join(runs, "|")
}

func targets(tok *tokenizer.Tokenizer, sequences []*data.Sequence) []string {
	var texts []string
	for _, v := range views(sequences) {
		texts = append(texts, v.text(tok, v.Trained))
	}
	return texts
}
