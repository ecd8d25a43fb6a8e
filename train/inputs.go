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
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/ui"
)

// inputs is what a job reads, checked and fingerprinted, with no weights loaded yet.
type inputs struct {
	tokenizer             *tokenizer.Tokenizer
	base, referenceSource *model.Source // as the job names them; the reference is nil unless the loss needs one
	initial               *model.Source // what is trained: see chooseInitial
	recorded              *configs.Recorded
}

// readInputs does the quick checks before any large download. It makes the job's paths absolute, so that a resume
// works from any folder. A resumed run passes what it recorded, which pins hub models to the commits that it began with.
func (s *session) readInputs(ctx context.Context, past *configs.Recorded) error {
	in, job := &s.inputs, s.job
	in.recorded = &configs.Recorded{Format: 1, Commits: map[string]string{}, Fingerprints: map[string]string{}}
	if past != nil {
		maps.Copy(in.recorded.Commits, past.Commits)
	}
	if err := corpus.Pin(ctx, job, s.console.notice); err != nil {
		return ui.Wrong(err)
	}
	folder, err := s.find(ctx, &job.Model, job.ModelRevision, false)
	if err != nil {
		return err
	}
	config, err := s.readText(ctx, folder)
	if err != nil {
		return ui.Wrong(err)
	}
	trained, err := s.trainedParameters(config)
	if err != nil {
		return ui.Wrong(err)
	}
	if job.WeightMask != "" {
		if err := s.checkMask(config); err != nil {
			return ui.Wrong(fmt.Errorf("weight_mask: %w", err))
		}
	}
	if err := s.checkMemory(ctx, folder, config, trained); err != nil {
		return err
	}
	if folder, err = s.find(ctx, &job.Model, job.ModelRevision, true); err != nil {
		return err
	}
	if in.base, err = folder.Open(); err != nil {
		return err
	}
	if err := s.chooseInitial(folder); err != nil {
		return ui.Wrong(err)
	}

	if s.needsReference() {
		in.referenceSource = in.base
		if job.Perturbation.Reference != "" {
			if err := s.openReference(ctx); err != nil {
				return fmt.Errorf("task_perturbation.reference: %w", err)
			}
		}
	}
	return errors.Join(in.fingerprint(ctx), makeAbsolute(&job.Plugin))
}

func (s *session) needsReference() bool { return s.job.Perturbation.Weight > 0 || s.job.GRPO.Beta > 0 }

// find resolves a model's name, and if it is a path makes it absolute, and a run's that of the checkpoint taken.
func (s *session) find(ctx context.Context, name *string, revision string, weights bool) (*job.Folder, error) {
	finder := job.Finder{Seed: s.job.Seed, Commits: s.recorded.Commits, Notify: s.console.notice}
	folder, err := finder.Find(ctx, *name, revision, weights)
	if err == nil && folder.Local {
		*name, err = filepath.Abs(folder.Dir)
	}
	return folder, err
}

func (s *session) readText(ctx context.Context, folder *job.Folder) (config model.Config, err error) {
	if config, s.tokenizer, err = folder.Text(s.job.ChatTemplate, s.job.EOSToken); err != nil {
		return config, err
	}
	s.recorded.Fingerprints["data"], err = s.method.read(ctx, config.ContextLength)
	s.job.MaxLength = cmp.Or(s.job.MaxLength, config.ContextLength)
	return config, err
}

// openReference checks that the reference reads token ids as the model does, since both score the same ids.
func (s *session) openReference(ctx context.Context) error {
	folder, err := s.find(ctx, &s.job.Perturbation.Reference, "main", true)
	if err != nil {
		return err
	}
	if s.referenceSource, err = folder.Open(); err != nil {
		return err
	}
	_, other, err := folder.Text("", "")
	if err != nil {
		return err
	}
	for id := range int32(s.tokenizer.Size()) {
		if ours, theirs := s.tokenizer.Decode([]int32{id}), other.Decode([]int32{id}); ours != theirs {
			return ui.Wrong(fmt.Errorf("%s has another vocabulary (token %d is %q there, and %q in the model); name a model with the same tokenizer", folder.Dir, id, theirs, ours))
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
