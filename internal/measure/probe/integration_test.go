//go:build integration

package probe_test

import (
	"testing"

	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestEveryProbeHasCasesInThePublicDataSets(t *testing.T) {
	const shared = "../../../../shared/data/"
	for name, paraphrased := range map[string]bool{"alfworld/expert_valid_unseen.parquet": true, "formats/openai_tool_calls.jsonl": false} {
		config := newJob(t, nil, "probe.dataset="+shared+name, "probe.episodes=3", "probe.run=all",
			"probe.paraphrases="+shared+"alfworld/games_index.jsonl.gz")
		tok, err := tokenizer.Load(golden.Model("qwen2"))
		check(t, err)
		set, err := job.OpenProbeSet(t.Context(), config, 3, tok, 1<<16)
		check(t, err)
		for _, p := range set.Trials {
			if (p.Skipped == "") != (paraphrased || p.Name != "paraphrase") {
				t.Errorf("%s: %s has %d episodes: %s", name, p.Name, len(p.Episodes), p.Skipped)
			}
		}
	}
}
