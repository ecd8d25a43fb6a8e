package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/heed/heed/internal/files"
)

const (
	manifestFile = "manifest.json"
	format       = 1
)

// A manifest says what a checkpoint held when it was saved.
type manifest struct {
	Format int               `json:"format"`
	Step   int               `json:"step"`
	Files  map[string]digest `json:"files"`
}

// A digest sums up the bytes written to it. CRC-32C runs at the speed of memory,
// and is meant for accidents, not forgeries.
type digest struct {
	Size int64  `json:"size"`
	CRC  uint32 `json:"crc32c"`
}

func (d *digest) Write(p []byte) (int, error) {
	d.Size += int64(len(p))
	d.CRC = crc32.Update(d.CRC, crc32.MakeTable(crc32.Castagnoli), p)
	return len(p), nil
}

// verify says how a checkpoint is damaged, or "" if it is whole. An error means
// that it can't tell, which is no reason to give the checkpoint up.
func verify(c Checkpoint) (damage string, err error) {
	if _, err := os.Stat(c.Dir); err != nil {
		return "", err // a link to a disk that isn't mounted
	}
	text, err := files.ReadText(filepath.Join(c.Dir, manifestFile))
	if errors.Is(err, fs.ErrNotExist) {
		return manifestFile + " is missing", nil
	} else if err != nil {
		return "", err
	}
	var m manifest
	err = json.Unmarshal(text, &m) // fills in Format even where other fields have changed type
	switch {
	case m.Format > format:
		return "", fmt.Errorf("it has format %d, and this version of heed reads format %d: upgrade heed", m.Format, format)
	case err != nil || m.Format != format || m.Files == nil:
		return manifestFile + " is unreadable", nil
	case m.Step != c.Step:
		return fmt.Sprintf("%s is that of step %d", manifestFile, m.Step), nil
	}
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		if _, err := filepath.Localize(name); err != nil {
			return manifestFile + " is unreadable", nil
		}
		if damage, err := m.check(c.Dir, name); damage != "" || err != nil {
			return damage, err
		}
	}
	return "", nil
}

// verifyWeights checks the weights in a folder that began as one of heed's checkpoints. Any other folder passes. So does
// one that was renamed, or whose other files were edited or deleted, as people do to serve it or to save space.
func verifyWeights(dir string) error {
	var m manifest
	if files.ReadJSON(filepath.Join(dir, manifestFile), &m) != nil || m.Format != format {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		if filepath.Ext(name) != ".safetensors" || !filepath.IsLocal(name) {
			continue
		}
		if damage, err := m.check(dir, name); err != nil {
			return err
		} else if damage != "" {
			return fmt.Errorf("%s is damaged (%s); use another checkpoint or, if the weights were changed on purpose, delete its %s",
				dir, damage, manifestFile)
		}
	}
	return nil
}

func (m manifest) check(dir, name string) (damage string, err error) {
	got, err := digestOf(filepath.Join(dir, name))
	switch want := m.Files[name]; {
	case errors.Is(err, fs.ErrNotExist):
		return name + " is missing", nil
	case err != nil:
		return "", err
	case got.Size != want.Size:
		return fmt.Sprintf("%s has %d bytes, not %d", name, got.Size, want.Size), nil
	case got.CRC != want.CRC:
		return name + " fails its checksum", nil
	}
	return "", nil
}

func digestOf(path string) (d digest, err error) {
	f, err := os.Open(path)
	if err != nil {
		return d, err
	}
	defer f.Close()
	_, err = io.Copy(&d, f)
	return d, err
}
