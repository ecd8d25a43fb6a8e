//go:build integration

package train

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/ranks/launcher"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/testkit/envtest"
)

// launch runs the test again on two ranks, with those variables set, and returns how that ended.
func launch(t *testing.T, variables ...string) (log string, err error) {
	mpirun := os.Getenv("HEED_MPIRUN")
	if mpirun == "" {
		t.Fatal("set HEED_MPIRUN to the path of MPICH's or Open MPI's mpirun; .ci/run installs one")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, mpirun, "-n", "2", os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = slices.Concat(os.Environ(), variables, []string{"HEED_TEST_RUN=" + t.TempDir() + "/run"})
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // which mpirun passes on
	said, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		t.Fatalf("the ranks wait for each other:\n%s", said)
	}
	return string(said), err
}

// launchedRun is the ranks' output_dir if this process is one of them, and else "".
func launchedRun() string { return os.Getenv("HEED_TEST_RUN") }

func TestAPanicOnOneRankEndsTheLaunch(t *testing.T) {
	const bug = "a bug in the user's reward"
	if dir := launchedRun(); dir != "" {
		job := newGRPOJob(t, "output_dir="+dir, "reward_funcs=go:own", "env.max_steps=1")
		check(t, GRPO(t.Context(), job, WithReward("own", func(context.Context, *env.Episode, map[string]json.RawMessage) (float64, error) {
			if launcher.Find().Rank == 1 {
				panic(bug)
			}
			return 0, nil
		})))
		return
	}
	if log, err := launch(t); err == nil || !strings.Contains(log, bug) {
		t.Errorf("the launch ended with %v:\n%s", err, log)
	}
}

func TestStoppingAnyRankTellsTheTrackersThatTheRunWasStopped(t *testing.T) {
	if dir := launchedRun(); dir != "" {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if launcher.Find().Rank == 1 {
			go func() {
				for saved := []run.Checkpoint(nil); len(saved) == 0; saved, _ = run.Checkpoints(dir) {
					time.Sleep(10 * time.Millisecond)
				}
				cancel()
			}()
		}
		wantError(t, SFT(ctx, newJob(t, "output_dir="+dir, "max_steps=100000", "save_steps=1", "report_to=mlflow")), "stopped after step")
		return
	}
	var status atomic.Value
	mlflow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var update struct{ Status string }
		if json.NewDecoder(r.Body).Decode(&update); update.Status != "" {
			status.Store(update.Status)
		}
		io.WriteString(w, `{"experiment": {"experiment_id": "1"}, "experiment_id": "1", "run": {"info": {"run_id": "a"}}}`)
	}))
	defer mlflow.Close()
	if log, err := launch(t, "MLFLOW_TRACKING_URI="+mlflow.URL); err != nil || status.Load() != "KILLED" {
		t.Errorf("the launch ended with %v, and MLflow's run as %v:\n%s", err, status.Load(), log)
	}
}

func TestRanksStayInStepWhenAProbesGameCanBePlayedOnlyOnce(t *testing.T) {
	if dir := launchedRun(); dir != "" {
		job := newGRPOJob(t, "output_dir="+dir, "openenv.url="+os.Getenv("HEED_TEST_URL"), "env.games=openenv:0-9", "env.max_steps=1",
			"probe.episodes=1", "probe.run=none")
		check(t, GRPO(t.Context(), job))
		return
	}
	var played atomic.Bool
	server := (&envtest.Server{Answer: func(r envtest.Request) string {
		if byExpert := strings.Contains(string(r.Data), `"text":"go"`); byExpert && played.Swap(true) {
			return envtest.HangUp
		}
		return envtest.Usual
	}}).Start(t)
	if log, err := launch(t, "HEED_TEST_URL="+server.URL); err != nil || !played.Load() {
		t.Errorf("the launch ended with %v:\n%s", err, log)
	}
}
