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

var (
	optionName = regexp.MustCompile(`^(-[A-Za-z]|--[a-z][a-z_-]{0,30}=?|[A-Z][A-Z_]{0,40}=)$`)
	scriptName = regexp.MustCompile(`^[\w./-]*(\bpython[\d.]*|\.(py|sh|js|ts|go|rb|jar))$`)
	plainValue = regexp.MustCompile(`^([a-z]{0,12}|[a-z]{1,12}([_.][a-z]{1,12}){1,2}|-?[\d.]{1,6}|\{port\})$`)
	// A short option's meaning is unknown, so each counts, except Python's -m.
	secretName = regexp.MustCompile(`(?i)key|token|secret|pass|pw|auth|cred|bearer|cookie|sig|^-[a-ln-z]$`)
)

// ShownCommand writes a user's command for a log or a report. Any argument could be a key, and no pattern can tell every key,
// so it keeps only the program, scripts, the names of options, and what [ShownValue] keeps.
func ShownCommand(command []string) string {
	words := strings.Fields(HideSecrets(strings.Join(command, " ")))
	before := ""
	for i, word := range words {
		if name, value, ok := strings.Cut(word, "="); ok && optionName.MatchString(name+"=") {
			words[i], before = name+"="+ShownValue(name, value), ""
			continue
		}
		isProgram := i == 0 && !strings.Contains(word, "=")
		if !isProgram && !optionName.MatchString(word) && !scriptName.MatchString(word) {
			words[i] = ShownValue(before, word)
		}
		before = word
	}
	return strings.Join(words, " ")
}

// ShownValue returns a short lower-case word or a small number as it is, unless it or its name suggests a credential.
// Anything else becomes asterisks.
func ShownValue(name, value string) string {
	if plainValue.MatchString(value) && !secretName.MatchString(name) && !secretName.MatchString(value) {
		return value
	}
	return "***"
}
