package corpus

import "testing"

// HoldText sets how many bytes of text stay in memory, until the test ends.
func HoldText(t *testing.T, bytes int) {
	before := textInMemory
	textInMemory = bytes
	t.Cleanup(func() { textInMemory = before })
}
