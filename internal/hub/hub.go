// Package hub turns a model's name into a folder on this machine, and fetches the files of data sets.
//
// The name is a folder already, or a repository on the Hugging Face Hub. A repository is kept in
// the cache that transformers and huggingface_hub use, in their layout, so neither side downloads
// what the other has. Only the files that heed reads are fetched: the configuration, the tokenizer
// and the safetensors weights. A PEFT adapter's repository is fetched likewise, without its base.
//
// [Resolve] finds a model and [OpenDataset] a data set. Both ask the hub which commit a revision stands for, and then fetch by
// that commit whatever the cache lacks. [ReadSettings] reads HF_HOME, HF_TOKEN and the other variables as huggingface_hub does,
// and package download does the transfers.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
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

	// Check is given the folder with the small files, before any weights are downloaded, and may refuse the model. It may be nil.
	Check func(dir string) error
}

// Resolve returns the folder that holds the model, and the commit that the revision stood for.
// A name that is a folder is returned as it is, with no commit.
//
// When the cache has the model, Resolve asks the hub once whether the revision has moved (never for
// a commit), and uses the cache if it gets no answer within a few seconds. A model, revision or
// file that does not exist gives an error that matches [fs.ErrNotExist].
func Resolve(ctx context.Context, name string, o Options) (dir, commit string, err error) {
	return resolve(ctx, name, o, newClient(o), shortWait)
}

const shortWait = 5 * time.Second

func newClient(o Options) download.Client {
	client := download.NewClient(serialized(o.Notify))
	client.Trusted = []string{"https://huggingface.co", "https://hf.co"} // mirrors redirect there for what they lack
	return client
}

// resolve waits for the hub no longer than shortWait when the cache could answer instead.
func resolve(ctx context.Context, name string, o Options, client download.Client, shortWait time.Duration) (dir, commit string, err error) {
	info, err := os.Stat(name)
	switch {
	case err == nil && info.IsDir():
		return name, "", nil
	case err == nil:
		return "", "", notExist("the model %q is a file: name the folder that holds config.json and the weights", name)
	case !isRepoName(name) && errors.Is(err, fs.ErrNotExist):
		return "", "", notExist("the model %q is not a folder, and not a hub name such as HuggingFaceTB/SmolLM2-135M-Instruct: "+
			"check the path", name)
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
	check                func(dir string) error
	settings             Settings
	client               download.Client
	tokenRejected        bool // so the client goes without
}

func newRepo(kind, name string, o Options, client download.Client) (*repo, error) {
	revision := cmp.Or(o.Revision, "main")
	if !isPlainPath(revision) {
		return nil, notExist("the revision %q is not the name of a branch, tag or commit", revision)
	}
	settings, err := ReadSettings()
	client.Token = settings.Token
	client.Timeout, client.Stall = cmp.Or(settings.askTimeout, client.Timeout), cmp.Or(settings.downloadTimeout, client.Stall)
	return &repo{kind: kind, name: name, revision: revision, weights: !o.NoWeights, check: o.Check, settings: settings, client: client}, err
}

// askFirst makes the first request for the repository. If the cache can answer instead, it tries once and waits only briefly.
// A token that the hub rejects is dropped, since a public repository needs none.
func (r *repo) askFirst(cached bool, shortWait time.Duration, ask func(download.Client) error) error {
	client := r.client
	if cached {
		client.Attempts, client.Timeout = 1, cmp.Or(r.settings.askTimeout, shortWait)
	}
	if err := ask(client); !r.rejectsToken(err) {
		return err
	}
	r.client.Notify(r.renewToken() + "; going on without a token")
	r.tokenRejected, r.client.Token, client.Token = true, "", ""
	return ask(client)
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
		return snapshot{}, notExist("%q is not a folder, HF_HUB_OFFLINE is set, and the cache %s has no %s for it at revision %q: "+
			"check the name, or run once with HF_HUB_OFFLINE unset", r.name, r.settings.Cache, lacks, r.revision)
	case r.settings.Offline:
		r.noteUnchecked(cached)
		return cached, nil
	case usable && isCommit(r.revision) && len(cached.unchecked()) == 0:
		return cached, nil
	}

	var commit string
	marker := configFile
	err := r.askFirst(usable, shortWait, func(client download.Client) (err error) {
		if _, commit, err = r.describe(ctx, client, r.revision, configFile); isAbsent(err) {
			if _, found, failed := r.describe(ctx, client, r.revision, adapterConfigFile); failed == nil {
				commit, marker, err = found, adapterConfigFile, nil
			}
		}
		return err
	})
	if err != nil {
		if !usable || ctx.Err() != nil {
			return snapshot{}, r.explain(err, configFile)
		}
		r.noteCached(err, cached.commit)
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

// noteCached says why the hub's answer was not waited for.
func (r *repo) noteCached(cause error, commit string) {
	r.client.Notify(fmt.Sprintf("could not check %s with %s (%v): using the cached commit %s", r.name, r.settings.Server(), cause, commit))
}

// noteUnchecked says so when the snapshot may lack a file that would change how text is tokenized.
// Hardly any repository has heed's settings, and a cache that transformers filled never knows.
func (r *repo) noteUnchecked(s snapshot) {
	files := slices.DeleteFunc(s.unchecked(), func(file string) bool { return file == settingsFile || file == tasksFile })
	if len(files) > 0 {
		r.client.Notify(fmt.Sprintf("the cache has no %s for %s, and can't tell whether the hub has: going on without",
			strings.Join(files, " or "), r.name))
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
