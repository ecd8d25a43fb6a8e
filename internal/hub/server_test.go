package hub

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heed/heed/internal/hub/download"
)

const (
	model     = "org/model"
	testToken = "hf_madeUpForTests"
)

// A fakeHub behaves as the public hub does: small files are redirected within the host, and
// weights to a second server.
type fakeHub struct {
	t        *testing.T
	server   *httptest.Server
	storage  *httptest.Server
	cacheDir string

	mu       sync.Mutex
	commits  map[string]map[string]string
	refs     map[string]string
	override http.HandlerFunc
	public   bool // it needs no token, but still rejects a wrong one
	requests []string
}

// newHub serves an empty hub, and points the environment at it and at an empty cache.
func newHub(t *testing.T) *fakeHub {
	h := &fakeHub{t: t, commits: map[string]map[string]string{}, refs: map[string]string{}, cacheDir: filepath.Join(t.TempDir(), "hub")}
	h.server = httptest.NewServer(http.HandlerFunc(h.serve))
	h.storage = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token reached the storage server")
		}
		fmt.Fprint(w, r.URL.Query().Get("content"))
	}))
	t.Cleanup(h.server.Close)
	t.Cleanup(h.storage.Close)
	for name, value := range map[string]string{
		"HF_ENDPOINT": h.server.URL + "/", "HF_HUB_CACHE": h.cacheDir, "HF_TOKEN": testToken, "HF_HUB_OFFLINE": "",
		"TRANSFORMERS_OFFLINE": "",
		"HF_HOME":              t.TempDir(), "HF_TOKEN_PATH": "", noTokenEnv: "", "HF_HUB_ETAG_TIMEOUT": "", "HF_HUB_DOWNLOAD_TIMEOUT": "",
	} {
		t.Setenv(name, value)
	}
	return h
}

// push points ref at a new commit: a small model with some files changed, or removed if "".
func (h *fakeHub) push(ref string, changes map[string]string) (commit string) {
	files := map[string]string{
		configFile: "config", tokenizerFile: "tokenizer", "tokenizer_config.json": "template", weightsFile: "weights",
		"pytorch_model.bin": "pickle", "README.md": "card",
	}
	maps.Copy(files, changes)
	h.mu.Lock()
	defer h.mu.Unlock()
	commit = fmt.Sprintf("%040x", len(h.commits)+1)
	h.commits[commit], h.refs[ref] = files, commit
	return commit
}

func (h *fakeHub) answer(handler http.HandlerFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.override = handler
}

func refuse(status int, reason string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Error-Code", reason)
		w.WriteHeader(status)
	}
}

func (h *fakeHub) serve(w http.ResponseWriter, r *http.Request) {
	rest, known := strings.CutPrefix(r.URL.EscapedPath(), "/"+model+"/resolve/")
	revision, file, _ := strings.Cut(rest, "/")
	revision = strings.ReplaceAll(revision, "%2F", "/")
	h.mu.Lock()
	commit := cmp.Or(h.refs[revision], revision)
	files, override := h.commits[commit], h.override
	if r.URL.RawQuery == "" {
		h.requests = append(h.requests, r.Method+" "+file)
	}
	h.mu.Unlock()
	content, token := files[file], r.Header.Get("Authorization")
	switch {
	case override != nil:
		override(w, r)
	case token != "" && token != "Bearer "+testToken:
		w.Header().Set("X-Error-Message", "Invalid credentials in Authorization header")
		refuse(401, "")(w, r)
	case !known || token == "" && !h.public:
		refuse(401, "")(w, r)
	case files == nil:
		refuse(404, "RevisionNotFound")(w, r)
	case content == "":
		refuse(404, "EntryNotFound")(w, r)
	case strings.HasSuffix(file, ".safetensors"):
		w.Header().Set("X-Repo-Commit", commit)
		w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(content))))
		w.Header().Set("X-Linked-Size", fmt.Sprint(len(content)))
		http.Redirect(w, r, h.storage.URL+"?content="+content, http.StatusFound)
	case r.URL.RawQuery == "":
		w.Header().Set("X-Repo-Commit", commit)
		http.Redirect(w, r, r.URL.EscapedPath()+"?cached", http.StatusTemporaryRedirect)
	default:
		w.Header().Set("ETag", fmt.Sprintf(`W/"%x"`, sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content))))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	}
}

// A result is what one call of resolve returned, asked and said.
type result struct {
	dir, commit string
	err         error
	requests    []string
	notices     string
}

func (h *fakeHub) resolveWithin(shortWait time.Duration, name string, o Options) (r result) {
	client := download.NewClient(serialized(func(notice string) { r.notices += notice + "\n" }))
	client.Backoff, client.Trusted = time.Millisecond, []string{h.server.URL}
	r.dir, r.commit, r.err = resolve(h.t.Context(), name, o, client, shortWait)
	if strings.Contains(fmt.Sprint(r.err, r.notices), testToken) {
		h.t.Errorf("the token was shown: %v %s", r.err, r.notices)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	r.requests, h.requests = h.requests, nil
	return r
}

func (h *fakeHub) resolve(o Options) result { return h.resolveWithin(time.Minute, model, o) }

func (h *fakeHub) mustResolve(o Options) result {
	h.t.Helper()
	r := h.resolve(o)
	if r.err != nil {
		h.t.Fatal(r.err)
	}
	return r
}

// files reads the resolved folder.
func (r result) files() map[string]string {
	files := map[string]string{}
	entries, _ := os.ReadDir(r.dir)
	for _, entry := range entries {
		content, _ := os.ReadFile(filepath.Join(r.dir, entry.Name()))
		files[entry.Name()] = string(content)
	}
	return files
}
