package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/heed/heed/internal/hub/download"
	"github.com/heed/heed/internal/ui"
)

const (
	parallelShards = 4
	announceSize   = 20e6 // smaller files arrive before anyone wonders
)

// fill downloads what the snapshot lacks. The small files come first, so that a repository heed
// can't use is refused before its weights are fetched. config is a model's or an adapter's.
func (r *repo) fill(ctx context.Context, s snapshot, config string) error {
	needed := []string{config}
	if config == configFile {
		needed = append(needed, tokenizerFile)
	}
	for _, file := range needed {
		if err := r.fetch(ctx, s, file); err != nil {
			return r.explain(err, file)
		}
	}
	for _, file := range s.unchecked() {
		if err := r.fetch(ctx, s, file); isAbsent(err) {
			s.markAbsent(file)
		} else if err != nil {
			return r.explain(err, file)
		}
	}
	if r.weights && s.isAdapter() {
		return r.explain(r.fetch(ctx, s, adapterWeightsFile), adapterWeightsFile)
	}
	if !r.weights || s.has(weightsFile) {
		return nil
	}
	if r.check != nil && s.lacks(true) != "" {
		if err := r.check(s.dir()); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
	}
	if !s.has(indexFile) {
		if err := r.fetch(ctx, s, weightsFile); !isAbsent(err) {
			return r.explain(err, weightsFile)
		}
		if err := r.fetch(ctx, s, indexFile); isAbsent(err) {
			return notExist("%s has no safetensors weights (%s or %s) at revision %q, and heed reads no other kind: "+
				"load it with transformers, call save_pretrained, and name that folder", r.name, weightsFile, indexFile, r.revision)
		} else if err != nil {
			return r.explain(err, indexFile)
		}
	}
	shards, err := s.shards()
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelShards)
	for _, shard := range shards {
		group.Go(func() error { return r.explain(r.fetch(ctx, s, shard), shard) })
	}
	return group.Wait()
}

// fetch puts one file in the snapshot. It asks by commit, so a branch that moves meanwhile can't
// mix two versions.
func (r *repo) fetch(ctx context.Context, s snapshot, file string) error {
	if s.has(file) {
		return nil
	}
	f, _, err := r.describe(ctx, r.client, s.commit, file)
	if err != nil {
		return err
	}
	unlock, err := r.client.Lock(ctx, s.lock(f.Digest), f.Name)
	if err != nil {
		return err
	}
	defer unlock()
	// Another commit may share the blob, or another process may just have fetched it.
	blob := s.blob(f.Digest)
	if info, err := os.Stat(blob); err != nil || info.Size() != f.Size {
		if err := os.MkdirAll(filepath.Dir(blob), 0o777); err != nil {
			return err
		}
		if f.Size >= announceSize {
			r.client.Notify(fmt.Sprintf("downloading %s (%s)", f.Name, ui.Size(f.Size)))
		}
		if err := r.client.Fetch(ctx, f, blob); err != nil {
			return err
		}
	}
	return s.link(file, f.Digest)
}

// A digest becomes a file's name in the cache, so nothing else may pass for one.
var digestPattern = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// describe asks the hub for a file's size and digest, and for the commit that revision stands for.
func (r *repo) describe(ctx context.Context, client download.Client, revision, file string) (f download.File, commit string, err error) {
	f.Name = r.name + "/" + file
	f.URL = r.endpoint() + r.page() + "/resolve/" + url.PathEscape(revision) + "/" + (&url.URL{Path: file}).EscapedPath()
	resp, err := client.Head(ctx, f.Name, f.URL)
	if err != nil {
		return f, "", err
	}
	// For a file kept on another host the answer is a redirect, whose own ETag and length are no use.
	etag, size := header(resp, "X-Linked-Etag"), header(resp, "X-Linked-Size")
	if resp.StatusCode == http.StatusOK {
		etag, size = cmp.Or(etag, resp.Header.Get("ETag")), cmp.Or(size, resp.Header.Get("Content-Length"))
	}
	f.Digest = strings.Trim(strings.TrimPrefix(etag, "W/"), `"`)
	f.Size, err = strconv.ParseInt(size, 10, 64)
	commit = header(resp, "X-Repo-Commit")
	if err != nil || f.Size < 0 || !digestPattern.MatchString(f.Digest) || !isCommit(commit) {
		return f, "", errors.New("the answer lacks the commit, checksum or size that a Hugging Face hub gives")
	}
	return f, commit, nil
}

// header looks in a response, then in the redirects that led to it.
func header(resp *http.Response, name string) string {
	for ; resp != nil; resp = resp.Request.Response {
		if value := resp.Header.Get(name); value != "" {
			return value
		}
	}
	return ""
}
