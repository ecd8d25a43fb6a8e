package corpus_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heed/heed/data/corpus"
)

// A fakeHub serves the data set org/rows. Its last commit is main.
type fakeHub struct {
	*httptest.Server
	home string

	mu      sync.Mutex
	commits []map[string]string
	fetched []string
}

func newHub(t *testing.T, files map[string]string) *fakeHub {
	h := &fakeHub{home: t.TempDir(), commits: []map[string]string{files}}
	h.Server = httptest.NewServer(h)
	t.Cleanup(h.Close)
	for name, value := range map[string]string{
		"HF_ENDPOINT": h.URL, "HF_HUB_CACHE": filepath.Join(h.home, "a", "b",
			"hub"), "HF_TOKEN": "hf_madeUp", "HF_HUB_OFFLINE": "", "TRANSFORMERS_OFFLINE": "",
	} {
		t.Setenv(name, value)
	}
	return h
}

func (h *fakeHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, files := range h.commits {
		commit := fmt.Sprintf("%040x", i)
		revision, listing := strings.CutPrefix(r.URL.Path, "/api/datasets/org/rows/revision/")
		name, fetching := strings.CutPrefix(r.URL.Path, "/datasets/org/rows/resolve/"+commit+"/")
		switch {
		case listing && (revision == commit || revision == "main" && i == len(h.commits)-1):
			var siblings []object
			for name := range files {
				siblings = append(siblings, object{"rfilename": name})
			}
			json.NewEncoder(w).Encode(object{"sha": commit, "siblings": siblings})
			return
		case fetching:
			if r.Method == http.MethodGet {
				h.fetched = append(h.fetched, name)
			}
			w.Header().Set("X-Repo-Commit", commit)
			w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(files[name]))))
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(files[name]))
			return
		}
	}
	w.WriteHeader(http.StatusUnauthorized)
}

func (h *fakeHub) push(files map[string]string) (fetched []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.commits = append(h.commits, files)
	return slices.Sorted(slices.Values(h.fetched))
}

func TestAHubDataSetIsFetchedBySplitPinnedAndKeptForUseOffline(t *testing.T) {
	files := selfNamed("main/a.jsonl main/b.jsonl main/held.jsonl other/train.jsonl")
	files["README.md"] = "---\nconfigs:\n- config_name: other\n  data_dir: other\n- config_name: default\n  data_files:\n" +
		"  - {split: train, path: 'main/?.jsonl'}\n  - {split: test, path: main/held*}\n---\n"
	h := newHub(t, files)
	const train = "main/a.jsonl main/b.jsonl"
	want := func(want string, split corpus.Split, settings ...string) {
		t.Helper()
		wantNotices(t, []string{"<" + prompts(t, newJob(t, nil, settings...), split) + ">"}, want)
	}
	job := newJob(t, nil, "dataset_name=org/rows")
	check(t, pin(t.Context(), job, nil))
	if fetched := h.push(selfNamed("new.jsonl")); strings.Join(fetched, " ") != "README.md "+train {
		t.Errorf("fetched %q", fetched)
	}
	pinned := "dataset_name=" + reloaded(t, job).Dataset
	want("<"+train+">", corpus.Training, pinned)
	want("<other/train.jsonl>", corpus.Training, pinned, "dataset_config=other")
	want("<main/b.jsonl>", corpus.Training, pinned+"/main/b*")
	want("<new.jsonl>", corpus.Training, "dataset_name=org/rows")
	want("shows no such data set", corpus.Training, "dataset_name=org/typo")

	h.Close()
	want("<new.jsonl>", corpus.Training, "dataset_name=org/rows")
	t.Setenv("HF_HUB_OFFLINE", "1")
	want("<"+train+">", corpus.Training, pinned)
	want("the cache "+filepath.Join(h.home, "a/b/hub")+" has no main/held.jsonl", corpus.Validation, pinned)
}

func TestAHubDataSetCannotWriteOutsideItsFolder(t *testing.T) {
	for _, name := range []string{"../../../../train.jsonl", "a/../../../../../train.jsonl", "/train.jsonl", `..\train.jsonl`,
		"\x1b[2Jtrain.jsonl"} {
		h := newHub(t, selfNamed("good.jsonl "+name))
		wantNotices(t, []string{prompts(t, newJob(t, nil, "dataset_name=org/rows"), corpus.Training)}, "not a file inside the repository")
		filepath.WalkDir(h.home, func(path string, entry fs.DirEntry, _ error) error {
			if !entry.IsDir() {
				t.Errorf("%q: wrote %s", name, path)
			}
			return nil
		})
	}
}
