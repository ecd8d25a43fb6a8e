package track

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/heed/heed/internal/run"
)

// tensorBoard writes an event file for each process. No Go library for that is kept up, and the few
// messages needed, from TensorBoard's event.proto and summary.proto, are spelt out here by field number.
type tensorBoard struct {
	dir  string // the run's
	path string
	size int64 // of the whole records in the file
}

func (t *tensorBoard) open(_ context.Context, p *progress) error {
	dir := filepath.Join(t.dir, "tensorboard")
	if earlier, _ := os.ReadDir(dir); len(earlier) == 0 || p.Tags != tagsVersion {
		p.Sent, p.Tags = -1, tagsVersion
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	config, err := run.ReadShareable(t.dir)
	if err != nil {
		return err
	}
	now := time.Now() // files are read in the order of their names
	t.path, t.size = filepath.Join(dir, fmt.Sprintf("events.out.tfevents.%d.heed.%09d", now.Unix(), now.Nanosecond())), 0
	const fileVersion, sessionLog, status, start = 3, 7, 1, 1
	return t.write(slices.Concat(
		event(0, field(fileVersion, []byte("brain.Event:2"))),
		event(p.Sent+1, field(sessionLog, integer(status, start))), // makes readers forget earlier files' events from this step on
		event(p.Sent+1, summary(textValue("config", string(config)))),
	))
}

func (t *tensorBoard) send(_ context.Context, lines []run.Line) error {
	var records []byte
	for _, line := range lines {
		var values [][]byte
		for _, key := range slices.Sorted(maps.Keys(line.Numbers)) {
			values = append(values, scalarValue(tag(key), line.Numbers[key]))
		}
		for _, key := range slices.Sorted(maps.Keys(line.Texts)) {
			values = append(values, textValue(tag(key), line.Texts[key]))
		}
		records = append(records, event(line.Step, summary(values...))...)
	}
	return t.write(records)
}

// tagsVersion rises when [tag] renames a curve. A run that was sent under other names is sent again, so that no curve is split.
const tagsVersion = 1

// tag names a metric as rewrite_logs in transformers does, so that heed's curves share TRL's charts.
// What heed measures at checkpoints is neither training nor TRL's validation, and keeps its name.
func tag(key string) string {
	if name, ok := strings.CutPrefix(key, "eval_"); ok {
		return "eval/" + name
	}
	family, _, _ := strings.Cut(key, "/")
	if slices.Contains([]string{"attention", "probe", "holdout", "eval", "verdict", "verdict_reason"}, family) {
		return key
	}
	return "train/" + key
}

func (t *tensorBoard) close(context.Context, Outcome) error { return nil }

// write puts records after the last whole one, over whatever a failed write left.
func (t *tensorBoard) write(records []byte) error {
	file, err := os.OpenFile(t.path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(records, t.size)
	if err = errors.Join(err, file.Close()); err == nil {
		t.size += int64(len(records))
	}
	return err
}

// event makes an Event, framed as a TFRecord.
func event(step int, what []byte) []byte {
	const wallTime, stepField = 1, 2
	seconds := math.Float64bits(float64(time.Now().UnixMicro()) / 1e6)
	message := slices.Concat(protowire.AppendFixed64(protowire.AppendTag(nil, wallTime, protowire.Fixed64Type), seconds),
		integer(stepField, step), what)
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(message)))
	return slices.Concat(length, checksum(length), message, checksum(message))
}

func checksum(data []byte) []byte {
	crc := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	return binary.LittleEndian.AppendUint32(nil, (crc>>15|crc<<17)+0xa282ead8)
}

func summary(values ...[]byte) []byte { return field(5, values...) }

func summaryValue(tag string, parts ...[]byte) []byte {
	return field(1, field(1, []byte(tag)), slices.Concat(parts...))
}

func scalarValue(tag string, n float64) []byte {
	const simpleValue = 2
	return summaryValue(tag, protowire.AppendFixed32(protowire.AppendTag(nil, simpleValue, protowire.Fixed32Type),
		math.Float32bits(float32(n))))
}

// textValue indents the text, since TensorBoard would otherwise take it for Markdown.
func textValue(tag, text string) []byte {
	const tensor, dtype, stringType, stringValue, metadata, pluginData, pluginName = 8, 1, 7, 8, 9, 1, 1
	return summaryValue(tag,
		field(tensor, integer(dtype, stringType), field(stringValue, []byte("    "+strings.ReplaceAll(text, "\n", "\n    ")))),
		field(metadata, field(pluginData, field(pluginName, []byte("text")))))
}

func field(n protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, n, protowire.BytesType), slices.Concat(parts...))
}

func integer(n protowire.Number, value int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, n, protowire.VarintType), uint64(value))
}
