package diff

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/heed/heed/internal/model/weights"
)

// tolerance is the paper's: a weight that moved no further is unchanged.
const tolerance = 1e-5

// changed is also true where either value is not finite.
func changed(before, after float64) bool { return !(math.Abs(after-before) <= tolerance) }

// A Report is every figure of a [Diff]. docs/files.md describes its JSON.
type Report struct {
	Format  int       `json:"format"`
	From    string    `json:"from"`
	Updates []Update  `json:"updates"`
	Overlap *Overlap  `json:"overlap,omitempty"` // of two updates
	LeftOut []LeftOut `json:"left_out"`
}

// An Update is one trained model less the model before.
type Update struct {
	To      string    `json:"to"`
	Total   Figures   `json:"total"`
	Layers  []Figures `json:"layers"`
	Tensors []Figures `json:"tensors"`
}

// Figures describe the update of a tensor, or of several together.
type Figures struct {
	Name          string  `json:"name"`
	Weights       int     `json:"weights"`
	Equal         int     `json:"equal"`
	Unchanged     int     `json:"unchanged"`
	UnchangedBF16 int     `json:"unchanged_bf16"`
	NotFinite     int     `json:"not_finite"`
	Norm          float64 `json:"norm"`
	BaseNorm      float64 `json:"base_norm"`

	// Sums over the matrices whose rank was taken.
	Rank     int `json:"rank"`
	Rank90   int `json:"rank_90"`
	FullRank int `json:"full_rank"`
}

// Overlap counts the weights that two updates changed.
type Overlap struct {
	Changed        [2]int  `json:"changed"`
	Both           int     `json:"both"`
	Chance         float64 `json:"chance"`           // what Both would be, were each set drawn evenly from the model
	ChanceByTensor float64 `json:"chance_by_tensor"` // or evenly from each tensor, in the numbers that it has there
}

// measured is what one tensor gave.
type measured struct {
	updates []Figures
	both    int
}

// Measure reads every tensor, one on each core. The figures don't depend on the number of cores.
func (d *Diff) Measure(ctx context.Context, ranks bool, progress func(done, total int)) (*Report, error) {
	all := make([]measured, len(d.names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	var counting sync.Mutex
	done := 0
	for i, name := range d.names {
		group.Go(func() (err error) {
			if all[i], err = d.measure(ctx, name, ranks); err != nil {
				return err
			}
			counting.Lock()
			defer counting.Unlock()
			done++
			progress(done, len(all))
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	r := &Report{Format: 1, From: d.models[0].Name, LeftOut: d.LeftOut}
	for i, c := range d.models[1:] {
		u := Update{To: c.Name, Total: Figures{Name: "all"}}
		for _, m := range all {
			u.add(m.updates[i])
		}
		r.Updates = append(r.Updates, u)
	}
	if len(r.Updates) == 2 {
		one, other := r.Updates[0].Total, r.Updates[1].Total
		r.Overlap = &Overlap{Changed: [2]int{one.changed(), other.changed()}, Chance: chance(one, other)}
		for _, m := range all {
			r.Overlap.Both += m.both
			r.Overlap.ChanceByTensor += chance(m.updates[0], m.updates[1])
		}
	}
	return r, nil
}

func (d *Diff) measure(ctx context.Context, name string, ranks bool) (m measured, err error) {
	if err := ctx.Err(); err != nil {
		return m, err
	}
	t, err := d.tensor(name)
	if err != nil {
		return m, err
	}
	defer d.evict(name)
	m.updates = slices.Repeat([]Figures{{Name: name}}, len(d.models)-1)
	err = t.eachPiece(ctx, func(_ int, values [][]float64) {
		for i := range m.updates {
			m.updates[i].add(count(values[0], values[i+1]))
		}
		if len(m.updates) == 2 {
			for i, before := range values[0] {
				if changed(before, values[1][i]) && changed(before, values[2][i]) {
					m.both++
				}
			}
		}
	})
	if err != nil || !ranks || len(t.dims) != 2 {
		return m, err
	}
	for i := range m.updates {
		f := &m.updates[i]
		if f.NotFinite == 0 {
			f.FullRank = slices.Min(t.dims)
		}
		if f.NotFinite == 0 && f.Norm > 0 {
			if f.Rank, f.Rank90, err = t.rank(ctx, i+1); err != nil {
				return m, fmt.Errorf("the rank of %s: %w", name, err)
			}
		}
	}
	return m, nil
}

func count(before, after []float64) Figures {
	f := Figures{Weights: len(before)}
	var squares, baseSquares float64
	for i, a := range before {
		b := after[i]
		step := b - a
		if step-step != 0 {
			f.NotFinite++
			continue
		}
		squares, baseSquares = squares+step*step, baseSquares+a*a
		if step == 0 {
			f.Equal++
		}
		if !changed(a, b) {
			f.Unchanged++
		}
		if step == 0 || weights.BF16(float32(a)) == weights.BF16(float32(b)) { // 0 and -0 differ in their bits
			f.UnchangedBF16++
		}
	}
	f.Norm, f.BaseNorm = math.Sqrt(squares), math.Sqrt(baseSquares)
	return f
}

func (f *Figures) add(other Figures) {
	f.Weights += other.Weights
	f.Equal += other.Equal
	f.Unchanged += other.Unchanged
	f.UnchangedBF16 += other.UnchangedBF16
	f.NotFinite += other.NotFinite
	f.Norm, f.BaseNorm = math.Hypot(f.Norm, other.Norm), math.Hypot(f.BaseNorm, other.BaseNorm)
	f.Rank += other.Rank
	f.Rank90 += other.Rank90
	f.FullRank += other.FullRank
}

func (f Figures) changed() int { return f.Weights - f.Unchanged }

// chance is the expected overlap of two sets of those sizes, drawn independently from the same weights.
func chance(one, other Figures) float64 {
	return float64(one.changed()) * float64(other.changed()) / float64(max(one.Weights, 1))
}

// add takes tensors in the order of their names, in which a layer's lie together.
func (u *Update) add(f Figures) {
	if layer := layerOf(f.Name); len(u.Layers) == 0 || u.Layers[len(u.Layers)-1].Name != layer {
		u.Layers = append(u.Layers, Figures{Name: layer})
	}
	u.Layers[len(u.Layers)-1].add(f)
	u.Total.add(f)
	u.Tensors = append(u.Tensors, f)
}

var (
	numbered = regexp.MustCompile(`^((?:[^.]*\.)*?\d+)\.`)
	digits   = regexp.MustCompile(`\d+`)
)

// layerOf is a tensor's name up to its first part that is a number, or else its module.
func layerOf(name string) string {
	if match := numbered.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		return name[:dot]
	}
	return name
}

// byNumber orders names by layer, with layer 2 before layer 10.
func byNumber(a, b string) int {
	padded := func(name string) string {
		return digits.ReplaceAllStringFunc(name, func(n string) string { return fmt.Sprintf("%09s", n) })
	}
	return cmp.Or(strings.Compare(padded(layerOf(a)), padded(layerOf(b))), strings.Compare(padded(a), padded(b)), strings.Compare(a, b))
}
