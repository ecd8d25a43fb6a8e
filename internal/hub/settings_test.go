package hub

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// only sets the variables given as NAME=value, and clears the others that Read looks at.
func only(t *testing.T, assignments ...string) {
	for name := range strings.FieldsSeq(`HOME XDG_CACHE_HOME HF_HOME HF_HUB_CACHE HUGGINGFACE_HUB_CACHE HF_HUB_OFFLINE
		TRANSFORMERS_OFFLINE HF_ENDPOINT HF_TOKEN HUGGING_FACE_HUB_TOKEN HF_TOKEN_PATH
		HF_HUB_DISABLE_IMPLICIT_TOKEN HF_HUB_ETAG_TIMEOUT HF_HUB_DOWNLOAD_TIMEOUT`) {
		t.Setenv(name, "")
	}
	for _, assignment := range assignments {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
}

func TestCacheFollowsHuggingFacesPrecedence(t *testing.T) {
	for env, want := range map[string]string{
		"HOME=/h":                              "/h/.cache/huggingface/hub",
		"HOME=/h XDG_CACHE_HOME=/x":            "/x/huggingface/hub",
		"XDG_CACHE_HOME=/x HF_HOME=/hf":        "/hf/hub",
		"HF_HOME=/hf HF_HUB_CACHE=/c":          "/c",
		"HOME=/h USER=ada HF_HOME=~/$USER/hf/": "/h/ada/hf/hub",
	} {
		only(t, strings.Fields(env)...)
		if s, err := ReadSettings(); s.Cache != want {
			t.Errorf("%s: %q, %v; want %q", env, s.Cache, err, want)
		}
	}
}

func TestTokenComesFromTheEnvironmentThenTheFile(t *testing.T) {
	home := t.TempDir()
	os.WriteFile(filepath.Join(home, "token"), []byte("saved\r\n"), 0o600)
	for env, want := range map[string]string{"HF_TOKEN=given": "given", "HF_TOKEN=": "saved", "HF_TOKEN_PATH=" + home + "/none": ""} {
		only(t, "HF_HOME="+home, env)
		if s, err := ReadSettings(); err != nil || s.Token != want {
			t.Errorf("%s: %q, %v; want %q", env, s.Token, err, want)
		}
	}
}

func TestOfflineIsSpelledAsHuggingFaceSpellsIt(t *testing.T) {
	for value, want := range map[string]bool{"1": true, "True": true, "yes": true, "0": false, "false": false, "": false} {
		only(t, "HF_HOME="+t.TempDir(), "HF_HUB_OFFLINE="+value)
		if s, err := ReadSettings(); err != nil || s.Offline != want {
			t.Errorf("%q: %v, %v", value, s.Offline, err)
		}
	}
}

func TestBadSettingsAreNamedButNotQuoted(t *testing.T) {
	for _, setting := range []string{
		"HF_TOKEN=a secret", "HF_ENDPOINT=a secret", "HF_ENDPOINT=http://secret/secret@127.0.0.1", "HF_HUB_ETAG_TIMEOUT=10s",
	} {
		name, _, _ := strings.Cut(setting, "=")
		only(t, "HF_HOME="+t.TempDir(), setting)
		if _, err := ReadSettings(); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
