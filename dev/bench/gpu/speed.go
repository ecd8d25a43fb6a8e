package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/train"
)

const (
	warmSteps, timedSteps = 2, 4 // the first compiles, and the second may still wait for its update
	loraRank              = 16
)

// A mark is the moment at which a step was done.
type mark struct {
	at       time.Time
	up, down int64 // bytes moved so far
}

// stopwatch reads a job's progress. It holds the job for ever at the last step, since saving would take longer than the steps did.
type stopwatch struct {
	rt    *xla.Runtime
	marks []mark
	done  chan<- error
}

func (w *stopwatch) Write(line []byte) (int, error) {
	var step, total int
	if n, _ := fmt.Sscanf(string(line), "step %d/%d", &step, &total); n == 2 {
		up, down := w.rt.Kernels.Moved()
		if w.marks = append(w.marks, mark{time.Now(), up, down}); step == total {
			w.done <- nil
			select {}
		}
	}
	return len(line), nil
}

// timeSFT times a real job, in the precision that the device has by default.
func (t task) timeSFT(ctx context.Context, rt *xla.Runtime) (string, error) {
	settings := []string{fmt.Sprint("max_steps=", warmSteps+timedSteps), "probe.episodes=0"}
	if shapes[t.Shape].lora {
		settings = append(settings, "use_peft=true", "lora_target_modules=all-linear", fmt.Sprint("lora_r=", loraRank))
	}
	job, err := t.job(settings...)
	if err != nil {
		return "", err
	}
	began, done := time.Now(), make(chan error)
	watch := &stopwatch{rt: rt, done: done}
	go func() {
		err := train.SFT(ctx, job, train.WithLog(watch))
		if err == nil {
			err = errors.New("the job's progress was not understood")
		}
		done <- err
	}()
	if err := <-done; err != nil {
		return "", err
	}
	lines, err := run.ReadLog(t.runDir())
	if err != nil {
		return "", err
	}
	tokens := lines[len(lines)-1].Numbers["num_tokens"] / float64(warmSteps+timedSteps-1) // every batch has as many
	first, last := watch.marks[warmSteps-1], watch.marks[len(watch.marks)-1]
	return fmt.Sprintf("%.0f tokens/s; %s; %.0f s to the first step; a step of %.0f tokens moves %d kB up and %d kB down",
		tokens*timedSteps/last.at.Sub(first.at).Seconds(), peak(rt), watch.marks[0].at.Sub(began).Seconds(),
		tokens, (last.up-first.up)/timedSteps/1000, (last.down-first.down)/timedSteps/1000), nil
}

// timeRollout samples free text as GRPO does, from prompts that share nothing.
func (t task) timeRollout(ctx context.Context, rt *xla.Runtime) (string, error) {
	s := shapes[t.Shape]
	source, err := model.Open(t.Dir)
	if err == nil && s.lora {
		source, err = source.WithNewAdapter(model.LoRA{Rank: loraRank, Alpha: 32, Targets: []string{"all-linear"}}, 0)
	}
	if err != nil {
		return "", err
	}
	m, err := source.Load(ctx, rt.Kernels, model.Options{GPU: true, BF16: rt.Device == xla.CUDA}) // a CPU tries a GPU's kernels
	if err != nil {
		return "", err
	}
	requests := make([]model.Request, s.episodes)
	for i := range requests {
		r := model.Request{Cache: &model.Cache{}, Rand: rand.New(rand.NewPCG(uint64(i), 0))}
		for range s.prompt {
			r.Prompt = append(r.Prompt, r.Rand.Int32N(int32(s.vocabulary)))
		}
		requests[i] = r
	}
	var responses []model.Response
	var took time.Duration
	for _, tokens := range []int{2, s.response} { // the first compiles
		for _, r := range requests {
			r.Cache.Free()
		}
		began := time.Now()
		if responses, err = m.Sample(ctx, requests, model.Sampling{Temperature: 1, MaxTokens: tokens}); err != nil {
			return "", err
		}
		took = time.Since(began)
	}
	further, err := timeToken(ctx, rt, m, requests, responses)
	if err != nil {
		return "", err
	}
	finding := fmt.Sprintf("%.0f written tokens/s; %s; %s", float64(s.episodes*s.response)/took.Seconds(), further, peak(rt))

	gap, err := rescore(ctx, m, requests[0].Prompt, responses[0])
	if err != nil {
		return "", err
	}
	if finding += fmt.Sprintf("; log-probabilities are %.1e from training's", gap); !(gap < 0.1) {
		return "", errors.New(finding)
	}
	return finding, nil
}

// timeToken has the episodes write on, with top-k and top-p, and says what one token of them all takes.
func timeToken(ctx context.Context, rt *xla.Runtime, m *model.Model, requests []model.Request, responses []model.Response) (string, error) {
	requests = slices.Clone(requests)
	for i, r := range requests {
		requests[i].Prompt = slices.Concat(r.Prompt, responses[i].IDs)
		defer r.Cache.Free()
	}
	const tokens = 16
	s := model.Sampling{Temperature: 1, TopK: 20, TopP: 0.95, MaxTokens: 1}
	if _, err := m.Sample(ctx, requests, s); err != nil { // which compiles
		return "", err
	}
	s.MaxTokens = tokens
	before, _ := rt.Kernels.Calls()
	began, executing := time.Now(), rt.Kernels.Executing()
	_, err := m.Sample(ctx, requests, s)
	took, executing := time.Since(began), rt.Kernels.Executing()-executing
	after, _ := rt.Kernels.Calls()
	return fmt.Sprintf("a further token takes %.1f ms, %.1f of them in %d executions",
		1000*took.Seconds()/tokens, 1000*executing.Seconds()/tokens, (after-before)/tokens), err
}

// rescore is the mean difference between a response's log-probabilities as it was drawn, and as a pass without a cache finds them.
func rescore(ctx context.Context, m *model.Model, prompt []int32, r model.Response) (gap float64, err error) {
	ids := slices.Concat(prompt, r.IDs)
	whole := &data.Sequence{IDs: ids, Steps: []data.Step{{Trained: data.Span{Start: len(prompt), End: len(ids)}}}}
	pass, err := m.Forward(ctx, data.Pack([]*data.Sequence{whole}), model.Want{})
	if err != nil {
		return 0, err
	}
	if len(r.IDs) == 0 || len(pass.LogProbs) != len(r.IDs) { // a gap of 0 must mean agreement
		return 0, fmt.Errorf("the rollout wrote %d tokens, and training scored %d of them", len(r.IDs), len(pass.LogProbs))
	}
	for i, logProb := range pass.LogProbs {
		gap += math.Abs(float64(logProb-r.LogProbs[i])) / float64(len(r.IDs))
	}
	return gap, nil
}

func peak(rt *xla.Runtime) string {
	if bytes, _ := rt.Memory(); bytes > 0 {
		return fmt.Sprintf("peak %.1f GB", float64(bytes)/1e9)
	}
	return "peak not counted"
}
