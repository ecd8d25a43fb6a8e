package endpoint

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/buger/jsonparser"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/hub/download"
	"github.com/heed/heed/internal/ui"
)

const (
	chatRoute       = "/chat/completions"
	embeddingsRoute = "/embeddings"

	attempts    = 6                // at a request that fails for another reason than a rate limit
	longestWait = 15 * time.Minute // that one request waits on rate limits, in all
	longestBody = 64 << 20
)

// Tests shorten these.
var (
	firstDelay = time.Second // it doubles, up to a minute
	timeout    = 10 * time.Minute
	grace      = 5 * time.Second // for a request in flight when the command is stopped, since it is paid for either way
)

// A Client is one model at one endpoint. Its methods must not be called concurrently; they themselves send several requests at once.
type Client struct {
	*Session
	address
	key, variable string
	atOnce        int
	http          *http.Client

	expected map[string]int // by file, the size of each question that is yet to be announced
	counted  map[string]bool
	bounds   []bound // that are yet to be announced

	// The session's lock guards these.
	reached  bool      // the server has responded, so a failure to connect may pass
	paused   time.Time // no request starts before this
	dialect  dialect
	answered int
	usage    usage
	declined map[string]int // how many prompts got no answer, by the reason
	sampled  bool           // a reply that should have been greedy was not
}

type usage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
}

// Open returns the client of an endpoint, given as URL#NAME, that has up to atOnce requests in flight.
// It reaches the network only if there is no name, to ask which model is there.
func (s *Session) Open(ctx context.Context, name string, atOnce int) (c *Client, err error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = atOnce
	c = &Client{Session: s, atOnce: atOnce, expected: map[string]int{}, counted: map[string]bool{}, declined: map[string]int{}}
	// A redirect would take the key and the user's data to a place that the user has not named.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	c.http = &http.Client{Transport: transport, CheckRedirect: stay}
	if c.address, err = parseAddress(name); err != nil {
		return nil, ui.Wrong(err)
	}
	if c.key, c.variable, err = c.address.key(); err != nil {
		return nil, ui.Wrong(err)
	}
	if c.model == "" {
		if c.model, err = c.onlyModel(ctx); err != nil {
			return nil, err
		}
	}
	s.clients = append(s.clients, c)
	return c, s.prepareDir()
}

func (c *Client) onlyModel(ctx context.Context) (string, error) {
	var list struct{ Data []struct{ ID string } }
	if err := c.call(ctx, "/models", nil, &list); err != nil {
		return "", fmt.Errorf("no model is named, and asking for the list failed: %w\nTo name one, %s", err, example)
	}
	var names []string
	for _, card := range list.Data {
		names = append(names, card.ID)
	}
	if len(names) != 1 {
		return "", ui.Wrong(fmt.Errorf("%s has the models %s; name one, as %[1]s#NAME", c, ui.FirstFew(names)))
	}
	return names[0], nil
}

// A refusal is an endpoint's error response.
type refusal struct {
	status  int
	message string // for people
	body    []byte
	wait    time.Duration // as Retry-After asks; 0 if it doesn't
}

func (r *refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", r.status, http.StatusText(r.status), r.message), ": ")
}

// mentions reports whether the body has any of the words, which are in lower case. APIs agree on no field for an error's cause.
func (r *refusal) mentions(words ...string) bool {
	for _, word := range words {
		if bytes.Contains(bytes.ToLower(r.body), []byte(word)) {
			return true
		}
	}
	return false
}

// passes reports whether the same request may succeed later.
func (r *refusal) passes() bool {
	return download.MayPass(r.status) && !r.mentions("insufficient_quota") && r.reply().Text == ""
}

