package run

import (
	"cmp"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestWhatIsSharedHoldsNoKey(t *testing.T) {
	for _, c := range []struct{ config, key, want string }{
		{`reward: {command: ["python3 judge.py --mode strict --api-key sk-Abc123 -n 3"]}`, "reward.command",
			"python3 judge.py --mode strict --api-key *** -n ***"},
		{`reward: {command: [env, OPENAI_KEY=abc, ./judge.sh, --password, hunter, Zm9vYmFy, -pabc, --limit=5, 31337421]}`, "reward.command",
			"env OPENAI_KEY=*** ./judge.sh --password *** *** *** --limit=5 ***"},
		{`openenv: {command: 'sh -c "curl -H ''Authorization: Bearer abc'' h" -m servers.guess {port}'}`, "openenv.command",
			"sh -c *** -H *** *** *** *** -m servers.guess {port}"},
		{`openenv: {url: "http://host.example:80/t/abc?code=abc"}`, "openenv.url", "http://host.example:80/***"},
		{`openenv: {url: "http://host.example:80/"}`, "openenv.url", "http://host.example:80/"},
		{`openenv: {reset: {level: hard, login: {api_key: abc}}}`, "openenv.reset.login.api_key", "***"},
		{`openenv: {reset: {level: hard, who: A1b2}}`, "openenv.reset.level", "hard"},
		{`openenv: {reset: {level: hard, who: A1b2}}`, "openenv.reset.who", "***"},
		{`dataset_name: https://host.example/rows.jsonl?sig=abc`, "dataset_name", "https://host.example/rows.jsonl?***"},
		{"eos_token: <|end|>\nreward: {command: null}", "eos_token", "<|end|>"},
		{"eos_token: <|end|>\nreward: {command: null}", "reward.command", "unset"},
	} {
		shown := golden.Must(parseConfig(golden.Must(shareable([]byte(c.config)))))
		if got := cmp.Or(shown[c.key], "unset"); got != c.want {
			t.Errorf("%s\nshows %s as %s, want %s", c.config, c.key, got, c.want)
		}
	}
}
