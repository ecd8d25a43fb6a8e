package table

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"golang.org/x/text/encoding/unicode"

	"github.com/heed/heed/data/internal/jsonval"
)

// rowsOf shows each row as JSON, or as its line and fault, and then the file's error.
func rowsOf(t testing.TB, content string) string {
	var rows []string
	r := reader{t.Context(), Options{Known: func(name string) bool { return name == "q" }}, func(row Row) error {
		switch {
		case row.Err != nil:
			rows = append(rows, fmt.Sprintf("line %d: %s", row.Line, row.Err.(*jsonval.Fault).Cause()))
		case row.Cells != nil:
			text, err := json.Marshal(row.Cells)
			if rows = append(rows, string(text)); err != nil {
				t.Errorf("a cell is not JSON: %v", err)
			}
		default:
			rows = append(rows, string(row.Value))
		}
		return nil
	}, newAllowance(int64(len(content)))}
	if err := r.read(io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))); err != nil {
		rows = append(rows, err.Error())
	}
	return strings.Join(rows, " ")
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	io.WriteString(w, text)
	w.Close()
	return out.String()
}

func zstded(text string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))
	return string(w.EncodeAll([]byte(text), nil))
}

type cells struct {
	Q string `parquet:"q,dict"`
	R string `parquet:"r"`
}

func asParquet(t testing.TB, rows []cells, options ...parquet.WriterOption) string {
	var out bytes.Buffer
	if err := parquet.Write(&out, rows, options...); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

const (
	first, second = `{"q":"é, \"a\"","r":"1"}`, `{"q":"b\nc","r":"2"}`
	both          = first + " " + second
	asCSV         = "q,r\n\"é, \"\"a\"\"\",1\n\"b\nc\",2\n"
)

func texts() map[string]string {
	return map[string]string{
		"JSONL":          first + "\n" + second + "\n",
		"array":          "[" + first + "," + second + "]\n",
		"indented array": "[\n  " + first + ",\n" + strings.ReplaceAll(second, `,"r`, ",\n\"r") + "\n]\n",
		"indented rows":  strings.ReplaceAll(strings.ReplaceAll(first+second, "{", "{\n"), "}", "\n}\n"),
		"CSV":            asCSV,
		"semicolons":     "q;r\n\"é, \"\"a\"\"\";1\n\"b\nc\";2\n",
		"tabs":           "r\tq\n1\t\"é, \"\"a\"\"\"\n2\t\"b\nc\"\n",
	}
}

func TestHowAFileWasSavedChangesNothing(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string { s, _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s); return s }
	}
	for saving, save := range map[string]func(string) string{
		"as it is":         func(s string) string { return s },
		"BOM":              func(s string) string { return "\ufeff" + s },
		"UTF-16":           utf16(unicode.LittleEndian),
		"packed UTF-16":    func(s string) string { return gzipped(utf16(unicode.BigEndian)(s)) },
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"CR CR LF":         func(s string) string { return strings.ReplaceAll(s, "\n", "\r\r\n") },
		"blank lines":      func(s string) string { return "\n \n" + s + "\n\n" },
		"no final newline": strings.TrimSpace,
		"gzip in two":      func(s string) string { return gzipped(s[:9]) + gzipped(s[9:]) },
		"zstd":             zstded,
	} {
		for format, text := range texts() {
			if got := rowsOf(t, save(text)); got != both {
				t.Errorf("%s, %s: got %s", format, saving, got)
			}
		}
	}
	columns := asParquet(t, []cells{{`é, "a"`, "1"}, {"b\nc", "2"}})
	for _, text := range []string{
		columns, gzipped(columns), zstded(columns),
		first + second, first + "\n\ufeff" + second, first + ",\n" + second + ",", "[" + first + ",\n" + second + ",]",
		"q,r\r\"é, \"\"a\"\"\",1\r\"b\nc\",2\r",
		"sep=,\n" + asCSV, "My data,\n,\n" + asCSV + ",\n", strings.Replace(asCSV, "\"b", "q,r\n\"b", 1),
		",q,r,\n0,\"é, \"\"a\"\"\",1,\n1,\"b\nc\",2,", "r, q\n1, \"é, \"\"a\"\"\"\n2, \"b\nc\"",
	} {
		if got := rowsOf(t, text); got != both {
			t.Errorf("%.80q: got %s", text, got)
		}
	}
}

