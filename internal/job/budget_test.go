package job

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/testkit/golden"
	"github.com/heed/heed/internal/ui"
)

func TestAvailableIsTheLeastOfTheMachinesAndEachControlGroups(t *testing.T) {
	const meminfo = "proc/meminfo=MemTotal: 99 kB\nMemAvailable:   10 kB|"
	for files, want := range map[string]room{
		"":      {},
		meminfo: {10240, false},
		meminfo + "proc/self/cgroup=0::/a|sys/fs/cgroup/a/memory.max=max":                                         {10240, false},
		meminfo + "proc/self/cgroup=0::/a/b|sys/fs/cgroup/a/b/memory.max=9000|sys/fs/cgroup/a/memory.max=5000":    {5000, true},
		meminfo + "proc/self/cgroup=0::/unmounted|sys/fs/cgroup/memory.max=5000|sys/fs/cgroup/memory.current=900": {4100, true},
		meminfo + "proc/self/cgroup=0::/|sys/fs/cgroup/memory.max=5000|sys/fs/cgroup/memory.current=4900|" +
			"sys/fs/cgroup/memory.stat=anon 900\ninactive_file 3000\nactive_file 1000": {4100, true},
		meminfo + "proc/self/cgroup=5:cpu:/x\n4:memory:/a|sys/fs/cgroup/memory/a/memory.limit_in_bytes=5000|sys/fs/cgroup/memory/a/memory.usage_in_bytes=3000|" +
			"sys/fs/cgroup/memory/a/memory.stat=inactive_file 1\ntotal_inactive_file 1000": {3000, true},
		meminfo + "proc/self/cgroup=4:memory:/|sys/fs/cgroup/memory/memory.limit_in_bytes=9223372036854771712": {10240, false},
	} {
		root := fstest.MapFS{}
		for file := range strings.SplitSeq(files, "|") {
			name, text, _ := strings.Cut(file, "=")
			root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
		if got, known := available(root); got != want || known != (files != "") {
			t.Errorf("%q: got %v, %v; want %v", files, got, known, want)
		}
	}
}

const parameters = 134515008 // of SmolLM2-135M

// budget is for SmolLM2-135M.
func smolBudget(t *testing.T, gigabytes float64, overrides ...string) *budget {
	dir := t.TempDir()
	golden.Must(0, os.WriteFile(filepath.Join(dir, "config.json"), []byte(`{"model_type": "llama", "hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30,
		"num_attention_heads": 9, "num_key_value_heads": 3, "vocab_size": 49152, "max_position_embeddings": 8192, "tie_word_embeddings": true}`), 0o644))
	config := golden.Must(model.ReadConfig(dir))
	job := golden.Must(configs.Load("", append(overrides, "model_name_or_path=m", "dataset_name=d")))
	return &budget{outline: config.Outline(model.Options{Recompute: job.ActivationCheckpointing}), config: job, shape: config,
		room: room{int64(gigabytes * 1e9), true}}
}

func TestARefusalGivesTheEstimateAndWhatToChange(t *testing.T) {
	whole := model.Workload{Trained: parameters, Tokens: 2048}
	for _, c := range []struct {
		budget *budget
		work   model.Workload
		want   string
	}{
		{smolBudget(t, 3), whole, "needs at least 3.8 GB of memory (weights 538 MB, AdamW's moments 1.1 GB, " +
			"gradients 538 MB, activations 1.6 GB, the runtime 100 MB), " +
			"and 3.0 GB is available under this process's cgroup limit.\nWhat to change:\n  compute activations again, " +
			"with activation_checkpointing=true: down to 2.6 GB\nTo try it anyway"},
		{smolBudget(t, 2), whole, "down to 2.6 GB\n  train adapters, with use_peft=true: down to 887 MB\nTo try it anyway"},
		{smolBudget(t, 0.8), whole, "down to 887 MB\n  read fewer than 2048 tokens at once"},
		{smolBudget(t, 0.5), whole, "\n  use a smaller model"},
		{smolBudget(t, 3, "use_peft=true", "lora_r=4096"), model.Workload{Trained: 57600 * 4096, Beside: 57600 * 4096},
			"change:\n  lower lora_r to 16"},
		{smolBudget(t, 3), model.Workload{Episodes: 2048, Context: 1}, "in play 6.0 GB, the runtime 100 MB), " +
			"and 3.0 GB is available under this process's cgroup limit.\nWhat to change:\n  lower eval.batch_size"},
	} {
		err := c.budget.check(c.work, c.work, func(notice string) { t.Error(notice) })
		if !ui.IsWrong(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v\nwant %s", err, c.want)
		}
	}
}

func TestAJobThatOnlyMayNotFitGetsANotice(t *testing.T) {
	sure, most := model.Workload{Trained: parameters, Tokens: 2048}, model.Workload{Trained: parameters, Episodes: 64, Context: 4096}
	for gigabytes, want := range map[float64]string{4: "at least 3.8 GB", 8: "if 64 episodes reach 4096 tokens", 16: ""} {
		got := ""
		if err := smolBudget(t, gigabytes).check(sure, most, func(notice string) { got += notice }); err != nil ||
			!strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("in %g GB: got %v and the notice %q, want %q", gigabytes, err, got, want)
		}
	}
}

