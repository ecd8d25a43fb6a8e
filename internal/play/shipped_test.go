package play

import (
	"path/filepath"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/testkit/envtest"
	"github.com/heed/heed/internal/testkit/golden"
)

// shippedJobs are the recipes, the examples, and every arm of every study.
func shippedJobs() (jobs []*configs.Job) {
	for _, folder := range []string{"configs", "examples"} {
		for _, path := range golden.Must(filepath.Glob(golden.Path(folder, "*.yaml"))) {
			jobs = append(jobs, golden.Must(configs.LoadToPlay(path, nil)))
		}
	}
	for _, path := range golden.Must(filepath.Glob(golden.Path("configs", "studies", "*.yaml"))) {
		study := golden.Must(configs.LoadStudy(path, nil))
		for _, arm := range study.Arms {
			jobs = append(jobs, study.Job(arm, 0))
		}
	}
	return jobs
}

// One shipped job often starts from another's model or data, so each is held against all.
func TestNothingShippedIsEvaluatedOnGamesThatAnyOfItTrainsOn(t *testing.T) {
	trained, evaluated := map[string]bool{}, map[string]bool{}
	for _, job := range shippedJobs() {
		if trained[job.Env.Games] = true; alfworld.IsHouse(job.Dataset) {
			trained[job.Dataset] = true
		}
		for _, name := range job.Eval.Games {
			evaluated[name] = true
		}
	}
	if len(trained) < 5 || len(evaluated) < 5 {
		t.Fatalf("found only %v and %v", trained, evaluated)
	}
	writeSplits(t, "json_2.1.1/train", "json_2.1.1/valid_seen", "json_2.1.1/valid_unseen")
	t.Setenv("ALFWORLD_DATA", ".")
	server, _ := open(t, &envtest.Server{Routes: map[string]string{
		"/fake/splits": `[{"name":"train"},{"name":"seen"},{"name":"unseen"}]`, "/fake/tasks": `{"tasks":[{}]}`}})
	load := func(name string) *Set {
		loader := NewLoader(Options{})
		if IsRemote(name) {
			loader = server
		}
		return golden.Must(loader.Load(t.Context(), name, 0))
	}
	var games []Game
	for name := range trained {
		if alfworld.IsHouse(name) { // thousands, whose names are enough
			games = append(games, golden.Must(Named(t.Context(), golden.Must(alfworld.ParseHouses(name)).Names(), ""))...)
		} else {
			games = append(games, load(name).Games...)
		}
	}
	for name := range evaluated {
		if pairs := golden.Must(server.Overlap(t.Context(), games, load(name))); pairs != nil {
			t.Errorf("%s has %d games that are trained on, such as %s", name, len(pairs), pairs[0].Trained.Name)
		}
	}
}