func TestABadRowSpoilsNoOther(t *testing.T) {
	deep := `{"q":` + strings.Repeat("[", jsonval.MaxDepth) + strings.Repeat("]", jsonval.MaxDepth) + "}"
	for text, want := range map[string]string{
		"oops\n" + second:                               "line 1: invalid JSON " + second,
		`{"q":"a` + "\n" + second:                       "line 1: invalid JSON " + second,
		first + "\n" + second[:9]:                       first + " line 2: a row that is cut off",
		deep + "\n" + second:                            "line 1: nesting that is too deep " + second,
		"[\n" + deep + ",\n{\"q\" 1},\n" + second + "]": "line 2: nesting that is too deep line 3: invalid JSON " + second,
		"[" + first + ",\n" + second[:9]:                first + " the JSON is cut off: the file ends at line 2",
		"[" + first + ",":                               first + " the JSON is cut off",
		"q,r\na\na,b,c\n\xe9,1\n\"a\"b,1\n,2\n\"a,1":    `line 2: a wrong number of cells line 3: a wrong number of cells line 4: text that is not UTF-8 line 5: invalid CSV {"q":null,"r":"2"} line 7: invalid CSV`,
	} {
		if got := rowsOf(t, text); !strings.HasPrefix(got, want) {
			t.Errorf("%.60q:\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestWhatIsNotDataIsNamed(t *testing.T) {
	long := strings.Repeat(first+"\n", 50)
	for text, want := range map[string]string{
		gzipped(long)[:40]:                "the gzip file is cut off",
		zstded(long)[:30]:                 "the zstd file is cut off",
		gzipped(long)[:40] + long:         "the gzip file is damaged",
		gzipped(""):                       "the file is empty",
		"<!DOCTYPE html>":                 "a web page",
		"Entry not found":                 `neither Parquet, JSON nor CSV: it starts with "Entry not found"`,
		"```json\n[]\n```":                "a Markdown fence",
		"PK\x03\x04":                      "a zip archive",
		strings.Repeat("\x00", 600) + "a": "nothing but zeros",
		"{\x00\"\x00q\x00":                "UTF-16 without a byte-order mark",
		"q,r,q\n1,2,3":                    `two columns named "q"`,
	} {
		if got := rowsOf(t, text); !strings.Contains(got, want) {
			t.Errorf("%.30q: got %s, want %s", text, got, want)
		}
	}
}

func TestAPipeIsReadLikeAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	go os.WriteFile(path, []byte(gzipped(asCSV)), 0)
	rows := 0
	if _, err := Read(t.Context(), path, Options{}, func(row Row) error { rows++; return row.Err }); err != nil || rows != 2 {
		t.Errorf("%d rows, and %v", rows, err)
	}
}

// endless is a file of 64 GiB that takes no memory.
type endless struct {
	head string
	fill byte
	read int64
}

func (e *endless) ReadAt(buffer []byte, offset int64) (int, error) {
	n := copy(buffer, e.head[min(offset, int64(len(e.head))):])
	copy(buffer[n:], bytes.Repeat([]byte{e.fill}, len(buffer)-n))
	e.read += int64(len(buffer))
	return len(buffer), nil
}

func TestARowPastALimitIsRefusedAsSoonAsItIs(t *testing.T) {
	for _, c := range []struct {
		file endless
		want string
	}{
		{endless{head: `{"q":"`, fill: 'a'}, "limit of 32 MiB"},
		{endless{head: `[{"q":"`, fill: 'a'}, "limit of 32 MiB"},
		{endless{head: "q,r\n\"", fill: 'a'}, "limit of 32 MiB"},
		{endless{head: "[", fill: '['}, "limit of 100 levels"},
	} {
		r := reader{ctx: t.Context(), each: func(row Row) error { return row.Err }}
		err := r.read(io.NewSectionReader(&c.file, 0, 64<<30))
		if err == nil || !strings.Contains(err.Error(), c.want) || c.file.read > jsonval.MaxRow+4*headSize {
			t.Errorf("%q: %v, after %d bytes", c.file.head, err, c.file.read)
		}
	}
}

func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestABombIsRefusedInLittleMemory(t *testing.T) {
	megabyte := strings.Repeat("\n", 1<<20)
	for name, bomb := range map[string]string{"gzip": strings.Repeat(gzipped(megabyte), 100), "zstd": strings.Repeat(zstded(megabyte), 200)} {
		var got string
		if bytes := allocated(func() { got = rowsOf(t, bomb) }); got != errExpands.Error() || bytes > 16<<20 {
			t.Errorf("%s: %q, with %d bytes", name, got, bytes)
		}
	}
	// With less room, small files show the same: one by its pages, and one by the rows that its dictionary makes.
	text := strings.Repeat("a", 1<<12)
	for name, row := range map[string]cells{"pages": {R: text}, "dictionary": {Q: text}} {
		file, rows := asParquet(t, slices.Repeat([]cells{row}, 100), parquet.Compression(&parquet.Zstd)), 0
		r := reader{t.Context(), Options{}, func(Row) error { rows++; return nil }, 1 << 16}
		if err := r.read(io.NewSectionReader(strings.NewReader(file), 0, int64(len(file)))); err != errExpands || rows > 16 {
			t.Errorf("%s: %v, after %d rows", name, err, rows)
		}
	}
}

// The library would double its buffer until memory ran out.
func TestADamagedLZ4PageIsAnError(t *testing.T) {
	file, err := os.ReadFile("../../read/testdata/writers/pyarrow-lz4.parquet")
	if err != nil {
		t.Fatal(err)
	}
	at := bytes.Index(file, []byte("egg 0."))
	copy(file[at:], bytes.Repeat([]byte{0xff}, 40))
	if got := rowsOf(t, string(file)); !strings.Contains(got, "the Parquet file is damaged") {
		t.Errorf("got %.80s", got)
	}
}

func FuzzText(f *testing.F) {
	for _, text := range texts() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { rowsOf(t, text) })
}

func FuzzParquet(f *testing.F) {
	for _, name := range []string{"duckdb-v2", "pyarrow-none", "pyarrow-lz4", "types-duckdb"} {
		file, err := os.ReadFile("../../read/testdata/writers/" + name + ".parquet")
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(file))
	}
	f.Fuzz(func(t *testing.T, file string) {
		if bytes := allocated(func() { rowsOf(t, file) }); bytes > 1<<29 {
			t.Errorf("took %d bytes", bytes)
		}
	})
}
