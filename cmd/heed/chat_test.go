package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play/serve"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestChatGivesALineOfTextForEachLine(t *testing.T) {
	lines := []string{"heat an egg", "and a mug", "", "/clear", "heat an egg", "and a mug", "and a pen", "and a pot"}
	var out, notices strings.Builder
	args := []string{"chat", golden.Model("qwen2"), "--system", "Be brief.", "--max-tokens", "16", "max_length=120", "device=cpu"}
	code := execute(t.Context(), args, strings.NewReader(strings.Join(lines, "\r\n")), &out, &notices)
	got := strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
	if code != 0 || len(got) != len(lines) || strings.ContainsFunc(strings.Join(got, ""), unicode.IsControl) { // random weights write those
		t.Fatalf("exit %d, with %q\n%s", code, got, &notices)
	}
	if got[0] == "" || got[2]+got[3] != "" || got[4] != got[0] || got[5] != got[1] {
		t.Errorf("got %q", got)
	}
	for _, want := range []string{"cut off after 16 tokens", "oldest turns are forgotten"} {
		if !strings.Contains(notices.String(), want) {
			t.Errorf("%q is not among the notices:\n%s", want, &notices)
		}
	}
}

// scripted is a model that writes these tokens, whatever it is asked, and keeps its latest prompt.
type scripted struct{ tokens, prompt []int32 }

func (s *scripted) Sample(_ context.Context, requests []model.Request, _ model.Sampling) ([]model.Response, error) {
	next := s.tokens[:1]
	s.tokens, s.prompt = s.tokens[1:], requests[0].Prompt
	return []model.Response{{IDs: next}}, nil
}

func TestChatTakesALineForEachCallsResult(t *testing.T) {
	const call = `<tool_call>{"name": "find", "arguments": {"n": 1}}</tool_call>`
	tok, decoder := golden.Must(tokenizer.Load(golden.Model("qwen2"))), &scripted{}
	decoder.tokens, _ = tok.Encode(call + call + "<|im_end|>\x1b[2JBoth\nfound.<|im_end|>")
	engine := serve.New(serve.Options{Renderer: render.New(tok, render.Options{}), Context: 1000, Batch: 1})
	defer engine.Start(decoder)()

	var out strings.Builder
	c := conversation{cmd: chatCommand(), chat: &job.Chat{Engine: engine}, request: serve.Request{Tools: []byte(`[{"name": "find"}]`)}}
	c.cmd.SetContext(t.Context())
	c.cmd.SetIn(strings.NewReader("Find two.\nfirst\nsecond\n"))
	c.cmd.SetOut(&out)
	const want = `[{"name":"find","arguments":{"n":1}},{"name":"find","arguments":{"n":1}}]` + "\n\n" + `\x1b[2JBoth\nfound.` + "\n"
	if err := c.hold(); err != nil || out.String() != want {
		t.Errorf("got %q and %v, want %q", &out, err, want)
	}
	if prompt := tok.Decode(decoder.prompt); strings.Count(prompt, `{"n": 1}`) != 2 || strings.Count(prompt, "<tool_response>") != 2 {
		t.Errorf("the last prompt lacks a call or its result:\n%s", prompt)
	}
}

func TestChatAndServeRefuseAWrongRequestAtOnce(t *testing.T) {
	t.Setenv(keyVariable, "")
	tiny, tools := golden.Model("qwen2"), filepath.Join(t.TempDir(), "tools.json")
	if err := os.WriteFile(tools, []byte(`[{"description": "no name"}]`), 0o666); err != nil {
		t.Fatal(err)
	}
	taken := golden.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	_, port, _ := net.SplitHostPort(taken.Addr().String())
	for want, args := range map[string][]string{
		"names no function":        {"chat", tiny, "--tools", tools},
		"set eval.temperature":     {"chat", tiny, "--temperature", "1"},
		"conversation is too long": {"chat", tiny, "--system", strings.Repeat("?", 600)},
		"no effect on heed serve":  {"serve", tiny, "--port", "0", "learning_rate=1"},
		"set HEED_API_KEY":         {"serve", "./nowhere", "--port", "0", "--host", ""},
		"choose another --port":    {"serve", tiny, "--port", port},
	} {
		if _, stderr := call(t, 2, args...); !strings.Contains(stderr, want) {
			t.Errorf("heed %.200q said %q, want %q", args, stderr, want)
		}
	}
}

func TestChatReadsToolsAsARowDoesAndPlacesAFault(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tools.json")
	for text, want := range map[string]string{
		`[{"function_declarations": [{"name": "find"}]}]`: `"name":"find"`,
		"[\n{\"name\": \"find\"},\n]\n":                   "invalid JSON in line 3",
		"":                                                "invalid JSON in line 1",
		"[]":                                              "must hold a JSON list",
		"[1]":                                             "must hold a JSON list",
	} {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		if tools, err := readTools(path); !strings.Contains(fmt.Sprint(string(tools), err), want) {
			t.Errorf("%q gives %s and %v, want %q", text, tools, err, want)
		}
	}
}
