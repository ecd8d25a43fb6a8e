package study

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/run"
)

const (
	ledgerFile   = "study.json"
	ledgerFormat = 1
)

// A Record is what the study knows of a run, beyond what the run's folder says.
type Record struct {
	Finished   bool    `json:"finished"`
	Seconds    float64 `json:"seconds"` // by the clock, over all attempts, measurements included
	CPUSeconds float64 `json:"cpu_seconds"`
	Untimed    bool    `json:"untimed"` // an attempt is missing from those two
	// Config is the job as it was asked for. The run's own config.yaml has its paths and defaults resolved.
	Config string `json:"config"`
}

type ledger struct {
	Format   int               `json:"format"`
	Baseline string            `json:"baseline,omitempty"` // the first arm
	Runs     map[string]Record `json:"runs"`
}

// BaselineFirst moves the runs of a study's baseline to the front of those that were found in its folder.
// Any other folder has no baseline on record, and its runs keep their order.
func BaselineFirst(dir string, found []run.Folder) []run.Folder {
	var l ledger
	dir, err := filepath.Abs(dir)
	if err != nil || l.read(dir) != nil {
		return found
	}
	var baseline, others []run.Folder
	for _, f := range found {
		if strings.TrimRight(f.Dir, "0123456789") == filepath.Join(dir, l.Baseline+"-seed") {
			baseline = append(baseline, f)
		} else {
			others = append(others, f)
		}
	}
	return append(baseline, others...)
}

func (l *ledger) read(dir string) error {
	path := filepath.Join(dir, ledgerFile)
	text, err := files.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		*l = ledger{Format: ledgerFormat, Runs: map[string]Record{}}
		for _, name := range []string{FiguresFile, run.ReportFile} { // a study writes its ledger before these
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				return fmt.Errorf("output_dir %s holds a %s that the study would replace; move it, or choose another output_dir", dir, name)
			}
		}
		return nil
	} else if err != nil {
		return fmt.Errorf("output_dir can't be used: %w", err)
	}
	switch err := json.Unmarshal(text, l); {
	case l.Format > ledgerFormat:
		return fmt.Errorf("%s has format %d, and this version of heed reads format %d: upgrade heed", path, l.Format, ledgerFormat)
	case err != nil || l.Format != ledgerFormat || l.Runs == nil:
		return fmt.Errorf("%s is not a record that heed study wrote; put that back, or choose another output_dir", path)
	}
	return nil
}

// write saves the ledger with one run's record brought up to date.
func (l *ledger) write(dir string, r *Run) error {
	l.Runs[r.Name()] = r.Record
	return files.WriteWith(filepath.Join(dir, ledgerFile), func(w io.Writer) error { return files.WriteIndented(w, l) })
}
