package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// claimOutput checks that the folder asked for is new or empty or, if none is, makes the first free STEM-N.
func claimOutput(asked, stem, model string) (dir string, made bool, err error) {
	if asked != "" {
		entries, err := os.ReadDir(asked)
		if errors.Is(err, fs.ErrNotExist) {
			return asked, true, os.MkdirAll(asked, 0o777)
		}
		if len(entries) > 0 {
			err = fmt.Errorf("%s is not empty, and results are never overwritten; name another folder with -o", asked)
		}
		return asked, false, err
	}
	if worksInside(model) {
		return "", false, fmt.Errorf("the working folder is inside %s, which is written to only on request; name a folder for the "+
			"results with -o", model)
	}
	for n := 1; ; n++ {
		dir = fmt.Sprint(stem, "-", n)
		if err := os.Mkdir(dir, 0o777); err == nil {
			return dir, true, nil
		} else if !errors.Is(err, fs.ErrExist) {
			return "", false, fmt.Errorf("%w; name a folder for the results with -o", err)
		}
	}
}

// worksInside reports whether the working folder is dir, or lies under it.
func worksInside(dir string) bool {
	outer, errOuter := os.Stat(dir)
	here, errHere := os.Getwd()
	for ; errOuter == nil && errHere == nil && here != filepath.Dir(here); here = filepath.Dir(here) {
		if info, err := os.Stat(here); err == nil && os.SameFile(info, outer) {
			return true
		}
	}
	return false
}

// hasExtension reports whether the path ends in one of the extensions, in any case.
func hasExtension(path string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

// namesJSONLines reports whether other programs would take the file for JSON Lines.
func namesJSONLines(path string) bool { return hasExtension(path, ".jsonl", ".ndjson") }
