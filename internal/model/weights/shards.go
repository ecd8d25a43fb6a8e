package weights

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/heed/heed/internal/files"
)

// Single is the name of a model's weights when they are not sharded.
const Single = "model.safetensors"

const indexFile = Single + ".index.json"

// Shards lists the paths of the files that hold a model folder's weights.
func Shards(dir string) ([]string, error) {
	single, path := filepath.Join(dir, Single), filepath.Join(dir, indexFile)
	if _, err := os.Stat(single); err == nil {
		return []string{single}, nil
	}
	var index struct {
		WeightMap map[string]string `json:"weight_map"`
	}
	if err := files.ReadJSON(path, &index); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has neither %s nor %s; heed reads only whole models in safetensors, "+
			"which transformers' save_pretrained writes", dir, Single, indexFile)
	} else if err != nil {
		return nil, fmt.Errorf("not a valid index of shards: %w", err)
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
