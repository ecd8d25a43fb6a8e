package train

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
	"github.com/heed/heed/internal/ui"
)

func TestAJobTooBigForMemoryIsRefusedBeforeItsWeightsAreRead(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux says how much memory is available")
	}
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(golden.Model("llama"))))
	config := filepath.Join(dir, "config.json")
	writeFile(t, config, strings.NewReplacer(`"hidden_size":32`, `"hidden_size":65536`, `"num_hidden_layers":2`,
		`"num_hidden_layers":200`).Replace(readLines(config)[0]))
	huge := "model_name_or_path=" + dir

	job := newJob(t, huge)
	err := SFT(t.Context(), job, WithLog(io.Discard))
	wantError(t, err, "needs at least", "weights 10315.", "use_peft=true: down to", "check_memory=false")
	if _, made := os.Stat(job.OutputDir); made == nil || !ui.IsWrong(err) {
		t.Error("a folder was made, or the request not blamed")
	}
	// A reference is a second copy of the weights, except under an adapter.
	wantError(t, GRPO(t.Context(), newGRPOJob(t, huge, "beta=0.1"), WithLog(io.Discard)), "weights 20631.")
	wantError(t, GRPO(t.Context(), newGRPOJob(t, huge, "beta=0.1", "use_peft=true"), WithLog(io.Discard)), "weights 10318.")
	wantError(t, SFT(t.Context(), newJob(t, huge, "check_memory=false"), WithLog(io.Discard)), "but config.json calls for")
}
