//go:build integration

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

// The manual's sh and console blocks are run, unless the line before one is <!-- not run: REASON -->.
// A block that opens with title=NAME is saved as that file.
var (
	manualBlock   = regexp.MustCompile("(?ms)^(<!-- not run[^\n]*\n)?```(\\w*)(?: title=(\\S+))?\n(.*?)^```")
	manualCommand = regexp.MustCompile(`(?:^|\| )heed (\w+)`)
	// These lines of heed inspect do not depend on the model, so the manual must show them as they are.
	manualQuote = regexp.MustCompile(`^(task|swap|hinge|tie): `)
)

// smaller is what is added to a command so that it ends at once.
var smaller = map[string]string{
	"sft":    "max_steps=1 probe.episodes=1 probe.run=none eval.episodes=1",
	"grpo":   "max_steps=1 probe.episodes=0 eval.episodes=1 num_generations=2 per_device_train_batch_size=2",
	"study":  "max_steps=1 probe.episodes=0 eval.episodes=1 seeds=1",
	"resume": "max_steps=1",
	"eval":   "eval.episodes=1",
	"probe":  "--episodes 1",
	"chat":   "--max-tokens 2",
	"serve":  "--help", // it would never end
}

func TestTheManualsCommandsRun(t *testing.T) {
	// The other guides use what these two make.
	guides := []string{"docs/training.md", "docs/measuring.md"}
	for _, page := range golden.Must(filepath.Glob(golden.Path("docs", "*.md"))) {
		if page = "docs/" + filepath.Base(page); !slices.Contains(guides, page) && page != "docs/your-agent.md" && page != "docs/results.md" {
			guides = append(guides, page)
		}
	}
	for name, pages := range map[string][]string{"README": {"README.md"}, "your-agent": {"docs/your-agent.md"}, "guides": guides} {
		t.Run(name, func(t *testing.T) {
			asAReader(t)
			ran := 0
			for _, page := range pages {
				ran += followPage(t, page)
			}
			if ran == 0 {
				t.Error("found no command")
			}
		})
	}
}

// asAReader works in a folder that has the examples, the hotel's logs as the reader's own, and a tiny model under SmolLM2's name.
func asAReader(t *testing.T) {
	amongExamples(t)
	const model = "HuggingFaceTB/SmolLM2-135M-Instruct"
	if err := os.CopyFS(model, os.DirFS(golden.Model("llama"))); err != nil {
		t.Fatal(err)
	}
	config := string(golden.Must(os.ReadFile(model + "/config.json")))
	saveAs(t, model+"/config.json", strings.Replace(config, `"max_position_embeddings":512`, `"max_position_embeddings":2048`, 1))
	links := map[string]string{
		"examples": ".", "train.jsonl": "hotel/train.jsonl", "valid.jsonl": "hotel/valid.jsonl", "test.jsonl": "hotel/conflict.jsonl",
	}
	for name, target := range links {
		if err := os.Symlink(target, name); err != nil {
			t.Fatal(err)
		}
	}
}

func saveAs(t *testing.T, name, text string) {
	if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

// followPage saves a page's files and runs its heed commands, in order, and returns how many it ran.
func followPage(t *testing.T, page string) (ran int) {
	for _, block := range manualBlock.FindAllStringSubmatch(string(golden.Must(os.ReadFile(golden.Path(page)))), -1) {
		notRun, language, title, text := block[1], block[2], block[3], block[4]
		if title != "" {
			saveAs(t, title, text)
		}
		if notRun != "" || language != "sh" && language != "console" {
			continue
		}
		printed := ""
		for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
			line, prompted := strings.CutPrefix(line, "$ ")
			if command := manualCommand.FindStringSubmatch(line); command != nil && (prompted || language == "sh") {
				printed = runSmall(t, page, line, command[1])
				ran++
			} else if manualQuote.MatchString(line) && !strings.Contains(printed, line) {
				t.Errorf("%s shows %q, but the command prints:\n%s", page, line, printed)
			}
		}
	}
	return ran
}

// runSmall gives a line to the shell, with this test's binary as heed.
func runSmall(t *testing.T, page, line, command string) string {
	more := smaller[command]
	if command == "grpo" && strings.Contains(line, "quickstart-grpo") {
		// The short run has not reached the checkpoint that the recipe names.
		more += " model_name_or_path=runs/quickstart-sft env.games=house:10000-10019 eval.games.new=house:1000000"
	} else if strings.Contains(line, "sft quickstart") || strings.Contains(line, "study quickstart") {
		more += " dataset_name=house:0-49"
	}
	shell := exec.CommandContext(t.Context(), "bash", "-c", `heed() { "$0" "$@" `+more+"; }\n"+line, golden.Must(os.Executable()))
	shell.Env = append(os.Environ(), "HEED_TEST_AS_MAIN=1", "HF_HUB_OFFLINE=1")
	out, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %s%v\n%s", page, line, err, out)
	}
	t.Logf("%.1f s of CPU: %s", (shell.ProcessState.UserTime() + shell.ProcessState.SystemTime()).Seconds(), strings.TrimSpace(line))
	return string(out)
}
