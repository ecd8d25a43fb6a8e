package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/report"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// prober measures one model after another on the same file.
type prober struct {
	cmd           *cobra.Command
	config        *configs.Job
	data, output  string
	episodes      int
	asJSON, heads bool
	job.Loader

	verdict       *probe.Verdict // the newest checkpoint's
	contextLength int            // that the probes were made for
	layers        [][][]float64  // with --heads, the attention on the task at each checkpoint
}

func probeCommand() *cobra.Command {
	p := &prober{}
	p.cmd = overridingCommand("probe MODEL --data FILE", "Measure whether a model, or each checkpoint of a run, reads its task",
		[]string{"MODEL"},
		func(_ *cobra.Command, operands, overrides []string) error { return p.run(operands[0], overrides) })
	p.cmd.Long = p.cmd.Short + `.

MODEL is a model or adapter folder, a name on the hub, or a folder of checkpoint-N folders, heed's or TRL's. The results go to
a new run folder, which heed compare reads. A job's keys work as overrides, and a heed run's own are the defaults.
It opens with a verdict: follows, ignores, cannot_act or undecided. probe.run chooses the probes (replaced and placebo; all runs
every one), and probe.episodes how many episodes they take (32). See docs/probes.md.`
	p.cmd.Example = `  heed probe runs/trl --data valid.parquet -o probes/trl
  heed probe runs/alfworld-sft --data valid.parquet probe.run=all --json`
	flags := p.cmd.Flags()
	flags.StringVar(&p.data, "data", "", "the episodes, named as dataset_name is: a file, a folder, a glob, a name on the hub or house:A-B")
	flags.StringVarP(&p.output, "output", "o", "", "a new or empty folder for the results (default: a new probe-N here)")
	flags.IntVar(&p.episodes, "episodes", 256, "take a fixed sample of this many from a larger file; 0 takes all")
	flags.BoolVar(&p.asJSON, "json", false, "print a line of JSON for each checkpoint, keyed as in metrics.jsonl")
	flags.BoolVar(&p.heads, "heads", false, "also give the values for each layer and head")
	return p.cmd
}

func (p *prober) run(name string, overrides []string) (err error) {
	if err := p.loadJob(name, overrides); err != nil {
		return ui.Wrong(err)
	}
	models, err := job.Models(p.cmd.Context(), p.config, notifier(p.cmd))
	if err != nil {
		return err
	}
	dir, made, err := claimOutput(p.output, "probe", cmp.Or(run.Of(p.config.Model), p.config.Model))
	if err != nil {
		return ui.Wrong(err)
	}
	if made {
		defer os.Remove(dir) // only if a failure left it empty
	}
	out, err := job.NewProbeFolder(p.cmd.Context(), dir, p.config, models, notifier(p.cmd))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()

	lines, err := p.measureEach(models, out)
	if !p.asJSON {
		if v := p.verdict; v != nil {
			report.Verdict(p.cmd.OutOrStdout(), lines, v.Worst, p.next(name))
		}
		report.Checkpoints(p.cmd.OutOrStdout(), lines)
		for i, layers := range p.layers {
			report.Heads(p.cmd.OutOrStdout(), lines[i].Step, layers)
		}
	}
	if len(lines) > 0 {
		notifier(p.cmd)("The figures, the cases and report.html are in " + dir)
	}
	return err
}

// loadJob takes the settings of the heed run that the model belongs to, if any, and then the overrides.
func (p *prober) loadJob(name string, overrides []string) (err error) {
	if p.data == "" || p.episodes < 0 {
		return errors.New("name the episodes to measure on with --data FILE; --episodes, if given, is 0 or more")
	}
	settings := []string{"device=auto", "xla_plugin=null", "bf16=null", "probe.episodes=null", "probe.dataset=" + p.data}
	quick := "probe.run=[replaced,placebo]"
	p.config, err = job.ConfigOf(p.cmd.Context(), name, slices.Concat(settings, []string{quick}, overrides), notifier(p.cmd))
	if err != nil || p.config.Probe.Paraphrases == "" {
		return err
	}
	if !slices.ContainsFunc(overrides, func(override string) bool { return strings.Contains(override, "probe.run") }) {
		p.config.Probe.Run = append(p.config.Probe.Run, "paraphrase")
	}
	return nil
}

