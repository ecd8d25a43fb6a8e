package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/heed/heed/internal/hub"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// A Finder finds models and, for one that is an adapter, its base.
type Finder struct {
	Seed    int64
	Base    string            // the base of any adapter, in place of the one that it names
	Commits map[string]string // by NAME@REVISION, the commit that a hub name is pinned to; unless it is nil, new names are added
	Notify  func(string)

	AnyFamily bool                     // download even the weights of a model that heed can't run
	Fits      func(model.Config) error // unless it is nil, it may refuse a model before its weights are downloaded
}

// A Folder is a model on this machine.
type Folder struct {
	Dir     string
	Adapter *model.LoRA // nil for a whole model
	Local   bool        // the name was a path

	onHub          bool   // some of its weights come from the hub
	base           string // Dir, unless that is an adapter
	name, revision string // by which an adapter finds that base again
	baseGiven      bool   // by the user, in place of the adapter's own
	notify         func(string)
}

// Find resolves a name; a run stands for its newest checkpoint. Without weights it downloads only what [Folder.Text] needs.
// Its errors, and the Folder's, are marked where the request is at fault.
func (f Finder) Find(ctx context.Context, name, revision string, weights bool) (*Folder, error) {
	found, err := f.find(ctx, name, revision, weights)
	if err != nil || found.Adapter == nil {
		return found, err
	}
	name, revision = found.Adapter.Base, cmp.Or(found.Adapter.Revision, "main")
	if f.Base != "" {
		name, revision = f.Base, "main"
	}
	const advice = "Correct base_model_name_or_path in a copy of the adapter, or merge the two with: " +
		"heed export ADAPTER --base MODEL -o DIR"
	if name == "" {
		return nil, ui.Wrong(fmt.Errorf("the adapter %s names no base. %s", found.Dir, advice))
	}
	base, err := f.find(ctx, name, revision, weights)
	switch {
	case err != nil && f.Base == "" && errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the base of the adapter %s: %w\n%s", found.Dir, err, advice)
	case err != nil:
		return nil, fmt.Errorf("the base of the adapter %s: %w", found.Dir, err)
	case base.Adapter != nil:
		return nil, ui.Wrong(fmt.Errorf("the base of the adapter %s, %s, is an adapter too; merge that one first, with heed export",
			found.Dir, name))
	}
	found.base, found.name, found.revision, found.onHub = base.base, base.name, base.revision, found.onHub || base.onHub
	return found, nil
}

func (f Finder) find(ctx context.Context, name, revision string, weights bool) (*Folder, error) {
	dir, commit, err := f.resolve(ctx, name, revision, weights)
	if err != nil {
		return nil, err
	}
	choose := run.Locate
	if weights {
		choose = run.Model // which also holds them against their checksums
	}
	newest, err := choose(dir, f.Notify)
	if err != nil {
		return nil, ui.Wrong(err)
	}
	dir = newest.Dir
	found := &Folder{
		Dir: dir, Local: commit == "" && name != House, onHub: commit != "",
		base: dir, name: name, revision: commit, baseGiven: f.Base != "", notify: f.Notify,
	}
	if commit == "" {
		if found.name, err = filepath.Abs(dir); err != nil {
			return nil, err
		}
	}
	found.Adapter, err = model.ReadAdapter(dir)
	return found, ui.Wrong(err)
}

// resolve is [Resolve], at the commit that the name is pinned to.
func (f Finder) resolve(ctx context.Context, name, revision string, weights bool) (dir, commit string, err error) {
	key := name + "@" + revision
	options := hub.Options{Revision: cmp.Or(f.Commits[key], revision), NoWeights: !weights, Notify: f.Notify}
	if !f.AnyFamily {
		options.Check = checkRunnable(f.Fits)
	}
	dir, commit, err = Resolve(ctx, name, f.Seed, options)
	if commit != "" && f.Commits != nil {
		f.Commits[key] = commit
	}
	return dir, commit, ui.WrongIfMissing(err)
}

// Base says how an adapter trained from this folder names its base: by an absolute path, or by a hub name and its commit.
func (f *Folder) Base() (name, revision string) { return f.name, f.revision }

// BaseDir is the folder of the whole model: an adapter's base, or else Dir.
func (f *Folder) BaseDir() string { return f.base }

// SharesBase reports whether two folders are, or adapt, the same model.
func (f *Folder) SharesBase(other *Folder) bool {
	return f.name == other.name && f.revision == other.revision
}

// Config reads the model's shape.
func (f *Folder) Config() (model.Config, error) {
	config, err := model.ReadConfig(f.base)
	return config, ui.Wrong(err)
}

// Text reads the model's shape and its tokenizer, with another chat template and eos_token where those are given.
// An adapter that has no tokenizer takes its base's.
func (f *Folder) Text(template, eos string) (model.Config, *tokenizer.Tokenizer, error) {
	config, err := f.Config()
	if err != nil {
		return config, nil, err
	}
	dir := f.Dir
	if _, err := os.Stat(filepath.Join(dir, "tokenizer.json")); errors.Is(err, fs.ErrNotExist) {
		dir = f.base
	}
	tok, err := tokenizer.LoadFor(dir, f.base)
	if err == nil {
		tok, err = tok.With(template, eos)
	}
	if err == nil && tok.Size() > config.Vocabulary {
		err = fmt.Errorf("%s: the tokenizer has %d tokens but the model only %d; resize the model's embeddings", dir, tok.Size(),
			config.Vocabulary)
	}
	return config, tok, ui.Wrong(err)
}

// Open checks the weights, an adapter's and its base's, and loads none.
func (f *Folder) Open(ctx context.Context) (*model.Source, error) {
	source, err := model.Open(f.base)
	if err == nil && f.Adapter != nil {
		if err = f.checkBase(ctx, source); err == nil {
			source, err = source.WithAdapter(f.Dir)
		}
	}
	return source, ui.Wrong(err)
}
