package openenv

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/coder/websocket"
	"github.com/heed/heed/internal/files"
)

// largestMessage bounds what a server may send at once.
const largestMessage = 64 << 20

var errClosed = errors.New("the connection was lost")

// A socket is a WebSocket to one instance of the environment.
type socket struct {
	conn     *websocket.Conn
	timeout  time.Duration
	messages chan []byte // closed, after cause is set, when no more can come
	cause    error
	abandon  context.CancelFunc
	used     bool // it has answered before
}

// A refusal is an error that the server sent.
type refusal struct {
	Code, Message string
	MaxSessions   int `json:"max_sessions"`
	Errors        []struct {
		Loc   []any
		Msg   string
		Input json.RawMessage
	}
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("the server answered %s: %.500s", r.Code, r.Message)
	for _, e := range r.Errors {
		text += fmt.Sprintf("; %v: %.200s", e.Loc, e.Msg)
	}
	return text
}

func (c *Client) dial(ctx context.Context) (*socket, error) {
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, c.server.address().JoinPath("ws").String(), &websocket.DialOptions{HTTPClient: c.http})
	if err != nil {
		return nil, err
	}
	conn.SetReadLimit(largestMessage)
	life, abandon := context.WithCancel(context.Background())
	s := &socket{conn: conn, timeout: c.options.Timeout, messages: make(chan []byte, 1), abandon: abandon}
	go s.read(life)
	return s, nil
}

// read runs for the socket's whole life: pings are answered only while it is being read, and a model may think for minutes.
func (s *socket) read(life context.Context) {
	defer close(s.messages)
	defer s.conn.CloseNow()
	for s.cause == nil {
		var message []byte
		if _, message, s.cause = s.conn.Read(life); s.cause == nil {
			select {
			case s.messages <- message:
			case <-life.Done():
			}
		}
	}
}

// ask sends a reset or a step, and returns the answer. After any error but a [refusal] the socket is of no more use.
func (s *socket) ask(ctx context.Context, kind string, data any) (*answer, error) {
	if s.used && len(s.messages) > 0 {
		return nil, fmt.Errorf("the server sent what was not asked for: %s", excerpt(<-s.messages))
	}
	limited, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	// A write fails only when reading ends too, and a full server has said why before that.
	_ = s.conn.Write(limited, websocket.MessageText, files.JSON(map[string]any{"type": kind, "data": data}))
	select {
	case message, ok := <-s.messages:
		if !ok {
			return nil, fmt.Errorf("%w: %v", errClosed, s.cause)
		}
		s.used = true
		return parseMessage(message)
	case <-limited.Done():
		return nil, fmt.Errorf("no answer to a %s within %s", kind, seconds(s.timeout))
	}
}

// close says goodbye, and gives the server a moment to free its place for another client.
func (s *socket) close() {
	defer s.abandon()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.conn.Write(ctx, websocket.MessageText, []byte(`{"type":"close"}`)) // it may be gone already
	select {
	case <-s.messages:
	case <-ctx.Done():
	}
}
