package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func wantError(t *testing.T, err error, notExist bool, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) || errors.Is(err, fs.ErrNotExist) != notExist {
		t.Errorf("error = %v\nwant one with %q, matching fs.ErrNotExist: %v", err, phrase, notExist)
	}
}

func sharded(names ...string) map[string]string {
	files, entries := map[string]string{weightsFile: ""}, []string{}
	for i, name := range names {
		files[name] = fmt.Sprint("shard", i)
		entries = append(entries, fmt.Sprintf(`"a%d": %q, "b%[1]d": %[2]q`, i, name))
	}
	files[indexFile] = `{"weight_map": {` + strings.Join(entries, ",") + `}}`
	return files
}

func TestFoldersAndMistypedPathsNeedNoHub(t *testing.T) {
	h, dir := newHub(t), t.TempDir()
	if r := h.resolveWithin(0, dir, Options{}); r.dir != dir || r.commit != "" || r.err != nil {
		t.Errorf("got %+v", r)
	}
	for name, want := range map[string]string{dir + "/none": "not a folder", "./model": "not a folder", "a/b/c": "not a folder",
		"": "not a folder", "hub.go": "is a file"} {
		r := h.resolveWithin(0, name, Options{})
		wantError(t, r.err, true, want)
		if len(r.requests) > 0 {
			t.Errorf("%q: asked %q", name, r.requests)
		}
	}
}

func TestAMissingFolderThatCouldBeAHubNameIsSaidToBeMissing(t *testing.T) {
	h := newHub(t)
	t.Chdir(t.TempDir())
	if err := os.Mkdir("run", 0o777); err != nil {
		t.Fatal(err)
	}
	wantError(t, h.resolveWithin(0, "run/checkpoint-7", Options{}).err, true, "the folder run has no checkpoint-7")
}

func TestOnlyNeededFilesAreFetchedIntoTheSharedLayout(t *testing.T) {
	h := newHub(t)
	commit := h.push("main", map[string]string{"chat_template.jinja": "jinja"})
	r := h.mustResolve(Options{})
	root := filepath.Join(h.cacheDir, "models--org--model")
	want := map[string]string{configFile: "config", tokenizerFile: "tokenizer", "tokenizer_config.json": "template",
		"chat_template.jinja": "jinja", weightsFile: "weights"}
	if r.commit != commit || r.dir != filepath.Join(root, "snapshots", commit) || !maps.Equal(r.files(), want) {
		t.Errorf("got %+v with %v", r, r.files())
	}
	ref, _ := os.ReadFile(filepath.Join(root, "refs", "main"))
	link, _ := os.Readlink(filepath.Join(r.dir, configFile))
	if string(ref) != commit || filepath.Dir(link) != "../../blobs" {
		t.Errorf("ref %q, link %q", ref, link)
	}
}

func TestWarmCacheCostsOneRequestAndNoneForACommit(t *testing.T) {
	for name, files := range map[string]map[string]string{"single": nil, "sharded": sharded("1.safetensors", "2.safetensors")} {
		h := newHub(t)
		commit := h.push("main", files)
		h.mustResolve(Options{})
		for revision, want := range map[string]int{"main": 1, commit: 0} {
			if r := h.mustResolve(Options{Revision: revision}); len(r.requests) != want || r.notices != "" {
				t.Errorf("%s at %s: asked %q, said %q", name, revision, r.requests, r.notices)
			}
		}
	}
}

func TestRevisionsAreKeptApartOnlineAndOffline(t *testing.T) {
	h := newHub(t)
	revisions := []string{"main", "v1.0", "refs/pr/7"}
	for _, revision := range revisions {
		h.push(revision, map[string]string{configFile: revision})
	}
	for _, offline := range []string{"", "1"} {
		t.Setenv("HF_HUB_OFFLINE", offline)
		for _, revision := range revisions {
			if r := h.mustResolve(Options{Revision: revision}); r.files()[configFile] != revision || offline != "" && len(r.requests) > 0 {
				t.Errorf("%s, offline %q: %v after %q", revision, offline, r.files(), r.requests)
			}
		}
	}
}

