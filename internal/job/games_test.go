package job

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestAPinnedJobRunsFromAnyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"games", "openenv:test"} {
		if err := os.Mkdir(name, 0o777); err != nil {
			t.Fatal(err)
		}
	}
	job := golden.Must(configs.LoadToPlay("", []string{"env.games=games", "eval.games.new=openenv:test",
		"openenv.command=python env.py {port}"}))
	if err := pinGames(job); err != nil || job.Env.Games != golden.Must(filepath.Abs("games")) ||
		job.Eval.Games["new"] != "openenv:test" || job.OpenEnv.Directory != golden.Must(os.Getwd()) {
		t.Errorf("got %q, %q and %q, %v", job.Env.Games, job.Eval.Games, job.OpenEnv.Directory, err)
	}
}
