package tokenizer

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/data"
)

// golden is what dev/oracle/tokenizer_golden.py got from transformers.
type golden struct {
	Shared     map[string]json.RawMessage
	Texts      []string
	Tokenizers []struct {
		Name      string
		Files     map[string]json.RawMessage
		Size      int
		Special   []int32
		Encodings []encoding
	}
	Renders []struct {
		Template string
		Text     *string // nil: transformers fails
	}
}

type encoding struct {
	IDs     []int32
	Offsets []int // starts and ends in turn, or nil
}

func readJSON[T any](t testing.TB, name string) (v T) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &v); err != nil {
		t.Fatal(err)
	}
	return v
}

// tinyFiles returns the files of one of the golden's tokenizers.
func tinyFiles(t testing.TB, name string) map[string]string {
	t.Helper()
	g := readJSON[golden](t, "golden.json")
	files := map[string]string{}
	for _, tokenizer := range g.Tokenizers {
		if tokenizer.Name != name {
			continue
		}
		for file, content := range tokenizer.Files {
			files[file] = string(content)
			for key, value := range g.Shared {
				files[file] = strings.ReplaceAll(files[file], `"`+key+`"`, string(value))
			}
		}
	}
	return files
}

func writeFolder(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func mustLoad(t testing.TB, dir string) *Tokenizer {
	t.Helper()
	tok, err := Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

func tiny(t testing.TB, name string) *Tokenizer {
	return mustLoad(t, writeFolder(t, tinyFiles(t, name)))
}

// withTemplate returns a copy of tok that has another chat template.
func withTemplate(tok *Tokenizer, source string) *Tokenizer {
	changed := *tok
	changed.chat.plain = parseTemplate(templateFile, source)
	return &changed
}

func readChats(t testing.TB) []Chat {
	var chats []Chat
	for _, c := range readJSON[[]struct {
		Messages []json.RawMessage
		Tools    json.RawMessage
		Kwargs   map[string]json.RawMessage
		Prompt   bool `json:"add_generation_prompt"`
	}](t, "chats.json") {
		chat := Chat{Tools: c.Tools, AddGenerationPrompt: c.Prompt, Kwargs: map[string]any{}}
		for _, message := range c.Messages {
			chat.Messages = append(chat.Messages, data.Message{Extra: message})
		}
		for name, value := range c.Kwargs {
			chat.Kwargs[name] = value
		}
		chats = append(chats, chat)
	}
	return chats
}

func checkEncoding(t *testing.T, tok *Tokenizer, text string, want encoding) {
	t.Helper()
	ids, spans := tok.Encode(text)
	if !slices.Equal(ids, want.IDs) {
		i := 0
		for i < min(len(ids), len(want.IDs))-1 && ids[i] == want.IDs[i] {
			i++
		}
		t.Errorf("%+.60q: ids differ from token %d on, at %+.20q", text, i, tok.Decode(want.IDs[max(i-3, 0):]))
		return
	}
	if len(want.Offsets) == 0 {
		return
	}
	var offsets []int
	for _, s := range spans { // transformers rounds outwards to whole characters
		for !utf8.RuneStart(text[s.Start]) {
			s.Start--
		}
		for s.End < len(text) && !utf8.RuneStart(text[s.End]) {
			s.End++
		}
		offsets = append(offsets, s.Start, s.End)
	}
	if !slices.Equal(want.Offsets, offsets) {
		t.Errorf("%+.60q: offsets (-want +got):\n%s", text, cmp.Diff(want.Offsets, offsets))
	}
}

func checkRender(t *testing.T, tok *Tokenizer, chat Chat, want *string, label string) {
	t.Helper()
	switch got, err := tok.Render(chat); {
	case want == nil && err == nil:
		t.Errorf("%s: got %q where transformers fails", label, got)
	case want != nil && err != nil:
		t.Errorf("%s: %v", label, err)
	case want != nil && got != *want:
		t.Errorf("%s:\n got %q\nwant %q", label, got, *want)
	}
}

func TestEncodesAsTransformersDoes(t *testing.T) {
	g := readJSON[golden](t, "golden.json")
	for _, want := range g.Tokenizers {
		t.Run(want.Name, func(t *testing.T) {
			tok := tiny(t, want.Name)
			if tok.Size() != want.Size {
				t.Errorf("Size() = %d, want %d", tok.Size(), want.Size)
			}
			for id := range int32(want.Size) {
				if tok.IsSpecial(id) != slices.Contains(want.Special, id) {
					t.Errorf("IsSpecial(%d) = %v", id, tok.IsSpecial(id))
				}
			}
			for i, text := range g.Texts {
				checkEncoding(t, tok, text, want.Encodings[i])
			}
		})
	}
}

func TestRendersOrFailsAsTransformersDoes(t *testing.T) {
	g := readJSON[golden](t, "golden.json")
	tok, chat := tiny(t, g.Tokenizers[len(g.Tokenizers)-1].Name), readChats(t)[0]
	for _, want := range g.Renders {
		checkRender(t, withTemplate(tok, want.Template), chat, want.Text, want.Template)
	}
}
