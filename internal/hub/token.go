package hub

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const noTokenEnv = "HF_HUB_DISABLE_IMPLICIT_TOKEN"

var tokenEnvs = []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}

// token finds the token in the environment, or else in the file that `hf auth login` wrote.
func token(file string) (value, source string) {
	for _, name := range tokenEnvs {
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			return value, name
		}
	}
	saved, _ := os.ReadFile(file) // most people have none
	if value := strings.TrimSpace(string(saved)); value != "" {
		return value, file
	}
	return "", ""
}

// hasExpired reports whether a login through the browser has run out. huggingface_hub notes the time in an INI file beside
// the token's, and renews the login whenever it uses it. heed leaves those files alone.
func hasExpired(token, tokenFile string) bool {
	stored, _ := os.ReadFile(filepath.Join(filepath.Dir(tokenFile), "stored_tokens"))
	for section := range strings.SplitSeq(string(stored), "\n[") {
		fields := map[string]string{}
		for line := range strings.Lines(section) {
			name, value, _ := strings.Cut(line, "=")
			fields[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
		if end, err := strconv.ParseInt(fields["expires_at"], 10, 64); err == nil && fields["hf_token"] == token {
			return end < time.Now().Unix()
		}
	}
	return false
}

// rejectsToken reports whether err refuses the token itself. The hub answers 401 for a repository that it hides, too.
func (r *repo) rejectsToken(err error) bool {
	status, header := refusal(err)
	said := strings.ToLower(header.Get("X-Error-Message"))
	return status == http.StatusUnauthorized && r.settings.Token != "" &&
		(r.settings.expired || strings.Contains(said, "expired") || strings.Contains(said, "invalid credentials"))
}

// renewToken is what to tell a user whose token is refused.
func (r *repo) renewToken() string {
	if slices.Contains(tokenEnvs, r.settings.TokenSource) {
		return fmt.Sprintf("the token in %s has expired or been revoked: set a new one", r.settings.TokenSource)
	}
	return fmt.Sprintf("your Hugging Face login, in %s, has expired or been revoked: run `hf auth login`", r.settings.TokenSource)
}

// tokenAdvice is what to do about a repository that may be private.
func (r *repo) tokenAdvice() string {
	switch {
	case r.tokenRejected:
		return r.renewToken()
	case r.settings.Token != "":
		return "check that the token in " + r.settings.TokenSource + " is valid and may read it"
	case r.settings.tokenWithheld:
		return "unset " + noTokenEnv + ", which keeps heed from sending a token"
	}
	return "set HF_TOKEN to a token that may read it"
}
