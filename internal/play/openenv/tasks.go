package openenv

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"golang.org/x/sync/errgroup"
)

// mostTasks bounds what a server may claim to have in a split.
const mostTasks = 10_000_000

// Game says which episode a server is to start.
type Game struct {
	Seed  uint64
	Split string // of the task list, in which Seed is then the index; "" for a seed alone

	// These are from the task list.
	Task, Type string
	Columns    map[string]json.RawMessage // the whole entry

	Expert bool // the server is to send its expert's actions, for [Expert]
}

// Name is openenv:SEED, or openenv:SPLIT/INDEX.
func (g Game) Name() string {
	if g.Split != "" {
		return fmt.Sprintf("openenv:%s/%d", g.Split, g.Seed)
	}
	return fmt.Sprint("openenv:", g.Seed)
}

// Splits names the splits of the server's task list, and none if it has no list.
func (c *Client) Splits(ctx context.Context) (names []string, err error) {
	var splits []struct{ Name string }
	if err := c.callList(ctx, "splits", nil, &splits); err != nil && !errors.Is(err, errUnsupported) {
		return nil, err
	}
	for _, s := range splits {
		names = append(names, s.Name)
	}
	return names, nil
}

// Games returns a split of the server's task list.
func (c *Client) Games(ctx context.Context, split string) ([]Game, error) {
	var list struct{ Tasks []json.RawMessage }
	err := c.callList(ctx, "tasks", map[string]any{"split": split}, &list)
	if errors.Is(err, errUnsupported) {
		list.Tasks, err = c.oneByOne(ctx, split)
	}
	if err != nil {
		return nil, err
	}
	games := make([]Game, len(list.Tasks))
	for i, task := range list.Tasks {
		var entry object
		_ = json.Unmarshal(task, &entry) // an entry may be anything, and then says nothing
		games[i] = Game{Seed: uint64(i), Split: split, Task: shown(entry.get(c.dialect.Task)), Type: shown(entry.get(c.dialect.TaskType)),
			Columns: entry}
	}
	return games, nil
}

// oneByOne reads a split from a server that counts its tasks, and at most gives them singly.
func (c *Client) oneByOne(ctx context.Context, split string) ([]json.RawMessage, error) {
	var count struct {
		N int `json:"num_tasks"`
	}
	if err := c.callList(ctx, "num_tasks", map[string]any{"split": split}, &count); err != nil {
		return nil, err
	}
	if count.N < 0 || count.N > mostTasks {
		return nil, fmt.Errorf("the server counts %d tasks in %s, and heed takes 0 to %d; play seeds instead", count.N, split, mostTasks)
	}
	tasks := make([]json.RawMessage, count.N)
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i := 0; i < count.N && failed.Err() == nil; i++ {
		group.Go(func() error {
			var one struct{ Task json.RawMessage }
			err := c.callList(failed, "task", map[string]any{"split": split, "index": i}, &one)
			tasks[i] = one.Task
			return err
		})
	}
	if err := group.Wait(); err != nil && !errors.Is(err, errUnsupported) {
		return nil, err
	}
	return tasks, ctx.Err()
}

// callList calls one of the task list's endpoints, which lie under the environment's name.
func (c *Client) callList(ctx context.Context, path string, body, answer any) error {
	name := c.name.Load()
	if name == nil {
		var names []string
		if err := c.call(ctx, "list_environments", nil, &names); err != nil {
			return err
		}
		if len(names) == 0 {
			return fmt.Errorf("a task list: %w", errUnsupported)
		}
		name = &names[0]
		c.name.Store(name)
	}
	return c.call(ctx, url.PathEscape(*name)+"/"+path, body, answer)
}
