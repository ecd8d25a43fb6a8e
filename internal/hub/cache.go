package hub

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

const (
	configFile    = "config.json"
	tokenizerFile = "tokenizer.json"
	weightsFile   = "model.safetensors"
	settingsFile  = "heed.yaml"           // in which an export says how it is prompted
	tasksFile     = "training_tasks.json" // which an export may keep for guidance
	indexFile     = "model.safetensors.index.json"

	adapterConfigFile  = "adapter_config.json"
	adapterWeightsFile = "adapter_model.safetensors"
)

// optionalFiles are fetched if the repository has them.
func optionalFiles() []string {
	return []string{"tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja", "generation_config.json",
		settingsFile, tasksFile}
}

// A cache is one repository's part of the Hugging Face cache. A data set's starts with datasets-- instead:
//
//	models--ORG--NAME/blobs/DIGEST            a file's content
//	models--ORG--NAME/snapshots/COMMIT/FILE   a link to its blob
//	models--ORG--NAME/refs/REVISION           the commit that a branch or tag was last seen at
//	models--ORG--NAME/.no_exist/COMMIT/FILE   the commit is known not to have this file
//	.locks/models--ORG--NAME/DIGEST.lock      held while a blob is written
type cache struct{ root, locks string }

func newCache(dir, kind, repo string) cache {
	folder := kind + "--" + strings.ReplaceAll(repo, "/", "--")
	return cache{root: filepath.Join(dir, folder), locks: filepath.Join(dir, ".locks", folder)}
}

func (c cache) blob(digest string) string { return filepath.Join(c.root, "blobs", digest) }
func (c cache) lock(digest string) string { return filepath.Join(c.locks, digest+".lock") }
func (c cache) ref(revision string) string {
	return filepath.Join(c.root, "refs", filepath.FromSlash(revision))
}

// at returns the snapshot that revision was last seen at. It is empty if there is none.
func (c cache) at(revision string) snapshot {
	if isCommit(revision) {
		return snapshot{c, revision}
	}
	content, _ := os.ReadFile(c.ref(revision))
	if commit := strings.TrimSpace(string(content)); isCommit(commit) {
		return snapshot{c, commit}
	}
	return snapshot{}
}

func (c cache) setRef(revision, commit string) error {
	return replace(c.ref(revision), func(aside string) error {
		return os.WriteFile(aside, []byte(commit), 0o666) // huggingface_hub would keep a newline
	})
}

// A snapshot is what the cache holds of one commit.
type snapshot struct {
	cache
	commit string
}

func (s snapshot) dir() string             { return filepath.Join(s.root, "snapshots", s.commit) }
func (s snapshot) path(file string) string { return filepath.Join(s.dir(), filepath.FromSlash(file)) }
func (s snapshot) marker(file string) string {
	return filepath.Join(s.root, ".no_exist", s.commit, file)
}

// has follows the link, so a file whose blob was deleted counts as missing.
func (s snapshot) has(file string) bool {
	_, err := os.Stat(s.path(file))
	return s.commit != "" && err == nil
}

func (s snapshot) isAdapter() bool { return !s.has(configFile) && s.has(adapterConfigFile) }

// lacks names the first file that the model can't do without and the snapshot does not have.
func (s snapshot) lacks(weights bool) string {
	needed := []string{configFile, tokenizerFile}
	if s.isAdapter() {
		if needed = nil; weights {
			needed = []string{adapterWeightsFile}
		}
	} else if weights && !s.has(weightsFile) {
		shards, err := s.shards()
		if err != nil {
			shards = []string{weightsFile}
		}
		needed = append(needed, shards...)
	}
	if i := slices.IndexFunc(needed, func(file string) bool { return !s.has(file) }); i >= 0 {
		return needed[i]
	}
	return ""
}

// unchecked lists the optional files that are neither here nor known not to exist.
func (s snapshot) unchecked() []string {
	// Recent versions of huggingface_hub save a commit's list of files, and then write no markers.
	var tree struct{ Files map[string]json.RawMessage }
	if content, err := os.ReadFile(filepath.Join(s.root, "trees", s.commit+".json")); err == nil {
		json.Unmarshal(content, &tree) // a list in another format tells us nothing
	}
	optional, marker := optionalFiles(), configFile
	if s.isAdapter() {
		optional, marker = append(optional, tokenizerFile), adapterConfigFile
	}
	return slices.DeleteFunc(optional, func(file string) bool {
		_, err := os.Stat(s.marker(file))
		return s.has(file) || err == nil || tree.Files[marker] != nil && tree.Files[file] == nil
	})
}

// markAbsent only saves a request next time, so a cache that can't be written is no error.
func (s snapshot) markAbsent(file string) {
	if os.MkdirAll(filepath.Dir(s.marker(file)), 0o777) == nil {
		os.WriteFile(s.marker(file), nil, 0o666)
	}
}

// shards lists the files that the snapshot's index names.
func (s snapshot) shards() ([]string, error) {
	if !s.has(indexFile) {
		return nil, fs.ErrNotExist
	}
	path := s.path(indexFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var index struct {
		WeightMap map[string]string `json:"weight_map"`
	}
	if err := json.Unmarshal(content, &index); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	shards := slices.Compact(slices.Sorted(maps.Values(index.WeightMap)))
	if len(shards) == 0 {
		return nil, fmt.Errorf("%s: weight_map names no files", path)
	}
	for _, shard := range shards {
		if !isPlainPath(shard) || !strings.HasSuffix(shard, ".safetensors") {
			return nil, fmt.Errorf("%s: %q is not a safetensors file inside the repository", path, shard)
		}
	}
	return shards, nil
}

// link makes a blob appear in the snapshot. The link is relative, so the cache can be moved.
func (s snapshot) link(file, digest string) error {
	target, err := filepath.Rel(filepath.Dir(s.path(file)), s.blob(digest))
	if err != nil {
		return err
	}
	return replace(s.path(file), func(aside string) error {
		if os.Symlink(target, aside) == nil {
			return nil
		}
		return os.Link(s.blob(digest), aside) // some network file systems have no symbolic links
	})
}

// replace has create make a file beside path, then renames it, so that readers never see half of it.
func replace(path string, create func(aside string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	aside := path + "." + rand.Text() + ".tmp"
	defer os.Remove(aside)
	if err := create(aside); err != nil {
		return err
	}
	return os.Rename(aside, path)
}

// isPlainPath reports whether name stays inside the folder it is joined to, and is safe to print.
func isPlainPath(name string) bool {
	return fs.ValidPath(name) && name != "." && !strings.ContainsFunc(name, func(r rune) bool {
		return r == '\\' || unicode.IsControl(r)
	})
}
