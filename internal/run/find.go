package run

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heed/heed/internal/ui"
)

// Folder is where a run lies.
type Folder struct {
	Dir  string // absolute
	Name string // as much of the end of Dir as tells it from the other runs, safe to print
}

// Find turns paths into run folders, in the order given. A folder of runs stands for them all.
func Find(paths []string, notify func(string)) ([]Folder, error) {
	var folders []Folder
	var seen []os.FileInfo
	var others []string
	for _, path := range paths {
		dirs, err := expand(path, notify)
		if errors.Is(err, errNoRun) {
			others = append(others, path)
		} else if err != nil {
			return nil, err
		}
		for _, dir := range dirs {
			info, err := os.Stat(dir)
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
				notify(dir + " is named twice, and counts once")
				continue
			}
			if dir, err = filepath.Abs(dir); err != nil {
				return nil, err
			}
			folders, seen = append(folders, Folder{Dir: dir}), append(seen, info)
		}
	}
	switch {
	case folders == nil && others != nil:
		return nil, fmt.Errorf("%s has no %s, and no folder in it has: name a run's output_dir. "+
			"For checkpoints that were trained elsewhere, `heed probe` makes a run folder", others[0], metricsFile)
	case folders == nil:
		return nil, errors.New("no run was named: give the output_dir of each job")
	}
	leaveOut(others, notify)
	nameFolders(folders)
	return folders, nil
}

var errNoRun = errors.New("the folder holds no run")

func expand(path string, notify func(string)) (dirs []string, err error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; name a run's folder, which is its job's output_dir", err)
	case hasLog(path):
		return []string{path}, nil
	case filepath.Base(path) == metricsFile:
		return []string{filepath.Dir(path)}, nil
	case !info.IsDir(): // runs/* also matches the last report
		notify(path + " is a file, not a run folder, and is left out")
		return nil, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var others []string
	for _, e := range entries {
		if dir := filepath.Join(path, e.Name()); hasLog(dir) {
			dirs = append(dirs, dir)
		} else if e.IsDir() {
			others = append(others, dir)
		}
	}
	if len(dirs) == 0 {
		return nil, errNoRun
	}
	leaveOut(others, notify)
	return dirs, nil
}

func leaveOut(dirs []string, notify func(string)) {
	for _, dir := range dirs {
		notify(fmt.Sprintf("%s has no %s, and is left out", dir, metricsFile))
	}
}

func hasLog(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, metricsFile))
	return err == nil
}

// nameFolders gives every folder the same number of trailing path elements: the fewest that tell them all apart.
func nameFolders(folders []Folder) {
	for depth := 1; ; depth++ {
		names := map[string]bool{}
		for i, f := range folders {
			parts := strings.Split(filepath.ToSlash(f.Dir), "/")
			tail := strings.Join(parts[max(len(parts)-depth, 0):], "/")
			folders[i].Name, names[tail] = ui.OneLine(tail), true
		}
		if len(names) == len(folders) {
			return
		}
	}
}
