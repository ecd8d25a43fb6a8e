// Package openenv plays the episodes of an OpenEnv server.
//
// [Connect] reaches a server, or starts one, and checks its schema. [Client.Episode] then gives episodes for
// [env.Play], which share the client's connections:
//
//	client, err := openenv.Connect(ctx, openenv.Options{URL: "http://127.0.0.1:8000"})
//	...
//	defer client.Close()
//	err = env.Play(ctx, policy, []*env.Episode{client.Episode(openenv.Game{Seed: 7})}, rollout)
//
// An episode holds one WebSocket from its reset until it is closed. No step is ever sent twice: an episode
// whose connection fails, or whose server answers with an error or with nonsense, fails with [env.ErrLost].
package openenv

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/heed/heed/internal/files"
)

// Options say where a server is, and how to speak to it. Only URL or Command is needed.
type Options struct {
	URL     string   // http or https; with Command, where that listens
	Command []string // starts the server, with no shell; {port} in it becomes a free port
	Dir     string   // the command's working folder

	Connections  int           // at most; 32 unless set
	Timeout      time.Duration // for each answer; a minute unless set
	StartTimeout time.Duration // for Command to become healthy; five minutes unless set
	Wait         time.Duration // for a server that is full or out of reach; a minute unless set

	Fields Fields
	Reset  map[string]any // sent with every reset
	Notify func(string)   // is told of waits, failures and restarts, unless it is nil
}

// Client is the way to one server. It is safe for concurrent use.
type Client struct {
	options  Options
	http     *http.Client
	server   *server
	pool     *pool
	dialect  *dialect
	failures failureStreak
	name     atomic.Pointer[string] // the environment's, once it has been asked for
}

// Connect waits until the server is healthy, and checks the fields against its schema.
// The error is [env.ErrDown] if the server can't be reached.
func Connect(ctx context.Context, o Options) (*Client, error) {
	o.Connections = cmp.Or(o.Connections, 32)
	o.Timeout, o.StartTimeout, o.Wait = cmp.Or(o.Timeout, time.Minute), cmp.Or(o.StartTimeout, 5*time.Minute), cmp.Or(o.Wait, time.Minute)
	if o.Notify == nil {
		o.Notify = func(string) {}
	}
	// A kept connection that the server has just closed would fail a POST, which is not sent again.
	c := &Client{options: o, http: &http.Client{Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}}}
	c.server, c.pool = &server{client: c}, &pool{limit: o.Connections, dial: c.dial}
	var s schema
	err := c.server.open(ctx)
	if err == nil {
		err = c.call(ctx, "schema", nil, &s)
	}
	if err == nil {
		c.dialect, err = s.dialect(o.Fields)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// String says where the server is, and which of its fields are used.
func (c *Client) String() string { return fmt.Sprintf("%s: %s", c.server, c.dialect) }

// Close closes the connections that no episode holds, and stops the server if the client started it.
func (c *Client) Close() error {
	c.pool.close()
	c.server.stop()
	return nil
}

// errUnsupported marks an endpoint that the server lacks.
var errUnsupported = errors.New("the server does not have it")

// call gets a path, or posts a body to it, and decodes the answer.
func (c *Client) call(ctx context.Context, path string, body, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	method, text := http.MethodGet, []byte(nil)
	if body != nil {
		method, text = http.MethodPost, files.JSON(body)
	}
	address := c.server.address().JoinPath(path)
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(text))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch text, err = io.ReadAll(io.LimitReader(response.Body, 1<<30)); {
	case err != nil:
	case response.StatusCode == http.StatusNotImplemented || response.StatusCode == http.StatusNotFound:
		err = fmt.Errorf("%s: %w", response.Status, errUnsupported)
	case response.StatusCode != http.StatusOK:
		err = fmt.Errorf("%s: %s%s", response.Status, excerpt(text), c.server.report())
	case answer != nil && json.Unmarshal(text, answer) != nil:
		err = fmt.Errorf("the answer is not OpenEnv's: %s", excerpt(text))
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", method, address.Redacted(), err)
	}
	return nil
}
