//go:build integration

package main

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/testkit/golden"
)

var update = flag.Bool("update", false, "record cpu.json anew")

func TestTheGPUCheckPassesOnACPU(t *testing.T) {
	if *update {
		job := task{Kind: "train", Device: xla.CPU, Shape: "tiny", Dir: t.TempDir()}
		if err := shapes[job.Shape].write(t.Context(), job.Dir); err != nil {
			t.Fatal(err)
		}
		onCPU = append(golden.Must(json.MarshalIndent(golden.Must(job.train(t.Context())).Figures, "", " ")), '\n')
		if err := os.WriteFile("cpu.json", onCPU, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	// Compiling is most of the time, so the tasks that run a model share this process.
	perform := func(ctx context.Context, job task) ([]byte, error) {
		if job.Shape == "" {
			job.XLAFlags = deterministic // XLA dies of a flag that it doesn't know
			return apart(ctx, job)
		}
		if len(job.Settings) == 2 && job.XLAFlags == "" { // the first resume rounds otherwise, as a GPU's may
			job.Settings = []string{"bf16=false"}
			os.RemoveAll(job.runDir())
		}
		result, err := job.do(ctx)
		return golden.Must(json.Marshal(result)), err
	}
	var out strings.Builder
	c := &check{out: &out, device: xla.CPU, python: os.Getenv("HEED_PYTHON"), perform: perform}
	if c.python == "" {
		t.Fatal("set HEED_PYTHON to a Python that has transformers and PEFT")
	}
	err := c.run(t.Context(), []string{"checks", "tiny"})
	t.Log("\n", &out)
	if err != nil {
		t.Fatalf("%v; if training has changed on purpose, record its figures with -update", err)
	}
	for _, want := range []string{
		`parity, float32 +21 figures`, `parity, bf16 +21 figures`,
		`resume +NOT bit-identical`, `resume, deterministic +bit-identical`, `out of memory +gives advice`,
		// The tiny model's weights are 190 kB. What comes down is scores and the gradients' norms.
		`tiny sft +[1-9]\d* tokens/s.* a step of 1200 tokens moves \d\d kB up and \d kB down`,
		`tiny rollout +[1-9]\d* written tokens/s.* in 6 executions.* are (\S+e-0[5-9]|0\.0e\+00) from`,
		`in transformers +[1-9]\d* tokens/s`, `in transformers +[1-9]\d* written tokens/s`,
	} {
		if !regexp.MustCompile(want).MatchString(out.String()) {
			t.Errorf("no line matches %s", want)
		}
	}
}
