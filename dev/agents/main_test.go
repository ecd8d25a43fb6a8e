package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestTheShippedHotelIsTheDefaultOne(t *testing.T) {
	dir := t.TempDir()
	if err := write(dir, agents(1, 1)["hotel"]); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"train.jsonl", "valid.jsonl", "conflict.jsonl"} {
		if !bytes.Equal(golden.Must(os.ReadFile(filepath.Join(dir, name))), golden.Must(os.ReadFile(golden.Path("examples", "hotel", name)))) {
			t.Errorf("examples/hotel/%s is not what `go run ./dev/agents hotel FOLDER` writes", name)
		}
	}
}
