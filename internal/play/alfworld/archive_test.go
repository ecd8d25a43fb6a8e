package alfworld

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnArchiveWritesNothingAndItsLinksAreNotFollowed(t *testing.T) {
	root, game := t.TempDir(), encode(t, drawHouse("", 0))
	inside := filepath.Join(root, "a", "b")
	must(t, os.MkdirAll(inside, 0o777))
	t.Chdir(inside)
	t.Setenv("TMPDIR", inside)
	pack := func(headers ...tar.Header) {
		var text bytes.Buffer
		archive := tar.NewWriter(&text)
		for _, h := range headers {
			if h.Linkname == "" {
				h.Size = int64(len(game))
			}
			must(t, archive.WriteHeader(&h))
			_, err := archive.Write(game[:h.Size])
			must(t, err)
		}
		must(t, archive.Close())
		must(t, os.WriteFile("games.tar", text.Bytes(), 0o666))
	}

	pack(tar.Header{Name: "../../up/" + gameFile}, tar.Header{Name: root + "/absolute/" + gameFile},
		tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: root}, tar.Header{Name: "link/" + gameFile})
	games, err := new(Loader).LoadAll(t.Context(), "games.tar")
	if err != nil || len(games) != 3 {
		t.Fatalf("%d games, %v", len(games), err)
	}
	for _, g := range games {
		if !strings.HasPrefix(g.Name(), "games.tar/") {
			t.Errorf("a game is named %s, outside its archive", g.Name())
		}
	}
	must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if !strings.HasPrefix(filepath.Join(inside, "games.tar"), path) {
			t.Errorf("%s was written", path)
		}
		return err
	}))

	must(t, os.WriteFile(filepath.Join(root, gameFile), game, 0o666))
	pack(tar.Header{Name: gameFile, Typeflag: tar.TypeSymlink, Linkname: filepath.Join(root, gameFile)})
	if _, err := new(Loader).LoadAll(t.Context(), "games.tar"); err == nil || !strings.Contains(err.Error(), "is a link") {
		t.Errorf("a link to a file outside gives %v", err)
	}
}
