// Package endpoint asks models that stand behind an OpenAI-compatible API.
//
// To the probes and the evaluations, such a model is an [agent.Decoder] like any other. A prompt goes through four layers:
//
//  1. transcript.go has a tokenizer and a chat template that lose nothing, so that a prompt's tokens can be read back as the messages
//     that they were made of. Swapped tasks, stepwise prompts and games are then made by the same code as for a local model.
//  2. chat.go makes the messages into a request that this endpoint accepts, and reads its reply.
//  3. session.go counts the requests, sends several at once, and keeps each answer on disk until the command has succeeded.
//  4. client.go and address.go speak HTTP: the key, errors, and when to try again.
package endpoint

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/ui"
)

// keptFor bounds how long an unfinished command's answers are used, since a name may come to stand for other weights.
const keptFor = 7 * 24 * time.Hour

// Options say how a command may use endpoints.
type Options struct {
	Dir         string // where answers are kept
	MaxRequests int    // to all endpoints together, not counting retries; negative is no limit
	Notify      func(string)
}

// A Session is one command's use of endpoints.
type Session struct {
	Options
	clients []*Client

	mu   sync.Mutex // of the session and its clients, and of calls to Notify
	sent int
	used map[string]bool // the files of the answers that this command has had
	said map[string]bool
}

// NewSession touches neither the disk nor the network.
func NewSession(o Options) *Session {
	return &Session{Options: o, used: map[string]bool{}, said: map[string]bool{}}
}

// prepareDir makes the folder for answers, and clears it of old ones.
func (s *Session) prepareDir() error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return fmt.Errorf("there is no folder to keep the endpoint's answers in: %w; set XDG_CACHE_HOME to one that can be written", err)
	}
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keptFor {
			_ = os.Remove(filepath.Join(s.Dir, entry.Name())) // another command may have been quicker
		}
	}
	return err
}

// Close says what was used. If the command has succeeded it deletes the answers, so that the next one asks the model as it is then.
func (s *Session) Close(succeeded bool) {
	for _, c := range s.clients {
		notice := fmt.Sprintf("%s answered %s", c, ui.Plural(c.answered, "request"))
		if c.usage != (usage{}) {
			notice += fmt.Sprintf(", and reported %d tokens read and %d written", c.usage.Prompt, c.usage.Completion)
		}
		if c.answered > 0 {
			s.Notify(notice)
		}
		for _, why := range slices.Sorted(maps.Keys(c.declined)) {
			s.Notify(fmt.Sprintf("%s got no answer from %s: %s", ui.Plural(c.declined[why], "prompt"), c, why))
		}
	}
	if succeeded {
		for path := range s.used {
			_ = os.Remove(path) // at worst it expires
		}
	} else if len(s.used) > 0 {
		s.Notify(fmt.Sprintf("What was answered so far (%s) is kept in %s for a week. Run the command again to go on from there",
			ui.Plural(len(s.used), "request"), s.Dir))
	}
}

func (s *Session) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// once gives a notice unless it has been given.
func (s *Session) once(notice string) {
	s.locked(func() {
		if !s.said[notice] {
			s.said[notice] = true
			s.Notify(notice)
		}
	})
}

func (s *Session) overLimit(more int) error {
	if s.MaxRequests < 0 || s.sent+more <= s.MaxRequests {
		return nil
	}
	return fmt.Errorf("stopped before sending: it may take %s in all, and --max-requests is %d",
		ui.Plural(s.sent+more, "request"), s.MaxRequests)
}

// file is where the answer to a question is kept. It depends on what is asked, and not on the form in which the endpoint accepts that.
func (c *Client) file(question any) (path string, size int) {
	text := files.JSON(question)
	return filepath.Join(c.Dir, fmt.Sprintf("%x.json", sha256.Sum256(fmt.Appendf(nil, "%s\n%s", c, text)))), len(text)
}

