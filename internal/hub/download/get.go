package download

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/heed/heed/internal/ui"
)

// Get returns an answer of up to limit bytes, with retries. A refusal is a *[StatusError].
func (c Client) Get(ctx context.Context, name, address string, limit int64) (body []byte, err error) {
	err = c.retry(ctx, name, func() (bool, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, silentFor(c.Timeout))
		defer cancel()
		resp, err := c.do(ctx, http.MethodGet, address, http.Header{})
		if err != nil {
			return false, err
		}
		defer resp.Body.Close()
		if body, err = io.ReadAll(io.LimitReader(resp.Body, limit+1)); int64(len(body)) > limit {
			return false, permanent{fmt.Errorf("the answer is larger than %s", ui.Size(limit))}
		}
		return false, err
	})
	return body, err
}
