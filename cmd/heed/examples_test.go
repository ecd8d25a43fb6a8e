//go:build integration

package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/heed/heed/internal/play/child"
	"github.com/heed/heed/internal/testkit/golden"
)

// amongExamples works in a copy of the examples, where `python` has OpenEnv.
func amongExamples(t *testing.T) {
	python := os.Getenv("HEED_ENVS_PYTHON")
	if python == "" {
		t.Fatal("set HEED_ENVS_PYTHON to a Python with the packages of .ci/envs.txt")
	}
	t.Setenv("PATH", filepath.Dir(python)+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", os.DirFS(golden.Path("examples"))); err != nil {
		t.Fatal(err)
	}
}

// tripwire keeps what is written to it, and calls trip once that holds a cue.
type tripwire struct {
	strings.Builder
	cue  string
	trip func()
}

func (w *tripwire) Write(p []byte) (int, error) {
	if w.Builder.Write(p); strings.Contains(w.String(), w.cue) {
		w.trip()
	}
	return len(p), nil
}

func TestAServerThatStaysDeadStopsGRPOWithACheckpoint(t *testing.T) {
	amongExamples(t)
	free := golden.Must(net.Listen("tcp", "127.0.0.1:0"))
	_, port, _ := net.SplitHostPort(free.Addr().String())
	free.Close()
	server := golden.Must(child.Start(child.Command{Args: []string{"python", "guess.py", port}}))
	defer server.Stop()
	job := " guess.yaml device=cpu openenv.command=null openenv.url=http://127.0.0.1:" + port
	expect(t, 0, "inspect"+job+" model_name_or_path=TINY", "[task|Guess my number")

	notices := &tripwire{cue: "step 2/", trip: server.Stop}
	grpo := "grpo" + job + " openenv.wait=0.5 eval=null probe.episodes=0 logging_steps=1 num_generations=2 env.max_steps=2"
	code := execute(t.Context(), append(strings.Fields(grpo), "model_name_or_path="+golden.Model("llama")), nil, notices, notices)
	stopped := regexp.MustCompile(`stopped after step (\d+) of 100: .*is down`).FindStringSubmatch(notices.String())
	if code != 1 || stopped == nil {
		t.Fatalf("exit %d:\n%s", code, notices)
	}
	step := golden.Must(strconv.Atoi(stopped[1]))
	if _, err := os.Stat(fmt.Sprintf("runs/guess/checkpoint-%d/model.safetensors", step)); err != nil {
		t.Fatal(err)
	}
	call(t, 0, "resume", "runs/guess", fmt.Sprint("max_steps=", step+1), "openenv.url=null", "openenv.command=python guess.py {port}")
	if log := string(golden.Must(os.ReadFile("runs/guess/metrics.jsonl"))); strings.Count(log, `"rollout/left_out":0,`) != step+1 {
		t.Errorf("every one of %d steps should have all its episodes:\n%s", step+1, log)
	}
}

func TestTheExampleWithToolsIsCollectedAndReadBack(t *testing.T) {
	amongExamples(t)
	expect(t, 0, "collect shop.yaml collect.episodes=40", "won 40 of 40")
	out, _ := call(t, 0, "inspect", "shop.yaml", "dataset_name=shop.parquet", "model_name_or_path="+golden.Model("qwen2"))
	for _, want := range []string{"[system prompt|You are at a shop.", `[tools|{"type": "function", "function": {"name": "pay"`, "[task|Pay for ",
		`[trained|{"name": "price", "arguments": {"item": "`, "<tool_response>\n[observation|"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %s in\n%s", want, out)
		}
	}
}
