package openenv

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/testkit/envtest"
)

// TestMain lets the test binary be a server's command. It dies when it is told "die".
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "serve" {
		panic(http.ListenAndServe(os.Args[2], &envtest.Server{Answer: func(r envtest.Request) string {
			if strings.Contains(string(r.Data), "die") {
				fmt.Fprintln(os.Stderr, "out of memory")
				os.Exit(3)
			}
			return envtest.Usual
		}}))
	}
	os.Exit(m.Run())
}

func TestACommandIsStartedAgainWhenItDiesAndStoppedAtTheEnd(t *testing.T) {
	var notices string
	c := connect(t, Options{Command: []string{os.Args[0], "serve", "127.0.0.1:{port}"},
		Notify: func(text string) { notices += text + "\n" }})
	command := "die"
	winAll(t, c, rule(func(*env.Episode) env.Action {
		defer func() { command = "go" }()
		return env.Action{Command: command}
	}), 5)
	if !strings.Contains(notices, "failed: the connection was lost") || !strings.Contains(notices, "exit status 3") ||
		!strings.Contains(notices, "out of memory") {
		t.Errorf("the notices are\n%s", notices)
	}
	c.Close()
	if conn, err := net.Dial("tcp", c.server.address().Host); err == nil {
		conn.Close()
		t.Error("the server still listens")
	}
}

func TestACommandThatKeepsDyingIsDown(t *testing.T) {
	_, err := play(t, connect(t, Options{Command: []string{os.Args[0], "serve", "127.0.0.1:{port}"}}), script("die"), 40)
	if says(t, err, "died 5 times", "out of memory"); !errors.Is(err, env.ErrDown) {
		t.Errorf("got %v", err)
	}
}

func TestACommandThatGivesNoServerIsExplained(t *testing.T) {
	for want, o := range map[string]Options{
		"status 1; its last output:\n  No module named x": {Command: []string{"sh", "-c", "echo No module named x >&2; exit 1"}},
		"not healthy within 0.05 s":                       {Command: []string{"sleep", "1000"}, StartTimeout: 50 * time.Millisecond},
		"on PATH":                                         {Command: []string{"no-such-program"}},
		"already answers":                                 {Command: []string{"true"}, URL: new(envtest.Server).Start(t).URL},
		"must be like":                                    {URL: "127.0.0.1:8000"},
	} {
		_, err := Connect(t.Context(), o)
		says(t, err, want)
	}
}
