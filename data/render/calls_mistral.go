package render

import (
	"regexp"
	"strings"
)

// Mistral's calls follow a token, and run to the end of the turn. Earlier models write one list, and later ones the token for each call:
//
//	[TOOL_CALLS] [{"name": "book", "arguments": {"nights": 2}, "id": "call00001"}]
//	[TOOL_CALLS]book[CALL_ID]call00001[ARGS]{"nights": 2}
const mistralOpening = "[TOOL_CALLS]"

var mistralName = regexp.MustCompile(`^\s*(` + toolName + `)(?:\[CALL_ID\]\w*)?\[ARGS\]`)

// readMistralCalls is Mistral's [callReader].
func readMistralCalls(text string) (calls []Call, prose string, wellFormed bool) {
	prose, list, found := strings.Cut(text, mistralOpening)
	if !found || mistralName.MatchString(list) {
		return taggedReader(mistralOpening, "", readMistralCall)(text)
	}
	calls, _, wellFormed = readBareCalls(list)
	return calls, prose, wellFormed && calls != nil
}

func readMistralCall(text string) (call Call, rest string, ok bool) {
	m := mistralName.FindStringSubmatch(text)
	if m == nil {
		return call, "", false
	}
	arguments, rest, ok := readObject(text[len(m[0]):])
	return Call{m[1], arguments}, rest, ok
}
