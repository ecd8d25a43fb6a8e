package openenv

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// A pool bounds the sockets. It keeps those that episodes are done with, since a new one costs the server a new environment.
type pool struct {
	dial func(context.Context) (*socket, error)

	mutex   sync.Mutex
	limit   int
	open    int // held, idle or being dialled
	idle    []*socket
	refused time.Time // when the server was last full
}

// take returns a socket, or says why none is to be had now.
func (p *pool) take(ctx context.Context) (*socket, error) {
	s, err := p.reserve()
	if s != nil || err != nil {
		return s, err
	}
	if s, err = p.dial(ctx); err != nil {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.open--
	}
	return s, err
}

// reserve returns an idle socket, or else makes room for a new one.
func (p *pool) reserve() (s *socket, err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	switch n := len(p.idle); {
	case n > 0:
		s, p.idle = p.idle[n-1], p.idle[:n-1]
	case p.open >= p.limit, p.open > 0 && time.Since(p.refused) < time.Second:
		err = fmt.Errorf("every connection is in use (%d)", p.open)
	default:
		p.open++
	}
	return s, err
}

func (p *pool) keep(s *socket) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle = append(p.idle, s)
}

func (p *pool) discard(s *socket) {
	s.abandon()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.open--
}

// full notes that the server turned a socket away, and how many it takes, if it said so.
func (p *pool) full(capacity int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.refused = time.Now(); capacity > 0 {
		p.limit = min(p.limit, capacity)
	}
}

func (p *pool) close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var closing sync.WaitGroup
	for _, s := range p.idle {
		closing.Go(s.close)
	}
	closing.Wait()
	p.idle, p.limit = nil, 0
}
