package job

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// SettingsFile is the file in which a checkpoint or an export says how its model was prompted in training.
const SettingsFile = "heed.yaml"

// basePrint is the fingerprint, in an adapter's settings, of the base that it was trained on.
const basePrint = "base"

// trainedAs returns the settings that the model in dir was trained under, or nil if heed did not train it or they are lost.
// The earliest checkpoints have no settings file, and are known only by the run that holds them.
func trainedAs(dir string) (*configs.Job, error) {
	path := filepath.Join(dir, SettingsFile)
	if _, err := os.Stat(path); err != nil {
		if runOf(dir) == "" {
			return nil, nil
		}
		path = run.ConfigPath(runOf(dir))
	}
	trained, err := configs.LoadToPlay(path, nil)
	return trained, ui.Wrong(err)
}

// runOf is [run.Of], but follows a link to a checkpoint.
func runOf(dir string) string {
	target, _ := filepath.EvalSymlinks(dir)
	return cmp.Or(run.Of(target), run.Of(dir))
}

// inherit gives config the settings of the model in dir, says what came of that, and returns those settings, if there are any.
func inherit(config *configs.Job, dir string, notify func(string)) (*configs.Job, error) {
	trained, err := trainedAs(dir)
	if trained == nil {
		if _, missing := os.Stat(filepath.Join(dir, "training_state.json")); err == nil && missing == nil {
			notify(fmt.Sprintf("%s has no %s and is not in its run's folder, so how it was prompted in training is not known. "+
				"If that run set prompt, chat_template_kwargs or holdout, copy its config.yaml there as %[2]s", dir, SettingsFile))
		}
		return nil, err
	}
	for _, change := range takeSettings(config, trained, notify) {
		notify("not as in training: " + change)
	}
	return trained, nil
}

// takeSettings fills in what config leaves open, says what it took, and lists the settings that still differ.
func takeSettings(config, trained *configs.Job, notify func(string)) (unlike []string) {
	if config.Method == "grpo" && trained.MaxLength <= config.GRPO.MaxCompletionLength {
		trained.MaxLength = 0 // it would leave no room for a prompt
	}
	taken, unlike := config.Inherit(trained)
	if taken != nil {
		notify("taken from the model's training: " + strings.Join(taken, "; "))
	}
	return unlike
}

// inheritSettings gives a new run the settings of the model that it starts from. A resumed run has its own.
func (j *Job) inheritSettings(folder *Folder) error {
	if j.Past != nil {
		j.holdoutInherited = true
		return nil
	}
	trained, err := inherit(j.Config, folder.Dir, j.options.Notify)
	if trained == nil {
		return err
	}
	ours, theirs := j.Config.Holdout, trained.Holdout
	j.holdoutInherited = ours.Column == theirs.Column && slices.Equal(ours.Values, theirs.Values)
	if err := j.Config.Validate(); err != nil {
		return ui.Wrong(fmt.Errorf("with the settings that %s was trained under, %w\n"+
			"To train it otherwise, set the key in the job, as in prompt.format=conversation or prompt.task_boost=0", folder.Dir, err))
	}
	return nil
}

// locate returns the folder of the config's model, and downloads no weights.
func locate(ctx context.Context, config *configs.Job, notify func(string)) (string, error) {
	dir, _, err := Finder{Seed: config.Seed, Notify: notify}.resolve(ctx, config.Model, config.ModelRevision, false)
	if err != nil {
		return "", err
	}
	newest, err := run.Locate(dir, func(string) {})
	return newest.Dir, ui.Wrong(err)
}

// settings is the settings file of a model that was prompted as config says, and that descends from the model that config names.
// It holds no path, since models are made to be shared.
func settings(config configs.Job, baseFingerprint string) ([]byte, error) {
	config.Eval.MaxCompletionLength = trainedResponseLimit(&config)
	config.Model, config.Recorded = origin(config.Model), &configs.Recorded{Format: configs.Format}
	if baseFingerprint != "" {
		config.Recorded.Fingerprints = map[string]string{basePrint: baseFingerprint}
	}
	text, err := config.ModelYAML()
	const head = "# The model that this one was trained from, and how it was prompted. " +
		"heed takes these settings up wherever the model is used.\n"
	return append([]byte(head), text...), err
}

// origin names the model that a line of runs and exports began with: by its name on the hub, or by its folder's.
func origin(name string) string {
	for range 100 { // folders that were moved about could name each other
		found, err := run.Locate(name, func(string) {})
		if _, missing := os.Stat(name); missing != nil || err != nil {
			break
		}
		trained, _ := trainedAs(found.Dir)
		if trained == nil || trained.Model == "" || trained.Model == "unknown" { // as the earliest exports say
			absolute, _ := filepath.Abs(name)
			return filepath.Base(absolute)
		}
		if name = trained.Model; !filepath.IsAbs(name) { // only a run's config.yaml has paths
			break
		}
	}
	if filepath.IsAbs(name) {
		return filepath.Base(name)
	}
	return name
}

// checkBase refuses an adapter's base if it is not the one that heed trained the adapter on.
func (f *Folder) checkBase(ctx context.Context, base *model.Source) error {
	trained, err := trainedAs(f.Dir)
	if trained == nil || trained.Recorded == nil {
		return err
	}
	prints := trained.Recorded.Fingerprints
	was := cmp.Or(prints[basePrint], prints[modelPrint])
	if prints[adapterPrint] != "" { // this is a run's own config.yaml, whose fingerprint covers the adapter that it began with too
		if base, err = base.WithAdapter(trained.Model); err != nil {
			f.notify(fmt.Sprintf("the base of %s can't be checked, since the adapter that its run began with is gone", f.Dir))
			return nil
		}
	}
	if was == "" {
		return nil
	}
	now, err := base.Fingerprint(ctx)
	switch {
	case err != nil || now == was:
		return err
	case f.baseGiven:
		f.notify(fmt.Sprintf("%s is not the base that %s was trained on, so the result is not the model that was trained", f.name, f.Dir))
		return nil
	}
	return fmt.Errorf("the base of the adapter %s, %s, has changed since the adapter was trained on it (fingerprint %q, now %q). "+
		"Put the original back, or name its new place in: heed export ADAPTER --base MODEL -o DIR", f.Dir, f.name, was, now)
}
