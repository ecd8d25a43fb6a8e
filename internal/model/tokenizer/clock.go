package tokenizer

import (
	"regexp"
	"strings"
)

var clockCall = regexp.MustCompile(`\bstrftime_now\(\s*(?:"[^"\\]*"|'[^'\\]*')\s*\)`)

// fixedDate is strftime at the start of 1 January 2026.
var fixedDate = strings.NewReplacer("%Y", "2026", "%y", "26", "%m", "01", "%-m", "1", "%B", "January", "%b", "Jan", "%d", "01", "%-d", "1",
	"%A", "Thursday", "%a", "Thu", "%H", "00", "%M", "00", "%S", "00")

// StopClock writes a fixed date into a template wherever it calls strftime_now, as SmolLM3's does without asking whether
// there is a clock. strftime_now itself stays undefined, so a template that does ask, as Llama 3.2's does, uses its own date.
func StopClock(template string) string {
	return clockCall.ReplaceAllStringFunc(template, func(call string) string {
		if date := fixedDate.Replace(strings.TrimPrefix(call, "strftime_now")); !strings.Contains(date, "%") {
			return date
		}
		return call
	})
}
