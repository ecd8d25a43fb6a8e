package files

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

func TestText(t *testing.T) {
	for raw, want := range map[string]string{
		"":                        "",
		"é":                       "é",
		"\xef\xbb\xbfé\r\n":       "é\r\n",
		"\xff\xfe\xe9\x00\n\x00":  "é\n",
		"\xfe\xff\x00\xe9\x00\n":  "é\n",
		"\xff\xfe\xe9\x00\n":      "é\ufffd",
		"caf\xe9, not guessed at": "caf\xe9, not guessed at",
	} {
		streamed, err := io.ReadAll(TextReader(strings.NewReader(raw)))
		if got := Text([]byte(raw)); string(got) != want || string(streamed) != want || err != nil {
			t.Errorf("%q: got %q and, streamed, %q, %v; want %q", raw, got, streamed, err, want)
		}
	}
}

func TestNumbersThatJSONLacksAreNull(t *testing.T) {
	text, err := JSONLines(Floats(map[string]float64{"<a>": 1e-7, "b": math.NaN(), "c": math.Inf(-1)}))
	if want := `{"<a>":1e-7,"b":null,"c":null}` + "\n"; string(text) != want || err != nil {
		t.Fatalf("got %s, %v; want %s", text, err, want)
	}
	var back map[string]Float
	if err := json.Unmarshal(text, &back); err != nil || back["<a>"] != 1e-7 || !math.IsNaN(float64(back["b"])) {
		t.Errorf("read back as %v, %v", back, err)
	}
}

func TestDecompress(t *testing.T) {
	text := strings.Repeat("a line of text\n", 100)
	for format, packer := range map[string]func(io.Writer) io.WriteCloser{
		"gzip": func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"zstd": func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
		"xz":   func(w io.Writer) io.WriteCloser { z, _ := xz.NewWriter(w); return z },
	} {
		var packed bytes.Buffer
		w := packer(&packed)
		io.WriteString(w, text)
		w.Close()
		if got, err := decompressed(packed.Bytes()); got != text || err != nil {
			t.Errorf("%s: got %d bytes, %v", format, len(got), err)
		}
		if _, err := decompressed(packed.Bytes()[:packed.Len()-9]); err == nil ||
			!strings.Contains(err.Error(), format+" file is cut off") {
			t.Errorf("%s, cut off: %v", format, err)
		}
	}
	if got, err := decompressed([]byte("hi")); got != "hi" || err != nil {
		t.Errorf("plain text: got %q, %v", got, err)
	}
}

func decompressed(packed []byte) (string, error) {
	r, err := Decompress(bytes.NewReader(packed))
	if err != nil {
		return "", err
	}
	defer r.Close()
	text, err := io.ReadAll(r)
	return string(text), err
}
