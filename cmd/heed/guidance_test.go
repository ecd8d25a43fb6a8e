package main

import (
	"os"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestGuidanceReachesEveryCommandAndIsAlwaysNamed(t *testing.T) {
	inNewFolder(t)
	read := func(path string) string { return string(golden.Must(os.ReadFile(path))) }
	write := func(path string, tasks ...string) {
		var rows string
		for _, task := range tasks {
			rows += `{"task":"` + task + `","messages":[{"role":"user","content":"Job: ` + task + `"},` +
				`{"role":"assistant","content":"Action: ` + task[:3] + `"}]}` + "\n"
		}
		if err := os.WriteFile(path, []byte(rows), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	write("train.jsonl", "heat an egg", "wash an egg", "heat a mug", "wash a mug")
	write("test.jsonl", "cool an egg", "heat an mug")
	expect(t, 0, "sft job.yaml model_name_or_path=TINY dataset_name=train.jsonl output_dir=run max_steps=1 probe.episodes=0 "+
		"per_device_train_batch_size=1 eval.guidance=auto eval.dataset=test.jsonl eval.decoding=rank", "rank, guided at 4 with a margin of 1")
	if kept := read("run/checkpoint-1/training_tasks.json"); !strings.Contains(kept, "wash an egg") || strings.Contains(kept, "cool") {
		t.Errorf("the checkpoint keeps %s", kept)
	}
	metrics := read("run/metrics.jsonl")
	if !strings.Contains(metrics, `"eval/data/guided":0.5`) || !strings.Contains(metrics, `"eval/guidance":4,"eval/guidance_margin":1`) {
		t.Errorf("the metrics are %s", metrics)
	}

	if out := expect(t, 0, "eval run --data test.jsonl -o plain eval.guidance=0"); strings.Contains(out+read("plain/results.json"), "guid") {
		t.Errorf("plain figures speak of guidance: %s", out)
	}
	expect(t, 0, "eval run --data test.jsonl -o guided eval.guidance=50", "Scores, guided at 50")
	plain, guided := strings.Split(read("plain/data.predictions.jsonl"), "\n"), strings.Split(read("guided/data.predictions.jsonl"), "\n")
	if plain[0] == guided[0] || plain[1] != guided[1] {
		t.Errorf("only the task with a new word should be answered otherwise: %q and %q", plain, guided)
	}
	expect(t, 0, "eval run --data train.jsonl", "guidance changed nothing", "Scores, guided at 4 with a margin of 1")

	const games = " eval.dataset=null eval.decoding=constrained eval.guidance="
	expect(t, 0, "eval run -o plain-games"+games+"0")
	expect(t, 0, `eval run --json -o guided-games eval.contrasts=["",rest]`+games+"50", `"eval/contrasts":"given-`, `"eval/new/guided":1`)
	if read("plain-games/new.jsonl") == read("guided-games/new.jsonl") {
		t.Error("guidance changed no game")
	}
	expect(t, 0, "collect job.yaml model_name_or_path=TINY collect.policy=model collect.keep_lost=true env.games=house:0-0 eval.guidance=2 "+
		`eval.contrasts=[""]`, "free, guided at 2")

	const probe = "probe run --data test.jsonl probe.run=[placebo] eval.guidance="
	expect(t, 0, probe+"0 -o plain-probe")
	expect(t, 0, probe+"50 -o guided-probe", "free, guided at 50")
	if read("plain-probe/probe/step-1/placebo.jsonl") == read("guided-probe/probe/step-1/placebo.jsonl") {
		t.Error("guidance changed no response to a probe")
	}

	expect(t, 0, "export run -o private")
	expect(t, 0, "eval private --data test.jsonl -o unguided eval.guidance=50", "keeps no training tasks, so it acts without guidance")
	results := read("unguided/results.json")
	if strings.Contains(results, "guidance") || read("unguided/data.predictions.jsonl") != read("plain/data.predictions.jsonl") {
		t.Errorf("a model that keeps no tasks should act, and be labelled, as unguided: %s", results)
	}
	expect(t, 2, "export private -o none --keep-tasks", "keeps no training tasks")
	expect(t, 0, "export run -o whole --keep-tasks")
	if read("whole/training_tasks.json") != read("run/checkpoint-1/training_tasks.json") {
		t.Error("the export has other tasks than the checkpoint")
	}

	for text, problem := range map[string]string{`{"format":2}`: "upgrade heed", `{"format":1,"tasks":`: "is damaged"} {
		if err := os.WriteFile("run/checkpoint-1/training_tasks.json", []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		expect(t, 2, "eval run/checkpoint-1 --data test.jsonl", "training_tasks.json", problem)
	}
	expect(t, 2, "eval TINY job.yaml eval.guidance=-1", "eval.guidance must be auto, or a strength from 0 to 100")
	expect(t, 2, "eval TINY job.yaml eval.guidance=true", "eval.guidance must be auto or a number")
}
