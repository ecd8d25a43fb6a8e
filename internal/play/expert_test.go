package play

import (
	"os"
	"path/filepath"
	"testing"
)

func TestMovedGamesAreFoundByTheEndOfTheirPath(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, file := range []string{"new/a/game.tw-pddl", "new/train/a/game.tw-pddl", "new/games.tar"} {
		os.MkdirAll(filepath.Dir(file), 0o777)
		if err := os.WriteFile(file, nil, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ source, path, want string }{
		{"new", "/old/train/a/game.tw-pddl", "new/train/a/game.tw-pddl"},
		{"new", "/old/games.tar/b/game.tw-pddl", "new/games.tar/b/game.tw-pddl"},
		{"new/games.tar", "/old/games.tar/b/game.tw-pddl", "new/games.tar/b/game.tw-pddl"},
		{"new", "/old/b/game.tw-pddl", "/old/b/game.tw-pddl"},
	} {
		if got := (&Expert{Games: c.source}).moved(c.path); got != c.want {
			t.Errorf("%s in %s is %s, want %s", c.path, c.source, got, c.want)
		}
	}
}
