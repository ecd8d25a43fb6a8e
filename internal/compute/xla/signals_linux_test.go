package xla

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestXLAsThreadsTakeNoSignals(t *testing.T) {
	if _, err := Open(t.Context(), Options{Device: CPU}); err != nil {
		t.Fatal(err)
	}
	threads, _ := filepath.Glob("/proc/self/task/*/status")
	found := 0
	for _, thread := range threads {
		status, _ := os.ReadFile(thread) // a thread may have ended
		if !strings.HasPrefix(string(status), "Name:\ttf_XLA") {
			continue
		}
		found++
		_, rest, _ := strings.Cut(string(status), "SigBlk:")
		blocked, _ := strconv.ParseUint(strings.Fields(rest)[0], 16, 64)
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGPROF} {
			if blocked>>(signal-1)&1 == 0 {
				t.Errorf("%s takes %v", thread, signal)
			}
		}
	}
	if found == 0 {
		t.Error("found none of XLA's threads")
	}
}
