// Package job turns a config into the things that it names: the model, the data, the games and the rewards.
//
// [Open] is the one place where a training job's inputs are checked. It makes the quick checks before any large download,
// and writes nothing to the run's folder. Training, heed inspect and a study's check of its arms all call it, and differ only in
// their [Purpose], so a mistake that one of them finds, all do.
//
// A command that only runs a model finds it with [OpenModel], and puts it on a device with a [Loader].
//
// The packages below this one know nothing of a config as a whole. The files here map its keys to their options.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/play/rollout"
	"github.com/heed/heed/internal/run/track"
	"github.com/heed/heed/internal/ui"
)

// A Purpose says how far [Open] goes.
type Purpose int

const (
	// ToTrain downloads the weights, fingerprints every input, and opens the device.
	ToTrain Purpose = iota
	// ToCheck finds what would stop the job from training on this machine. It checks the weights that are here, and downloads none.
	ToCheck
	// ToInspect leaves out the weights, the machine's memory and output_dir, since the job may be meant for another machine.
	ToInspect
)

// Options are what a config can't say.
type Options struct {
	Purpose Purpose
	Group   *ranks.Group // nil: this process alone
	First   *Job         // the same job, as the first rank of this process has opened it
	Notify  func(string)

	Games   map[string]Games       // what the config names go:NAME
	Rewards map[string]reward.Func // likewise
}

// Games are those that a Go program supplies.
type Games struct {
	N      int
	NewEnv func(game int) env.Env
}

// A Job is a training job whose inputs have all been checked. No weights are loaded yet.
type Job struct {
	// Config is a copy of the given config with nothing left open: its paths are absolute, and what depends on the model, the device
	// or the launcher is filled in. It is what a run records, and nothing writes to it.
	Config *configs.Job
	// Past is the config of the run that the job resumes, and nil for a new run.
	Past *configs.Job
	// ResumeStep is the step of the checkpoint that resume_from_checkpoint names, or 0 for the newest.
	ResumeStep int
	// Notices say what the user may not expect of the config and the data.
	Notices []string

	Shape     model.Config
	Tokenizer *tokenizer.Tokenizer
	Renderer  *render.Renderer

	Corpus   *corpus.Corpus  // SFT's episodes
	Rollouts *rollout.Source // GRPO's games or prompts
	Scorer   *reward.Scorer  // GRPO's rewards
	ProbeSet *probe.Set      // nil in GRPO without a probe.dataset, where the episodes must first be played
	Suite    *eval.Suite     // the eval section's games
	TestSet  eval.File       // eval.dataset, if it has one
	Trackers *track.Trackers

	// The rest is set only for [ToTrain].
	Initial      *model.Source // what is trained, as it is at step 0
	Reference    *model.Source // nil unless the loss needs one
	Settings     []byte        // the [SettingsFile] of each checkpoint
	Runtime      *xla.Runtime
	ModelOptions model.Options
	KeepsCopies  bool // a device has room for copies of all the weights that lie on others

	options  Options
	games    *play.Loader
	reader   *corpus.Reader
	recorded *configs.Recorded
	// holdoutInherited says that the holdout was checked against other data, so that this job's may lack some of its values.
	holdoutInherited bool
	// earlierTasks are those that the initial model keeps, and summed has the job's too, once they are asked for.
	earlierTasks, summed *perturb.Wordings
}

// Open checks a job and reads its inputs. It leaves the given config as it is. The caller must close the job.
func Open(ctx context.Context, given *configs.Job, o Options) (*Job, error) {
	if err := given.Validate(); err != nil {
		return nil, ui.Wrong(err)
	}
	config := *given
	if o.Group == nil {
		var err error
		if o.Group, err = plannedGroup(given, o.Purpose); err != nil {
			return nil, err
		}
	}
	j := &Job{Config: &config, options: o}
	j.recorded = &configs.Recorded{Format: configs.Format, Commits: map[string]string{}, Fingerprints: map[string]string{}}
	config.Recorded = j.recorded
	if err := j.open(ctx); err != nil {
		return nil, errors.Join(err, j.Close())
	}
	return j, nil
}

func (j *Job) open(ctx context.Context) (err error) {
	config, o := j.Config, j.options
	j.settleMargin() // before the job is compared with the run that it resumes
	if o.Purpose != ToInspect {
		if err := j.checkOutput(); err != nil {
			return err
		}
	}
	if err := config.SetProcesses(o.Group.Size); err != nil {
		return ui.Wrong(err)
	}
	tracked := track.Options{Names: config.ReportTo, Dir: config.OutputDir, RunName: config.RunName}
	if !o.Group.Leads() || o.Purpose == ToInspect {
		tracked.Names = nil
	}
	if j.Trackers, err = track.New(tracked, o.Notify); err != nil {
		return ui.Wrong(err)
	}

	if err := PinData(ctx, config, o.Notify); err != nil {
		return ui.Wrong(err)
	}
	models, err := j.findModels(ctx)
	if err != nil {
		return err
	}
	if err := j.readData(ctx); err != nil {
		return ui.Wrong(err)
	}
	config.MaxLength = cmp.Or(config.MaxLength, j.Shape.ContextLength)
	j.settleResponseLimit()
	if err := j.readEvaluation(ctx); err != nil {
		return ui.Wrong(err)
	}
	if o.Purpose == ToInspect {
		return nil
	}

	if err := j.checkMemory(ctx, models); err != nil {
		return err
	}
	if err := j.openWeights(ctx, models); err != nil {
		return err
	}
	if err := j.checkSameInputs(); err != nil || o.Purpose == ToCheck {
		return err
	}

	if j.Runtime, j.ModelOptions, err = openDevice(ctx, config, o.Group.Devices, o.Notify); err != nil {
		return err
	}
	j.ModelOptions.Recompute = config.ActivationCheckpointing
	j.recorded.Versions = j.Runtime.Versions()
	config.BF16 = new(j.ModelOptions.BF16)
	j.Notices = slices.Concat(j.Notices, j.versionNotices())
	return errors.Join(pinGames(config), // so that a resume works from any folder
		makeAbsolute(&config.Plugin), makeAbsolute(&config.WeightMask),
		makeAbsolute(&config.Augmentation.Table), makeAbsolute(&config.Probe.Paraphrases))
}

// Close stops the programs and servers that the job started.
func (j *Job) Close() (err error) {
	if j.Scorer != nil {
		err = j.Scorer.Close()
	}
	if j.TestSet != nil {
		err = errors.Join(err, j.TestSet.Close())
	}
	if j.games != nil {
		err = errors.Join(err, j.games.Close())
	}
	return err
}

func openDevice(ctx context.Context, config *configs.Job, devices int, notify func(string)) (*xla.Runtime, model.Options, error) {
	runtime, err := xla.Open(ctx, xla.Options{
		Device: config.Device, Plugin: config.Plugin, Devices: devices, MemoryShare: config.GPUMemory, Notify: notify,
	})
	if err != nil {
		return nil, model.Options{}, ui.WrongIfMissing(err)
	}
	return runtime, model.OptionsFor(runtime.Device == xla.CUDA, config.BF16), nil
}

// notifyf formats a notice, and gives it at once.
func (j *Job) notifyf(format string, args ...any) { j.options.Notify(fmt.Sprintf(format, args...)) }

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
