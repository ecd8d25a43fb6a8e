package model

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nlpodyssey/safetensors"

	"github.com/heed/heed/internal/device"
)

const (
	weightsFile = "model.safetensors"
	indexFile   = "model.safetensors.index.json"
)

// Source is a model folder whose weights have been checked against its configuration, but not yet loaded.
type Source struct {
	Config Config

	dir    string
	shards []string          // paths
	files  map[string][]byte // what a checkpoint carries over, by name
}

// Open checks a Hugging Face model folder, reading only the headers of its weights.
func Open(dir string) (*Source, error) {
	config, err := ReadConfig(dir)
	if err != nil {
		return nil, err
	}
	s := &Source{Config: config, dir: dir, files: map[string][]byte{}}
	if s.shards, err = findShards(dir); err != nil {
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
	s.files["config.json"], err = exportConfig(s.files["config.json"], s.Config)
	return s, err
}

func findShards(dir string) ([]string, error) {
	single, path := filepath.Join(dir, weightsFile), filepath.Join(dir, indexFile)
	if _, err := os.Stat(single); err == nil {
		return []string{single}, nil
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has neither %s nor %s; heed reads only whole models in safetensors, which transformers' save_pretrained writes", dir, weightsFile, indexFile)
	} else if err != nil {
		return nil, err
	}
	var index struct {
		WeightMap map[string]string `json:"weight_map"`
	}
	if err := json.Unmarshal(withoutBOM(text), &index); err != nil {
		return nil, fmt.Errorf("%s: not a valid index of shards: %w", path, err)
	}
	var shards []string
	for _, name := range slices.Compact(slices.Sorted(maps.Values(index.WeightMap))) {
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%s: shard %q lies outside the model's folder", path, name)
		}
		shards = append(shards, filepath.Join(dir, name))
	}
	return shards, nil
}

type storedTensors = map[string]safetensors.TensorView

// withTensors maps the shards into memory while use runs.
func (s *Source) withTensors(use func(storedTensors) error) error {
	stored := storedTensors{}
	for _, path := range s.shards {
		file, err := mapFile(path)
		if err != nil {
			return err
		}
		defer file.close()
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
		if dims := dimsOf(view); !slices.Equal(dims, w.dims) {
			return fmt.Errorf("%s: %s has shape %v, but config.json calls for %v", s.dir, w.name, dims, w.dims)
		}
		if err := checkDType(view); err != nil {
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

// Load puts the weights on a device, in float32.
func (s *Source) Load(ctx context.Context, d *device.Device, o Options) (_ *Model, err error) {
	defer device.Recover(&err)
	m := newModel(d, s.Config, o)
	m.Weights = Tensors{}
	return m, s.withTensors(func(stored storedTensors) error {
		for w := range s.Config.eachWeight {
			if err := ctx.Err(); err != nil {
				return err
			}
			m.Weights[w.name] = upload(d, stored[w.name])
		}
		return nil
	})
}

// Fingerprint is a hash of the configuration and the weights.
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
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

// Export gives the writer of each file of a Hugging Face folder, tokenizer aside, for m, which descends from this source.
func (s *Source) Export(m *Model) map[string]func(io.Writer) error {
	files := map[string]func(io.Writer) error{
		weightsFile: func(w io.Writer) error { return m.Weights.Write(m.device, w) },
	}
	for name, text := range s.files {
		files[name] = func(w io.Writer) error {
			_, err := w.Write(text)
			return err
		}
	}
	return files
}
