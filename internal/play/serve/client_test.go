//go:build integration

package serve

import (
	"os"
	"os/exec"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestTheOfficialClient(t *testing.T) {
	s := start(t, Server{Key: "sesame", Queue: 4}, 2, 1000)
	cmd := exec.CommandContext(t.Context(), os.Getenv("HEED_PYTHON"), golden.Path("dev", "oracle", "openai_client.py"), s.url, s.key)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("running $HEED_PYTHON: %v\n%s", err, out)
	}
}
