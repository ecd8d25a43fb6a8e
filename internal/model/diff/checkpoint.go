package diff

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nlpodyssey/safetensors"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/weights"
)

// A Source is a model to compare.
type Source struct {
	Name    string        // as the user gave it
	Dir     string        // the folder of the whole model, or of an adapter's base
	Adapted *model.Source // that base under its adapter; nil for a whole model
}

type checkpoint struct {
	Source
	files   []*weights.File
	tensors map[string]stored
}

type stored struct {
	safetensors.TensorView
	file *weights.File
}

func (c *checkpoint) open() error {
	shards, err := weights.Shards(c.Dir)
	if err != nil {
		return err
	}
	c.tensors = map[string]stored{}
	for _, path := range shards {
		file, err := weights.Open(path)
		if err != nil {
			return err
		}
		c.files = append(c.files, file)
		for _, t := range file.Tensors() {
			if _, twice := c.tensors[t.Name]; twice {
				return fmt.Errorf("%s: tensor %s is also in an earlier shard", path, t.Name)
			}
			c.tensors[t.Name] = stored{t.TensorView, file}
		}
	}
	return nil
}

func (c *checkpoint) close() {
	for _, file := range c.files {
		file.Close()
	}
}

const headName = "lm_head.weight"

// dropTiedHead forgets a head that is only a second copy of the embedding, as some writers save, and returns the embedding's name.
func (c *checkpoint) dropTiedHead() (twin string) {
	config := struct {
		Tied bool `json:"tie_word_embeddings"`
	}{true} // transformers' default, which also stands if there is no config to read
	_ = files.ReadJSON(filepath.Join(c.Dir, "config.json"), &config)
	head, ok := c.tensors[headName]
	if !ok || !config.Tied {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(c.tensors)) {
		if name != headName && bytes.Equal(c.tensors[name].Data(), head.Data()) {
			delete(c.tensors, headName)
			return name
		}
	}
	return ""
}

// matchPrefix adds or removes the first part of the tensors' names where more of them then match those of the model before.
// transformers saves a model with a head under such a prefix, and one without, as GPT-2 is on the hub, under none.
func (c *checkpoint) matchPrefix(before *checkpoint) (prefix string) {
	shared := func(tensors map[string]stored) (n int) {
		for name := range tensors {
			if _, ok := before.tensors[name]; ok {
				n++
			}
		}
		return n
	}
	own, parts := c.tensors, map[string]bool{}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(own)), slices.Collect(maps.Keys(before.tensors))) {
		if first, _, ok := strings.Cut(name, "."); ok {
			parts[first+"."] = true
		}
	}
	for _, part := range slices.Sorted(maps.Keys(parts)) {
		renamed := map[string]stored{}
		for name, t := range own {
			if short, ok := strings.CutPrefix(name, part); ok {
				name = short
			} else if _, ok := before.tensors[part+name]; ok {
				name = part + name
			}
			renamed[name] = t
		}
		if len(renamed) == len(own) && shared(renamed) > shared(c.tensors) {
			c.tensors, prefix = renamed, part
		}
	}
	return prefix
}

// A reader fills values from a tensor, starting at its element first.
type reader func(values []float64, first int)

func (c *checkpoint) reader(name string) (reader, error) {
	if c.Adapted != nil {
		if merged, err := c.Adapted.MergedWeight(name); merged != nil || err != nil {
			return func(values []float64, first int) {
				for i := range values {
					values[i] = float64(merged[first+i])
				}
			}, err
		}
	}
	view := c.tensors[name].TensorView
	return func(values []float64, first int) { weights.Widen(values, view, first) }, nil
}

// tensor is one tensor in all the models.
type tensor struct {
	dims    []int
	size    int
	readers []reader // by model
}

func (d *Diff) tensor(name string) (*tensor, error) {
	t := &tensor{dims: d.dims(name), size: weights.Size(d.models[0].tensors[name].TensorView)}
	for _, c := range d.models {
		read, err := c.reader(name)
		if err != nil {
			return nil, err
		}
		t.readers = append(t.readers, read)
	}
	return t, nil
}

// evict keeps the process from growing to the size of the models.
func (d *Diff) evict(name string) {
	for _, c := range d.models {
		c.tensors[name].file.Evict()
	}
}

const pieceSize = 1 << 14

// eachPiece goes through the tensor in order, giving the same stretch of it in each model.
func (t *tensor) eachPiece(ctx context.Context, use func(first int, values [][]float64)) error {
	values := make([][]float64, len(t.readers))
	for first := 0; first < t.size && ctx.Err() == nil; first += pieceSize {
		n := min(pieceSize, t.size-first)
		for i, read := range t.readers {
			values[i] = slices.Grow(values[i][:0], n)[:n]
			read(values[i], first)
		}
		use(first, values)
	}
	return ctx.Err()
}
