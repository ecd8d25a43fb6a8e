package ui

import "fmt"

// Plural counts a noun whose plural ends in s: "1 row", "2 rows".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// FirstFew quotes a list for a message, and counts what it leaves out of a long one.
func FirstFew(items []string) string {
	const few = 12
	if len(items) > few {
		return fmt.Sprintf("%q and %d more", items[:few], len(items)-few)
	}
	return fmt.Sprintf("%q", items)
}

// Size spells a number of bytes, in powers of 1000.
func Size(bytes int64) string {
	switch {
	case bytes >= 1e9:
		return fmt.Sprintf("%.1f GB", float64(bytes)/1e9)
	case bytes >= 1e6:
		return fmt.Sprintf("%.0f MB", float64(bytes)/1e6)
	default:
		return fmt.Sprintf("%.1f kB", float64(bytes)/1e3)
	}
}

// Clip shortens text to n characters by leaving out its middle, since names and paths tend to differ at their ends.
func Clip(text string, n int) string {
	runes := []rune(text)
	if len(runes) <= n {
		return text
	}
	return string(runes[:n/2]) + "…" + string(runes[len(runes)-(n-1)/2:])
}
