package model

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/nlpodyssey/safetensors"

	"github.com/heed/heed/internal/compute/device"
	"github.com/heed/heed/internal/model/weights"
)

const weightsFile = weights.Single

// Source is a model folder whose weights have been checked against its configuration, but not yet loaded.
type Source struct {
	Config Config

	dir    string
	shards []string          // paths
	files  map[string][]byte // what a checkpoint carries over, by name

	adapter, merged *adapter // at most one: it is kept beside the weights, or added into them

	leftOut map[string]bool // the weights that are not loaded
}

// Open checks a Hugging Face model folder, reading only the headers of its weights.
// For an adapter, open its base and see [Source.WithAdapter].
func Open(dir string) (*Source, error) {
	config, err := ReadConfig(dir)
	if err != nil {
		return nil, err
	}
	s := &Source{Config: config, dir: dir, files: map[string][]byte{}}
	if s.shards, err = weights.Shards(dir); err != nil {
		return nil, err
	}
	if err := s.withTensors(s.check); err != nil {
		return nil, err
	}
	for _, name := range []string{"config.json", "generation_config.json"} {
		if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			s.files[name] = text
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	s.files["config.json"], err = exportConfig(s.files["config.json"], s.Config, "float32")
	return s, err
}

type storedTensors = map[string]safetensors.TensorView

// withTensors maps the shards into memory while use runs.
func (s *Source) withTensors(use func(storedTensors) error) error {
	stored := storedTensors{}
	for _, path := range s.shards {
		file, err := weights.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		for _, view := range file.Tensors() {
			if _, twice := stored[view.Name]; twice {
				return fmt.Errorf("%s: tensor %s is also in an earlier shard", path, view.Name)
			}
			stored[view.Name] = view.TensorView
		}
	}
	// A tied pair may have been saved under either name.
	if _, ok := stored[embeddingName]; !ok && s.Config.tied {
		if head, ok := stored[headName]; ok {
			stored[embeddingName] = head
		}
	}
	return use(stored)
}

func (s *Source) check(stored storedTensors) error {
	// As in transformers, a head that differs from the embedding is used, whatever the configuration claims.
	if head, ok := stored[headName]; ok && s.Config.tied {
		if s.Config.tied = bytes.Equal(head.Data(), stored[embeddingName].Data()); s.Config.tied {
			delete(stored, headName)
		}
	}
	for w := range s.Config.eachWeight {
		view, ok := stored[w.name]
		if !ok {
			return fmt.Errorf("%s: the weights lack %s, which config.json calls for", s.dir, w.name)
		}
		if dims := weights.Dims(view); !slices.Equal(dims, w.dims) {
			return fmt.Errorf("%s: %s has shape %v, but config.json calls for %v", s.dir, w.name, dims, w.dims)
		}
		if err := weights.CheckDType(view); err != nil {
			return fmt.Errorf("%s: %s: %w", s.dir, w.name, err)
		}
		delete(stored, w.name)
	}
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		if !strings.HasSuffix(name, "rotary_emb.inv_freq") { // old exports saved this, though it follows from the configuration
			return fmt.Errorf("%s: the weights hold %s, which has no place in the model that config.json describes", s.dir, name)
		}
	}
	return nil
}

// Load puts the weights on a device.
func (s *Source) Load(ctx context.Context, d *device.Device, o Options) (*Model, error) {
	return s.load(ctx, newModel(d, s.Config, o), o.Frozen, nil)
}

// LoadBeside is [Source.Load], frozen, onto another model's device. If that is an adapter over the same base,
// the two share the base's weights, and freeing either's spoils both.
func (s *Source) LoadBeside(ctx context.Context, other *Model, o Options) (*Model, error) {
	m := newModel(other.device, s.Config, o)
	if s.merged == nil && sameFolder(s.dir, other.frozen) {
		return s.load(ctx, m, true, other.Weights)
	}
	return s.load(ctx, m, true, nil)
}

func sameFolder(a, b string) bool {
	one, errA := os.Stat(a)
	other, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(one, other)
}

func (s *Source) load(ctx context.Context, m *Model, frozen bool, shared Tensors) (_ *Model, err error) {
	defer device.Recover(&err)
	m.Weights = Tensors{}
	if a := s.adapter; a != nil {
		m.adapter, m.frozen = &a.LoRA, s.dir
		for _, w := range a.weights() {
			if !s.leftOut[w.name] {
				m.Weights[w.name] = device.Upload(m.device, a.values[w.name], w.dims...)
			}
		}
	}
	return m, s.withTensors(func(stored storedTensors) error {
		for w := range s.Config.eachWeight {
			if err := ctx.Err(); err != nil {
				return err
			}
			switch view := stored[w.name]; {
			case s.leftOut[w.name]:
				continue
			case shared != nil:
				m.Weights[w.name] = shared[w.name]
			case (frozen || s.adapter != nil) && view.DType() == safetensors.BF16 && len(w.dims) == 2 && !s.merges(w):
				m.Weights[w.name] = device.Upload(m.device, asBF16(view), w.dims...)
			default:
				m.Weights[w.name] = device.Upload(m.device, s.values(stored, w), w.dims...)
			}
			if w.size() > 1<<24 { // Go would keep the copy's memory, which for Gemma's embedding is most of the model's
				debug.FreeOSMemory()
			}
		}
		return nil
	})
}

// Fingerprint is a hash of the configuration and the weights, an adapter's included.
func (s *Source) Fingerprint(ctx context.Context) (string, error) {
	hash := sha256.New()
	hash.Write(s.files["config.json"])
	err := s.withTensors(func(stored storedTensors) error {
		for w := range s.Config.eachWeight {
			if err := ctx.Err(); err != nil {
				return err
			}
			hash.Write(stored[w.name].Data())
		}
		return nil
	})
	if a := cmp.Or(s.adapter, s.merged); a != nil {
		for _, w := range a.weights() {
			fmt.Fprint(hash, w.name, a.scale())
			hash.Write(bytesOf(a.values[w.name]))
			for _, token := range a.tokensOf(strings.TrimSuffix(w.name, tokenRows)) {
				fmt.Fprintln(hash, token)
			}
		}
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

// Export gives the writer of each file, tokenizer aside, of a folder for m, which descends from this source:
// a Hugging Face model's or, if the source has an adapter, PEFT's.
func (s *Source) Export(m *Model) map[string]func(io.Writer) error {
	if s.adapter == nil {
		files := writers(s.files)
		files[weightsFile] = func(w io.Writer) error { return m.Weights.Write(m.device, w) }
		return files
	}
	renamed := Tensors{}
	for name, w := range m.Trained() {
		renamed[peftPrefix+name] = w
	}
	return map[string]func(io.Writer) error{
		adapterConfigFile:  s.adapter.writeConfig,
		adapterWeightsFile: func(w io.Writer) error { return renamed.Write(m.device, w) },
	}
}

func writers(texts map[string][]byte) map[string]func(io.Writer) error {
	files := map[string]func(io.Writer) error{}
	for name, text := range texts {
		files[name] = writer(text)
	}
	return files
}

func writer(text []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	}
}
