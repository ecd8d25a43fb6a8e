package main

import (
	"os"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestAJobIsNotEvaluatedOnGamesThatItTrainsOn(t *testing.T) {
	inNewFolder(t)
	const model = " model_name_or_path=scratch:house probe.episodes=0 "
	expect(t, 2, "grpo"+model+"env.games=house:0-19 eval.games.new=house:0-9",
		"eval.games.new overlaps env.games in 10 games (first house:0)")
	expect(t, 2, "sft"+model+"dataset_name=house:0-19 eval.games.new=house:18-99 eval.episodes=1", "overlaps dataset_name in 2 games")
	expect(t, 0, "collect env.games=house:2-3")
	expect(t, 2, "sft"+model+"dataset_name=episodes.parquet eval.games.new=house:3-5", "in 1 game (first house:3)")
	expect(t, 0, "inspect"+model+"dataset_name=episodes.parquet eval.games.new=house:4-5")
	// house:2 is to heat something.
	expect(t, 0, "inspect"+model+"dataset_name=house:2-3 eval.games.new=house:2 "+
		"holdout.column=task_type holdout.values=[pick_heat_then_place_in_recep]")
	if _, err := os.Stat("trainer_output"); err == nil {
		t.Error("a refused job left a folder")
	}
}

func TestTheLimitOnAResponseComesFromTraining(t *testing.T) {
	inNewFolder(t)
	writeRows(t, "train.jsonl", `{"prompt": "you see", "completion": "`+strings.Repeat("go ", 69)+`desk"}`)
	expect(t, 0, "sft model_name_or_path=scratch:house dataset_name=train.jsonl output_dir=run max_steps=1 probe.episodes=0 device=cpu")
	// The 70 words and the end of the turn are 71 tokens.
	if config := string(golden.Must(os.ReadFile("run/config.yaml"))); !strings.Contains(config, "max_completion_length: 170\n") {
		t.Errorf("the run recorded\n%s", config)
	}
	const play = " device=cpu eval.games.new=house:0 env.max_steps=1"
	expect(t, 0, "eval run"+play+" eval.decoding=rank", "responses of up to 170 tokens")
	if line := evalLine(t, "eval run"+play+" eval.max_completion_length=2"); line["eval/new/cut_off"] != 1.0 {
		t.Errorf("got %v", line)
	}
}
