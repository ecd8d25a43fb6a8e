//go:build integration

package h100

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/testkit/fixture"
	"github.com/heed/heed/internal/testkit/golden"
	"github.com/heed/heed/internal/ui"
	"github.com/heed/heed/train"
)

// One test has them all, since they share a card and the programs that it has compiled.
func TestJobsCompileForAnH100AndTakeTheMemoryThatIsEstimated(t *testing.T) {
	c, dir := newCard(t), writeModel(t)
	if _, limit := c.Memory(); limit>>30 != 71 || c.Backend.NumDevices() != 2 {
		t.Errorf("of eight cards of 80 GiB, heed takes %d for 2, and %d bytes of each", c.Backend.NumDevices(), limit)
	}
	// Rows share little, so that every batch has as many tiles.
	var episodes, prompts []fixture.Object
	for i := range 16 {
		prompt := fmt.Sprintf("Your task is to: take egg %d.\n%s", i, strings.Repeat(fmt.Sprintf("You see a mug%d", i%10), 85))
		episodes, prompts = append(episodes, fixture.Row(prompt)), append(prompts, fixture.Object{"prompt": prompt})
	}
	sft := " per_device_train_batch_size=4 task_perturbation.weight=1 dataset_name=" + fixture.Write(t, episodes)
	grpo := " per_device_train_batch_size=8 num_generations=4 max_completion_length=4 beta=0.1 reward_funcs=go:turns dataset_name=" +
		fixture.Write(t, prompts)
	for _, j := range []job{
		{"SFT with the regulariser", "sft", sft},
		{"two cards", "sft", sft + " num_devices=2 gradient_accumulation_steps=2"}, // a lone pass never holds its whole gradient
		{"LoRA", "sft", sft + " use_peft=true"},
		{"activation checkpointing", "sft", sft + " use_peft=true activation_checkpointing=true"}, // in GRPO the pool sets the peak
		{"GRPO", "grpo", grpo + " use_peft=true activation_checkpointing=true"},
	} {
		t.Run(j.name, func(t *testing.T) {
			j.settings += " device=cuda max_steps=2 logging_steps=1 probe.episodes=0 model_name_or_path=" + dir + " xla_plugin=" + c.Plugin
			c.resize(t, 1e6)
			estimate := estimateIn(t, j.run(t))
			wantClose(t, estimate, c.peak(t, func() { fixture.Check(t, j.run(t)) }))
		})
	}
	t.Run("decoding", func(t *testing.T) {
		const episodes, prompt, response = 32, 500, 8
		var estimate int64
		peak := c.peak(t, func() {
			m := golden.Must(golden.Must(model.Open(dir)).Load(t.Context(), c.Kernels, model.Options{GPU: true, BF16: true, Frozen: true}))
			estimate = m.Memory(model.Workload{Episodes: episodes, Context: prompt + response}).Peak()
			requests := make([]model.Request, episodes)
			for i := range requests {
				requests[i] = model.Request{Prompt: slices.Repeat([]int32{int32(i)}, prompt), Cache: &model.Cache{}}
				requests[i].Rand = rand.New(rand.NewPCG(1, 2))
			}
			for _, s := range []model.Sampling{{MaxTokens: response}, {MaxTokens: response, Temperature: 1, TopK: 20, TopP: 0.9}} {
				golden.Must(m.Sample(t.Context(), requests, s))
			}
		})
		wantClose(t, estimate, peak)
	})
}

// The plugin checks the names and types of its options before it looks for a card.
func TestTheCUDAPluginTakesHeedsOptions(t *testing.T) {
	_, err := xla.Open(t.Context(), xla.Options{Plugin: cudaPlugin(t), MemoryShare: 0.5})
	if err != nil && !strings.Contains(err.Error(), "No visible GPU devices") {
		t.Error(err)
	}
}

// wantClose holds an estimate to its two uses. It must refuse no job that fits, and a job that gets no warning must fit:
// that needs a quarter and 500 MB to spare, of which some is left here for the allocator.
func wantClose(t *testing.T, estimate, peak int64) {
	t.Helper()
	const rounding = 50e6 // of a refusal's figure
	t.Logf("estimated %s, counted %s", ui.Size(estimate), ui.Size(peak))
	if peak < estimate-rounding || peak > estimate+estimate/10+400e6 {
		t.Error("the estimate is off")
	}
}

func estimateIn(t *testing.T, refusal error) int64 {
	match := regexp.MustCompile(`needs at least ([\d.]+) (.B) of memory .* on the GPU`).FindStringSubmatch(fmt.Sprint(refusal))
	if match == nil {
		t.Fatalf("a card that is far too small gives: %v", refusal)
	}
	t.Log(match[0])
	return int64(golden.Must(strconv.ParseFloat(match[1], 64)) * map[string]float64{"MB": 1e6, "GB": 1e9}[match[2]])
}

type job struct{ name, method, settings string }

// run trains up to the last step, and leaves out the checkpoint, which would be gigabytes of zeros.
func (j job) run(t *testing.T) (err error) {
	config := golden.Must(configs.LoadAs(j.method, "", append(strings.Fields(j.settings), "output_dir="+t.TempDir())))
	calls := 0.0
	turns := func(context.Context, *env.Episode, map[string]json.RawMessage) (float64, error) { // so that there are advantages
		calls++
		return calls, nil
	}
	done, log := make(chan struct{}), &lastStep{}
	go func() {
		defer close(done)
		if j.method == "sft" {
			err = train.SFT(t.Context(), config, train.WithLog(log))
		} else {
			err = train.GRPO(t.Context(), config, train.WithLog(log), train.WithReward("turns", turns))
		}
	}()
	if <-done; log.reached.Load() {
		return nil // whatever a second device makes of that end
	}
	return cmp.Or(err, errors.New("the job's progress was not understood"))
}

// lastStep is a log that ends the job when it reports its last step.
type lastStep struct{ reached atomic.Bool }

func (l *lastStep) Write(line []byte) (int, error) {
	if strings.HasPrefix(string(line), "step 2/2") {
		l.reached.Store(true)
		runtime.Goexit()
	}
	return len(line), nil
}
