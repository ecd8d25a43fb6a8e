//go:build integration

package job

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestGSM8KsOwnSolutionsScoreOnlyOnTheirRowsWithTheDocumentedProgramToo(t *testing.T) {
	_, example, _ := strings.Cut(string(golden.Must(os.ReadFile(golden.Path("docs", "grpo.md")))), "```python title=reward.py\n")
	example, _, _ = strings.Cut(example, "```")
	example = strings.Replace(example, `["answer"]`, `["reward_model"]["ground_truth"]`, 1) // where verl keeps it
	script := filepath.Join(t.TempDir(), "reward.py")
	if err := os.WriteFile(script, []byte(example), 0o666); err != nil {
		t.Fatal(err)
	}
	job := golden.Must(configs.LoadAs("grpo", "", []string{"model_name_or_path=m", "dataset_name=" +
		golden.Path("..", "shared", "data", "formats", "verl_prompts.parquet"),
		"task.column=extra_info.question", "reward_funcs=[numeric, program]", "reward.command=python"}))
	job.Reward.Command = []string{os.Getenv("HEED_PYTHON"), script}
	set := golden.Must(loadPrompts(t.Context(), golden.Must(NewReader(job, nil, 512)), corpus.Training, job.Reward))
	scorer := golden.Must(reward.Open(reward.Options{Reward: job.Reward, Dataset: job.Dataset}, set.Set, nil))
	defer scorer.Close()
	if len(set.Games) != 1319 || set.Games[0].Task == "" {
		t.Fatalf("%d games, the first with the task %q", len(set.Games), set.Games[0].Task)
	}

	// Each solution is given to its own row and to the next, whose answer may be the same.
	var played []reward.Played
	var right []bool
	for i, g := range set.Games {
		var info struct{ Answer string }
		if err := json.Unmarshal(g.Columns["extra_info"], &info); err != nil {
			t.Fatal(err)
		}
		for _, asked := range set.Games[i:min(i+2, len(set.Games))] {
			played = append(played, reward.Played{Game: asked,
				Episode: &env.Episode{Steps: []env.Step{{Action: env.Action{Response: info.Answer}}}}})
			right = append(right, string(asked.Columns["reward_model"]) == string(g.Columns["reward_model"]))
		}
	}
	for i, scores := range golden.Must(scorer.Score(t.Context(), played)) {
		if text := played[i].Episode.Steps[0].Response; (scores[0] == 1) != right[i] || right[i] && math.Round(scores[1]) != 1 &&
			!strings.Contains(text[strings.Index(text, "####"):], ",") {
			t.Errorf("%s scores %v for %q", played[i].Game.Name, scores, text)
		}
	}
}