// call posts a request, or gets the route if that is nil, and tries again for as long as the failure may pass.
func (c *Client) call(ctx context.Context, route string, request, response any) error {
	var waited time.Duration
	for try, failures := 0, 0; ; try++ {
		if err := c.awaitPause(ctx); err != nil {
			return err
		}
		err := c.exchange(ctx, route, request, response)
		if err == nil {
			return nil
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		delay := min(firstDelay<<min(try, 6), time.Minute)
		delay += rand.N(delay / 2)
		refused, isRefusal := errors.AsType[*refusal](err)
		var reached bool
		c.locked(func() { reached = c.reached })
		switch {
		case isRefusal && !refused.passes(), !reached, errors.Is(err, context.DeadlineExceeded) && failures > 0:
			return c.explain(err)
		case isRefusal && (refused.status == http.StatusTooManyRequests || refused.wait > 0):
			delay = cmp.Or(refused.wait, delay)
			if waited += delay; waited > longestWait {
				return fmt.Errorf("%w\nWaiting as it asks would take %s or more; try later, or lower eval.batch_size", c.explain(err),
					waited.Round(time.Second))
			}
			c.once(fmt.Sprintf("%s limits the rate of requests, so heed waits whenever it asks", c))
			c.pause(delay) // the limit is on all requests, not on this one
		default:
			if failures++; failures == attempts {
				return fmt.Errorf("%w\nThat was the last of %d tries", c.explain(err), attempts)
			}
			c.locked(func() { c.Notify(fmt.Sprintf("%v; trying again in %s", c.explain(err), delay.Round(time.Second))) })
			if err := download.Sleep(ctx, delay); err != nil {
				return err
			}
		}
	}
}

func (c *Client) pause(delay time.Duration) {
	c.locked(func() {
		if until := time.Now().Add(delay); until.After(c.paused) {
			c.paused = until
		}
	})
}

func (c *Client) awaitPause(ctx context.Context) error {
	for {
		var left time.Duration
		if c.locked(func() { left = time.Until(c.paused) }); left <= 0 || download.Sleep(ctx, left) != nil {
			return ctx.Err()
		}
	}
}

// explain names the endpoint in an error, and says what to do where that is known.
func (c *Client) explain(err error) error {
	refused, ok := errors.AsType[*refusal](err)
	advice := ""
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s gave no answer in %s; if it is overloaded, lower eval.batch_size", c, timeout)
	case !ok:
	case refused.status == http.StatusUnauthorized || refused.status == http.StatusForbidden:
		if advice = "\nThe key that was sent is the one in " + c.variable; c.key == "" {
			advice = "\nNo key was sent. Put this host's in " + c.variable
		}
	case refused.status == http.StatusNotFound || refused.status == http.StatusMethodNotAllowed:
		advice = "\nCheck the model's name after the #, and the URL, which most often ends in /v1"
	}
	if advice != "" {
		return ui.Wrong(fmt.Errorf("%s: %w%s", c, err, advice))
	}
	return fmt.Errorf("%s: %w", c, err)
}

// exchange is one try.
func (c *Client) exchange(ctx context.Context, route string, request, response any) error {
	inFlight, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	linger := grace
	defer context.AfterFunc(ctx, func() { time.AfterFunc(linger, cancel) })()

	method, target := http.MethodGet, *c.base
	var sent io.Reader
	if target.Path += route; request != nil {
		method, sent = http.MethodPost, bytes.NewReader(files.JSON(request))
	}
	r, err := http.NewRequestWithContext(inFlight, method, target.String(), sent)
	if err != nil {
		return err
	}
	r.Header.Set("Content-Type", "application/json")
	if r.Header.Set("User-Agent", "heed"); c.key != "" {
		r.Header.Set("Authorization", "Bearer "+c.key)
	}
	got, err := c.http.Do(r)
	if err != nil {
		return errors.Unwrap(err) // without the URL, which the caller adds
	}
	defer got.Body.Close()
	c.locked(func() { c.reached = true })
	body, err := io.ReadAll(io.LimitReader(got.Body, longestBody))
	if err != nil {
		return err
	}
	return c.read(got, body, response)
}

func (c *Client) read(got *http.Response, body []byte, response any) error {
	status := got.StatusCode
	if _, kind, _, _ := jsonparser.Get(body, "error"); status == http.StatusOK && (kind == jsonparser.Object || kind == jsonparser.String) {
		code, _ := jsonparser.GetInt(body, "error", "code") // a router has sent its status before the model fails
		status = int(cmp.Or(code, http.StatusBadGateway))
	}
	// A server that breaks off a response may send what it has. That is its own failure, and must not be scored as the model's.
	finish, _ := jsonparser.GetString(body, "choices", "[0]", "finish_reason")
	if status == http.StatusOK && slices.Contains([]string{"error", "abort", "aborted", "insufficient_system_resource"}, finish) {
		return &refusal{status: http.StatusBadGateway, message: "it broke off its response, with the finish_reason " + finish}
	}
	const shortest = 12 // a shorter key, such as EMPTY, may well be a word of an answer
	if c.key != "" && (status != http.StatusOK || len(c.key) >= shortest) {
		body = bytes.ReplaceAll(body, []byte(c.key), []byte("***"))
	}
	if status == http.StatusOK && json.Unmarshal(body, response) == nil {
		return nil
	}
	refused := &refusal{status: status, body: body, message: string(body), wait: download.RetryAfter(got.Header)}
	for _, path := range [][]string{{"detail"}, {"message"}, {"error"}, {"error", "message"}, {"[0]", "error", "message"}} {
		if message, err := jsonparser.GetString(body, path...); err == nil {
			refused.message = message
		}
	}
	if to, err := got.Location(); err == nil && status/100 == 3 {
		refused.message = "it redirects to " + to.Scheme + "://" + to.Host + ", and heed follows no redirect; name the final URL"
	} else if status == http.StatusOK {
		refused.message = "this is not a response of OpenAI's API; check the URL, which most often ends in /v1: " + refused.message
	}
	if c.key != "" { // JSON may have spelled it with escapes
		refused.message = strings.ReplaceAll(refused.message, c.key, "***")
	}
	refused.message = ui.Clip(ui.OneLine(refused.message), 400)
	return refused
}
