// Package apitest has a stand-in for a hosted, OpenAI-compatible API.
package apitest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/heed/heed/internal/files"
)

// A Request is what the server was sent.
type Request struct {
	N        int // counted from 1
	Path     string
	Key      string
	Fields   map[string]json.RawMessage `json:"-"`
	Messages []Message
	Input    []string
}

// A Message is a turn of a [Request].
type Message struct {
	Role, Content string
	Reasoning     string `json:"reasoning_content"`
	CallID        string `json:"tool_call_id"`
	Calls         []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

// A Response is what the server answers.
type Response struct {
	Status int // 0 is 200
	Header http.Header
	Body   string
}

// Completion is a response with that message, which is JSON.
func Completion(message, finish string) Response {
	return Response{Body: fmt.Sprintf(`{"choices": [{"message": %s, "finish_reason": %q}], "usage": {"prompt_tokens": 10}}`,
		message, finish)}
}

// Say is a response of text.
func Say(text string) Response {
	return Completion(fmt.Sprintf(`{"content": %s}`, files.JSON(text)), "stop")
}

// Call is a response that calls a tool.
func Call(name, arguments string) Response {
	return Completion(fmt.Sprintf(`{"content": null, "tool_calls": [{"id": "x", "function": {"name": %q, "arguments": %q}}]}`, name,
		arguments), "tool_calls")
}

// Refuse is an error in OpenAI's format.
func Refuse(status int, message string) Response {
	return Response{Status: status, Body: fmt.Sprintf(`{"error": {"message": %s}}`, files.JSON(message))}
}

// A Server refuses what OpenAI would of tool calls and their results, and leaves the rest to its function.
type Server struct {
	URL string // ends in /v1

	mu             sync.Mutex
	requests       []Request
	inHand, atOnce int
}

// Start serves on 127.0.0.1 until the test ends. answer is called concurrently.
func Start(t testing.TB, answer func(Request) Response) *Server {
	s := &Server{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		body, _ := io.ReadAll(in.Body)
		r := Request{Path: in.URL.RequestURI(), Key: strings.TrimPrefix(in.Header.Get("Authorization"), "Bearer ")}
		_ = json.Unmarshal(body, &r.Fields) // a GET has none
		err := json.Unmarshal(body, &r)
		s.mu.Lock()
		r.N, s.inHand = len(s.requests)+1, s.inHand+1
		s.requests, s.atOnce = append(s.requests, r), max(s.atOnce, s.inHand)
		s.mu.Unlock()

		response := Refuse(http.StatusBadRequest, "the messages are malformed, or a tool call and its result do not match")
		if (err == nil || len(body) == 0) && callsMatch(r.Messages) {
			response = answer(r)
		}
		s.mu.Lock()
		s.inHand--
		s.mu.Unlock()
		for name, values := range response.Header {
			w.Header()[name] = values
		}
		w.WriteHeader(max(response.Status, http.StatusOK))
		_, _ = io.WriteString(w, response.Body) // the client may have given up
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL + "/v1"
	return s
}

func callsMatch(messages []Message) bool {
	var open []string
	for _, m := range messages {
		if i := slices.Index(open, m.CallID); m.Role == "tool" && i >= 0 {
			open = slices.Delete(open, i, i+1)
		} else if m.Role == "tool" || len(open) > 0 {
			return false
		}
		for _, call := range m.Calls {
			if open = append(open, call.ID); len(call.ID) != 9 || !json.Valid([]byte(call.Function.Arguments)) {
				return false
			}
		}
	}
	return len(open) == 0
}

// Seen gives the requests so far, and the most that were in hand at once.
func (s *Server) Seen() (requests []Request, atOnce int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests), s.atOnce
}

// Count is the number of requests so far.
func (s *Server) Count() int {
	requests, _ := s.Seen()
	return len(requests)
}
