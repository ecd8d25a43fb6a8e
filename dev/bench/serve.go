package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const mostClients = 16

// serve times heed serve and llama.cpp's server on the same conversations, from one client and from many.
func (b *bench) serve(ctx context.Context, table io.Writer) error {
	servers, err := b.startServers(ctx)
	defer func() {
		for _, s := range servers {
			s.kill()
		}
	}()
	if err != nil {
		return err
	}
	turns, tokens := cmp.Or(b.steps, 2), cmp.Or(b.size, 24)
	fmt.Fprintf(table, "conversations of %d turns, and at most %d tokens a reply; median (range)\n", turns, tokens)
	fmt.Fprintln(table, "server\tclients\ttokens written a second\tagainst llama-server\tseconds a reply\tpeak GB\treplies as llama-server's")
	for _, clients := range []int{1, mostClients} {
		rates, waits, replies := make([]sample, len(servers)), make([]sample, len(servers)), make([][]reply, len(servers))
		for round := range cmp.Or(b.rounds, 2) {
			for i, s := range servers {
				got, seconds, err := s.talk(ctx, load{clients, turns, tokens, fmt.Sprintf("%d-%d", clients, round)})
				if err != nil {
					return err
				}
				written := 0
				for _, r := range got {
					written, waits[i] = written+r.tokens, append(waits[i], r.seconds)
				}
				rates[i], replies[i] = append(rates[i], float64(written)/seconds), append(replies[i], got...)
			}
		}
		for i, s := range servers {
			same := 0
			for n, r := range replies[i] {
				if r.text == replies[0][n].text {
					same++
				}
			}
			fmt.Fprintf(table, "%s\t%d\t%s\t%.2f\t%s\t%.2f\t%d of %d\n", s.name, clients, rates[i].summary(1),
				rates[i].median()/rates[0].median(), waits[i].summary(2), s.peakGB, same, len(replies[i]))
			if i == 1 && clients > 1 && same < len(replies[i])*3/4 { // float16 may break a near tie, and the next turn then differs too
				return fmt.Errorf("only %d of %d replies are llama-server's", same, len(replies[i]))
			}
		}
	}
	return nil
}

// A server is frozen except while it is talked to.
type server struct {
	*process
	url string
}

// startServers returns llama-server, and then heed in each precision, all warmed up. After an error too, the caller kills them.
func (b *bench) startServers(ctx context.Context) (servers []server, _ error) {
	llama, err := exec.LookPath(cmp.Or(os.Getenv("HEED_LLAMA_SERVER"), "llama-server"))
	if err != nil {
		return nil, fmt.Errorf("%w; install llama.cpp, or set HEED_LLAMA_SERVER to its llama-server", err)
	}
	gguf := filepath.Join(b.scratch, "model.gguf")
	if _, err := output(ctx, b.binary, "export", b.model, "-o", gguf, "--dtype", "f16"); err != nil {
		return nil, err
	}
	places := strconv.Itoa(mostClients)
	entrants := []entrant{{name: "llama-server f16", command: []string{llama, "-m", gguf, "--offline", "--threads",
		strconv.Itoa(runtime.NumCPU()), "--parallel", places, "--ctx-size", strconv.Itoa(mostClients * 1024)}}}
	for _, p := range precisions() {
		entrants = append(entrants, entrant{name: "heed " + p.name, env: []string{"HEED_API_KEY="},
			command: []string{b.binary, "serve", b.model, "device=cpu", "eval.batch_size=" + places, p.setting}})
	}
	for _, e := range entrants {
		fmt.Fprintln(os.Stderr, "starting", e.name)
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return servers, err
		}
		host, port, _ := net.SplitHostPort(free.Addr().String())
		free.Close()
		e.command = append(e.command, "--host", host, "--port", port)
		p, err := start(e, b.scratch)
		if err != nil {
			return servers, err
		}
		s := server{p, "http://" + free.Addr().String() + "/v1"}
		servers = append(servers, s)
		if err := s.warmUp(ctx); err != nil {
			said, _ := os.ReadFile(p.log)
			return servers, fmt.Errorf("%w\n%s", err, said)
		}
	}
	return servers, nil
}

// warmUp waits for the server, and has it compile and allocate what both loads need.
func (s server) warmUp(ctx context.Context) error {
	s.signal(syscall.SIGCONT)
	for s.ask(ctx, http.MethodGet, "/models", nil, new(any)) != nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.exited:
			return fmt.Errorf("%s ended: %v", s.name, s.exitErr)
		case <-time.After(look):
		}
	}
	_, _, one := s.talk(ctx, load{1, 2, 2, "first"})
	_, _, many := s.talk(ctx, load{mostClients, 1, 2, "second"})
	return cmp.Or(one, many)
}

// A load is so many clients at once, each with a conversation of its own. The label keeps those from being in a server's cache.
type load struct {
	clients, turns, tokens int
	label                  string
}

type reply struct {
	text    string
	tokens  int
	seconds float64
}

// talk returns every reply, by client and turn, and how long they took together.
func (s server) talk(ctx context.Context, l load) (replies []reply, seconds float64, _ error) {
	s.signal(syscall.SIGCONT)
	defer s.signal(syscall.SIGSTOP)
	replies, began := make([]reply, l.clients*l.turns), time.Now()
	clients, ctx := errgroup.WithContext(ctx)
	for client := range l.clients {
		clients.Go(func() error { return s.converse(ctx, l, client, replies[client*l.turns:][:l.turns]) })
	}
	if err := clients.Wait(); err != nil {
		return nil, 0, fmt.Errorf("%s: %w", s.name, err)
	}
	return replies, time.Since(began).Seconds(), s.observe()
}

func (s server) converse(ctx context.Context, l load, client int, replies []reply) error {
	type turn struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	topics := [mostClients]string{"bake bread", "plant a tree", "fix a tyre", "brew tea", "paint a wall", "tie a knot", "boil an egg",
		"wash a car", "pitch a tent", "read a map", "sew a button", "train a dog", "light a fire", "pack a bag", "clean a pan", "fly a kite"}
	turns := []turn{{"user", fmt.Sprintf("Question %s: explain in detail how to %s.", l.label, topics[client])}}
	for i := range replies {
		var got struct {
			Choices []struct{ Message turn }
			Usage   struct {
				Tokens int `json:"completion_tokens"`
			}
		}
		began := time.Now()
		request := map[string]any{"messages": turns, "max_tokens": l.tokens, "temperature": 0}
		if err := s.ask(ctx, http.MethodPost, "/chat/completions", request, &got); err != nil {
			return err
		} else if len(got.Choices) == 0 {
			return errors.New("a reply has no choices")
		}
		replies[i] = reply{got.Choices[0].Message.Content, got.Usage.Tokens, time.Since(began).Seconds()}
		turns = append(turns, got.Choices[0].Message, turn{"user", "What can go wrong, and why?"})
	}
	return nil
}

func (s server) ask(ctx context.Context, method, path string, request, answer any) error {
	body, _ := json.Marshal(request) // it holds only text and numbers
	r, err := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	r.Header.Set("Content-Type", "application/json")
	r.Close = true // a frozen server's idle connections may time out as it thaws
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		said, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, said)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
