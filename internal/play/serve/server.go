package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/heed/heed/internal/ui"
)

const (
	maxBody       = 4 << 20          // bytes
	clientTimeout = 30 * time.Second // to send a request, and to take each piece of the response
)

// A Server answers OpenAI's chat completions and model list with an engine that has been started.
type Server struct {
	Engine *Engine
	Name   string       // the model's, in requests
	Key    string       // if it is empty, only programs on this machine are served
	Queue  int          // how many requests may wait for a place in the batch
	Notify func(string) // is told of replies that failed

	places  chan struct{} // one is held by each request that is being read, waits or is being answered
	started int64
}

// IsLocal reports whether a host's name or address can be reached only from this machine.
func IsLocal(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// Serve answers on the listener until ctx ends, and then tells the clients that are left.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	s.places, s.started = make(chan struct{}, s.Engine.Batch+s.Queue), time.Now().Unix()
	server := &http.Server{
		Handler: http.HandlerFunc(s.route), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: clientTimeout, IdleTimeout: 4 * clientTimeout,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // Close ends whatever that leaves
	return nil
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	if refusal := s.authorise(r); refusal != nil {
		writeError(w, refusal)
		return
	}
	card := object{"id": s.Name, "object": "model", "created": s.started, "owned_by": "heed", "max_model_len": s.Engine.Context}
	request := r.Method + " " + r.URL.Path
	switch name, oneModel := strings.CutPrefix(request, "GET /v1/models/"); {
	case request == "POST /v1/chat/completions":
		s.complete(w, r)
	case request == "GET /v1/models":
		writeJSON(w, http.StatusOK, object{"object": "list", "data": []object{card}})
	case oneModel && name == s.Name:
		writeJSON(w, http.StatusOK, card)
	case oneModel:
		writeError(w, s.noSuchModel(name))
	default:
		writeError(w, &apiError{http.StatusNotFound, "", "unknown_url",
			"there is no " + ui.Clip(request, 80) + "; heed serves POST /v1/chat/completions and GET /v1/models"})
	}
}

func (s *Server) authorise(r *http.Request) *apiError {
	if s.Key != "" {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.Key)) == 1 {
			return nil
		}
		return &apiError{http.StatusUnauthorized, "", "invalid_api_key", "send this server's key, as Authorization: Bearer KEY"}
	}
	// A web page can reach this machine by pointing a name of its own at it, and that name is then the request's host.
	if !IsLocal((&url.URL{Host: r.Host}).Hostname()) {
		return &apiError{http.StatusForbidden, "", "host_not_allowed",
			"without a key, the server must be addressed as 127.0.0.1 or localhost"}
	}
	return nil
}

func (s *Server) noSuchModel(name string) *apiError {
	return &apiError{http.StatusNotFound, "model", "model_not_found",
		fmt.Sprintf("the model here is %q, not %q", s.Name, ui.Clip(name, 200))}
}

func (s *Server) complete(w http.ResponseWriter, r *http.Request) {
	select {
	case s.places <- struct{}{}:
		defer func() { <-s.places }()
	default:
		w.Header().Set("Retry-After", "1")
		writeError(w, &apiError{http.StatusTooManyRequests, "", "queue_full",
			fmt.Sprintf("the server takes %s at a time and has that many; try again shortly", ui.Plural(cap(s.places), "request"))})
		return
	}
	request, reply, refusal := s.prepare(w, r)
	if refusal != nil {
		writeError(w, refusal)
		return
	}
	c := &completion{chatRequest: request, w: w, id: "chatcmpl-" + rand.Text(), created: time.Now().Unix()}
	switch err := c.send(r.Context(), reply); {
	case err == nil:
	case r.Context().Err() != nil: // if it is the client that has left, nobody reads this
		c.fail(&apiError{http.StatusServiceUnavailable, "", "shutting_down", "the server is shutting down"})
	default:
		s.Notify("a reply failed: " + err.Error())
		c.fail(&apiError{http.StatusInternalServerError, "", "reply_failed", err.Error()})
	}
}

func (s *Server) prepare(w http.ResponseWriter, r *http.Request) (*chatRequest, *Reply, *apiError) {
	// A web page may post a form or plain text to any server, but JSON only to one that allows it, which this one never does.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, nil, &apiError{http.StatusUnsupportedMediaType, "", "invalid_content_type", "send Content-Type: application/json"}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, nil, &apiError{http.StatusRequestEntityTooLarge, "", "request_too_large",
			fmt.Sprintf("the limit is %d MiB", maxBody>>20)}
	} else if err != nil {
		return nil, nil, invalid("", "invalid_json", "reading the body: "+err.Error())
	}
	request, refusal := parseRequest(body, s.Engine.Options)
	if refusal != nil {
		return nil, nil, refusal
	}
	if request.model = cmp.Or(request.model, s.Name); request.model != s.Name {
		return nil, nil, s.noSuchModel(request.model)
	}
	reply, err := s.Engine.Prepare(request.Request)
	if errors.Is(err, ErrTooLong) {
		return nil, nil, invalid("messages", "context_length_exceeded", err.Error())
	} else if err != nil {
		return nil, nil, invalid("messages", "invalid_value", err.Error())
	}
	return request, reply, nil
}
