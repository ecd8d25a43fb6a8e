package openenv

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/heed/heed/env"
)

// Episode returns the game ready for [env.Play]. It holds nothing until it is reset.
func (c *Client) Episode(g Game) *env.Episode {
	sum := sha256.Sum256([]byte(g.Name()))
	return &env.Episode{Env: &remote{client: c, game: g}, Name: g.Name(), Task: g.Task, Seed: binary.BigEndian.Uint64(sum[:])}
}

// A remote is one game on the server.
type remote struct {
	client  *Client
	game    Game
	socket  *socket
	failure error // why the socket was last given up, until a reset succeeds

	tools      bool     // the model was offered some
	admissible []string // in the latest state
	wonBy      bool     // what Won is if the episode ends now
	expert     env.Action
	history    []exchange // since the reset
}

var _ env.Remote = (*remote)(nil)

// Reset waits for a server that is full or out of reach, and starts it again if it was the client's own.
func (r *remote) Reset(ctx context.Context) (env.State, error) {
	c, o := r.client, r.client.options
	since, told := time.Now(), false
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		state, err := r.TryReset(ctx)
		if !errors.Is(err, env.ErrBusy) {
			return state, err
		}
		switch restarted, down := c.server.revive(ctx); {
		case down != nil:
			return state, down
		case restarted:
			since = time.Now()
			continue
		case time.Since(since) >= o.Wait:
			return state, fmt.Errorf("%w: %s took no episode for %s: %v%s", env.ErrDown, c.server, seconds(o.Wait), err, c.server.report())
		case pause > time.Second && !told:
			told = true
			o.Notify(fmt.Sprintf("Waiting up to %s for %s: %v", seconds(o.Wait), c.server, err))
		}
		select {
		case <-ctx.Done():
			return state, ctx.Err()
		case <-time.After(min(pause, o.Wait-time.Since(since))):
		}
	}
}

// TryReset implements [env.Remote].
func (r *remote) TryReset(ctx context.Context) (state env.State, err error) {
	if err := r.client.failures.tooMany(); err != nil {
		return state, err
	}
	pool := r.client.pool
	for {
		if r.socket == nil {
			if r.socket, err = pool.take(ctx); err != nil {
				return state, marked(ctx, env.ErrBusy, err)
			}
		}
		kept := r.socket.used
		var refused *refusal
		switch state, err = r.begin(ctx); {
		case err == nil:
			r.failure = nil
			return state, nil
		case errors.As(err, &refused) && refused.Code == "CAPACITY_REACHED":
			pool.full(refused.MaxSessions)
			r.drop()
			return state, marked(ctx, env.ErrBusy, err)
		case kept && errors.Is(err, errClosed): // while it lay idle, most likely, which is not this game's doing
			r.drop()
		default:
			return state, r.fail(ctx, err)
		}
	}
}

func (r *remote) begin(ctx context.Context) (env.State, error) {
	data := map[string]any{}
	maps.Copy(data, r.client.options.Reset)
	if data["seed"] = r.game.Seed; r.game.Split != "" {
		data["split"], data["index"] = r.game.Split, r.game.Seed
	}
	if r.game.Expert {
		data["expert"] = true
	}
	first, err := r.socket.ask(ctx, "reset", data)
	if err != nil {
		return env.State{}, err
	}
	offer := first
	if r.client.dialect.mcp {
		if offer, err = r.socket.ask(ctx, "step", map[string]any{"type": "list_tools"}); err != nil {
			return env.State{}, err
		}
	}
	return r.opening(first, offer)
}

// Step sends a command, or the JSON list of calls that [env.Action.Command] is when the model made some.
func (r *remote) Step(ctx context.Context, command string) (state env.State, err error) {
	if r.socket == nil {
		return state, errors.New("a step needs a reset before it")
	}
	var calls []env.Call
	if r.tools {
		calls = env.ParseCalls(command)
	}
	switch d := r.client.dialect; {
	case calls == nil && d.Action == "":
		// The server takes nothing but calls, so a response with none is the model's last word.
		state = env.State{Done: true, Won: r.wonBy}
	case d.mcp:
		state, err = r.callEach(ctx, calls)
	default:
		state, err = r.send(ctx, command, calls)
	}
	if err != nil {
		return env.State{}, r.fail(ctx, err)
	}
	return state, nil
}

// Close gives the connection to the next episode.
func (r *remote) Close() error {
	c := r.client
	if r.socket != nil {
		c.pool.keep(r.socket)
		c.server.restarts.Store(0)
		c.failures.clear()
	} else if r.failure != nil {
		c.failures.add(r.game.Name(), r.failure)
	}
	r.socket, r.failure = nil, nil
	return nil
}

func (r *remote) drop() {
	r.client.pool.discard(r.socket)
	r.socket = nil
}

// fail gives up the socket: an answer may yet come on it, or its environment be left broken.
func (r *remote) fail(ctx context.Context, err error) error {
	r.drop()
	if r.failure = err; ctx.Err() == nil {
		r.client.failures.tell(r.client.options.Notify, r.game.Name(), err)
	}
	return marked(ctx, env.ErrLost, err)
}

// marked is cause as an error of a kind, unless it came of being cancelled.
func marked(ctx context.Context, kind, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fault{cause, kind}
}

type fault struct {
	error
	kind error
}

func (f fault) Is(target error) bool { return target == f.kind }
