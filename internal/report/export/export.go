// Package export writes a comparison to a file of the kind that its name asks for: a page, a paper's figure, or the numbers.
package export

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/report"
	"github.com/heed/heed/internal/report/compare"
)

type writer func(context.Context, io.Writer, *compare.Comparison) error

func kindOf(path string) string { return strings.ToLower(filepath.Ext(path)) }

func writerFor(path string) (writer, error) {
	switch kind := kindOf(path); kind {
	case ".html", ".htm":
		return func(_ context.Context, w io.Writer, c *compare.Comparison) error { return report.Page(w, c) }, nil
	case ".svg", ".png", ".pdf":
		return func(_ context.Context, w io.Writer, c *compare.Comparison) error { return figure(w, c, kind) }, nil
	case ".csv":
		return writeCSV, nil
	case ".parquet":
		return writeParquet, nil
	}
	return nil, fmt.Errorf("can't write %q: end its name with .html for a page, "+
		".svg, .png or .pdf for a figure, or .csv or .parquet for the numbers", path)
}

// Check returns the error that [Write] would give for path, as far as it can tell without writing.
func Check(path string) error {
	if _, err := writerFor(path); err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("can't write %s: there is no folder %s; make it first", path, dir)
	}
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return fmt.Errorf("can't write in %s: %w", dir, err)
	}
	switch info, err := os.Stat(path); {
	case err == nil && !info.Mode().IsRegular():
		return fmt.Errorf("can't write %s: it is there already, and is not a file", path)
	case err == nil && info.Size() > 0 && !isOurs(path, kindOf(path), info.Size()):
		return fmt.Errorf("can't write %s: it is there already, and heed replaces only reports that it wrote; "+
			"choose another name, or delete that file", path)
	case err != nil && !os.IsNotExist(err):
		return fmt.Errorf("can't write %s: %w", path, err)
	}
	return nil
}

// Write creates the file, or replaces one that it wrote before, whole or not at all.
// It streams, since the numbers of many long runs take gigabytes.
func Write(ctx context.Context, path string, c *compare.Comparison) error {
	if err := Check(path); err != nil {
		return err
	}
	write, _ := writerFor(path)
	return files.WriteWith(path, func(w io.Writer) error { return write(ctx, w, c) })
}