func TestMovedBranchIsFollowedAndSharesBlobs(t *testing.T) {
	h := newHub(t)
	h.push("main", nil)
	h.mustResolve(Options{})
	commit := h.push("main", map[string]string{configFile: "new"})
	r := h.mustResolve(Options{})
	if r.commit != commit || r.files()[configFile] != "new" || r.files()[weightsFile] != "weights" ||
		slices.Contains(r.requests, "GET "+weightsFile) {
		t.Errorf("got %+v with %v", r, r.files())
	}
}

func TestPartlyFilledCacheIsCompletedOnlineAndRefusedOffline(t *testing.T) {
	h := newHub(t)
	h.push("main", sharded("1.safetensors", "2.safetensors"))
	completes := func(lacking string) result {
		t.Helper()
		t.Setenv("HF_HUB_OFFLINE", "1")
		h.mustResolve(Options{NoWeights: true})
		wantError(t, h.resolve(Options{}).err, true, lacking)
		t.Setenv("HF_HUB_OFFLINE", "")
		r := h.mustResolve(Options{})
		if files := r.files(); files["1.safetensors"] != "shard0" || files["2.safetensors"] != "shard1" {
			t.Errorf("completed to %v", files)
		}
		return r
	}
	if files := h.mustResolve(Options{NoWeights: true}).files(); len(files) != 3 {
		t.Errorf("NoWeights fetched %v", files)
	}
	r := completes(weightsFile)
	blob, _ := filepath.EvalSymlinks(filepath.Join(r.dir, "2.safetensors"))
	os.Remove(blob)
	completes("2.safetensors")
}

func TestTemplateThatAnotherClientLeftOutIsFetchedOrMentioned(t *testing.T) {
	h := newHub(t)
	o := Options{Revision: h.push("main", map[string]string{"chat_template.jinja": "jinja"})}
	os.Remove(filepath.Join(h.mustResolve(o).dir, "chat_template.jinja"))
	t.Setenv("HF_HUB_OFFLINE", "1")
	if r := h.mustResolve(o); !strings.Contains(r.notices, "chat_template.jinja") {
		t.Errorf("offline, said %q", r.notices)
	}
	t.Setenv("HF_HUB_OFFLINE", "")
	if files := h.mustResolve(o).files(); files["chat_template.jinja"] != "jinja" {
		t.Errorf("online, got %v", files)
	}
}

func TestNoWeightsLeavesTheOfflineModelWhole(t *testing.T) {
	h := newHub(t)
	old := h.push("main", nil)
	h.mustResolve(Options{})
	h.push("main", map[string]string{weightsFile: "new"})
	h.mustResolve(Options{NoWeights: true})
	t.Setenv("HF_HUB_OFFLINE", "1")
	if r := h.mustResolve(Options{}); r.commit != old {
		t.Errorf("commit %s, want %s", r.commit, old)
	}
}

func TestCacheStandsInForAHubThatFails(t *testing.T) {
	h := newHub(t)
	commit := h.push("main", nil)
	h.mustResolve(Options{})
	for name, handler := range map[string]http.HandlerFunc{
		"silent":  func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"hang-up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"busy":    refuse(503, ""),
		"portal":  refuse(200, ""),
	} {
		h.answer(handler)
		if r := h.resolveWithin(100*time.Millisecond, model, Options{}); r.commit != commit ||
			!strings.Contains(r.notices, "using the cached commit") || strings.Contains(r.notices, "trying again") {
			t.Errorf("%s: %+v", name, r)
		}
	}
}

