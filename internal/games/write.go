package games

import (
	"bytes"
	"encoding/json"

	"github.com/parquet-go/parquet-go"
)

// JSONL returns a line of JSON for each record.
func JSONL(records []Record) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, r := range records {
		if err := encoder.Encode(r); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}

// Parquet returns a file with a row for each record.
func Parquet(records []Record) ([]byte, error) {
	var file bytes.Buffer
	err := parquet.Write(&file, records, parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(1000))
	return file.Bytes(), err
}
