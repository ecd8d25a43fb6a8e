package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/testkit/golden"
)

// oneStep trains as little as a job can.
const oneStep = " device=cpu max_steps=1 probe=null "

func recorded(path string) *configs.Job { return golden.Must(configs.LoadToPlay(path, nil)) }

func TestAModelBringsItsPromptAndHoldoutWhereverItGoes(t *testing.T) {
	inNewFolder(t)
	const sft = "sft dataset_name=house:0-11 per_device_train_batch_size=1" + oneStep
	expect(t, 0, sft+"model_name_or_path=scratch:house output_dir=first prompt.format=stepwise prompt.history=1 "+
		"chat_template_kwargs.a=1 holdout.column=task_type holdout.values=[pick_cool_then_place_in_recep]")
	golden.Must(0, os.CopyFS("copy", os.DirFS("first/checkpoint-1")))
	golden.Must(0, os.Symlink("first/checkpoint-1", "link"))
	want := func(path, settings string) {
		t.Helper()
		c := recorded(path)
		if got := fmt.Sprint(c.Prompt.Format, " ", c.Prompt.History, " ", c.ChatTemplateKwargs, " ", c.Holdout.Values); got != settings {
			t.Errorf("%s has %s, want %s", path, got, settings)
		}
	}
	const asTrained = "stepwise 1 map[a:1] [pick_cool_then_place_in_recep]"

	expect(t, 0, "grpo model_name_or_path=first output_dir=grpo env.games=house:0-11 max_completion_length=2 num_generations=2 "+
		"per_device_train_batch_size=2 env.max_steps=1"+oneStep, "taken from the model's training", "prompt.format: stepwise")
	want("grpo/config.yaml", asTrained)
	expect(t, 0, "eval copy job.yaml", "stepwise prompts")
	for _, model := range []string{"copy", "link", "grpo"} {
		expect(t, 0, "export "+model+" -o exported-"+model)
		want("exported-"+model+"/heed.yaml", asTrained)
		if got := recorded("exported-" + model + "/heed.yaml").Model; got != "scratch:house" {
			t.Errorf("the export of %s names the model %q", model, got)
		}
	}

	expect(t, 0, sft+"model_name_or_path=exported-copy output_dir=own holdout=null prompt.format=conversation chat_template_kwargs.b=2",
		"not as in training: holdout.column")
	want("own/config.yaml", "conversation 1 map[a:1 b:2] []")

	writeText(t, "study.yaml", "{seeds: [1], output_dir: study, arms: {plain: {}, short: {prompt.history: 0}}, model_name_or_path: copy}")
	t.Setenv("HEED_TEST_AS_MAIN", "1")
	var notices strings.Builder
	code := execute(t.Context(), strings.Fields("study study.yaml"+strings.TrimPrefix(sft, "sft")), nil, io.Discard, &notices)
	if code != 0 || strings.Count(notices.String(), "not as in training: prompt.history") != 1 {
		t.Errorf("exit %d, and the study should say once what differs:\n%s", code, &notices)
	}
	want("study/plain-seed1/config.yaml", asTrained)

	// A run that began without these settings does not gain them when the same command resumes it.
	expect(t, 0, sft+"model_name_or_path=exported-copy output_dir=own resume_from_checkpoint=true")
	want("own/config.yaml", "conversation 1 map[a:1 b:2] []")
}

// storedRuns copies the runs of format 1 into a new working folder, whose adapter then names the model beside it.
func storedRuns(t *testing.T) {
	inNewFolder(t)
	golden.Must(0, os.CopyFS(".", os.DirFS(golden.Path("testdata", "format1"))))
	const path = "lora/checkpoint-1/adapter_config.json"
	adapter := map[string]any{}
	golden.Must(0, files.ReadJSON(path, &adapter))
	adapter["base_model_name_or_path"] = "model"
	writeText(t, path, string(files.JSON(adapter)))
}

func flipLastByte(t *testing.T, path string) {
	text := golden.Must(os.ReadFile(path))
	text[len(text)-4] ^= 1
	writeText(t, path, string(text))
}

func TestACheckpointOfFormat1IsKnownByItsRun(t *testing.T) {
	storedRuns(t)
	config := string(golden.Must(os.ReadFile("sft/config.yaml")))
	writeText(t, "sft/config.yaml", strings.Replace(config, "format: conversation", "format: stepwise", 1))
	golden.Must(0, os.Symlink("sft/checkpoint-1", "link"))
	golden.Must(0, os.CopyFS("copy", os.DirFS("sft/checkpoint-1")))
	expect(t, 0, "export link -o first", "trained on stepwise prompts")
	expect(t, 0, "export copy -o second", "how it was prompted in training is not known")
	golden.Must(0, os.Rename("sft/config.yaml", "copy/heed.yaml")) // as that notice advises
	expect(t, 0, "export copy -o third", "trained on stepwise prompts")
	if text := string(golden.Must(os.ReadFile("first/heed.yaml"))); !strings.Contains(text, "model_name_or_path: model\n") {
		t.Errorf("heed.yaml should name the model, and no path:\n%s", text)
	}
}

func TestDamagedWeightsAreRefusedByEveryCommand(t *testing.T) {
	storedRuns(t)
	flipLastByte(t, "sft/checkpoint-1/model.safetensors")
	flipLastByte(t, "lora/checkpoint-1/adapter_model.safetensors")
	const data = "dataset_name=episodes.jsonl output_dir=out" + oneStep
	for _, model := range []string{"sft", "sft/checkpoint-1", "lora"} {
		for _, command := range []string{
			"export MODEL -o out", "eval MODEL job.yaml -o out", "probe MODEL --data episodes.jsonl -o out", "diff model MODEL",
			"collect job.yaml collect.policy=model env.games=house:0 model_name_or_path=MODEL",
			"sft model_name_or_path=MODEL " + data,
			"sft model_name_or_path=model task_perturbation.reference=MODEL " + data,
			"grpo model_name_or_path=MODEL env.games=house:0-11 max_completion_length=2 holdout=null output_dir=out" + oneStep,
		} {
			expect(t, 2, strings.Replace(command, "MODEL", model, 1), "fails its checksum")
		}
	}
}

func TestAnAdapterIsRefusedOnABaseThatHasChanged(t *testing.T) {
	storedRuns(t)
	const sft = "sft dataset_name=episodes.jsonl per_device_train_batch_size=1 use_peft=true holdout=null" + oneStep
	expect(t, 0, sft+"model_name_or_path=lora output_dir=more")
	golden.Must(0, os.CopyFS("copy", os.DirFS("more/checkpoint-1")))
	golden.Must(0, os.Remove("more/checkpoint-1/heed.yaml")) // as in format 1
	adapters := []string{"lora", "more", "copy"}
	for _, adapter := range adapters {
		expect(t, 0, "export "+adapter+" -o "+filepath.Join("before", adapter))
	}

	flipLastByte(t, "model/model.safetensors")
	for _, adapter := range adapters {
		for _, command := range []string{"export MODEL -o out", "eval MODEL job.yaml", sft + "model_name_or_path=MODEL output_dir=out"} {
			expect(t, 2, strings.Replace(command, "MODEL", adapter, 1), "has changed since the adapter was trained")
		}
	}
	expect(t, 0, "export copy --base model -o out", "is not the base that copy was trained on")
}
