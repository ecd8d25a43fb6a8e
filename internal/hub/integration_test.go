//go:build integration

package hub_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/hub"
)

const smol = "HuggingFaceTB/SmolLM2-135M-Instruct"

// python runs a script with huggingface_hub imported as hub, and returns what it printed.
func python(t *testing.T, script string, args ...string) string {
	t.Helper()
	interpreter := os.Getenv("HEED_PYTHON")
	if interpreter == "" {
		t.Fatal("set HEED_PYTHON to a Python that has huggingface_hub")
	}
	cmd := exec.CommandContext(t.Context(), interpreter, append([]string{"-c", "import sys, huggingface_hub as hub\n" + script},
		args...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func TestHuggingFaceReadsOfflineWhatWeDownloaded(t *testing.T) {
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	dir, _, err := hub.Resolve(t.Context(), smol, hub.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	got := python(t, `
scan = hub.scan_cache_dir()
assert len(scan.repos) == 1 and not scan.warnings, scan
assert hub.try_to_load_from_cache(sys.argv[1], "chat_template.jinja") is hub._CACHED_NO_EXIST
print(hub.hf_hub_download(sys.argv[1], "model.safetensors"))`, smol)
	if want := filepath.Join(dir, "model.safetensors"); got != want {
		t.Errorf("huggingface_hub found %s, want %s", got, want)
	}
}

func TestWeReadOfflineWhatHuggingFaceDownloaded(t *testing.T) {
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	want := python(t, `print(hub.snapshot_download(sys.argv[1], allow_patterns=["*config.json", "tokenizer.json", "special*"]))`, smol)
	t.Setenv("HF_HUB_OFFLINE", "1")
	dir, commit, err := hub.Resolve(t.Context(), smol, hub.Options{NoWeights: true, Notify: func(s string) { t.Error("notice:", s) }})
	if err != nil || dir != want || commit != filepath.Base(want) {
		t.Errorf("Resolve = %q, %q, %v; want %q", dir, commit, err, want)
	}
}
