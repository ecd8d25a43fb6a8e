// Package runs reads run folders for a report. It takes no lock and writes nothing, so a run may be training meanwhile.
//
// Only metrics.jsonl must be there. Whatever else is missing or damaged is left out, and [Run.Notes] says so.
package runs

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Run is what a folder holds.
type Run struct {
	Folder
	Config  Config                    // nil if the folder has none that can be read
	Numbers map[string]*Series        // by key in metrics.jsonl
	Texts   map[string]map[int]string // by key, then by step
	Last    int                       // the last step logged, or -1
	Notes   []string
}

// Load reads a run's config, and those of its metrics that keep accepts.
func Load(folder Folder, keep func(key string) bool) (*Run, error) {
	r := &Run{Folder: folder, Numbers: map[string]*Series{}, Texts: map[string]map[int]string{}, Last: -1}
	if err := r.readMetrics(keep); err != nil {
		return nil, err
	}
	r.readConfig()
	return r, nil
}

// LoadAll is [Load] for many runs, on every core.
func LoadAll(ctx context.Context, folders []Folder, keep func(key string) bool) ([]*Run, error) {
	all := make([]*Run, len(folders))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, folder := range folders {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				all[i], err = Load(folder, keep)
			}
			return err
		})
	}
	return all, group.Wait()
}

func (r *Run) note(format string, args ...any) {
	if text := Line(fmt.Sprintf(format, args...)); !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

// SingleKey is logged by `heed probe` when it was given one model rather than a run, so that no later step is to come.
const SingleKey = "probe/single_checkpoint"

// Unfinished reports whether the run has yet to reach the end that its config sets.
func (r *Run) Unfinished() bool {
	if r.Numbers[SingleKey] != nil {
		return false
	}
	if total := r.Config.number("max_steps"); total > 0 || r.Last < 0 {
		return float64(r.Last) < max(total, 0)
	}
	epoch, logged := r.Numbers["epoch"].At(r.Last)
	return (logged || r.Last == 0) && epoch < r.Config.number("num_train_epochs")-1e-9
}
