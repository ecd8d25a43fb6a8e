package train

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/testkit/golden"
)

// asBaseModel copies a tiny model whose chat tokens are 385 and 386, and gives them and the spare tokens one row in the head.
func asBaseModel(t *testing.T, family, head string) string {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(golden.Model(family))))
	values, shapes := readWeights(t, dir), golden.Must(model.ReadConfig(dir)).Shapes()
	rows := slices.Collect(slices.Chunk(values[head], shapes[head][1]))
	for _, row := range rows[385:] {
		copy(row, rows[len(rows)-1])
	}
	file := golden.Must(os.Create(filepath.Join(dir, "model.safetensors")))
	defer file.Close()
	check(t, model.WriteTensors(file, shapes, func(name string) ([]float32, error) { return values[name], nil }))
	return dir
}

func TestAnAdapterOnABaseModelLearnsToEndItsTurn(t *testing.T) {
	t.Parallel()
	for family, head := range map[string]string{"qwen2": "lm_head.weight", "qwen3": "model.embed_tokens.weight"} {
		data := dataFile(t, exchange("Your task is to: go", "ok"), exchange("Your task is to: stay", "ok"))
		job := newJob(t, "model_name_or_path="+asBaseModel(t, family, head), "dataset_name="+data, "use_peft=true",
			"lora_target_modules=all-linear", "lora_dropout=0", "learning_rate=2e-2", "max_steps=25", "task_perturbation.weight=0.3")
		s := golden.Must(openSession(t.Context(), ranks.Alone(), job, options{log: io.Discard}))
		defer s.close()
		check(t, s.loop(t.Context()))
		tree, _ := packExamples(golden.Must(s.method.(*sft).corpus.Batch(0)))
		greedy := golden.Must(s.policy.Forward(t.Context(), tree, model.Want{})).Likeliest
		if got := s.inputs.Tokenizer.Decode(greedy); !strings.Contains(got, "ok<|im_end|>") {
			t.Errorf("%s replies %q", family, got)
		}
		if golden.Must(golden.Metrics(job.OutputDir))[0]["task_perturbation/loss"] != 0.0 {
			t.Errorf("%s: a new adapter's rows should change no score, and so leave the hinge at 0", family)
		}
	}
}

func TestAnAdaptersRowsResumeExactlyAndAChatModelHasNone(t *testing.T) {
	t.Parallel()
	settings := []string{"use_peft=true", "max_steps=2", "per_device_train_batch_size=2"}
	onBase := append([]string{"model_name_or_path=" + asBaseModel(t, "qwen2", "lm_head.weight")}, settings...)
	whole, broken, chat := newJob(t, onBase...), newJob(t, onBase...), newJob(t,
		append(settings, "model_name_or_path="+golden.Model("qwen2"))...)
	train(t, whole)
	train(t, chat)
	trainUntil(t, broken, 1)
	broken.Resume = "auto"
	train(t, broken)
	wantSameBits(t, broken, whole)
	for job, want := range map[*configs.Job]bool{whole: true, chat: false} {
		if a := golden.Must(model.ReadAdapter(checkpoint(job, 2))); slices.Contains(a.HeadTokens, 386) != want {
			t.Errorf("the adapter of %s trains the rows of %v", job.Model, a.HeadTokens)
		}
	}
}
