//go:build integration

package tokenizer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/hub"
)

const (
	smolLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
	root    = "../../.."
)

func askTransformers[T any](t *testing.T, request map[string]any) (answer T) {
	t.Helper()
	python := os.Getenv("HEED_PYTHON")
	if python == "" {
		t.Fatal("set HEED_PYTHON to a Python that has .ci/requirements.txt")
	}
	input, err := json.Marshal(request)
	if err != nil {
		t.Fatal(err)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), python, filepath.Join(root, "dev", "oracle", "tokenizer_golden.py"), "--answer")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	if err := json.Unmarshal(output, &answer); err != nil {
		t.Fatal(err)
	}
	return answer
}

func download(t testing.TB, name string) string {
	dir, _, err := hub.Resolve(t.Context(), name, hub.Options{NoWeights: true})
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// episodes returns the first n episodes of a file, as SmolLM2 sees them.
func episodes(t testing.TB, path string, n int) []string {
	type message struct {
		Role    string `parquet:"role"`
		Content string `parquet:"content"`
	}
	rows, err := parquet.ReadFile[struct {
		Messages []message `parquet:"messages,list"`
	}](filepath.Join(root, "..", "shared", "data", path))
	if err != nil {
		t.Fatal(err)
	}
	tok := mustLoad(t, download(t, smolLM2))
	var texts []string
	for _, row := range rows[:min(n, len(rows))] {
		var chat Chat
		for _, m := range row.Messages {
			chat.Messages = append(chat.Messages, data.Message{Role: m.Role, Content: m.Content})
		}
		text, err := tok.Render(chat)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, text)
	}
	return texts
}

// everyCharacter returns the planes in use, less the ideographs and syllables
// that are all alike. The contraction after each character shows its class.
func everyCharacter() (texts []string) {
	for block := rune(0); block < 0x33500; block += 0x40 {
		var b strings.Builder
		for r := block; r < block+0x40 && utf8.ValidRune(r); r++ {
			if r == block || !unicode.In(r, unicode.Unified_Ideograph, unicode.Hangul, unicode.Co) {
				fmt.Fprintf(&b, "%c's ", r)
			}
		}
		texts = append(texts, b.String())
	}
	return texts
}

// awkwardTexts returns random jumbles of hard cases.
func awkwardTexts(t *testing.T) []string {
	texts := readJSON[golden](t, "golden.json").Texts
	var marks []string
	for r := range rune(0x20000) {
		if unicode.Is(unicode.Mn, r) {
			marks = append(marks, string(r))
		}
	}
	parts := strings.Split("a|e|o|The| | |  |\n|\r\n|\t|'|'s|'LL|1|234|.|!?|<|>|é|\u0301|\u0323|\u1112|\u1161|\u11ab|\u0b47|\u0b3e|東|🙂|"+
		"\u00a0|\u3000|\x00|\x04|\ufffd|word|<think>|<left>|<right>", "|")
	parts = append(parts, "<|im_end|>", "<|endoftext|>")
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var b strings.Builder
		for range random.IntN(30) {
			from := parts
			if random.IntN(10) == 0 {
				from = marks
			}
			b.WriteString(from[random.IntN(len(from))])
		}
		texts = append(texts, b.String())
	}
	return append(texts, strings.Repeat("ab", 20_000), strings.Repeat(" ", 20_000)+"x")
}

func TestEncodesRealAndAwkwardTextAsTransformersDoes(t *testing.T) {
	t.Parallel()
	texts := append(everyCharacter(), awkwardTexts(t)...)
	for _, path := range []string{"alfworld/expert_train.parquet", "webshop/episodes.parquet", "scienceworld/episodes.parquet"} {
		texts = append(texts, episodes(t, path, 20)...)
	}
	dirs := map[string]string{
		"SmolLM2":     download(t, smolLM2),
		"GPT-2":       download(t, "openai-community/gpt2"),
		"tiny Llama3": writeFolder(t, tinyFiles(t, "llama3")),
		"tiny Qwen3":  writeFolder(t, tinyFiles(t, "qwen3")),
	}
	want := askTransformers[map[string][]encoding](t, map[string]any{"dirs": dirs, "texts": texts})
	for name, dir := range dirs {
		t.Run(name, func(t *testing.T) {
			tok := mustLoad(t, dir)
			for i, text := range texts {
				checkEncoding(t, tok, text, want[name][i])
			}
		})
	}
}

func TestRendersEveryTemplateOfTRLAsTransformersDoes(t *testing.T) {
	t.Parallel()
	dir, chats := download(t, smolLM2), readChats(t)
	templates := askTransformers[[]struct {
		Name, Template string
		Texts          []*string
	}](t, map[string]any{"dir": dir, "chats": readJSON[json.RawMessage](t, "chats.json")})
	base, rendered := mustLoad(t, dir), 0
	for _, template := range templates {
		tok := withTemplate(base, template.Template)
		for i, want := range template.Texts {
			checkRender(t, tok, chats[i], want, fmt.Sprintf("%s, chat %d", template.Name, i))
			if want != nil {
				rendered++
			}
		}
	}
	t.Logf("%d templates, %d chats each: %d renders, and the rest fail in both", len(templates), len(chats), rendered)
	if rendered < 1000 {
		t.Errorf("transformers rendered only %d chats", rendered)
	}
}

func BenchmarkEncodeALFWorld(b *testing.B) {
	tok, texts := mustLoad(b, download(b, smolLM2)), episodes(b, "alfworld/expert_train.parquet", 2000)
	tokens := 0
	for b.Loop() {
		for _, text := range texts {
			ids, _ := tok.Encode(text)
			tokens += len(ids)
		}
	}
	b.ReportMetric(float64(tokens)/b.Elapsed().Seconds(), "tokens/s")
}
