package study

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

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
	Format int               `json:"format"`
	Runs   map[string]Record `json:"runs"`
}

func (l *ledger) read(dir string) error {
	path := filepath.Join(dir, ledgerFile)
	text, err := files.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		*l = ledger{ledgerFormat, map[string]Record{}}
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
