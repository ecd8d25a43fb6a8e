package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heed/heed/internal/hub/download"
)

// Dataset is one commit of a data set on the hub.
type Dataset struct {
	Commit string
	Files  []string // each a path within the repository, sorted

	repo     *repo
	snapshot snapshot
}

// OpenDataset lists a data set's files, and downloads none. Like [Resolve], it falls back on the cache
// when the hub gives no answer, and does not ask about a commit that the cache has.
func OpenDataset(ctx context.Context, name string, o Options) (*Dataset, error) {
	if !isRepoName(name) {
		return nil, notExist("%q is not a hub name such as trl-lib/Capybara", name)
	}
	r, err := newRepo(datasets, name, o, newClient(o))
	if err != nil {
		return nil, err
	}
	d, err := r.openDataset(ctx, shortWait)
	return d, cmp.Or(ctx.Err(), err)
}

// A listing is what the hub says of a commit. The cache keeps it, since a snapshot alone can't tell whether it has all of a split.
type listing struct {
	Commit   string `json:"sha"`
	Siblings []struct {
		Name string `json:"rfilename"`
	} `json:"siblings"`
}

// listingFile has the version of its format in its folder's name.
func (s snapshot) listingFile() string {
	return filepath.Join(s.root, "heed-files-1", s.commit+".json")
}

func (r *repo) openDataset(ctx context.Context, shortWait time.Duration) (*Dataset, error) {
	cache := r.cache()
	saved, _ := os.ReadFile(cache.at(r.revision).listingFile())
	cached, err := r.parseListing(saved)
	switch {
	case err == nil && (r.settings.Offline || isCommit(r.revision)):
		return cached, nil
	case r.settings.Offline:
		return nil, notExist("%q is not a file or folder, HF_HUB_OFFLINE is set, "+
			"and heed has not yet listed it in the cache %s at revision %q: "+
			"check the name, or run once with HF_HUB_OFFLINE unset", r.name, r.settings.Cache, r.revision)
	}

	const largestListing = 64 << 20
	var answer []byte
	err = r.askFirst(cached != nil, shortWait, func(client download.Client) (err error) {
		answer, err = client.Get(ctx, r.name, r.endpoint()+"/api/datasets/"+r.name+"/revision/"+url.PathEscape(r.revision), largestListing)
		return err
	})
	if err != nil && cached != nil {
		r.noteCached(err, cached.Commit)
		return cached, nil
	}
	if err != nil {
		return nil, r.explain(err, fileList)
	}
	d, err := r.parseListing(answer)
	if err != nil {
		return nil, err
	}
	if isCommit(r.revision) && d.Commit != r.revision {
		return nil, fmt.Errorf("%s lists the commit %s when asked for %s", r.settings.Server(), d.Commit, r.revision)
	}
	err = replace(d.snapshot.listingFile(), func(aside string) error { return os.WriteFile(aside, answer, 0o666) })
	if err != nil && (cached == nil || cached.Commit != d.Commit) {
		return nil, r.explain(err, fileList)
	}
	r.record(d.snapshot)
	return d, nil
}

func (r *repo) parseListing(text []byte) (*Dataset, error) {
	var l listing
	if json.Unmarshal(text, &l) != nil || !isCommit(l.Commit) {
		return nil, errors.New("the answer lacks the commit and the list of files that a Hugging Face hub gives: check HF_ENDPOINT")
	}
	d := &Dataset{Commit: l.Commit, repo: r, snapshot: r.cache().at(l.Commit)}
	for _, file := range l.Siblings {
		if !isPlainPath(file.Name) {
			return nil, fmt.Errorf("the hub lists %q, which is not a file inside the repository", file.Name)
		}
		d.Files = append(d.Files, file.Name)
	}
	slices.Sort(d.Files)
	d.Files = slices.Compact(d.Files)
	return d, nil
}

// Fetch returns the paths of some of its files in the cache, and downloads those that are not there.
func (d *Dataset) Fetch(ctx context.Context, files []string) ([]string, error) {
	r, paths := d.repo, make([]string, len(files))
	for i, file := range files {
		if _, listed := slices.BinarySearch(d.Files, file); !listed {
			return nil, notExist("%s has no file %q", r.name, file)
		}
		if r.settings.Offline && !d.snapshot.has(file) {
			return nil, notExist("HF_HUB_OFFLINE is set, and the cache %s has no %s of %s: run once with HF_HUB_OFFLINE unset",
				r.settings.Cache, file, r.name)
		}
		paths[i] = d.snapshot.path(file)
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallelShards)
	for _, file := range files {
		group.Go(func() error { return r.explain(r.fetch(running, d.snapshot, file), file) })
	}
	if err := group.Wait(); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return paths, nil
}
