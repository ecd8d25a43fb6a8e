package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func evalLine(t *testing.T, args string) (line map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(expect(t, 0, args+" --json")), &line); err != nil {
		t.Fatal(err)
	}
	return line
}

func writeRows(t *testing.T, name string, rows ...string) {
	if err := os.WriteFile(name, []byte(strings.Join(rows, "\n")), 0o666); err != nil {
		t.Fatal(err)
	}
}

func TestEvalScoresAFileAsTrainingDoes(t *testing.T) {
	inNewFolder(t)
	row := func(answer string) string { return `{"prompt": "you see", "completion": "` + answer + `"}` }
	writeRows(t, "train.jsonl", `{"prompt": "you see cup", "completion": "go desk"}`, `{"prompt": "see", "completion": "go desk"}`)
	writeRows(t, "test.jsonl", row("go desk"), row("go shelf"), row("go desk"), row("go desk"))
	expect(t, 0, "sft model_name_or_path=scratch:house dataset_name=train.jsonl eval.dataset=test.jsonl output_dir=run "+
		"max_steps=12 learning_rate=0.01 probe.episodes=0 device=cpu", "75.0% of the steps")
	line := evalLine(t, "eval run --data test.jsonl device=cpu")
	if line["eval/data/action"] != 0.75 || line["eval/data/episode"] != 0.75 || line["eval/data/cut_off"] != 0.0 ||
		line["eval/data/tool"] != nil {
		t.Errorf("got %v", line)
	}
	predictions := string(golden.Must(os.ReadFile("eval-1/data.predictions.jsonl")))
	if !strings.Contains(predictions, `"expected_action":"go shelf","predicted_action":"go desk"`) ||
		predictions != string(golden.Must(os.ReadFile("run/eval/step-12/data.predictions.jsonl"))) {
		t.Errorf("the predictions, which should be training's too, are\n%s", predictions)
	}

	writeRows(t, "prompts.jsonl", `{"prompt": "you see", "answer": "go desk"}`, `{"prompt": "you see", "answer": "go"}`)
	line = evalLine(t, "eval run --data prompts.jsonl device=cpu reward_funcs=[exact,regex] reward.pattern=go reward_weights=[1,2]")
	if line["eval/data/reward"] != 2.5 || line["eval/data/rewards/exact"] != 0.5 || line["eval/data/action"] != nil {
		t.Errorf("got %v", line)
	}
	expect(t, 0, "eval run --data prompts.jsonl device=cpu reward_funcs=exact eval.max_completion_length=1",
		"100.0% of the responses were cut off")
	expect(t, 0, "eval run --data prompts.jsonl device=cpu", "only if it is the recorded text")
	expect(t, 2, "eval TINY", "--data FILE")
}
