package ui

import (
	"os"
	"regexp"
	"strings"
)

var (
	// A user's name alone is a token on the web, and no secret elsewhere, as in ssh://git@host.
	inURL    = regexp.MustCompile(`(?i)\b((?:https?|wss?)://)[^\s/]+@|(://)[^\s/:]*:[^\s/]+@`)
	inQuery  = regexp.MustCompile(`(?i)(://\S*?[?&][\w-]*(?:token|api[_-]?key|password|secret|signature)=)[^\s&"']+`)
	hubToken = regexp.MustCompile(`\bhf_[A-Za-z0-9]{30,}`)
)

// HideSecrets replaces each credential in text with asterisks.
func HideSecrets(text string) string {
	const shortest = 12 // a shorter value may well be an ordinary word
	for _, name := range []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD"} {
		if value := strings.TrimSpace(os.Getenv(name)); len(value) >= shortest {
			text = strings.ReplaceAll(text, value, "***")
		}
	}
	text = inURL.ReplaceAllString(text, "$1$2***@")
	text = inQuery.ReplaceAllString(text, "$1***")
	return hubToken.ReplaceAllString(text, "***")
}

// HasSecret reports whether text holds a credential.
func HasSecret(text string) bool { return HideSecrets(text) != text }
