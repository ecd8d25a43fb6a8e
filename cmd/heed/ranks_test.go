//go:build integration

package main

import (
	"bufio"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

// mpirun is the command that launches the test binary as heed, once for each command line.
// Each rank writes its process id to the file of its number in the folder that is returned.
func mpirun(t *testing.T, commands ...[]string) (cmd *exec.Cmd, pids string) {
	t.Helper()
	launcher := os.Getenv("HEED_MPIRUN")
	if launcher == "" {
		t.Fatal("set HEED_MPIRUN to the path of MPICH's or Open MPI's mpirun; .ci/run installs one")
	}
	var args []string
	pids = t.TempDir()
	for rank, command := range commands {
		args = slices.Concat(args, []string{":", "-n", "1", "sh", "-c", `echo $$ > "$0"; exec "$@"`,
			filepath.Join(pids, strconv.Itoa(rank)), os.Args[0]}, command)
	}
	cmd = exec.CommandContext(t.Context(), launcher, args[1:]...)
	cmd.Env = append(os.Environ(), "HEED_TEST_AS_MAIN=1")
	return cmd, pids
}

// together runs a command line on that many ranks, and fails the test unless the launcher exits with the given code.
func together(t *testing.T, code, ranks int, args ...string) string {
	t.Helper()
	cmd, _ := mpirun(t, slices.Repeat([][]string{args}, ranks)...)
	return wantExit(t, cmd, code)
}

func wantExit(t *testing.T, cmd *exec.Cmd, code int) string {
	t.Helper()
	log, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%v, want exit code %d\n%s", err, code, log)
	}
	return string(log)
}

// wantSameToRounding compares every figure that two runs logged.
func wantSameToRounding(t *testing.T, dir, wantDir string) {
	t.Helper()
	got, want := golden.Must(golden.Metrics(dir)), golden.Must(golden.Metrics(wantDir))
	if len(got) != len(want) {
		t.Fatalf("%d lines of metrics, want %d", len(got), len(want))
	}
	worst, figures, moved := 0.0, 0, 0
	for i := range want {
		if len(got[i]) != len(want[i]) {
			t.Errorf("got %v, want the keys of %v", got[i], want[i])
		}
		if norm, _ := want[i]["grad_norm"].(float64); norm > 0 {
			moved++
		}
		for key, value := range want[i] {
			if x, ok := value.(float64); ok {
				y, _ := got[i][key].(float64)
				golden.Near(t, fmt.Sprintf("%s at step %v", key, want[i]["step"]), y, x, 1e-4*max(1, math.Abs(x)))
				worst, figures = max(worst, math.Abs(x-y)/max(1, math.Abs(x))), figures+1
			}
		}
	}
	if moved < 2 {
		t.Error("the weights hardly moved, so the runs prove nothing")
	}
	t.Logf("%d figures, largest difference %.1e", figures, worst)
}

func TestRanksFollowOneProcess(t *testing.T) {
	scored := filepath.Join(t.TempDir(), "test.jsonl")
	writeRows(t, scored, `{"prompt": "a", "completion": "b"}`, `{"prompt": "c", "completion": "d"}`, `{"prompt": "e", "completion": "f"}`)
	short := []string{"max_steps=8", "save_steps=6", "num_processes=2", "per_device_train_batch_size=2"}
	for i, more := range [][]string{
		{"task_perturbation.margin=1", "observation_weight=0.5", "save_steps=8", "eval.games={new: 'house:0-4'}", "env.max_steps=2",
			"eval.max_completion_length=4",
			"eval.dataset=" + scored},
		{"eval.games={new: 'house:30-34'}", "task_perturbation.fraction=0.5"},
		{"num_generations=2"},
	} {
		t.Run([]string{"SFT", "GRPO", "GRPO with LoRA"}[i], func(t *testing.T) {
			alone, shared := filepath.Join(t.TempDir(), "run"), filepath.Join(t.TempDir(), "run")
			job := func(dir string) []string { return slices.Concat(killedJobs(dir)[i], short, more) }
			table, _ := call(t, 0, job(alone)...)
			log := together(t, 0, 2, job(shared)...)
			wantSameToRounding(t, shared, alone)
			if heading, _, _ := strings.Cut(strings.TrimSpace(table), "\n"); strings.Count(log, "Training steps") != 1 || heading != "" &&
				strings.Count(log, heading+"\n") != 1 {
				t.Errorf("want one rank to speak:\n%s", log)
			}
			got, _ := runFiles(shared)
			want, _ := runFiles(alone)
			for name := range want {
				if got[name] == "" && want[name] != "" || strings.HasSuffix(name, ".state") && len(got[name]) != len(want[name]) {
					t.Errorf("%s has %d bytes, and %d after one process", name, len(got[name]), len(want[name]))
				}
			}
		})
	}
}

