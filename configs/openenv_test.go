package configs

import (
	"strings"
	"testing"
)

func TestAServerThatCouldNotBeReachedIsRefusedAtOnce(t *testing.T) {
	for override, want := range map[string]string{
		"openenv.url=127.0.0.1:8000":             "must be like http://",
		"openenv.url=http://me:secret@127.0.0.1": "no password",
		"openenv.url=http://127.0.0.1?t=secret":  "no query",
		"openenv.command=python env.py":          "needs {port}",
		"openenv.command=env.py {port} | cat":    "no shell",
		"openenv.timeout=0":                      "seconds above 0",
		"openenv.reset={seed: 1}":                "heed sends itself",
	} {
		if _, err := LoadToPlay("", []string{override}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", override, err, want)
		}
	}
}