type shortRows struct{ eval.File }

func (shortRows) Rows() int  { return 36 }
func (shortRows) Reach() int { return 360 }

func TestARowOfAFileIsNotBudgetedAsAWholeGame(t *testing.T) {
	config := smolBudget(t, 8, "eval.guidance=auto", "eval.max_completion_length=110").config
	if sure, most := (&Loader{File: shortRows{}}).workloads(config); sure.Episodes != 32 || most.Episodes != 96 || most.Context != 360 {
		t.Errorf("it is sure to need %+v, and may need %+v", sure, most)
	}
}

func TestAJobIsNotCheckedIfItSaysSo(t *testing.T) {
	if b := smolBudget(t, 0, "check_memory=false"); golden.Must(newBudget(t.Context(), b.config, b.shape)) != nil {
		t.Error("it is checked")
	}
}

func TestARefusalOnAGPUNamesItsShareFirst(t *testing.T) {
	b, w := smolBudget(t, 2, "gpu_memory_utilization=0.3"), model.Workload{Trained: parameters, Tokens: 2048}
	b.options.GPU, b.room.limited = true, false
	b.divide(8)
	const want = "2.0 GB is available on the GPU at gpu_memory_utilization=0.3.\nWhat to change:\n" +
		"  raise gpu_memory_utilization to 0.9, which gives 6.0 GB\nTo try it anyway, set"
	if err := b.check(w, w, nil); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v\nwant %s", err, want)
	}
}

func TestMeasuredPeaksLieBetweenARefusalAndANotice(t *testing.T) {
	const adapter = 921600
	for peak, w := range map[float64]model.Workload{ // measured with SmolLM2-135M
		5.04: {Trained: parameters, Beside: parameters, Tokens: 1566},
		2.30: {Trained: adapter, Beside: adapter, Tokens: 1566},
		1.18: {Trained: adapter, Beside: adapter, Episodes: 2, Context: 1},
		0.94: {Episodes: 8, Context: 1},
	} {
		if b := smolBudget(t, peak); !b.fits(w) || b.roomy(w) {
			t.Errorf("a peak of %g GB is not between %d and %d bytes", peak, b.need(w), b.ample(w))
		}
	}
	if b, w := smolBudget(t, 3.68, "activation_checkpointing=true"), (model.Workload{Trained: parameters, Tokens: 2034}); !b.fits(w) ||
		b.roomy(w) {
		t.Errorf("the measured peak is not between %d and %d bytes", b.need(w), b.ample(w))
	}
}