// The job is GRPO's, whose checkpoint at step 2 is inside a round.
func TestACheckpointResumesOnAnotherNumberOfRanks(t *testing.T) {
	alone, shared := filepath.Join(t.TempDir(), "run"), filepath.Join(t.TempDir(), "run")
	job := func(dir string, more ...string) []string {
		return slices.Concat(killedJobs(dir)[1], []string{"per_device_train_batch_size=2", "save_steps=2", "probe.episodes=0",
			"lr_scheduler_type=constant"}, more)
	}
	call(t, 0, job(alone, "num_processes=2", "max_steps=8")...)
	call(t, 0, job(shared, "num_processes=2", "max_steps=2")...)
	together(t, 0, 3, "resume", shared, "max_steps=4")
	together(t, 0, 2, "resume", shared, "max_steps=6", "num_devices=2")
	call(t, 0, "resume", shared, "max_steps=8", "num_devices=1")
	wantSameToRounding(t, shared, alone)
}

func TestWhenOneRankIsStoppedAllStopAndNothingIsLost(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	args := append(killedJobs(dir)[0], "max_steps=30", "save_steps=3", "probe.episodes=0")
	together(t, 0, 2, args...)
	want, _ := runFiles(dir)
	os.RemoveAll(dir)

	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		cmd, pids := mpirun(t, args, args)
		lines := bufio.NewScanner(golden.Must(cmd.StderrPipe()))
		golden.Must(0, cmd.Start())
		var log strings.Builder
		for steps := 0; lines.Scan(); {
			if fmt.Fprintln(&log, lines.Text()); strings.HasPrefix(lines.Text(), "step ") {
				if steps++; steps == 3 {
					pid := golden.Must(os.ReadFile(filepath.Join(pids, "1")))
					syscall.Kill(golden.Must(strconv.Atoi(strings.TrimSpace(string(pid)))), signal)
				}
			}
		}
		if err := cmd.Wait(); err == nil || strings.Contains(log.String(), "damaged") {
			t.Fatalf("after %v: %v\n%s", signal, err, &log)
		}
		if signal == syscall.SIGTERM && (cmd.ProcessState.ExitCode() != 1 || strings.Count(log.String(), "To go on: heed resume") != 1) {
			t.Errorf("%v\n%s", cmd.ProcessState, &log)
		}
	}
	together(t, 0, 2, args...)
	wantSameFiles(t, dir, want)
}

func TestALaunchThatCannotWorkIsRefused(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	args := tinySFT(dir, "max_steps=1", "probe.episodes=0")
	differing, _ := mpirun(t, args, append(slices.Clone(args), "seed=7"))
	missing, _ := mpirun(t, args, append(slices.Clone(args), "dataset_name=gone.jsonl"))
	noLibrary, _ := mpirun(t, args, args)
	noLibrary.Env = append(noLibrary.Env, "HEED_MPI_LIBRARY=/nowhere/libmpi.so")
	// To a library of another kind, the launcher's variables mean nothing, and it starts alone.
	mismatched := exec.CommandContext(t.Context(), os.Args[0], args...)
	mismatched.Env = append(os.Environ(), "HEED_TEST_AS_MAIN=1", "SLURM_STEP_NUM_TASKS=2", "SLURM_PROCID=0",
		"PATH="+filepath.Dir(os.Getenv("HEED_MPIRUN")))
	for want, cmd := range map[string]*exec.Cmd{"seed: 7": differing, "rank 1: ": missing, "no MPI library": noLibrary,
		"don't match": mismatched} {
		if log := wantExit(t, cmd, 2); !strings.Contains(log, want) {
			t.Errorf("want %q in\n%s", want, log)
		}
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("a refused launch left a folder")
	}
}
