//go:build integration

package corpus_test

import (
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/fixture"
)

func TestTheOfficialExpertsEpisodesReplayInTheirGames(t *testing.T) {
	const shared = "../../../shared/data/alfworld/"
	job := newJob(t, nil, "dataset_name="+shared+"expert_valid_unseen.parquet", "env.games="+shared+"valid_unseen.games.tar.xz",
		weighted, filtered, "probe.episodes=4", "holdout.column=task_type", "holdout.values=["+coolType+"]")
	c, set, err := fixture.Open(t.Context(), job, tiny(t), 8192)
	check(t, err)
	var kept, all int
	for _, e := range epoch(t, c, 0) {
		all += len(e.True[0].Steps)
		for _, s := range e.Swapped {
			kept += len(s.Steps)
		}
	}
	if replaced := set.Trials[0]; kept == 0 || kept > all/2 || len(replaced.Episodes) != 4 || replaced.Judge != "expert" {
		t.Errorf("kept %d of %d steps, with %d episodes to probe and notices %q", kept, all, len(replaced.Episodes), c.Notices())
	}

	job.Env.Games = shared + "valid_seen.games.tar.xz"
	if _, err := open(t.Context(), job, tiny(t), 8192); err == nil || !strings.Contains(err.Error(), "set env.games") {
		t.Errorf("with another split's games: %v", err)
	}
}
