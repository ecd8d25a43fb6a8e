//go:build integration

package main

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/testkit/golden"
)

var kills = flag.Int("kills", len(killedJobs("")), "how many times TestKillsAtRandomMomentsChangeNoBit kills a run, shared among its jobs")

// killedJobs save and measure often, so that a kill is as likely to land there as in a step.
func killedJobs(dir string) [][]string {
	often := []string{"model_name_or_path=" + golden.Model("llama"), "output_dir=" + dir, "device=cpu", "learning_rate=3e-3",
		"max_steps=24",
		"logging_steps=1", "save_total_limit=2", "per_device_train_batch_size=4", "resume_from_checkpoint=auto"}
	// Each round lasts four steps, so most checkpoints are inside one.
	grpo := []string{"grpo", "quickstart-grpo", "eval.games=null", "num_generations=4", "steps_per_generation=2", "num_iterations=2",
		"beta=0.1", "log_completions=true", "save_steps=3", "probe.episodes=0"}
	return [][]string{
		tinySFT(dir, append(often, "save_steps=2", "probe.episodes=1")...),
		slices.Concat(grpo, often, []string{"env.games=house:0-19", "env.max_steps=2", "rollout.decoding=constrained", "reward_funcs=regex",
			"reward.pattern=[a-k]$"}),
		slices.Concat(grpo, often, []string{"dataset_name=" + golden.Path("testdata", "episodes.jsonl"), "max_completion_length=4",
			"use_peft=true", "lora_dropout=0.1", "reward_funcs=program",
			`reward.command=[sh, -c, 'while read -r line; do echo ${#line}; done']`}),
	}
}

// A moment is when a process is killed: some time after it has reported so many steps.
type moment struct {
	steps int
	delay func(last time.Duration) time.Duration // given what the last of them took
}

// killAt runs a command line in a process, which may finish before its moment comes.
func killAt(t *testing.T, args []string, m moment) (killed bool, firstStep time.Duration) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), "HEED_TEST_AS_MAIN=1")
	lines, last := bufio.NewScanner(golden.Must(cmd.StderrPipe())), time.Now()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	reached := func(steps int) {
		if steps == m.steps {
			time.AfterFunc(m.delay(time.Since(last)), func() { cmd.Process.Kill() })
		}
	}
	reached(0)
	var log strings.Builder
	for steps := 0; lines.Scan(); {
		if fmt.Fprintln(&log, lines.Text()); strings.HasPrefix(lines.Text(), "step ") {
			steps++
			reached(steps)
			firstStep, last = cmp.Or(firstStep, time.Since(last)), time.Now()
		}
	}
	err := cmd.Wait()
	killed = cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	if err != nil && !killed || strings.Contains(log.String(), "damaged") {
		t.Fatalf("heed %q: %v\n%s", args, err, &log)
	}
	return killed, firstStep
}

// runFiles reads every file of a run, and says whether some are half written.
func runFiles(dir string) (paths map[string]string, partial bool) {
	paths = map[string]string{}
	fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		partial = partial || files.IsAside(name)
		if err == nil && !entry.IsDir() && name != "metrics.jsonl.before-resume" {
			paths[name] = string(golden.Must(os.ReadFile(filepath.Join(dir, name))))
		}
		return nil
	})
	return paths, partial
}

func wantSameFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got, _ := runFiles(dir)
	for name := range want {
		if text, ok := got[name]; !ok || text != want[name] {
			t.Errorf("%s is not as in the unbroken run; it is there: %v", name, ok)
		}
	}
	for name := range got {
		// A kill between the last save and its pruning leaves one checkpoint more.
		if _, ok := want[name]; !ok && !strings.HasPrefix(name, "checkpoint-") {
			t.Errorf("%s is left over", name)
		}
	}
}

func TestKillsAtRandomMomentsChangeNoBit(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 2)), filepath.Join(t.TempDir(), "run")
	jobs := killedJobs(dir)
	for i, args := range jobs {
		share := (*kills + i) / len(jobs)
		if share == 0 {
			continue
		}
		os.RemoveAll(dir)
		call(t, 0, args...)
		want, _ := runFiles(dir)
		if strings.Count(want["metrics.jsonl"], `"grad_norm":0,`) > 12 {
			t.Fatalf("job %d hardly moves its weights, so they would prove nothing", i)
		}

		var landed, inStart, inWrite, runs int
		var start time.Duration
		for ; landed < share && !t.Failed(); runs++ {
			os.RemoveAll(dir)
			for killed := true; killed && landed < share; {
				// Starting takes most of a small run's time, and would get most of the kills if they were spread evenly.
				part := random.Float64()
				m := moment{2 + random.IntN(5), func(last time.Duration) time.Duration { return time.Duration(2 * part * float64(last)) }}
				if start > 0 && random.IntN(5) == 0 {
					m = moment{0, func(time.Duration) time.Duration { return time.Duration(part * float64(start)) }}
				}
				var firstStep time.Duration
				if killed, firstStep = killAt(t, args, m); killed {
					if landed, start = landed+1, cmp.Or(firstStep, start); firstStep == 0 {
						inStart++
					}
					if _, partial := runFiles(dir); partial {
						inWrite++
					}
				}
			}
			if landed == share {
				call(t, 0, args...)
			}
			wantSameFiles(t, dir, want)
		}
		t.Logf("job %d: %d kills in %d runs; %d before a first step, and %d left a file half written", i, landed, runs, inStart, inWrite)
	}
}

// A limit on the size of files stands in for a full disk: the write that passes it is cut short, and fails.
func TestARunThatFindsNoRoomLosesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	args := tinySFT(dir, "max_steps=4", "save_steps=2", "save_total_limit=1", "logging_steps=1", "probe.episodes=0",
		"lr_scheduler_type=constant", "resume_from_checkpoint=auto")
	call(t, 0, args...)
	want, _ := runFiles(dir)
	os.RemoveAll(dir)
	call(t, 0, append(args, "max_steps=2")...)

	// In this order, since the second logs more steps, and a resume after it would first have to set that log aside.
	for _, blocks := range []int{1, 100} {
		failing := map[int]string{1: "config.yaml", 100: "checkpoint-4"}[blocks]
		cmd := exec.CommandContext(t.Context(), "sh",
			append([]string{"-c", fmt.Sprintf(`ulimit -f %d; exec "$@"`, blocks), "sh", os.Args[0]}, args...)...)
		cmd.Env = append(os.Environ(), "HEED_TEST_AS_MAIN=1")
		log, _ := cmd.CombinedOutput()
		if _, said, _ := strings.Cut(string(log), "heed: "); cmd.ProcessState.ExitCode() != 1 || !strings.Contains(said, failing) ||
			!strings.Contains(said, "heed resume") {
			t.Errorf("with %d blocks: %v\n%s", blocks, cmd.ProcessState, log)
		}
		if left, partial := runFiles(dir); partial || left["checkpoint-2/manifest.json"] == "" {
			t.Errorf("with %d blocks, half a file was left, or the last checkpoint is gone", blocks)
		}
	}
	call(t, 0, args...)
	wantSameFiles(t, dir, want)
}