// next says what to run after the verdict on a model.
func (p *prober) next(model string) string {
	data, model := ui.ShellWord(p.data), ui.ShellWord(model)
	switch p.verdict.Word {
	case probe.Follows:
		return "Next, see how often it is right:\n  heed eval " + model + " --data " + data
	case probe.Ignores:
		return "Next, train it to follow its task, with your training file for TRAIN:\n  heed sft agent dataset_name=TRAIN " +
			"model_name_or_path=" + model
	case probe.CannotAct:
		return "Next, teach it to act, with your training file for TRAIN:\n  heed sft agent dataset_name=TRAIN model_name_or_path=" + model
	}
	if p.verdict.NeedsMore && p.config.Probe.Episodes < len(p.Probes.Source) {
		return fmt.Sprintf("Next, probe more episodes:\n  heed probe %s --data %s --episodes 0 probe.episodes=%d", model, data,
			min(len(p.Probes.Source), 8*p.config.Probe.Episodes))
	}
	if p.verdict.Worst == nil {
		return "Next, see which tasks and swaps heed finds in the file:\n  heed inspect agent dataset_name=" + data
	}
	return "Next, see where it goes wrong:\n  heed eval " + model + " --data " + data
}

// measureEach goes on past a checkpoint that fails, since the others are still worth their rows.
func (p *prober) measureEach(models []run.Checkpoint, out *run.ProbeFolder) (lines []run.Line, _ error) {
	var failures []error
	for _, found := range models {
		measured, err := p.measure(found)
		if stopped := p.cmd.Context().Err(); stopped != nil {
			return lines, errors.Join(append(failures, fmt.Errorf("stopped at %s (%w)", found.Dir, stopped))...)
		} else if err != nil {
			if !slices.ContainsFunc(failures, func(earlier error) bool { return earlier.Error() == err.Error() }) {
				failures = append(failures, err)
			}
			continue
		}
		line := measured.Line
		lines, p.verdict = append(lines, line), measured.Verdict
		if err := p.record(line, measured, out); err != nil {
			return lines, errors.Join(append(failures, err)...)
		}
	}
	return lines, errors.Join(failures...)
}

// record writes a checkpoint's results to the folder, and prints them if JSON was asked for.
func (p *prober) record(line run.Line, measured *probe.Measurement, out *run.ProbeFolder) error {
	object := line.Object()
	if p.heads {
		object["heads"], p.layers = measured.Heads, append(p.layers, measured.Heads["attention/task"])
	}
	if err := out.Add(line, measured.Files); err != nil {
		return err
	}
	if err := report.WriteRun(out.Path()); err != nil || !p.asJSON {
		return err
	}
	return files.NewEncoder(p.cmd.OutOrStdout()).Encode(object)
}

func (p *prober) measure(found run.Checkpoint) (*probe.Measurement, error) {
	opened, err := job.OpenModel(p.cmd.Context(), p.config, found.Dir, notifier(p.cmd))
	if err != nil {
		return nil, err
	}
	if err := p.loadSet(opened.Tokenizer, opened.Source.Config.ContextLength); err != nil {
		return nil, ui.Wrong(err)
	}
	asking := job.Asking(p.config, ranks.Alone(), progress(p.cmd))
	if asking.Guide, err = job.Guide(p.config, found.Dir, notifier(p.cmd)); err != nil {
		return nil, err
	}
	notifier(p.cmd)(fmt.Sprintf("Measuring %s on %d episodes", found.Dir, len(p.Probes.Examples)))
	m, err := p.Load(p.cmd.Context(), p.config, opened.Source, notifier(p.cmd))
	if err != nil {
		return nil, err
	}
	defer m.Weights.Free()
	measured, err := probe.Measure(p.cmd.Context(), m, p.Probes, found.Step, asking)
	if err == nil && measured.Broken {
		err = errors.New("its output is not finite: its weights are broken")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", found.Dir, err)
	}
	return measured, nil
}

// loadSet reads the data, unless the last model read it as this one would.
func (p *prober) loadSet(tok *tokenizer.Tokenizer, contextLength int) error {
	if p.Probes != nil && p.contextLength == contextLength && maps.EqualFunc(p.Probes.Tokenizer.Files(), tok.Files(), bytes.Equal) {
		return nil
	}
	set, err := job.OpenProbeSet(p.cmd.Context(), p.config, p.episodes, tok, contextLength)
	if err != nil {
		return err
	}
	for _, notice := range set.Notices {
		notifier(p.cmd)(notice)
	}
	p.Probes, p.contextLength = set, contextLength
	return nil
}
