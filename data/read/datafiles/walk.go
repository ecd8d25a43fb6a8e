package datafiles

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/heed/heed/internal/ui"
)

// extension is that of a name without its compression, in lower case.
func extension(name string) string {
	name = strings.ToLower(name)
	if slices.Contains([]string{".gz", ".gzip", ".zst", ".zstd", ".xz"}, path.Ext(name)) {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return path.Ext(name)
}

// holdsRows reports whether a name promises rows. A JSON or CSV file might as well hold anything else.
func holdsRows(name string) bool {
	return slices.Contains([]string{".parquet", ".pq", ".jsonl", ".ndjson"}, extension(name))
}

func isData(name string) bool {
	return holdsRows(name) || slices.Contains([]string{".json", ".csv", ".tsv"}, extension(name))
}

// MayBeMetadata reports whether a file may just describe the others, as stats.json beside Parquet files does.
func MayBeMetadata(file string, all []string) bool {
	return isData(file) && !holdsRows(file) && slices.ContainsFunc(all, holdsRows)
}

// descriptions are the files that datasets and LLaMA-Factory keep beside the data.
var descriptions = []string{"config.json", "dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}

// sift keeps the files that are named as data, and notes those that might be.
func (f *finder) sift(names []string) (data []string) {
	var others []string
	for _, name := range names {
		switch {
		case slices.Contains(descriptions, path.Base(name)):
		case isData(name):
			data = append(data, name)
		case slices.Contains([]string{".txt", ".arrow", ".xlsx", ".zip", ".tar", ".bz2"}, extension(name)):
			others = append(others, name)
		}
	}
	if len(others) > 0 && len(data) > 0 {
		f.notices = append(f.notices, fmt.Sprintf("ignored what is not named as Parquet, JSONL, JSON or CSV: %s", ui.FirstFew(others)))
	}
	return data
}

// nothingIn explains a folder with no data files.
func (f *finder) nothingIn(root string) error {
	all, _, _ := f.under(root, map[string]bool{})
	has := func(ext string) bool {
		return slices.ContainsFunc(all, func(name string) bool { return extension(name) == ext })
	}
	switch {
	case has(".arrow"):
		return errors.New("the folder holds Arrow files, as save_to_disk writes; write the data set with `to_parquet`")
	case has(".py"):
		return errors.New("the folder holds no data file, and heed runs no loading script; write the data set with `to_parquet`")
	}
	return errors.New("the folder holds no .parquet, .jsonl, .json, .csv or .tsv file")
}

// walk lists the data files in a folder, to any depth.
func (f *finder) walk(root string) ([]string, error) {
	files, _, err := f.under(root, map[string]bool{})
	return f.sift(files), err
}

// under lists the files and folders at any depth, hidden ones aside. It follows links, to each folder once.
func (f *finder) under(dir string, seen map[string]bool) (files, dirs []string, err error) {
	names, err := f.tree.list(dir)
	id := f.tree.identity(dir)
	if err != nil || id == "" && len(seen) > 0 || seen[id] {
		return nil, nil, err
	}
	seen[id], dirs = true, []string{dir}
	for _, name := range names {
		if strings.HasPrefix(name, ".") || name == "__MACOSX" {
			continue
		}
		name = path.Join(dir, name)
		if isDir, _ := f.tree.isDir(name); !isDir {
			files = append(files, name)
			continue
		}
		moreFiles, moreDirs, err := f.under(name, seen)
		if err != nil {
			return nil, nil, err
		}
		files, dirs = append(files, moreFiles...), append(dirs, moreDirs...)
	}
	return files, dirs, nil
}
