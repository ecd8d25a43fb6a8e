package main

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/testkit/golden"
)

// TestMain lets the test binary stand in for heed, for the tests that need a process to kill.
func TestMain(m *testing.M) {
	if os.Getenv("HEED_TEST_AS_MAIN") != "" {
		main()
	}
	// Compiling takes far longer than running a tiny model, and every process does it anew. Other packages test the optimised kernels.
	if _, set := os.LookupEnv("XLA_FLAGS"); !set {
		os.Setenv("XLA_FLAGS", "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true "+
			"--xla_cpu_parallel_codegen_split_count=1 --xla_cpu_use_fusion_emitters=false")
	}
	os.Exit(m.Run())
}

// call runs a command line in this process, and fails the test unless it exits with the given code.
func call(t *testing.T, code int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	if got := execute(t.Context(), args, strings.NewReader(""), &out, &errOut); got != code {
		t.Fatalf("heed %q exits with %d, want %d\n%s", args, got, code, &errOut)
	}
	return out.String(), errOut.String()
}

// tinySFT is the command line of a short job, in all the ways of spelling an override.
func tinySFT(dir string, more ...string) []string {
	return append([]string{
		"sft", "--config", "alfworld-sft", "model_name_or_path=" + golden.Model("llama"), "--dataset_name",
		golden.Path("testdata", "episodes.jsonl"), "task_perturbation.weight=0.3",
		"--output_dir=" + dir, "holdout.values=[heat]", "learning_rate=3e-3", "device=cpu", "report_to=none",
	}, more...)
}

func TestArgumentsThatCouldBeReadTwoWays(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("lr=1", 0o777); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		"lr=1 seed=2":             "[lr=1] [seed=2] <nil>",
		"--bf16 job --seed -1":    "[job] [bf16=true seed=-1] <nil>",
		"job --bf16 False a=b/c=": "[job] [bf16=False a=b/c=] <nil>",
	} {
		if got := fmt.Sprintln(splitArgs(sftCommand(), strings.Fields(args), []string{"CONFIG"})); got != want+"\n" {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}

func TestAWrongRequestExitsWith2AndWritesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	for want, args := range map[string][]string{
		`unknown command "stf"`:     {"stf"},
		"mean this?\n\tsft":         {"train"},
		"as --data FILE":            {"eval", golden.Model("llama"), golden.Path("testdata", "episodes.jsonl")},
		"CONFIG is missing":         {"sft"},
		"--max_steps needs a value": tinySFT(dir, "--max_steps"),
		`unexpected argument "40"`:  tinySFT(dir, "40"),
		"learning_rate":             tinySFT(dir, "lerning_rate=1"),
		`gone\x1b`:                  tinySFT(dir, "dataset_name=gone\x1b[2J.jsonl"),
		"nowhere":                   tinySFT(dir, "model_name_or_path=./nowhere"),
		"max_length":                tinySFT(dir, "max_length=16"),
		"not a run folder":          {"resume", dir},
		"no effect on heed probe":   {"probe", golden.Model("llama"), "--data", "x", "holdout.column=a"},
		"eval.temperature says":     {"eval", golden.Model("llama"), "quickstart", "temperature=0.7"},
		"--data FILE":               {"probe", golden.Model("llama")},
	} {
		if stdout, stderr := call(t, 2, args...); stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("heed %q said %q, want %q", args, stderr, want)
		}
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("a refused job left a folder, which would block the corrected one")
	}
}

func TestKilledAndTerminatedRunsEndWithTheSameBits(t *testing.T) {
	unbroken, broken := filepath.Join(t.TempDir(), "run"), filepath.Join(t.TempDir(), "run")
	settings := []string{"max_steps=60", "save_steps=4", "probe.episodes=0", "resume_from_checkpoint=auto"}
	call(t, 0, tinySFT(unbroken, settings...)...)

	random := rand.New(rand.NewPCG(1, 1))
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGKILL} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], tinySFT(broken, settings...)...)
		cmd.Env = append(os.Environ(), "HEED_TEST_AS_MAIN=1")
		log := golden.Must(cmd.StderrPipe())
		lines := bufio.NewScanner(log)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		for steps := 0; steps < 5 && lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "step ") {
				steps++
			}
		}
		log.Close() // as when Ctrl-C ends a tee too
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
		cmd.Process.Signal(signal)
		if err := cmd.Wait(); err == nil {
			t.Fatalf("the run outlived %v", signal)
		}
		if signal == syscall.SIGTERM {
			saved, logged := golden.Must(run.Checkpoints(broken)), golden.Must(golden.Metrics(broken))
			if last := saved[len(saved)-1].Step; cmd.ProcessState.ExitCode() != 1 || last != len(logged) {
				t.Errorf("%v, with step %d saved and step %d logged", cmd.ProcessState, last, len(logged))
			}
		}
	}

	call(t, 0, "resume", broken)
	for _, name := range []string{"metrics.jsonl", "checkpoint-60/model.safetensors"} {
		if !bytes.Equal(golden.Must(os.ReadFile(filepath.Join(broken, name))), golden.Must(os.ReadFile(filepath.Join(unbroken, name)))) {
			t.Errorf("%s differs from the unbroken run's", name)
		}
	}
}
