package train

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env/alfworld"
	"github.com/heed/heed/internal/models"
	"github.com/heed/heed/internal/request"
	"github.com/heed/heed/model"
	"github.com/heed/heed/model/hub"
	"github.com/heed/heed/model/tokenizer"
)

// inputs is what a job reads, checked and fingerprinted, with no weights loaded yet.
type inputs struct {
	tokenizer             *tokenizer.Tokenizer
	base, referenceSource *model.Source // the reference is nil unless the loss needs one
	recorded              *configs.Recorded
}

// readInputs does the quick checks before any large download. It makes the job's paths absolute, so that a resume
// works from any folder. A resumed run passes what it recorded, which pins hub models to the commits that it began with.
func (s *session) readInputs(ctx context.Context, past *configs.Recorded) error {
	in, job, notify := &s.inputs, s.job, s.console.notice
	in.recorded = &configs.Recorded{Format: 1, Commits: map[string]string{}, Fingerprints: map[string]string{}}
	if past != nil {
		maps.Copy(in.recorded.Commits, past.Commits)
	}
	resolve := func(name *string, revision string, weights bool) (string, error) {
		key := *name + "@" + revision
		options := hub.Options{Revision: cmp.Or(in.recorded.Commits[key], revision), NoWeights: !weights, Notify: notify}
		dir, commit, err := models.Resolve(ctx, *name, job.Seed, options)
		if err != nil {
			return "", request.WrongIfMissing(err)
		}
		if commit != "" {
			in.recorded.Commits[key] = commit
		} else if *name != models.House {
			return dir, makeAbsolute(name)
		}
		return dir, nil
	}

	dir, err := resolve(&job.Model, job.ModelRevision, false)
	if err != nil {
		return err
	}
	if err := s.readText(ctx, dir); err != nil {
		return request.Wrong(err)
	}
	if dir, err = resolve(&job.Model, job.ModelRevision, true); err != nil {
		return err
	}
	if in.base, err = model.Open(dir); err != nil {
		return request.Wrong(err)
	}

	if p := &job.Perturbation; p.Weight > 0 || job.GRPO.Beta > 0 {
		in.referenceSource = in.base
		if p.Reference != "" {
			if dir, err = resolve(&p.Reference, "main", true); err != nil {
				return fmt.Errorf("task_perturbation.reference: %w", err)
			}
			if err := in.openReference(dir); err != nil {
				return request.Wrong(fmt.Errorf("task_perturbation.reference: %w", err))
			}
		}
	}
	return errors.Join(in.fingerprint(ctx), makeAbsolute(&job.Probe.Dataset), makeAbsolute(&job.Plugin))
}

func (s *session) readText(ctx context.Context, dir string) error {
	in, job := &s.inputs, s.job
	config, err := model.ReadConfig(dir)
	if err != nil {
		return err
	}
	if in.tokenizer, err = tokenizer.Load(dir); err != nil {
		return err
	}
	if in.tokenizer, err = in.tokenizer.With(job.ChatTemplate, job.EOSToken); err != nil {
		return err
	}
	if in.tokenizer.Size() > config.Vocabulary {
		return fmt.Errorf("%s: the tokenizer has %d tokens but the model only %d; resize the model's embeddings", dir, in.tokenizer.Size(), config.Vocabulary)
	}
	in.recorded.Fingerprints["data"], err = s.method.read(ctx, config.ContextLength)
	job.MaxLength = cmp.Or(job.MaxLength, config.ContextLength)
	return err
}

// openReference checks that the reference reads token ids as the model does, since both score the same ids.
func (in *inputs) openReference(dir string) (err error) {
	if in.referenceSource, err = model.Open(dir); err != nil {
		return err
	}
	other, err := tokenizer.Load(dir)
	if err != nil {
		return err
	}
	for id := range int32(in.tokenizer.Size()) {
		if ours, theirs := in.tokenizer.Decode([]int32{id}), other.Decode([]int32{id}); ours != theirs {
			return fmt.Errorf("%s has another vocabulary (token %d is %q there, and %q in the model); name a model with the same tokenizer", dir, id, theirs, ours)
		}
	}
	return nil
}

func (in *inputs) fingerprint(ctx context.Context) (err error) {
	var text bytes.Buffer
	files := in.tokenizer.Files()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text.Write(files[name])
	}
	prints := in.recorded.Fingerprints
	prints["tokenizer"] = fmt.Sprintf("sha256:%x", sha256.Sum256(text.Bytes()))
	if prints["model"], err = in.base.Fingerprint(ctx); err != nil {
		return err
	}
	if in.referenceSource != nil && in.referenceSource != in.base {
		prints["reference"], err = in.referenceSource.Fingerprint(ctx)
	}
	return err
}

// makeAbsolute leaves alone an empty path and a range of houses. A glob stays one, whatever the working folder is called.
func makeAbsolute(path *string) error {
	if *path == "" || alfworld.IsHouse(*path) || filepath.IsAbs(*path) {
		return nil
	}
	here, err := os.Getwd()
	if _, missing := os.Stat(*path); missing != nil {
		here = strings.NewReplacer(`\`, `\\`, "[", `\[`, "*", `\*`, "?", `\?`).Replace(here)
	}
	*path = filepath.Join(here, *path)
	return err
}
