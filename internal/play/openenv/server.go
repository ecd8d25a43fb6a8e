package openenv

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play/child"
	"github.com/heed/heed/internal/ui"
)

// mostRestarts is how often a command is started again while no episode gets to its end.
const mostRestarts = 4

// A server is an address and, if the client started it, a process.
type server struct {
	client   *Client
	url      atomic.Pointer[url.URL]
	process  atomic.Pointer[child.Process]
	restarts atomic.Int32
	starting sync.Mutex
}

func (s *server) address() *url.URL { return s.url.Load() }

func (s *server) String() string { return s.address().Redacted() }

func (s *server) open(ctx context.Context) error {
	o := s.client.options
	if len(o.Command) == 0 || o.URL != "" {
		u, err := url.Parse(o.URL)
		if err != nil || u.Host == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme) {
			return errors.New("the server's URL must be like http://127.0.0.1:8000")
		}
		u.Scheme, u.Path = strings.Replace(u.Scheme, "ws", "http", 1), strings.TrimSuffix(strings.TrimSuffix(u.Path, "/"), "/ws")
		s.url.Store(u)
	}
	if len(o.Command) == 0 {
		return s.awaitHealth(ctx, o.Wait, nil)
	}
	if o.URL != "" && s.client.call(ctx, "health", nil, nil) == nil {
		return fmt.Errorf("a server already answers at %s: stop it, or remove the command to use it", s)
	}
	return s.start(ctx)
}

func (s *server) start(ctx context.Context) error {
	o := s.client.options
	if o.URL == "" {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		s.url.Store(&url.URL{Scheme: "http", Host: free.Addr().String()})
		free.Close()
	}
	args := slices.Clone(o.Command)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "{port}", s.address().Port())
	}
	// Unbuffered, so that what a Python server printed last is there when it dies.
	p, err := child.Start(child.Command{Args: args, Dir: o.Dir, Env: []string{"PYTHONUNBUFFERED=1"}})
	if err != nil {
		return fmt.Errorf("the server's command: %w", err)
	}
	s.process.Store(p)
	o.Notify("Starting the environment server: " + ui.ShownCommand(args))
	return s.awaitHealth(ctx, o.StartTimeout, p.Done())
}

func (s *server) awaitHealth(ctx context.Context, limit time.Duration, ended <-chan struct{}) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var cause error
	for {
		err := s.client.call(limited, "health", nil, nil)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, errUnsupported):
			return fmt.Errorf("%s is not an OpenEnv server: %w", s, err)
		case cause == nil && ended == nil && ctx.Err() == nil:
			s.client.options.Notify(fmt.Sprintf("Waiting up to %s for %s: %v", seconds(limit), s, err))
		}
		if cause == nil || limited.Err() == nil {
			cause = err
		}
		select {
		case <-ended:
			return fmt.Errorf("%w: the server's command did not get as far as answering at %s%s", env.ErrDown, s, s.report())
		case <-limited.Done():
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return fmt.Errorf("%w: %s was not healthy within %s: %v%s", env.ErrDown, s, seconds(limit), cause, s.report())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// revive starts the command again if it has ended, and reports whether it did.
func (s *server) revive(ctx context.Context) (bool, error) {
	s.starting.Lock()
	defer s.starting.Unlock()
	p := s.process.Load()
	if p == nil {
		return false, nil
	}
	select {
	case <-p.Done():
	default:
		return false, nil
	}
	if s.restarts.Add(1) > mostRestarts {
		return false, fmt.Errorf("%w: the server died %d times before any episode got to its end%s", env.ErrDown, mostRestarts+1,
			s.report())
	}
	s.client.options.Notify("The environment server died" + s.report())
	err := s.start(ctx)
	if err != nil && ctx.Err() == nil && !errors.Is(err, env.ErrDown) {
		err = fmt.Errorf("%w: %w", env.ErrDown, err)
	}
	return true, err
}

// report is the end of a message: what became of the process, and what it wrote last.
func (s *server) report() string {
	if p := s.process.Load(); p != nil && p.Report() != "" {
		return "; " + p.Report()
	}
	return ""
}

func (s *server) stop() {
	if p := s.process.Swap(nil); p != nil {
		p.Stop()
	}
}

func seconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'g', -1, 64) + " s" }
