package export

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/golden"
)

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

func TestATemplateRendersWithoutItsArgumentsAsItDidWithThem(t *testing.T) {
	const template = "\n{{ a | tojson }} {{ b }} {{ bos_token }}"
	tok := golden.Must(tokenizer.Load(golden.Model("llama")))
	render := func(template string, kwargs map[string]any) string {
		return golden.Must(golden.Must(tok.With(template, "")).Render(tokenizer.Chat{Messages: []data.Message{{Role: "user"}},
			Kwargs: kwargs}))
	}
	kwargs := map[string]any{"a": []any{nil, false, -2, 1e21, 3.0, map[string]any{"é": "\"%}\n\\<"}}, "b": 1, "bos_token": "B",
		"no name": 1}
	exported := withDefaults(template, kwargs)
	if got, want := render(exported, nil), render(template, kwargs); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := render(exported, map[string]any{"b": "asked"}); !strings.HasSuffix(got, " asked B") {
		t.Errorf("a request's own value gives %q", got)
	}
	if again := withDefaults(exported, kwargs); again != exported {
		t.Errorf("exported again, it is %q", again)
	}
	if got := render(withDefaults(withDefaults(exported, map[string]any{"b": 2}), kwargs), nil); !strings.HasSuffix(got, " 1 B") {
		t.Errorf("the latest export's value should hold, but got %q", got)
	}
}

func TestEachOfSeveralNamedTemplatesIsSettled(t *testing.T) {
	files := map[string][]byte{tokenizerConfig: []byte(`{"chat_template": [{"name": "default", "template": "a"}, {"name": "tool_use", "template": "b"}]}`)}
	if found := golden.Must(settleTemplates(files, map[string]any{"x": 1})); !found || len(files) != 1 ||
		strings.Count(string(files[tokenizerConfig]), "set x = 1") != 2 {
		t.Errorf("got %s", files)
	}
	if files = map[string][]byte{}; golden.Must(settleTemplates(files, nil)) || len(files) != 0 {
		t.Errorf("a model with no template got %s", files)
	}
}

func TestAFolderAppearsWholeOrNotAtAll(t *testing.T) {
	for _, name := range []string{"new", "."} {
		parent := t.TempDir()
		dir, full := filepath.Join(parent, name), errors.New("the disk is full")
		files := Files{"a": text("1"), modelConfig: func(io.Writer) error { return full }}
		if err := files.Write(dir); !errors.Is(err, full) || len(golden.Must(os.ReadDir(parent))) > 0 {
			t.Errorf("%s: got %v, or something is left", name, err)
		}
		files[modelConfig] = text("{}")
		if err := files.Write(dir); err != nil || fmt.Sprint(golden.Must(os.ReadDir(dir))) != "[- a - config.json]" {
			t.Errorf("%s: got %v, or other files", name, err)
		}
		files["a"] = text("2") // as when another export wins a race
		if err := files.Write(dir); err == nil || string(golden.Must(os.ReadFile(filepath.Join(dir, "a")))) != "1" {
			t.Errorf("%s: got %v, or a file was overwritten", name, err)
		}
	}
}
