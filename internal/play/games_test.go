package play

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func names(s *Set) (names []string) {
	for _, g := range s.Games {
		names = append(names, g.Name)
	}
	return names
}

func TestASampleIsPartOfAnyLargerOne(t *testing.T) {
	few, more := names(golden.Must(Load(t.Context(), "house:10-49", 5))), names(golden.Must(Load(t.Context(), "house:10-49", 12)))
	if len(few) != 5 || len(more) != 12 || !slices.IsSorted(more) || more[11] == "house:21" {
		t.Fatalf("samples %v and %v", few, more)
	}
	for _, name := range few {
		if !slices.Contains(more, name) {
			t.Errorf("%s is not in %v", name, more)
		}
	}
}

func TestABadRangeOfHousesIsExplained(t *testing.T) {
	for name, want := range map[string]string{"house:9-3": "first and last", "house:-3": "first and last",
		"house:0-18446744073709551615": "at most"} {
		if _, err := Load(t.Context(), name, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

// writeGame writes a house with nothing but a shelf.
func writeGame(t *testing.T, path string, solvable bool) {
	read := func(name string) string {
		return string(golden.Must(os.ReadFile(golden.Path("internal", "play", "alfworld", "house", name))))
	}
	text := golden.Must(json.Marshal(map[string]any{
		"pddl_domain": read("domain.pddl"), "grammar": strings.Replace(read("grammar.twl2"), "SENTENCE", "stand by the shelf.", 1),
		"solvable": solvable,
		"pddl_problem": `(define (problem p) (:domain house) (:objects you - player door by-shelf - spot shelf-1 - furniture shelf - kind)
			(:init (atLocation you door) (receptacleType shelf-1 shelf) (receptacleAtLocation shelf-1 by-shelf))
			(:goal (atLocation you by-shelf)))`,
	}))
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, text, 0o666); err != nil {
		t.Fatal(err)
	}
}

func TestGamesFromFilesAreCountedAndNamedForAnyFolder(t *testing.T) {
	dir := t.TempDir()
	writeGame(t, filepath.Join(dir, "a", "game.tw-pddl"), true)
	writeGame(t, filepath.Join(dir, "b", "game.tw-pddl"), false)
	writeGame(t, filepath.Join(dir, "c", "game.tw-pddl"), true)
	t.Chdir(dir)
	set := golden.Must(Load(t.Context(), ".", 0))
	if len(set.Games) != 2 || set.Skipped != 1 {
		t.Fatalf("got %s", set)
	}
	if e := set.Episodes(); e[0].Seed != e[1].Seed {
		t.Error("a game's seed depends on where it lies")
	}
	r := golden.Must(set.Expert(t.Context(), 50))[0]
	if r.Game != filepath.Join(dir, "a", "game.tw-pddl") || r.Won || r.Steps() != 0 {
		t.Errorf("got %+v, want an absolute name, and the expert to resign a task that it doesn't understand", r)
	}
	if _, err := Load(t.Context(), "b", 0); err == nil || !strings.Contains(err.Error(), "unsolvable") {
		t.Errorf("a source with nothing to play gives %v", err)
	}
}
