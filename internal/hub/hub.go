// Package hub turns a model's name into a folder on this machine, and fetches the files of data sets.
//
// The name is a folder already, or a repository on the Hugging Face Hub. A repository is kept in
// the cache that transformers and huggingface_hub use, in their layout, so neither side downloads
// what the other has. Only the files that heed reads are fetched: the configuration, the tokenizer
// and the safetensors weights. A PEFT adapter's repository is fetched likewise, without its base.
//
// HF_HOME, HF_HUB_CACHE, HF_TOKEN, HF_ENDPOINT and HF_HUB_OFFLINE mean what they mean there.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/heed/heed/internal/hub/download"
)

// Options say which version of a repository to fetch, and how much of it.
type Options struct {
	Revision  string       // a branch, a tag, refs/pr/N or a full commit; empty means main
	NoWeights bool         // fetch only the configuration and the tokenizer
	Notify    func(string) // told of downloads, retries and falling back on the cache; may be nil
}

// Resolve returns the folder that holds the model, and the commit that the revision stood for.
// A name that is a folder is returned as it is, with no commit.
//
// When the cache has the model, Resolve asks the hub once whether the revision has moved (never for
// a commit), and uses the cache if it gets no answer within a few seconds. A model, revision or
// file that does not exist gives an error that matches [fs.ErrNotExist].
func Resolve(ctx context.Context, name string, o Options) (dir, commit string, err error) {
	return resolve(ctx, name, o, download.NewClient(serialized(o.Notify)), shortWait)
}

const shortWait = 5 * time.Second

// resolve waits for the hub no longer than shortWait when the cache could answer instead.
func resolve(ctx context.Context, name string, o Options, client download.Client, shortWait time.Duration) (dir, commit string, err error) {
	info, err := os.Stat(name)
	switch {
	case err == nil && info.IsDir():
		return name, "", nil
	case err == nil:
		return "", "", notExist("the model %q is a file: name the folder that holds config.json and the weights", name)
	case !isRepoName(name) && errors.Is(err, fs.ErrNotExist):
		return "", "", notExist("the model %q is not a folder, and not a hub name such as HuggingFaceTB/SmolLM2-135M-Instruct: check the path", name)
	case !isRepoName(name):
		return "", "", fmt.Errorf("reading the model's folder: %w", err)
	}
	r, err := newRepo(models, name, o, client)
	if err != nil {
		return "", "", err
	}
	s, err := r.resolve(ctx, shortWait)
	if err == nil {
		return s.dir(), s.commit, nil
	}
	if owner, rest, ok := strings.Cut(name, "/"); ok {
		if info, _ := os.Stat(owner); info != nil && info.IsDir() { // most likely a mistyped path, such as run/checkpoint-7
			err = notExist("the folder %s has no %s: check the path. As a name on the hub: %v", owner, rest, err)
		}
	}
	return "", "", cmp.Or(ctx.Err(), err)
}

// The kinds of repository, as the cache names them.
const (
	models   = "models"
	datasets = "datasets"
)

// A repo is one request for a repository on the hub.
type repo struct {
	kind, name, revision string
	weights              bool
	settings             Settings
	client               download.Client
}

func newRepo(kind, name string, o Options, client download.Client) (*repo, error) {
	revision := cmp.Or(o.Revision, "main")
	if !isPlainPath(revision) {
		return nil, notExist("the revision %q is not the name of a branch, tag or commit", revision)
	}
	settings, err := ReadSettings()
	client.Token = settings.Token
	return &repo{kind, name, revision, !o.NoWeights, settings, client}, err
}

func (r *repo) cache() cache { return newCache(r.settings.Cache, r.kind, r.name) }

func (r *repo) endpoint() string { return strings.TrimSuffix(r.settings.Endpoint.String(), "/") }

// page is the repository's path on the hub.
func (r *repo) page() string {
	if r.kind == datasets {
		return "/datasets/" + r.name
	}
	return "/" + r.name
}

// record notes which commit the revision stands for, which is what an offline run follows.
func (r *repo) record(s snapshot) {
	if s.at(r.revision).commit == s.commit {
		return
	}
	if err := s.setRef(r.revision, s.commit); err != nil {
		r.client.Notify(fmt.Sprintf("could not record revision %s of %s for use offline: %v", r.revision, r.name, err))
	}
}

// resolve decides between the cache and the hub.
func (r *repo) resolve(ctx context.Context, shortWait time.Duration) (snapshot, error) {
	cache := r.cache()
	cached := cache.at(r.revision)
	lacks := cached.lacks(r.weights)
	usable := lacks == ""
	switch {
	case r.settings.Offline && !usable:
		return snapshot{}, notExist("%q is not a folder, HF_HUB_OFFLINE is set, and the cache %s has no %s for it at revision %q: check the name, or run once with HF_HUB_OFFLINE unset",
			r.name, r.settings.Cache, lacks, r.revision)
	case r.settings.Offline:
		r.noteUnchecked(cached)
		return cached, nil
	case usable && isCommit(r.revision) && len(cached.unchecked()) == 0:
		return cached, nil
	}

	asker := r.client
	if usable {
		asker.Attempts, asker.Stall = 1, shortWait
	}
	_, commit, err := r.describe(ctx, asker, r.revision, configFile)
	marker := configFile
	if isAbsent(err) {
		if _, found, failed := r.describe(ctx, asker, r.revision, adapterConfigFile); failed == nil {
			commit, marker, err = found, adapterConfigFile, nil
		}
	}
	if err != nil {
		if !usable || ctx.Err() != nil {
			return snapshot{}, r.explain(err, configFile)
		}
		r.client.Notify(fmt.Sprintf("could not check %s with %s (%v): using the cached commit %s", r.name, r.settings.Server(), err, cached.commit))
		r.noteUnchecked(cached)
		return cached, nil
	}

	current := cache.at(commit)
	if err := r.fill(ctx, current, marker); err != nil {
		return snapshot{}, err
	}
	// The ref moves last, and never away from the only weights.
	if losesWeights := cached.lacks(true) == "" && current.lacks(true) != ""; !losesWeights {
		r.record(current)
	}
	return current, nil
}

// noteUnchecked says so when the snapshot may lack a file that would change how text is tokenized.
func (r *repo) noteUnchecked(s snapshot) {
	if files := s.unchecked(); len(files) > 0 {
		r.client.Notify(fmt.Sprintf("the cache has no %s for %s, and can't tell whether the hub has: going on without", strings.Join(files, " or "), r.name))
	}
}

var (
	repoName   = regexp.MustCompile(`^(\w[\w.-]*/)?\w[\w.-]*$`)
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// isRepoName refuses "--" as the hub does: in the cache it stands for the slash.
func isRepoName(name string) bool {
	return repoName.MatchString(name) && !strings.Contains(name, "--") && !strings.Contains(name, "..")
}

func isCommit(revision string) bool { return commitHash.MatchString(revision) }

// serialized lets parallel downloads share a callback that expects one call at a time.
func serialized(notify func(string)) func(string) {
	if notify == nil {
		return nil
	}
	var mu sync.Mutex
	return func(message string) {
		mu.Lock()
		defer mu.Unlock()
		notify(message)
	}
}
