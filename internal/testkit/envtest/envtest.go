// Package envtest is a stand-in for an OpenEnv server, for quick tests.
//
// Its game of seed n is won by saying "go" n%3+1 times, each for a reward of 0.5.
package envtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"
	"github.com/heed/heed/internal/files"
)

// What [Server.Answer] may return in place of a message.
const (
	Usual   = ""
	Silence = "silence"
	HangUp  = "hang up"
)

// Server is set up by its fields, and then started.
type Server struct {
	Action, Observation string            // fields as name:type, with ! after a required one; "": the usual game's
	Capacity            int               // 0: any number of connections
	Routes              map[string]string // more paths, and their answers; the rest are not implemented
	Answer              func(Request) string

	URL string

	mutex    sync.Mutex
	conns    []*websocket.Conn
	requests []Request
	dials    int
	dead     bool
}

// Request is a reset or a step.
type Request struct {
	Data        json.RawMessage
	Seed        int
	Start, Step int // how often the seed has been reset, and the steps since then, this request included
}

// Observation returns the message that answers a reset or a step. Its arguments are JSON.
func Observation(fields, reward string, done bool) string {
	return fmt.Sprintf(`{"type":"observation","data":{"observation":{%s},"reward":%s,"done":%t}}`, fields, reward, done)
}

// Start serves until the test ends.
func (s *Server) Start(t testing.TB) *Server {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// SetDead drops every connection and refuses new ones, or else takes them again.
func (s *Server) SetDead(dead bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.dead = dead; dead {
		for _, conn := range s.conns {
			conn.CloseNow()
		}
	}
}

// Seen returns the requests so far, and counts the connections that were asked for.
func (s *Server) Seen() (requests []Request, dials int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests), s.dials
}

// Ping returns once every connection has answered a ping.
func (s *Server) Ping(ctx context.Context) (err error) {
	s.mutex.Lock()
	conns := slices.Clone(s.conns)
	s.mutex.Unlock()
	for _, conn := range conns {
		err = cmp.Or(err, conn.Ping(ctx))
	}
	return err
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	dead := s.dead
	s.mutex.Unlock()
	switch answer, routed := s.Routes[r.URL.Path]; {
	case dead:
		w.WriteHeader(http.StatusBadGateway)
	case routed:
		fmt.Fprint(w, answer)
	case r.URL.Path == "/health":
	case r.URL.Path == "/list_environments":
		fmt.Fprint(w, `["fake"]`)
	case r.URL.Path == "/schema":
		files.NewEncoder(w).Encode(map[string]any{
			"action":      shape(cmp.Or(s.Action, "text:string!")),
			"observation": shape(cmp.Or(s.Observation, "text:string! task:string task_type:string expert:string")),
		})
	case r.URL.Path == "/ws":
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			s.serve(conn)
		}
	default:
		w.WriteHeader(http.StatusNotImplemented)
	}
}

func shape(fields string) map[string]any {
	properties, required := map[string]any{}, []string{}
	for _, field := range strings.Fields(fields + " metadata:object") {
		field, isRequired := strings.CutSuffix(field, "!")
		name, kind, _ := strings.Cut(field, ":")
		if properties[name] = map[string]string{"type": kind}; isRequired {
			required = append(required, name)
		}
	}
	return map[string]any{"properties": properties, "required": required}
}

func (s *Server) serve(conn *websocket.Conn) {
	ctx := context.Background()
	defer conn.CloseNow()
	if !s.admit(conn) {
		conn.Write(ctx, websocket.MessageText, fmt.Appendf(nil, `{"type":"error","data":{"code":"CAPACITY_REACHED","max_sessions":%d}}`,
			s.Capacity))
		conn.Close(websocket.StatusNormalClosure, "")
		return
	}
	defer func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.conns = slices.DeleteFunc(s.conns, func(c *websocket.Conn) bool { return c == conn })
	}()
	var r Request
	for left := 0; ; {
		var m struct {
			Type string
			Data json.RawMessage
		}
		if _, text, err := conn.Read(ctx); err != nil || json.Unmarshal(text, &m) != nil || m.Type == "close" {
			return
		}
		var data struct {
			Seed   int
			Text   string
			Expert bool
		}
		_ = json.Unmarshal(m.Data, &data) // other actions are for Answer
		var answer string
		if r.Data, r.Step = m.Data, r.Step+1; m.Type == "reset" {
			r.Seed, r.Step, left = data.Seed, 0, data.Seed%3+1
			answer = Observation(fmt.Sprintf(`"text":"Go on.","task":"walk %d","task_type":%q,"expert":"go"`, r.Seed,
				[]string{"even", "odd"}[r.Seed%2]), "null", false)
		} else if data.Text == "go" {
			left--
			answer = Observation(`"text":"Go on.","expert":"go"`, "0.5", left == 0)
		} else {
			answer = Observation(`"text":"What?","expert":"go"`, "null", false)
		}
		if s.note(&r); s.Answer != nil {
			answer = cmp.Or(s.Answer(r), answer)
		}
		if answer == HangUp || answer != Silence && conn.Write(ctx, websocket.MessageText, []byte(answer)) != nil {
			return
		}
	}
}

func (s *Server) admit(conn *websocket.Conn) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.dials++; s.Capacity > 0 && len(s.conns) >= s.Capacity {
		return false
	}
	s.conns = append(s.conns, conn)
	return true
}

func (s *Server) note(r *Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if r.Step == 0 {
		r.Start = 1
		for _, past := range s.requests {
			if past.Step == 0 && past.Seed == r.Seed {
				r.Start++
			}
		}
	}
	s.requests = append(s.requests, *r)
}
