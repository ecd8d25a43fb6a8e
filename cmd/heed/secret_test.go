package main

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

// Each secret in these tests has this in it.
const telltale = "t3lltale"

func TestARunFromTheHubLeavesNoSecretAndResumesWithNoNetwork(t *testing.T) {
	var down atomic.Bool
	var tracked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch given := r.Header.Get("Authorization"); {
		case down.Load():
			panic(http.ErrAbortHandler)
		case given == "Bearer mlflow-"+telltale:
			tracked.Add(1)
			http.Error(w, `{"message": "`+given+` may not write here"}`, http.StatusForbidden)
		case given != "Bearer hub-"+telltale:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			serveAsHub(w, r, golden.Model("llama"))
		}
	}))
	defer server.Close()
	root, address := t.TempDir(), strings.Replace(server.URL, "//", "//"+telltale+":"+telltale+"@", 1)
	for name, value := range map[string]string{
		"HF_ENDPOINT": address, "HF_TOKEN": "hub-" + telltale, "HF_HUB_CACHE": filepath.Join(root, "hub"), "HF_HUB_OFFLINE": "",
		"TRANSFORMERS_OFFLINE": "",
		"MLFLOW_TRACKING_URI":  address, "MLFLOW_TRACKING_TOKEN": "mlflow-" + telltale, "MLFLOW_TRACKING_USERNAME": "",
	} {
		t.Setenv(name, value)
	}
	heed := func(code int, want string, args ...string) {
		t.Helper()
		if stdout, stderr := call(t, code, args...); strings.Contains(stdout+stderr, telltale) || !strings.Contains(stderr, want) {
			t.Errorf("heed %q shows a secret, or lacks %q:\n%s%s", args, want, stdout, stderr)
		}
	}
	job := func(dir string, more ...string) []string {
		return append(tinySFT(filepath.Join(root, dir), "model_name_or_path=org/tiny", "max_steps=1", "probe.episodes=0",
			"report_to=[mlflow, tensorboard]"), more...)
	}

	heed(0, "may not write here", job("first", "hub_token=other-"+telltale)...)
	down.Store(true)
	heed(0, "step 2/2", "resume", filepath.Join(root, "first"), "max_steps=2")
	heed(0, "using the cached commit", job("second")...)

	for _, override := range []string{"dataset_name=" + address + "/rows.jsonl", "run_name=hub-" + telltale,
		"openenv.command=serve {port} --key hub-" + telltale} {
		heed(2, "holds a password or a token", job("refused", override)...)
	}
	if tracked.Load() == 0 {
		t.Error("the tracker was never asked")
	}
	filepath.WalkDir(root, func(name string, _ fs.DirEntry, _ error) error {
		if text, _ := os.ReadFile(name); strings.Contains(name+string(text), telltale) {
			t.Errorf("%s holds a secret", name)
		}
		return nil
	})
}
