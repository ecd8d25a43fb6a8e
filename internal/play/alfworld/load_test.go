package alfworld

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"
)

func encode(t testing.TB, f file) []byte {
	text, err := json.Marshal(f)
	must(t, err)
	return text
}

// shelve writes houses 0, 1 and 2 as a folder and as archives, in a new working folder.
func shelve(t *testing.T) (inner []string) {
	t.Chdir(t.TempDir())
	inner = []string{"train/a/game.tw-pddl", "train/b/game.tw-pddl", "valid/a/game.tw-pddl"}
	var plain bytes.Buffer
	archive := tar.NewWriter(&plain)
	add := func(name string, text []byte) {
		must(t, os.MkdirAll(filepath.Dir("games/"+name), 0o755))
		must(t, os.WriteFile("games/"+name, text, 0o644))
		must(t, archive.WriteHeader(&tar.Header{Name: "./" + name, Size: int64(len(text))}))
		_, err := archive.Write(text)
		must(t, err)
	}
	add("train/a/traj_data.json", []byte("{}"))
	add("train/a/._game.tw-pddl", []byte("\x00"))
	for seed, name := range slices.Backward(inner) {
		add(name, encode(t, drawHouse("", uint64(seed))))
	}
	must(t, archive.Close())
	must(t, os.Symlink("..", "games/train/loop"))

	var gzipped, xzipped bytes.Buffer
	x, err := xz.NewWriter(&xzipped)
	must(t, err)
	for _, w := range []io.WriteCloser{gzip.NewWriter(&gzipped), x} {
		_, err := w.Write(plain.Bytes())
		must(t, err)
		must(t, w.Close())
	}
	for name, text := range map[string][]byte{
		"games.tar": plain.Bytes(), "games.tgz": gzipped.Bytes(), "games.tar.xz": xzipped.Bytes(),
		"cut.tgz": gzipped.Bytes()[:gzipped.Len()-5], "games.zip": []byte("PK\x03\x04"), "notes.txt": []byte("hello"),
	} {
		must(t, os.WriteFile(name, text, 0o644))
	}
	return inner
}

func TestGamesLoadFromFoldersAndArchives(t *testing.T) {
	inner := shelve(t)
	var loader Loader
	check := func(games []*Game, err error, source string, seeds ...uint64) {
		t.Helper()
		if err != nil || len(games) != len(seeds) {
			t.Fatalf("%s: %d games, want %d: %v", source, len(games), len(seeds), err)
		}
		for i, seed := range seeds {
			if g := games[i]; g.Name() != filepath.Join(source, inner[seed]) || g.Task() != house(t, &loader, seed).Task() {
				t.Errorf("%s: game %d is %s, with %q", source, i, g.Name(), g.Task().Sentence)
			}
		}
	}
	for _, source := range []string{"games", "games.tar", "games.tgz", "games.tar.xz"} {
		games, err := loader.LoadAll(t.Context(), source)
		check(games, err, source, 0, 1, 2)
		games, err = loader.LoadAll(t.Context(), source+"/valid/")
		check(games, err, source, 2)
		games, err = loader.LoadEach(t.Context(), []string{source + "/" + inner[1], source + "/train/a", source + "/" + inner[1]})
		check(games, err, source, 1, 0, 1)

		t.Setenv(dataVariable, source)
		games, err = loader.LoadAll(t.Context(), "")
		check(games, err, source, 0, 1, 2)
		games, err = loader.LoadEach(t.Context(), []string{inner[2], "$ALFWORLD_DATA/train/b"})
		check(games, err, source, 2, 1)
	}
}

func TestBadNamesAreExplained(t *testing.T) {
	shelve(t)
	t.Setenv(dataVariable, "")
	for name, want := range map[string]string{
		"":               "$ALFWORLD_DATA is not set",
		"house:x":        "a whole number",
		"games/none":     "games/none: file does not exist",
		"games.tar/none": "games.tar/none: there is no game.tw-pddl",
		"games":          "more than one game: name one, such as games/train/a/game.tw-pddl",
		"games.tgz":      "more than one game",
		"cut.tgz/valid":  "cut.tgz: the archive is damaged",
		"games.zip":      "unpack it",
		"notes.txt":      "notes.txt: byte 1: not valid JSON",
		"notes.txt/a":    "there is no game.tw-pddl",

		"games/train/a/traj_data.json": "not a game",
	} {
		if _, err := new(Loader).Load(t.Context(), name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}
