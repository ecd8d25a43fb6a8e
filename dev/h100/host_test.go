//go:build integration

package h100

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/testkit/fixture"
	"github.com/heed/heed/internal/testkit/golden"
)

// The stand-in runs nothing, so the process's CPU time is the host's whole part in a token, less what a driver would add.
//
//	go test -tags integration ./dev/h100 -run NONE -bench Host -benchtime 200x -layers 28
func BenchmarkTheHostsTimeForAToken(b *testing.B) {
	const episodes = 32
	c, s := newCard(b), model.Sampling{Temperature: 1, TopK: 20, TopP: 0.9, MaxTokens: 1}
	m := golden.Must(golden.Must(model.Open(writeModel(b))).Load(b.Context(), c.Kernels, model.OptionsFor(true, nil)))
	for _, context := range []int{512, 4200} {
		b.Run(fmt.Sprint(context), func(b *testing.B) {
			requests := make([]model.Request, episodes)
			for i := range requests {
				requests[i] = model.Request{Prompt: slices.Repeat([]int32{int32(i)}, context), Cache: &model.Cache{},
					Rand: rand.New(rand.NewPCG(uint64(i), 0))}
				defer requests[i].Cache.Free()
			}
			write := func() {
				for i, ids := range golden.Must(m.Generate(b.Context(), requests, s)) {
					requests[i].Prompt = append(requests[i].Prompt, ids...)
				}
			}
			write() // reads the prompts
			write() // compiles for single tokens
			began := cpuTime(b)
			executions, _ := c.Kernels.Calls()
			for b.Loop() {
				write()
			}
			b.ReportMetric(1000*(cpuTime(b)-began).Seconds()/float64(b.N*episodes), "host-ms/token")
			now, _ := c.Kernels.Calls()
			b.ReportMetric(float64(now-executions)/float64(b.N), "executions/op")
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	fixture.Check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
