package job

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/weights"
	"github.com/heed/heed/internal/ui"
)

// models are the folders that a job names. Their weights may not have been downloaded yet.
type models struct {
	policy    *Folder
	reference *Folder // nil unless task_perturbation.reference names one that the loss needs
	trained   int     // how many parameters are trained
}

// findModels checks all that can be known of the job's models from their small files.
func (j *Job) findModels(ctx context.Context) (m models, err error) {
	config := j.Config
	if m.policy, err = j.find(ctx, &config.Model, config.ModelRevision, false); err != nil {
		return m, err
	}
	if err := j.inheritSettings(m.policy); err != nil {
		return m, err
	}
	if j.earlierTasks, err = readTasks(m.policy.Dir); err != nil {
		return m, err
	}
	j.Notices = config.Notes()
	if j.Shape, j.Tokenizer, err = m.policy.Text(config.ChatTemplate, config.EOSToken); err != nil {
		return m, err
	}
	hash, files := sha256.New(), j.Tokenizer.Files()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		hash.Write(files[name])
	}
	j.recorded.Fingerprints[tokenizerPrint] = fmt.Sprintf("sha256:%x", hash.Sum(nil))

	if m.trained, err = j.trainedParameters(); err != nil {
		return m, ui.Wrong(err)
	}
	if err := j.checkMask(); err != nil {
		return m, ui.Wrong(fmt.Errorf("weight_mask: %w", err))
	}
	if j.needsReference() && config.Perturbation.Reference != "" {
		if m.reference, err = j.findReference(ctx); err != nil {
			return m, fmt.Errorf("task_perturbation.reference: %w", err)
		}
	}
	return m, nil
}

// contrastMargin is the floor on a contrast's log ratio, unless the job gives one.
const contrastMargin = 4.0

// settleMargin gives contrasts their floor, so that the run records it.
func (j *Job) settleMargin() {
	if p := &j.Config.Perturbation; p.Weight > 0 && p.Swap == "contrast" && p.Margin == nil {
		p.Margin = new(contrastMargin)
	}
}

// needsReference is false for contrasts, whose floor is the margin alone unless the job names a reference.
func (j *Job) needsReference() bool {
	p := j.Config.Perturbation
	return p.Weight > 0 && (p.Swap != "contrast" || p.Reference != "") || j.Config.GRPO.Beta > 0
}

// find resolves a model's name. If that is a path it becomes absolute, and a run's becomes that of the checkpoint taken.
func (j *Job) find(ctx context.Context, name *string, revision string, weights bool) (*Folder, error) {
	finder := Finder{Seed: j.Config.Seed, Commits: j.recorded.Commits, Notify: j.options.Notify}
	folder, err := finder.Find(ctx, *name, revision, weights)
	if err == nil && folder.Local {
		*name, err = filepath.Abs(folder.Dir)
	}
	return folder, err
}

// findReference checks that the reference reads token ids as the model does, since both score the same ids.
func (j *Job) findReference(ctx context.Context) (*Folder, error) {
	folder, err := j.find(ctx, &j.Config.Perturbation.Reference, "main", false)
	if err != nil {
		return nil, err
	}
	_, other, err := folder.Text("", "")
	if err != nil {
		return nil, err
	}
	for id := range int32(j.Tokenizer.Size()) {
		if ours, theirs := j.Tokenizer.Decode([]int32{id}), other.Decode([]int32{id}); ours != theirs {
			return nil, ui.Wrong(fmt.Errorf("%s has another vocabulary (token %d is %q there, and %q in the model); "+
				"name a model with the same tokenizer", folder.Dir, id, theirs, ours))
		}
	}
	return folder, nil
}

// checkMask holds the job's weight_mask, if it has one, against the model's shape.
func (j *Job) checkMask() error {
	path := j.Config.WeightMask
	if path == "" {
		return nil
	}
	chosen, err := weights.FitMask(path, j.Shape.Shapes())
	if err != nil {
		return err
	}
	j.notifyf("training the %d weights in the mask, %.3g%% of the model's", chosen, 100*float64(chosen)/float64(j.Shape.Parameters()))
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	j.recorded.Fingerprints[maskPrint] = fmt.Sprintf("sha256:%x", hash.Sum(nil))
	return err
}

// openWeights checks and fingerprints the weights of the model and the reference. Only training downloads them.
func (j *Job) openWeights(ctx context.Context, m models) (err error) {
	config, prints, download := j.Config, j.recorded.Fingerprints, j.options.Purpose == ToTrain
	if download || !m.policy.onHub {
		if m.policy, err = j.find(ctx, &config.Model, config.ModelRevision, true); err != nil {
			return err
		}
		given, err := m.policy.Open(ctx)
		if err != nil {
			return err
		}
		if err := j.chooseInitial(m.policy, given); err != nil {
			return ui.Wrong(err)
		}
		if prints[modelPrint], err = given.Fingerprint(ctx); err != nil {
			return err
		}
		if err := j.writeSettings(ctx, m.policy); err != nil {
			return err
		}
		if j.needsReference() {
			j.Reference = given
		}
	}
	if m.reference != nil && (download || !m.reference.onHub) {
		if m.reference, err = j.find(ctx, &config.Perturbation.Reference, "main", true); err == nil {
			j.Reference, err = m.reference.Open(ctx)
		}
		if err == nil {
			prints[referencePrint], err = j.Reference.Fingerprint(ctx)
		}
		if err != nil {
			return fmt.Errorf("task_perturbation.reference: %w", err)
		}
	}
	return nil
}

// writeSettings makes the settings file of the job's checkpoints.
func (j *Job) writeSettings(ctx context.Context, folder *Folder) (err error) {
	config, base := *j.Config, ""
	if config.MaxLength == j.Shape.ContextLength {
		config.MaxLength = 0 // it is no limit of the job's own
	}
	if config.LoRA.On {
		base = j.recorded.Fingerprints[modelPrint]
	}
	if config.LoRA.On && folder.Adapter != nil { // the model's fingerprint covers that adapter too
		alone, err := model.Open(folder.base)
		if err != nil {
			return err
		}
		if base, err = alone.Fingerprint(ctx); err != nil {
			return err
		}
	}
	j.Settings, err = settings(config, base)
	return err
}