func TestCancellingIsNotMistakenForALostNetwork(t *testing.T) {
	h := newHub(t)
	h.push("main", nil)
	h.mustResolve(Options{})
	ctx, cancel := context.WithCancel(t.Context())
	h.answer(func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
	if _, _, err := Resolve(ctx, model, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v", err)
	}
}

func TestSimultaneousCallsDownloadEachFileOnce(t *testing.T) {
	h := newHub(t)
	h.push("main", nil)
	results := make([]result, 6)
	var wg sync.WaitGroup
	for i := range results {
		wg.Go(func() { results[i] = h.resolve(Options{}) })
	}
	wg.Wait()
	downloads := 0
	for _, r := range results {
		if r.err != nil || r.files()[weightsFile] != "weights" {
			t.Errorf("got %+v", r)
		}
		downloads += strings.Count(fmt.Sprint(r.requests), "GET")
	}
	if downloads != 4 {
		t.Errorf("%d downloads of 4 files", downloads)
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	for name, c := range map[string]struct {
		files    map[string]string
		answer   http.HandlerFunc
		revision string
		notExist bool
		want     string
	}{
		"unknown or private":   {answer: refuse(401, ""), notExist: true, want: "token in HF_TOKEN"},
		"unknown to a mirror":  {answer: refuse(404, ""), notExist: true, want: "check the spelling"},
		"gated":                {answer: refuse(403, "GatedRepo"), want: "ask for access"},
		"forbidden":            {answer: refuse(403, ""), want: "refuses access"},
		"down":                 {answer: refuse(502, ""), want: "check the network"},
		"unknown revision":     {revision: "v9", notExist: true, want: "model_revision"},
		"a path as a revision": {revision: "../x", notExist: true, want: "not the name of a branch"},
		"no safetensors":       {files: map[string]string{weightsFile: ""}, notExist: true, want: "save_pretrained"},
		"no tokenizer":         {files: map[string]string{tokenizerFile: ""}, notExist: true, want: "has no tokenizer.json"},
		"an empty index":       {files: sharded(), want: "names no files"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub(t)
			h.push("main", c.files)
			h.answer(c.answer)
			wantError(t, h.resolve(Options{Revision: c.revision}).err, c.notExist, c.want)
		})
	}
}

func TestNamesFromTheServerStayInsideTheCache(t *testing.T) {
	h := newHub(t)
	outside := filepath.Dir(h.cacheDir)
	for _, shard := range []string{"../../../../out.safetensors", outside + "/out.safetensors"} {
		h.push("main", sharded(shard))
		wantError(t, h.resolve(Options{}).err, false, "inside the repository")
	}
	for _, name := range []string{"ETag", "X-Repo-Commit"} {
		h.answer(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("ETag", strings.Repeat("a", 40))
			w.Header().Set("X-Repo-Commit", strings.Repeat("a", 40))
			w.Header().Set("Content-Length", "1")
			w.Header().Set(name, "../../../out")
		})
		wantError(t, h.resolve(Options{}).err, false, "lacks the commit, checksum or size")
	}
	if entries, _ := os.ReadDir(outside); len(entries) != 1 {
		t.Errorf("beside the cache: %v", entries)
	}
}

func TestAnAdapterIsFetchedWithoutItsBaseAndWorksOffline(t *testing.T) {
	h := newHub(t)
	h.push("main", map[string]string{
		configFile: "", tokenizerFile: "", "tokenizer_config.json": "", weightsFile: "", adapterConfigFile: "lora",
		adapterWeightsFile: "deltas",
	})
	if files := h.mustResolve(Options{NoWeights: true}).files(); len(files) != 1 {
		t.Errorf("without weights: %q", files)
	}
	h.mustResolve(Options{})
	t.Setenv("HF_HUB_OFFLINE", "1")
	if r := h.mustResolve(Options{}); r.files()[adapterWeightsFile] != "deltas" || r.notices != "" {
		t.Errorf("offline: %q, with the notices %q", r.files(), r.notices)
	}
}
