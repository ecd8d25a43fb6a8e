package xla

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/heed/heed/internal/hub/download"
)

const pluginBytes = "the bytes of a plugin"

// serveWheel returns a wheel on a local server, and a count of the requests for it.
func serveWheel(t *testing.T) (wheel, *atomic.Int32) {
	var archive bytes.Buffer
	z := zip.NewWriter(&archive)
	member, _ := z.Create(wheelMember)
	member.Write([]byte(pluginBytes))
	z.Close()
	requests := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Write(archive.Bytes())
	}))
	t.Cleanup(server.Close)
	file := download.File{Name: "plugin", URL: server.URL, Size: int64(archive.Len()),
		Digest: fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))}
	return wheel{file, crc32.ChecksumIEEE([]byte(pluginBytes))}, requests
}

func mustInstall(t *testing.T, w wheel, path string) {
	if err := w.install(t.Context(), download.NewClient(nil), path); err != nil {
		t.Error(err)
	}
	if got, _ := os.ReadFile(path); string(got) != pluginBytes {
		t.Errorf("installed %q", got)
	}
}

func TestSimultaneousInstallsDownloadOnce(t *testing.T) {
	w, requests := serveWheel(t)
	path := filepath.Join(t.TempDir(), "new", "plugin.so")
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { mustInstall(t, w, path) })
	}
	wg.Wait()
	mustInstall(t, w, path)
	if files, _ := os.ReadDir(filepath.Dir(path)); requests.Load() != 1 || len(files) != 2 {
		t.Errorf("%d requests left %v; want one, and the plugin with its lock", requests.Load(), files)
	}
}

func TestDamagedPluginIsReplaced(t *testing.T) {
	w, _ := serveWheel(t)
	for _, damaged := range []string{"", pluginBytes[:9], strings.Replace(pluginBytes, "of", "0f", 1)} {
		mustInstall(t, w, write(t, filepath.Join(t.TempDir(), "plugin.so"), damaged))
	}
}

func TestWrongWheelInstallsNothingAndSaysHowToByHand(t *testing.T) {
	w, _ := serveWheel(t)
	w.Digest = strings.Repeat("0", 64)
	path := filepath.Join(t.TempDir(), "plugin.so")
	wantError(t, w.install(t.Context(), download.NewClient(nil), path), "checksum", w.URL, wheelMember, PluginEnv)
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
		t.Errorf("left %v, want only the lock", files)
	}
}

func TestCacheFollowsXDG(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", "/scratch/cache")
	if dir, err := CacheDir(); dir != "/scratch/cache/heed" {
		t.Errorf("CacheDir = %q, %v", dir, err)
	}
}
