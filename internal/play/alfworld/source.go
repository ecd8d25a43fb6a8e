package alfworld

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heed/heed/internal/files"
)

const dataVariable = "ALFWORLD_DATA"

// source is a folder, an archive or a game's file.
type source struct {
	path   string
	folder bool
}

func (s source) name(inner string) string { return filepath.Join(s.path, filepath.FromSlash(inner)) }

// Absolute returns a name for the same games that doesn't depend on the working folder.
func Absolute(name string) (string, error) {
	if _, _, err := split(name); err != nil || name == "" || IsHouse(name) || strings.HasPrefix(name, "~/") {
		return name, nil // it is not found from here
	}
	return filepath.Abs(name)
}

// Exists reports whether a name leads to a file or a folder, or into an archive.
func Exists(name string) bool {
	_, _, err := locate(name)
	return err == nil
}

// locate splits a name into what exists on disk and the path inside it, "." for all of it.
func locate(name string) (s source, inner string, err error) {
	data := os.Getenv(dataVariable)
	if rest, ok := strings.CutPrefix(cmp.Or(name, "$"+dataVariable), "$"+dataVariable); ok {
		if data == "" {
			return s, "", fmt.Errorf("$%s is not set: set it to ALFWorld's data folder, or name a game, folder or archive", dataVariable)
		}
		name = data + rest
	}
	s, inner, err = split(name)
	if errors.Is(err, fs.ErrNotExist) && data != "" && filepath.IsLocal(name) {
		if s, inner, err = split(filepath.Join(data, name)); errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s: %w, here or under $%s", name, fs.ErrNotExist, dataVariable)
		}
	}
	return s, inner, err
}

func split(name string) (s source, inner string, err error) {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			name = filepath.Join(home, rest)
		}
	}
	inner = "."
	for outer := filepath.Clean(name); ; outer = filepath.Dir(outer) {
		info, err := os.Stat(outer)
		switch {
		case err == nil && (inner == "." || !info.IsDir()):
			return source{outer, info.IsDir()}, inner, nil
		case errors.Is(err, fs.ErrPermission):
			return s, "", err
		case err == nil || outer == filepath.Dir(outer):
			return s, "", fmt.Errorf("%s: %w", name, fs.ErrNotExist)
		}
		inner = path.Join(filepath.Base(outer), inner)
	}
}

// visitor is given each game's path inside a source, and its text.
type visitor func(inner string, r io.Reader) (more bool, err error)

// isGame leaves out the "._" files that macOS adds to archives.
func isGame(inner string) bool {
	return path.Ext(inner) == path.Ext(gameFile) && !strings.HasPrefix(path.Base(inner), "._")
}

func (s source) walk(ctx context.Context, visit visitor) error {
	if s.folder {
		_, err := s.walkFolder(ctx, ".", nil, visit)
		return err
	}
	f, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer f.Close()
	unpacked, err := files.Decompress(f)
	if err != nil {
		return s.damaged(err)
	}
	defer unpacked.Close()
	r := bufio.NewReader(unpacked)
	const tarMagicAt, tarMagic = 257, "ustar"
	switch head, _ := r.Peek(tarMagicAt + len(tarMagic)); {
	case len(head) > tarMagicAt && string(head[tarMagicAt:]) == tarMagic:
		return s.walkArchive(ctx, r, visit)
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return fmt.Errorf("%s is a zip file: unpack it, and name the folder", s.path)
	}
	_, err = visit(".", r)
	return err
}

// walkFolder follows links, since splits are often linked in from another disk.
// above holds the folders that it is inside of, which a link may lead back to.
func (s source) walkFolder(ctx context.Context, inner string, above []fs.FileInfo, visit visitor) (more bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	info, err := os.Stat(s.name(inner))
	switch {
	case isGame(inner) && (err != nil || info.Mode().IsRegular()):
		f, err := os.Open(s.name(inner))
		if err != nil {
			return false, err
		}
		defer f.Close()
		return visit(inner, f)
	case err != nil:
		return false, err
	case !info.IsDir() || slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }):
		return true, nil
	}
	entries, err := os.ReadDir(s.name(inner))
	if err != nil {
		return false, err
	}
	for _, entry := range entries {
		if more, err := s.walkFolder(ctx, path.Join(inner, entry.Name()), append(above, info), visit); !more || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (s source) walkArchive(ctx context.Context, r io.Reader, visit visitor) error {
	archive := tar.NewReader(r)
	for ctx.Err() == nil {
		header, err := archive.Next()
		if err == io.EOF {
			// Only the end of the compressed stream has its checksum.
			if _, err = io.Copy(io.Discard, r); err == nil {
				return nil
			}
		}
		if err != nil {
			return s.damaged(err)
		}
		inner := path.Join(".", path.Clean("/"+header.Name))
		if !isGame(inner) || header.Typeflag == tar.TypeDir {
			continue
		}
		if header.Linkname != "" {
			return fmt.Errorf("%s is a link inside the archive: unpack the archive, and name the folder", s.name(inner))
		}
		if more, err := visit(inner, archive); !more || err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s source) damaged(err error) error {
	return fmt.Errorf("%s: the archive is damaged: %w", s.path, err)
}
