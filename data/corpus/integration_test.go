//go:build integration

package corpus_test

import (
	"strings"
	"testing"

	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/model/tokenizer"
)

func TestTheOfficialExpertsEpisodesReplayInTheirGames(t *testing.T) {
	const shared = "../../../shared/data/alfworld/"
	job := newJob(t, nil, "dataset_name="+shared+"expert_valid_unseen.parquet", "env.games="+shared+"valid_unseen.games.tar.xz",
		weighted, filtered, "probe.episodes=4", "holdout.column=task_type", "holdout.values=["+coolType+"]")
	c, err := corpus.Load(t.Context(), job, tiny(t), 8192)
	check(t, err)
	var kept, all int
	for _, e := range epoch(t, c, 0) {
		all += len(e.True[0].Steps)
		for _, s := range e.Swapped {
			kept += len(s.Steps)
		}
	}
	if replaced := c.Probe().Probes[0]; kept == 0 || kept > all/2 || len(swapsOf(replaced)) != 8 || replaced.Judge != "expert" {
		t.Errorf("kept %d of %d steps, with the swaps %q and notices %q", kept, all, swapsOf(replaced), c.Notices())
	}

	job.Env.Games = shared + "valid_seen.games.tar.xz"
	if _, err := corpus.Load(t.Context(), job, tiny(t), 8192); err == nil || !strings.Contains(err.Error(), "set env.games") {
		t.Errorf("with another split's games: %v", err)
	}
}

func TestEveryProbeHasCasesInThePublicDataSets(t *testing.T) {
	const shared = "../../../shared/data/"
	for name, paraphrased := range map[string]bool{"alfworld/expert_valid_unseen.parquet": true, "formats/openai_tool_calls.jsonl": false} {
		job := newJob(t, nil, "probe.dataset="+shared+name, "probe.episodes=3", "probe.run=all", "probe.paraphrases="+shared+"alfworld/games_index.jsonl.gz")
		tok, err := tokenizer.Load("../../testdata/models/qwen2")
		check(t, err)
		set, _, err := corpus.LoadProbeSet(t.Context(), job, 3, tok, 1<<16)
		check(t, err)
		for _, p := range set.Probes {
			if (p.Skipped == "") != (paraphrased || p.Name != "paraphrase") {
				t.Errorf("%s: %s has %d episodes: %s", name, p.Name, len(p.Episodes), p.Skipped)
			}
		}
	}
}
