package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestALocatorLearnsWhatItIsShownAndMarksGames(t *testing.T) {
	inNewFolder(t)
	const eval = "eval scratch:house job.yaml eval.decoding=rank "
	expect(t, 0, eval+"-o played")
	expect(t, 0, "label played/new.jsonl -o steps.jsonl", "Wrote 3 episodes to steps.jsonl, 3 with a mistake")
	expect(t, 2, "label played/new.jsonl -o steps.jsonl", "never overwritten")
	expect(t, 2, "label played/new.jsonl -o steps.parquet", "must end in .jsonl")
	expect(t, 0, "sft quickstart-locator model_name_or_path=scratch:house output_dir=locator max_steps=40 device=cpu")

	out := expect(t, 0, eval+"--json --backtrack --locator locator")
	for key, value := range map[string]int{"mistake/agree": 1, "mistake/agree_n": 3, "backtrack/locator/rescued_n": 3} {
		if !strings.Contains(out, fmt.Sprintf(`"eval/new/%s":%d,`, key, value)) {
			t.Errorf("%s is not %d in %s", key, value, out)
		}
	}
	expect(t, 2, eval+"--locator scratch:house", "--locator scratch:house: this model is no locator", "not known which games")

	for games, want := range map[string]bool{"house:0-1": true, "house:900": false} {
		_, notices := call(t, 0, strings.Fields(eval+"--locator locator env.max_steps=1 eval.games.new="+games)...)
		if strings.Contains(notices, "was trained on 2 games of eval.games.new") != want || strings.Contains(notices, "not known") {
			t.Errorf("on %s:\n%s", games, notices)
		}
	}
}
