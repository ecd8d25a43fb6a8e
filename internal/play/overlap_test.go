package play

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/testkit/envtest"
	"github.com/heed/heed/internal/testkit/golden"
)

const trial = "trial_T20190907_174127_043461"

// writeSplits writes games that differ in their tasks, into a new working folder.
func writeSplits(t *testing.T, folders ...string) {
	t.Chdir(t.TempDir())
	for i, folder := range folders {
		path := filepath.Join(folder, "game.tw-pddl")
		writeGame(t, path, true)
		text := strings.Replace(string(golden.Must(os.ReadFile(path))), "stand by", fmt.Sprint("stand ", i, " by"), 1)
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

func TestNoNameMeansTheTrainSplit(t *testing.T) {
	writeSplits(t, "all/json/train/a", "all/json/valid_seen/b", "all/json/valid_train/c", "all/loose", "own/d", "own/test/e")
	for root, want := range map[string]string{
		"all":                 "[all/json/train/a/game.tw-pddl]",
		"all/json/train":      "[all/json/train/a/game.tw-pddl]",
		"own":                 "[own/d/game.tw-pddl]",
		"all/json/valid_seen": "has no train split",
	} {
		t.Setenv("ALFWORLD_DATA", root)
		set, err := NewLoader(Options{}).Load(t.Context(), "", 0)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(names(set))
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", root, got, want)
		}
	}
	t.Setenv("ALFWORLD_DATA", "all")
	if set := golden.Must(NewLoader(Options{AnySplit: true}).Load(t.Context(), "", 0)); len(set.Games) != 4 {
		t.Errorf("a run that began on every split gets %s", set)
	}
	onlyTest, _ := open(t, &envtest.Server{Routes: map[string]string{"/fake/splits": `[{"name":"test"}]`}})
	if _, err := onlyTest.Load(t.Context(), "", 0); err == nil || !strings.Contains(err.Error(), "no train split") {
		t.Errorf("a server with only a test split gives %v", err)
	}
}

func TestOverlapKnowsAGameByAnyName(t *testing.T) {
	writeSplits(t, "train/a", "train/b", "valid/a", "valid/"+trial, "newer/"+trial)
	if err := os.CopyFS("copy", os.DirFS("valid/a")); err != nil {
		t.Fatal(err)
	}
	l, _ := open(t, &envtest.Server{Routes: map[string]string{
		"/fake/splits": `[{"name":"train"},{"name":"test"}]`, "/fake/tasks": `{"tasks":[{},{},{}]}`}})
	listed, _ := open(t, &envtest.Server{Routes: map[string]string{
		"/fake/splits": `[{"name":"train"},{"name":"test"}]`, "/fake/tasks": `{"tasks":[{"task":"walk 0"},{"task":"walk 1"}]}`}})
	l.Add("own", 3, func(int) env.Env { return nil })
	for _, c := range []struct {
		*Loader
		trained, evaluated string
		want               int
	}{
		{l, "house:0-19", "house:10-29", 10},
		{l, "house:0-19", "house:20-29", 0},
		{l, "train", "valid", 0},
		{l, "copy", "valid", 1},
		{l, "newer", "valid", 1},
		{l, "go:own", "go:own", 3},
		{l, "openenv:0-4", "openenv:3-9", 2},
		{l, "openenv:train", "openenv:train/1", 1},
		{l, "openenv:train", "openenv:test", 0},
		{l, "openenv:train", "openenv:1", 1}, // the seed starts as that task does
		{l, "openenv:train", "openenv:7-9", 0},
		{l, "house:0-3", "openenv:0-3", 0},
		{listed, "openenv:train", "openenv:test", 2},
	} {
		trained, sample := golden.Must(c.Load(t.Context(), c.trained, 0)), golden.Must(c.Load(t.Context(), c.evaluated, 1))
		if pairs := golden.Must(c.Overlap(t.Context(), trained.Games, sample)); len(pairs) != c.want {
			t.Errorf("%s and %s have %d games in common, want %d", c.trained, c.evaluated, len(pairs), c.want)
		}
	}

	rows := []string{"chess", "house:007", "/gone/" + trial + "/game.tw-pddl", "copy/game.tw-pddl", "b", "openenv:test/2"}
	named := golden.Must(Named(t.Context(), rows, "train"))
	for evaluated, want := range map[string]int{"house:0-9": 1, "valid": 2, "train": 1, "openenv:test": 1, "openenv:train": 0} {
		if pairs := golden.Must(l.Overlap(t.Context(), named, golden.Must(l.Load(t.Context(), evaluated, 0)))); len(pairs) != want {
			t.Errorf("the rows name %d games of %s, want %d", len(pairs), evaluated, want)
		}
	}
}
