package download

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/heed/heed/internal/ui"
)

// File is something to fetch, and what it must turn out to be.
type File struct {
	Name   string // for notices
	URL    string
	Size   int64
	Digest string // in hexadecimal: a SHA-256, or the SHA-1 that git gives a blob
}

// errCorrupt means that a file arrived whole but is not the one that was expected.
var errCorrupt = errors.New("the file does not match its checksum")

// Fetch downloads f to path, by way of path+".incomplete". The caller holds a [Client.Lock] for path.
func (c Client) Fetch(ctx context.Context, f File, path string) error {
	part, err := os.OpenFile(path+".incomplete", os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer part.Close()

	err = c.fill(ctx, f, part)
	if errors.Is(err, errCorrupt) {
		// The likeliest cause is a bad start left by a crash.
		c.Notify(fmt.Sprintf("%s: %v; starting again", f.Name, err))
		err = c.fill(ctx, f, part)
	}
	if err != nil {
		if size(part) == 0 {
			os.Remove(part.Name())
		}
		return err
	}
	if err := part.Sync(); err != nil {
		return err
	}
	return os.Rename(part.Name(), path)
}

// fill completes and verifies part, and empties it if it turns out to be corrupt.
func (c Client) fill(ctx context.Context, f File, part *os.File) error {
	furthest := size(part)
	err := c.retry(ctx, f.Name, func() (bool, error) {
		err := c.extend(ctx, f, part)
		// Only new ground is progress, or a server that ignores Range could keep us here for ever.
		before := furthest
		furthest = max(furthest, size(part))
		return furthest > before, err
	})
	if err != nil {
		return err
	}
	err = f.verify(ctx, io.NewSectionReader(part, 0, size(part)))
	if errors.Is(err, errCorrupt) {
		return errors.Join(err, part.Truncate(0))
	}
	return err
}

// extend makes one request for the bytes that part lacks.
func (c Client) extend(ctx context.Context, f File, part *os.File) error {
	have := size(part)
	if have >= f.Size {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.Stall, func() { cancel(silentFor(c.Stall)) })
	defer watchdog.Stop()

	header := http.Header{}
	if have > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", have))
	}
	resp, err := c.do(ctx, http.MethodGet, f.URL, header)
	if status, ok := errors.AsType[*StatusError](err); ok && status.Code == http.StatusRequestedRangeNotSatisfiable {
		return errors.Join(errors.New("the server refused to resume"), part.Truncate(0))
	}
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if !strings.HasPrefix(resp.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", have)) {
		// The server ignored Range and is sending the file from its start.
		if err := part.Truncate(0); err != nil {
			return err
		}
		have = 0
	}

	body := io.LimitReader(resp.Body, f.Size-have)
	buffer := make([]byte, 1<<20)
	for reported := time.Now(); have < f.Size; {
		watchdog.Reset(c.Stall)
		n, readErr := body.Read(buffer)
		if _, err := part.Write(buffer[:n]); err != nil {
			return err
		}
		have += int64(n)
		if readErr != nil && have < f.Size {
			if cause := context.Cause(ctx); cause != nil {
				return cause
			}
			return fmt.Errorf("the transfer broke off after %d of %d bytes: %w", have, f.Size, readErr)
		}
		if time.Since(reported) >= c.Report {
			c.Notify(fmt.Sprintf("%s: %s of %s (%d%%)", f.Name, ui.Size(have), ui.Size(f.Size), 100*have/f.Size))
			reported = time.Now()
		}
	}
	return nil
}

// verify reads r to its end and returns errCorrupt unless it held f.
func (f File) verify(ctx context.Context, r io.Reader) error {
	var h hash.Hash = sha256.New()
	if len(f.Digest) == 2*sha1.Size {
		h = sha1.New()
		fmt.Fprintf(h, "blob %d\x00", f.Size)
	}
	for ctx.Err() == nil {
		_, err := io.CopyN(h, r, 16<<20)
		switch {
		case err == nil:
		case err != io.EOF:
			return err
		case hex.EncodeToString(h.Sum(nil)) != f.Digest:
			return errCorrupt
		default:
			return nil
		}
	}
	return ctx.Err()
}

// size is 0 for a file that can't be examined: the next write to it will say why.
func size(f *os.File) int64 {
	info, err := f.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}
