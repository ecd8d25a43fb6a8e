package main

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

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

func TestChatAndServeRefuseAWrongRequestAtOnce(t *testing.T) {
	t.Setenv(keyVariable, "")
	model, tools := golden.Model("qwen2"), filepath.Join(t.TempDir(), "tools.json")
	if err := os.WriteFile(tools, []byte(`[{"description": "no name"}]`), 0o666); err != nil {
		t.Fatal(err)
	}
	taken := golden.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	_, port, _ := net.SplitHostPort(taken.Addr().String())
	for want, args := range map[string][]string{
		"names no function":        {"chat", model, "--tools", tools},
		"set eval.temperature":     {"chat", model, "--temperature", "1"},
		"conversation is too long": {"chat", model, "--system", strings.Repeat("?", 600)},
		"no effect on heed serve":  {"serve", model, "--port", "0", "learning_rate=1"},
		"set HEED_API_KEY":         {"serve", "./nowhere", "--port", "0", "--host", ""},
		"choose another --port":    {"serve", model, "--port", port},
	} {
		if _, stderr := call(t, 2, args...); !strings.Contains(stderr, want) {
			t.Errorf("heed %.200q said %q, want %q", args, stderr, want)
		}
	}
}