// expect counts questions that are about to be asked, for [Session.Announce].
func expect[Q any](c *Client, questions []Q) {
	for _, q := range questions {
		if path, size := c.file(q); !c.used[path] && !c.counted[path] {
			c.counted[path], c.expected[path] = true, size
		}
	}
}

// A bound is the most requests that some work can take, where their number depends on answers that are yet to come.
type bound struct {
	requests int
	purpose  string
}

// ExpectUpTo counts such requests, for [Session.Announce]. The purpose completes a sentence.
func (c *Client) ExpectUpTo(requests int, purpose string) {
	if requests > 0 {
		c.bounds = append(c.bounds, bound{requests, purpose})
	}
}

// Announce says what has been counted for each endpoint since it was last called, and refuses if the sum is over the limit.
// A command counts all its work and calls this before its first request.
func (s *Session) Announce() error {
	total := 0
	for _, c := range s.clients {
		total += c.announce()
		for _, b := range c.bounds {
			total += b.requests
			s.Notify(fmt.Sprintf("Up to %s to send to %s, %s", ui.Plural(b.requests, "request"), c, b.purpose))
		}
		c.bounds = nil
	}
	return s.overLimit(total)
}

// announce says how many of the expected questions will be sent, and returns that.
func (c *Client) announce() int {
	var fresh, kept, size int
	for path, n := range c.expected {
		if _, err := os.Stat(path); err == nil {
			kept++
		} else {
			fresh, size = fresh+1, size+n
		}
	}
	notice := fmt.Sprintf("%s to send to %s: %s in all, up to %d at once", ui.Plural(fresh, "request"), c, ui.Size(int64(size)), c.atOnce)
	if clear(c.expected); kept > 0 {
		c.noteKept()
		notice += fmt.Sprintf("; %d more are answered already", kept)
	}
	if fresh+kept > 0 {
		c.Notify(notice)
	}
	return fresh
}

func (c *Client) noteKept() {
	c.once(fmt.Sprintf("Going on from the answers that %s gave to an unfinished command. If that is another model now, "+
		"delete %s and run this again", c, c.Dir))
}

// A sender puts one question to the endpoint. Its answer is kept if keep is true.
type sender[Q, A any] func(ctx context.Context, question Q) (answer A, keep bool, err error)

// askAll gets the answer to each question: from disk if it is there, and else from the endpoint, once for all equal questions.
func askAll[Q, A any](ctx context.Context, c *Client, questions []Q, send sender[Q, A], progress func(done, total int)) ([]A, error) {
	answers, first, paths := make([]A, len(questions)), map[string]int{}, make([]string, len(questions))
	var open []int
	for i, q := range questions {
		paths[i], _ = c.file(q)
		if _, repeated := first[paths[i]]; repeated {
			continue
		}
		if first[paths[i]] = i; files.ReadJSON(paths[i], &answers[i]) != nil {
			open = append(open, i)
		} else if !c.used[paths[i]] {
			c.used[paths[i]] = true
			c.noteKept()
		}
	}
	if err := c.overLimit(len(open)); err != nil {
		return nil, err
	}
	c.sent += len(open)

	group, asking := errgroup.WithContext(ctx)
	group.SetLimit(c.atOnce)
	done, alone := 0, c.answered == 0
	for _, i := range open {
		ask := func() error {
			answer, keep, err := send(asking, questions[i])
			if answers[i] = answer; keep && err == nil {
				err = files.Write(paths[i], files.JSON(answer))
			}
			if err != nil {
				return err
			}
			c.locked(func() {
				if keep {
					c.used[paths[i]] = true
				}
				if done++; progress != nil {
					progress(done, len(open))
				}
			})
			return nil
		}
		// The first goes alone, so that a wrong key or a refused parameter costs one request.
		if !alone {
			group.Go(ask)
		} else if err := ask(); err != nil {
			return nil, errors.Join(err, group.Wait())
		}
		alone = false
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, path := range paths {
		answers[i] = answers[first[path]]
	}
	return answers, nil
}
