package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heed/heed/internal/testkit/golden"
)

// serveAsHub answers with the file of that name in a folder, as the hub would.
func serveAsHub(w http.ResponseWriter, r *http.Request, dir string) {
	text, err := os.ReadFile(filepath.Join(dir, path.Base(r.URL.Path)))
	if err != nil {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	w.Header().Set("X-Repo-Commit", strings.Repeat("a", 40))
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(text)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(text))
}

func TestAModelThatCannotRunIsRefusedBeforeItsWeightsAreDownloaded(t *testing.T) {
	inNewFolder(t)
	copyWith(t, golden.Model("llama"), "repos/phi", "config.json", `"model_type":"llama"`, `"model_type":"phi3"`)
	copyWith(t, golden.Model("llama"), "repos/unigram", "tokenizer.json", `"type":"BPE"`, `"type":"Unigram"`)
	copyWith(t, golden.Model("llama"), "repos/huge", "config.json", `"hidden_size":32`, `"hidden_size":1048576`)
	copyWith(t, "repos/huge", "repos/vast", "config.json", `"num_hidden_layers":2`, `"num_hidden_layers":1000`)
	repos := golden.Must(filepath.Abs("repos"))
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, ".safetensors") {
			asked.Add(1)
		}
		serveAsHub(w, r, filepath.Join(repos, strings.Split(r.URL.Path, "/")[2]))
	}))
	defer server.Close()
	for name, value := range map[string]string{"HF_ENDPOINT": server.URL, "HF_HUB_CACHE": t.TempDir(), "HF_HUB_OFFLINE": "",
		"TRANSFORMERS_OFFLINE": "", "HF_TOKEN": "hf_madeUpForTests", keyVariable: ""} {
		t.Setenv(name, value)
	}
	rows := golden.Path("testdata", "episodes.jsonl")
	wants := map[string]string{"org/phi": `model_type "phi3" is not supported`, "org/unigram": `"Unigram" is not supported`}
	if runtime.GOOS == "linux" { // no other system says how much memory is available
		wants["org/vast"] = "needs at least"
	}
	for name, want := range wants {
		for _, args := range [][]string{{"sft", "agent", "dataset_name=" + rows, "model_name_or_path=" + name}, {"chat", name},
			{"serve", name, "--port", "0"}, {"export", name, "-o", "a.gguf"}, {"eval", name, "--data", rows}, {"probe", name, "--data", rows}} {
			if name == "org/vast" && args[0] == "export" { // it holds one weight at a time
				continue
			}
			if _, said := call(t, 2, args...); !strings.Contains(said, want) || asked.Load() > 0 {
				t.Fatalf("heed %v asked for weights %d times, and said: %s", args, asked.Load(), said)
			}
		}
	}
	if call(t, 0, "diff", "org/phi", golden.Model("llama")); asked.Load() == 0 {
		t.Error("heed diff, which reads any family, downloaded no weights")
	}
}
