//go:build integration

package corpus_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/model/tokenizer"
)

func TestEveryPublicFileOfConversationsOrPromptsLoads(t *testing.T) {
	const shared = "../../../shared/data/"
	type file struct {
		rows     int
		wording  bool // the task is stated, not guessed
		prompts  bool
		settings string
	}
	files := map[string]file{
		"formats/mistake_traces.jsonl":          {rows: 300, settings: "columns.completion=steps failed_rows=train"},
		"formats/nested_content_parts.parquet":  {rows: 3},
		"formats/openai_tool_calls.jsonl":       {rows: 20},
		"formats/sharegpt_tools.json":           {rows: 300},
		"formats/verl_prompts.parquet":          {rows: 1319, prompts: true, wording: true, settings: "task.column=extra_info.question"},
		"webshop/episodes.parquet":              {rows: 393, wording: true},
		"webshop/human_goals.json":              {rows: 12087, prompts: true},
		"scienceworld/episodes.parquet":         {rows: 20, wording: true},
		"scienceworld/goldsequences-23-24.json": {rows: 10, wording: true},
	}
	tok, err := tokenizer.Load("../../testdata/models/qwen2")
	check(t, err)
	for name, want := range files {
		t.Run(filepath.ToSlash(name), func(t *testing.T) {
			job := newJob(t, nil, append(strings.Fields(want.settings), "dataset_name="+shared+name)...)
			if want.prompts {
				p, err := readPrompts(t, job, corpus.Training)
				check(t, err)
				for _, e := range p.Episodes {
					if len(p.Episodes) != want.rows || e.Task == "" || (e.TaskSource == data.FromColumn) != want.wording {
						t.Fatalf("%s, of %d: the task is %q, from source %d", e.Where, len(p.Episodes), e.Task, e.TaskSource)
					}
				}
				return
			}
			c, err := open(t.Context(), job, tok, 1<<17)
			check(t, err)
			if c.Counts().Training != want.rows || strings.Contains(strings.Join(c.Notices(), " "), "what the user asks for") == want.wording {
				t.Errorf("%+v, with the notices %q", c.Counts(), c.Notices())
			}
			for _, e := range epoch(t, c, 0) {
				s := e.True[len(e.True)-1]
				var tagged []int32
				regions := s.Regions(len(s.Steps) - 1)
				for i, region := range regions {
					if region == data.Task {
						tagged = append(tagged, s.IDs[i])
					}
				}
				// Each place where an observation has the task is tagged.
				stated := 0
				task, _, _ := strings.Cut(e.Task, data.TurnBreak)
				for turn := range strings.SplitSeq(tok.Decode(s.IDs[:len(regions)]), "<|im_start|>") {
					if !strings.HasPrefix(turn, "assistant") {
						stated += strings.Count(turn, task)
					}
				}
				if got := strings.Count(tok.Decode(tagged), task); got == 0 || want.wording && got != stated {
					t.Fatalf("%s: %d of %d occurrences of %q are tagged", e.Where, got, stated, e.Task)
				}
			}
		})
	}
}
