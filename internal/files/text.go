package files

import (
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// toUTF8 drops a byte-order mark and, if the mark says UTF-16, converts what follows. Windows PowerShell
// redirects output as UTF-16, and Notepad and Excel can save it. Bytes with no mark pass unchanged, valid or not.
func toUTF8() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// TextReader reads r as text: UTF-8, or UTF-16 with a byte-order mark. It yields UTF-8 without a mark.
func TextReader(r io.Reader) io.Reader { return transform.NewReader(r, toUTF8()) }

// Text is [TextReader] for bytes that are already in memory.
func Text(raw []byte) []byte {
	text, _, _ := transform.Bytes(toUTF8(), raw) // broken UTF-16 becomes U+FFFD, not an error
	return text
}

// ReadText returns the [Text] of a file.
func ReadText(path string) ([]byte, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Text(raw), nil
}
