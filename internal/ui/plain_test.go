package ui

import "testing"

func TestControlCharactersAreSpelledOut(t *testing.T) {
	got := SafeText("a\x1b[2J\r\u009b\u202e\x9b\n\t杯")
	if want := `a\x1b[2J\r\u009b\u202e` + "\ufffd\n\t杯"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWordIsQuotedOnlyWhenAShellWouldActOnIt(t *testing.T) {
	for text, want := range map[string]string{"runs/a-1": "runs/a-1", "": "''", "my run": "'my run'", "$(x)'s": `'$(x)'\''s'`} {
		if got := ShellWord(text); got != want {
			t.Errorf("Word(%q) = %s, want %s", text, got, want)
		}
	}
}
