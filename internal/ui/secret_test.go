package ui

import (
	"cmp"
	"strings"
	"testing"
)

func TestCredentialsAreHiddenAndNothingElse(t *testing.T) {
	t.Setenv("HF_TOKEN", "made-up-for-tests\n")
	t.Setenv("MLFLOW_TRACKING_PASSWORD", "run")
	for text, want := range map[string]string{
		"token made-up-for-tests is unknown":                "token *** is unknown",
		"hub_token=hf_" + strings.Repeat("x", 34):           "hub_token=***",
		`"HTTPS://ada:p@ss@host.example/a@b": no such file`: `"HTTPS://***@host.example/a@b": no such file`,
		"ws://token@host.example":                           "ws://***@host.example",
		"redis://:pass@host.example":                        "redis://***@host.example",
		"http://host.example/a?b=1&access_token=abc&c=2":    "http://host.example/a?b=1&access_token=***&c=2",

		"runs/hf_baseline":                  "",
		"git+ssh://git@host.example/a":      "",
		"hf://datasets/org/name@main":       "",
		"http://127.0.0.1:8000/@a?tokens=5": "",
		"eos_token=<|im_end|>":              "",
	} {
		if got := HideSecrets(text); got != cmp.Or(want, text) || HasSecret(text) != (want != "") {
			t.Errorf("%q gives %q, want %q", text, got, cmp.Or(want, text))
		}
	}
}
