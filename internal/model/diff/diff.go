// Package diff measures what training changed in a model's weights, after Mukherjee et al. (arXiv 2505.11711).
//
// It knows no architecture: tensors are matched by name and shape, and read a piece at a time from mapped files.
package diff

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/heed/heed/internal/model/weights"
)

// A Diff sets one or two trained models against the model that they began as.
type Diff struct {
	Notes   []string  // what a reader of the figures should know
	LeftOut []LeftOut // in the order of their names

	models []*checkpoint // the first is the model before training
	names  []string      // of the tensors that are compared
}

// LeftOut is a tensor that can't be compared.
type LeftOut struct {
	Name    string `json:"name"`
	Weights int    `json:"weights"`
	Why     string `json:"why"`
}

// Open matches the tensors of the model before training with those of one or two after it.
func Open(sources []Source) (*Diff, error) {
	d, all := &Diff{LeftOut: []LeftOut{}}, map[string]int{}
	for _, source := range sources {
		c := &checkpoint{Source: source}
		d.models = append(d.models, c)
		if err := c.open(); err != nil {
			d.Close()
			return nil, err
		}
		if twin := c.dropTiedHead(); twin != "" {
			d.Notes = append(d.Notes, fmt.Sprintf("In %s, %s is tied to %s, and the two count once", c.Name, headName, twin))
		}
		if before := d.models[0]; c != before && c.Adapted == nil {
			if prefix := c.matchPrefix(before); prefix != "" {
				d.Notes = append(d.Notes, fmt.Sprintf("The tensors of %s and %s are matched without the prefix %q, "+
					"which only one of them has", before.Name, c.Name, prefix))
			}
		}
		for name, t := range c.tensors {
			all[name] = weights.Size(t.TensorView)
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(all), byNumber) {
		if why := d.obstacle(name); why != "" {
			d.LeftOut = append(d.LeftOut, LeftOut{name, all[name], why})
		} else {
			d.names = append(d.names, name)
		}
	}
	if len(d.names) == 0 {
		d.Close()
		example := ""
		if len(d.LeftOut) > 0 {
			example = fmt.Sprintf(" (%s: %s)", d.LeftOut[0].Name, d.LeftOut[0].Why)
		}
		return nil, fmt.Errorf("the models have no float tensor of the same name and shape%s; name checkpoints of one model", example)
	}
	d.noteRounding()
	return d, nil
}

// obstacle says why a tensor can't be compared, or "" if it can.
func (d *Diff) obstacle(name string) string {
	before := d.models[0]
	for _, c := range d.models {
		t, ok := c.tensors[name]
		if !ok {
			return "not in " + c.Name
		}
		if err := weights.CheckDType(t.TensorView); err != nil {
			return fmt.Sprintf("in %s, %v", c.Name, err)
		}
		if dims := weights.Dims(t.TensorView); !slices.Equal(dims, d.dims(name)) {
			return fmt.Sprintf("its shape is %v in %s and %v in %s", d.dims(name), before.Name, dims, c.Name)
		}
	}
	return ""
}

func (d *Diff) dims(name string) []int { return weights.Dims(d.models[0].tensors[name].TensorView) }

// noteRounding warns where saving, and not training, may have moved a weight or put it back.
func (d *Diff) noteRounding() {
	for _, c := range d.models[1:] {
		var narrow string
		for _, name := range d.names {
			if dtype := c.tensors[name].DType(); dtype.Size() < 4 {
				narrow = cmp.Or(narrow, dtype.String())
			}
		}
		if narrow != "" && c.Adapted == nil {
			d.Notes = append(d.Notes, fmt.Sprintf("%s is saved in %s, so its figures include that rounding, "+
				"which erases small updates and adds rank", c.Name, narrow))
		}
	}
}

// Close releases the models' files.
func (d *Diff) Close() {
	for _, c := range d.models {
		c.close()
	}
}

// WriteMask writes which weights of the second model are not within the tolerance of the first's.
func (d *Diff) WriteMask(ctx context.Context, w io.Writer) error {
	dims := map[string][]int{}
	for _, name := range d.names {
		dims[name] = d.dims(name)
	}
	return weights.WriteMask(w, dims, func(name string) ([]byte, error) {
		t, err := d.tensor(name)
		if err != nil {
			return nil, err
		}
		defer d.evict(name)
		chosen := make([]byte, t.size)
		return chosen, t.eachPiece(ctx, func(first int, values [][]float64) {
			for i, before := range values[0] {
				if changed(before, values[1][i]) {
					chosen[first+i] = 1
				}
			}
		})
	})
}
