// Package download fetches large files over networks that fail.
//
// A file is written beside its final name, resumed from where the last attempt (or the last
// process) stopped, checked against its size and digest, synced and only then renamed. So a file
// that has its final name is whole. Processes that share a cache take turns through [Client.Lock].
package download

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Client makes requests and decides how long to keep trying. Get one from [NewClient].
type Client struct {
	Token    string        // sent as a bearer token, but not after a redirect to another origin,
	Trusted  []string      // unless it is one of these, each a scheme and a host
	Notify   func(string)  // told of progress, retries and waits
	Attempts int           // failures in a row, with no progress between them, before giving up
	Backoff  time.Duration // the first pause between attempts; it doubles
	Timeout  time.Duration // for the whole answer to Head or Get
	Stall    time.Duration // how long a server may stay silent during Fetch
	Report   time.Duration // time between progress notices
}

// NewClient returns a client with limits fit for a real network. notify may be nil.
func NewClient(notify func(string)) Client {
	if notify == nil {
		notify = func(string) {}
	}
	const wait = 30 * time.Second
	return Client{Notify: notify, Attempts: 5, Backoff: time.Second, Timeout: wait, Stall: wait, Report: 10 * time.Second}
}

// StatusError is a server's refusal.
type StatusError struct {
	Code   int
	Header http.Header
}

func (e *StatusError) Error() string {
	if e.Code == http.StatusTooManyRequests {
		return "the server's rate limit has been reached (429)"
	}
	return fmt.Sprintf("the server answered %d %s", e.Code, http.StatusText(e.Code))
}

// permanent marks an error that another attempt would only repeat.
type permanent struct{ error }

// Head asks about a file, with retries. It stops at a redirect that gives the file's checksum and size, and
// returns it, since the storage that it leads to knows neither. A refusal is a *[StatusError].
func (c Client) Head(ctx context.Context, name, address string) (resp *http.Response, err error) {
	err = c.retry(ctx, name, func() (bool, error) {
		ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, silentFor(c.Timeout))
		defer cancel()
		if resp, err = c.do(ctx, http.MethodHead, address, http.Header{}); err != nil {
			return false, err
		}
		return false, resp.Body.Close()
	})
	return resp, err
}

func silentFor(wait time.Duration) error { return fmt.Errorf("nothing received for %v", wait) }

// do sends one request, and turns a status of 400 or more into a *[StatusError].
func (c Client) do(ctx context.Context, method, address string, header http.Header) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, permanent{err}
	}
	req.Header = header
	req.Header.Set("User-Agent", "heed")
	req.Header.Set("Accept-Encoding", "identity") // sizes and ranges must count the file's own bytes
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	resp, err := (&http.Client{CheckRedirect: c.checkRedirect}).Do(req)
	if err != nil {
		if cause := context.Cause(ctx); cause != nil {
			return nil, cause
		}
		// The address is left out: after a redirect it may carry a signature.
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		return nil, err
	}
	if resp.StatusCode >= 400 {
		resp.Body.Close()
		return nil, &StatusError{resp.StatusCode, resp.Header}
	}
	return resp, nil
}

// checkRedirect is stricter than net/http, which forwards credentials to subdomains and other ports.
func (c Client) checkRedirect(req *http.Request, via []*http.Request) error {
	origin := func(u *url.URL) string { return u.Scheme + "://" + u.Host }
	switch said := req.Response.Header; {
	case len(via) >= 10:
		return permanent{errors.New("too many redirects")}
	case req.Method == http.MethodHead && said.Get("X-Linked-Etag") != "" && said.Get("X-Linked-Size") != "":
		return http.ErrUseLastResponse
	}
	req.Header.Del("Authorization")
	if to := origin(req.URL); c.Token != "" && (to == origin(via[0].URL) || slices.Contains(c.Trusted, to)) {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	return nil
}

// retry calls try until it succeeds, fails in a way that waiting can't mend, or has failed
// c.Attempts times in a row without making progress.
func (c Client) retry(ctx context.Context, what string, try func() (progressed bool, err error)) error {
	for failures := 0; ; {
		progressed, err := try()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if progressed {
			failures = 0
		}
		failures++
		if failures >= c.Attempts || !temporary(err) {
			return err
		}
		pause := c.Backoff << (failures - 1)
		if status, ok := errors.AsType[*StatusError](err); ok && RetryAfter(status.Header) > 0 {
			pause = max(pause, min(RetryAfter(status.Header), 5*time.Minute)+time.Second) // the hub's windows; it rounds down
		}
		c.Notify(fmt.Sprintf("%s: %v; trying again in %v", what, err, pause))
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// Sleep waits out a pause, unless the context ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// MayPass reports whether a request that got this status may succeed later.
func MayPass(status int) bool {
	return status >= 500 && status != http.StatusNotImplemented || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

// temporary reports whether err is the network's or the server's fault, and so may pass.
func temporary(err error) bool {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return MayPass(status.Code)
	}
	_, hopeless := errors.AsType[permanent](err)
	_, local := errors.AsType[*fs.PathError](err)
	return !hopeless && !local
}

// usedUp matches a limit in a RateLimit header that has no requests left, and the seconds until it has: "resolvers";r=0;t=55.
var usedUp = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

// RetryAfter is the pause that a server asks for, or 0: by the hub's header, by OpenAI's in milliseconds, or in seconds or as a date.
func RetryAfter(h http.Header) time.Duration {
	asked := []string{h.Get("Retry-After-Ms") + "ms", h.Get("Retry-After") + "s"}
	if limit := usedUp.FindStringSubmatch(strings.Join(h.Values("RateLimit"), ",")); limit != nil {
		asked = slices.Insert(asked, 0, limit[1]+"s")
	}
	for _, text := range asked {
		if wait, err := time.ParseDuration(text); err == nil && wait > 0 {
			return wait
		}
	}
	date, _ := http.ParseTime(h.Get("Retry-After")) // without one, it is long past
	return max(time.Until(date), 0)
}
