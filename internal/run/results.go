package run

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/heed/heed/internal/ui"
	"golang.org/x/sync/errgroup"
)

// Results are what a run folder holds, read for a report. Reading takes no lock and writes nothing, so the run may be
// training meanwhile. Only metrics.jsonl must be there. Whatever else is missing or damaged is left out, and Notes says so.
type Results struct {
	Folder
	Config  Config                    // nil if the folder has none that can be read
	Shown   Config                    // Config without what may be a credential: see [ReadShareable]
	Numbers map[string]*Series        // by key in metrics.jsonl
	Texts   map[string]map[int]string // by key, then by step
	Last    int                       // the last step logged, or -1
	Notes   []string
}

// Load reads a run's config, and those of its metrics that keep accepts.
func Load(folder Folder, keep func(key string) bool) (*Results, error) {
	r := &Results{Folder: folder, Numbers: map[string]*Series{}, Texts: map[string]map[int]string{}, Last: -1}
	if err := r.readMetrics(keep); err != nil {
		return nil, err
	}
	var err error
	if r.Config, r.Shown, err = readConfig(r.Dir); err != nil {
		r.note("%v, so its settings and its seed are unknown", err)
	}
	return r, nil
}

// LoadAll is [Load] for many runs, on every core.
func LoadAll(ctx context.Context, folders []Folder, keep func(key string) bool) ([]*Results, error) {
	all := make([]*Results, len(folders))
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

func (r *Results) note(format string, args ...any) {
	if text := ui.OneLine(fmt.Sprintf(format, args...)); !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

// Unfinished reports whether the run has yet to reach the end that its config sets.
func (r *Results) Unfinished() bool {
	if r.Numbers[singleKey] != nil {
		return false
	}
	if total := r.Config.number("max_steps"); total > 0 || r.Last < 0 {
		return float64(r.Last) < max(total, 0)
	}
	epoch, logged := r.Numbers["epoch"].At(r.Last)
	return (logged || r.Last == 0) && epoch < r.Config.number("num_train_epochs")-1e-9
}
