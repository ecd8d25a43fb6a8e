package play

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/play/openenv"
	"github.com/heed/heed/internal/ui"
)

// Options say where a [Loader] finds games.
type Options struct {
	Server configs.OpenEnv
	Notify func(string)

	// LearnTypes resets those of a server's games that tell their type only then, so that they can be held out.
	LearnTypes bool
	// AnySplit lets the empty name give games that are meant for evaluation too. It is for runs that began that way.
	AnySplit bool
}

// A Loader turns names into games, wherever they are played. All its sets share one server, and its connections.
type Loader struct {
	options Options
	client  *openenv.Client // once a set has needed it
	own     map[string][]Game
}

// NewLoader starts nothing.
func NewLoader(o Options) *Loader { return &Loader{options: o, own: map[string][]Game{}} }

// Load returns the games of a name or, unless sample is 0, a fixed sample of them.
// The empty name is the training split of the server if there is one, and else of $ALFWORLD_DATA.
func (l *Loader) Load(ctx context.Context, name string, sample int) (*Set, error) {
	if which, remote := strings.CutPrefix(name, remotePrefix); remote || name == "" && l.hasServer() {
		return l.loadRemote(ctx, strings.TrimSpace(which), sample)
	}
	if which, own := strings.CutPrefix(name, ownPrefix); own {
		return l.loadOwn(which, sample)
	}
	if name == "" && !l.options.AnySplit {
		return loadTrainingGames(ctx, sample)
	}
	return Load(ctx, name, sample)
}

func (l *Loader) hasServer() bool {
	return l.options.Server.URL != "" || len(l.options.Server.Command) > 0
}

// Close stops a server that Load started.
func (l *Loader) Close() error {
	if l.client == nil {
		return nil
	}
	return l.client.Close()
}

func (l *Loader) connect(ctx context.Context) (err error) {
	o := l.options.Server
	if !l.hasServer() {
		return errors.New("these games need a server: set openenv.url, or openenv.command to start one")
	}
	seconds := func(x float64) time.Duration { return time.Duration(x * float64(time.Second)) }
	options := openenv.Options{
		URL: o.URL, Dir: o.Directory, Connections: o.Connections,
		Timeout: seconds(o.Timeout), StartTimeout: seconds(o.StartTimeout), Wait: seconds(o.Wait),
		Fields: o.Fields, Reset: o.Reset, Notify: l.options.Notify,
	}
	if len(o.Command) > 0 {
		if options.Command, err = ui.CommandWords(o.Command); err != nil {
			return err
		}
	}
	if l.client, err = openenv.Connect(ctx, options); err == nil {
		l.options.Notify("Environment at " + l.client.String())
	}
	return err
}

// Absolute returns a name for the same games that does not depend on the working folder.
func Absolute(name string) (string, error) {
	if !isPath(name) {
		return name, nil
	}
	return alfworld.Absolute(name)
}
