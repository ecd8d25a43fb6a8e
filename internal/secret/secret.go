// Package secret keeps credentials out of what heed prints and stores.
//
// Code that holds a credential never formats it. This package is for those that arrive inside other text:
// a URL or a command in a config, a server's answer, a program's last words.
package secret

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

// Hide replaces each credential in text with asterisks.
func Hide(text string) string {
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

// In reports whether text holds a credential.
func In(text string) bool { return Hide(text) != text }
