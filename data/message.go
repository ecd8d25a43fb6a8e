package data

import (
	"encoding/json"
)

// A Message is one turn of a conversation.
type Message struct {
	Role, Content string
	// Extra is a JSON object of the message's other fields, such as tool_calls,
	// or nil. A "content" in it, which may be null or a list, replaces Content.
	Extra json.RawMessage
}
