package play

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/play/openenv"
	"github.com/heed/heed/internal/ui"
)

// Worlds gives a job's games, wherever they are played. All its sets share one server, and its connections.
type Worlds struct {
	job    *configs.Job
	notify func(string)
	client *openenv.Client // once a set has needed it
	own    map[string][]Game
}

// Open starts nothing.
func Open(job *configs.Job, notify func(string)) *Worlds {
	return &Worlds{job: job, notify: notify, own: map[string][]Game{}}
}

// Load returns the games of a name or, unless sample is 0, a fixed sample of them.
// No name means the job's server if it has one, and else $ALFWORLD_DATA.
func (w *Worlds) Load(ctx context.Context, name string, sample int) (*Set, error) {
	if which, remote := strings.CutPrefix(name, remotePrefix); remote || name == "" && w.hasServer() {
		return w.loadRemote(ctx, strings.TrimSpace(which), sample)
	}
	if which, own := strings.CutPrefix(name, ownPrefix); own {
		return w.loadOwn(which, sample)
	}
	return Load(ctx, name, sample)
}

func (w *Worlds) hasServer() bool { return w.job.OpenEnv.URL != "" || len(w.job.OpenEnv.Command) > 0 }

// Close stops a server that Load started.
func (w *Worlds) Close() error {
	if w.client == nil {
		return nil
	}
	return w.client.Close()
}

func (w *Worlds) connect(ctx context.Context) (err error) {
	o := w.job.OpenEnv
	if !w.hasServer() {
		return errors.New("these games need a server: set openenv.url, or openenv.command to start one")
	}
	seconds := func(x float64) time.Duration { return time.Duration(x * float64(time.Second)) }
	options := openenv.Options{
		URL: o.URL, Dir: o.Directory, Connections: o.Connections,
		Timeout: seconds(o.Timeout), StartTimeout: seconds(o.StartTimeout), Wait: seconds(o.Wait),
		Fields: o.Fields, Reset: o.Reset, Notify: w.notify,
	}
	if len(o.Command) > 0 {
		if options.Command, err = ui.CommandWords(o.Command); err != nil {
			return err
		}
	}
	if w.client, err = openenv.Connect(ctx, options); err == nil {
		w.notify("Environment at " + w.client.String())
	}
	return err
}

// Pin makes the job's names of games, and the folder of its server's command, independent of the working folder.
func Pin(job *configs.Job) (err error) {
	job.Eval.Games = maps.Clone(job.Eval.Games) // the map may be shared
	for split, name := range job.Eval.Games {
		if job.Eval.Games[split], err = absolute(name); err != nil {
			return err
		}
	}
	if o := &job.OpenEnv; len(o.Command) > 0 {
		if o.Directory, err = filepath.Abs(o.Directory); err != nil {
			return err
		}
	}
	job.Env.Games, err = absolute(job.Env.Games)
	return err
}

func absolute(name string) (string, error) {
	if IsRemote(name) || strings.HasPrefix(name, ownPrefix) {
		return name, nil
	}
	return alfworld.Absolute(name)
}
