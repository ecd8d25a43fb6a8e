//go:build integration

package train

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/ranks/launcher"
)

func TestAPanicOnOneRankEndsTheLaunch(t *testing.T) {
	const bug = "a bug in the user's reward"
	if dir := os.Getenv("HEED_TEST_RUN"); dir != "" { // this is a rank
		job := newGRPOJob(t, "output_dir="+dir, "reward_funcs=go:own", "env.max_steps=1")
		check(t, GRPO(t.Context(), job, WithReward("own", func(context.Context, *env.Episode, map[string]json.RawMessage) (float64, error) {
			if launcher.Find().Rank == 1 {
				panic(bug)
			}
			return 0, nil
		})))
		return
	}
	mpirun := os.Getenv("HEED_MPIRUN")
	if mpirun == "" {
		t.Fatal("set HEED_MPIRUN to the path of MPICH's or Open MPI's mpirun; .ci/run installs one")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, mpirun, "-n", "2", os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "HEED_TEST_RUN="+t.TempDir()+"/run")
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // which mpirun passes on
	if log, err := cmd.CombinedOutput(); err == nil || ctx.Err() != nil || !strings.Contains(string(log), bug) {
		t.Errorf("the launch ended with %v, and its time limit with %v:\n%s", err, ctx.Err(), log)
	}
}
