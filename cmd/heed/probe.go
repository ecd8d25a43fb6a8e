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
	"sync"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play/endpoint"
	"github.com/heed/heed/internal/report"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

// prober measures one model after another on the same file.
type prober struct {
	cmd             *cobra.Command
	config          *configs.Job
	data, output    string
	episodes        int
	asJSON, heads   bool
	judge, embedder string
	job.Loader

	remote   *endpoint.Model // if MODEL is an endpoint
	asking   probe.Asking
	announce func() error // counts the requests of the whole command, once there is a probe set

	verdict       *probe.Verdict // the newest checkpoint's
	contextLength int            // that the probes were made for
	layers        [][][]float64  // with --heads, the attention on the task at each checkpoint
}

func probeCommand() *cobra.Command {
	p := &prober{}
	p.cmd = overridingCommand("probe MODEL --data FILE", "Measure whether a model, or each checkpoint of a run, reads its task",
		[]string{"MODEL"},
		func(cmd *cobra.Command, operands, overrides []string) error {
			return withEndpoints(cmd, endpoint.Is(operands[0]) || p.hasReaders(), func(s *endpoint.Session) error {
				return p.run(s, operands[0], overrides)
			})
		})
	p.cmd.Long = p.cmd.Short + `.

MODEL is a model or adapter folder, a name on the hub, or a folder of checkpoint-N folders, heed's or TRL's. The results go to
a new run folder, which heed compare reads. A job's keys work as overrides, and a heed run's own are the defaults.
It opens with a verdict: follows, ignores, cannot_act or undecided. probe.run chooses the probes (replaced and placebo; all runs
every one), and probe.episodes how many of the file's episodes they take (32). Attention is measured on all that --episodes keeps.
See docs/measuring.md.

The replaced probe needs a judge of which steps a swap makes wrong. That is "pairs" if you give swaps in probe.swap_column and
their wrong steps in probe.wrong_column; "expert" in the built-in games; "data" where other episodes call for another action;
and otherwise "rule", which takes the steps whose action names a word that the task has and the swap lacks.

The corrupted probe samples five responses under each task with the same random numbers, so a model that ignores its task repeats
its action, which is a hit. Read its baseline first: if that is low, the model fails under the true task too.
--judge has a model label each hit as exact, partial, wrong or uncertain, by whether it pursues the original task. A very small judge
is no better than chance, so check yours with dev/bench/judge. --embedder needs responses that open with a line such as
"Task: heat an egg.", which heed does not ask for. If that line is nearer to the original task than the corrupted one is,
the model is putting back from memory what was taken out.

` + endpointHelp
	p.cmd.Example = `  heed probe runs/trl --data valid.parquet -o probes/trl
  heed probe runs/alfworld-sft --data valid.parquet probe.run=all --json
  heed probe https://api.openai.com/v1#gpt-4o-mini --data valid.parquet`
	flags := p.cmd.Flags()
	flags.StringVar(&p.data, "data", "", "the episodes, named as dataset_name is: a file, a folder, a glob, a name on the hub or house:A-B")
	flags.StringVarP(&p.output, "output", "o", "", "a new or empty folder for the results (default: a new probe-N here)")
	flags.IntVar(&p.episodes, "episodes", 256, "take a fixed sample of this many from a larger file; 0 takes all")
	flags.BoolVar(&p.asJSON, "json", false, "print a line of JSON for each checkpoint, keyed as in metrics.jsonl")
	flags.BoolVar(&p.heads, "heads", false, "also give the values for each layer and head")
	flags.StringVar(&p.judge, "judge", "", "have the model at `URL#NAME` say whether the corrupted probe's hits pursue the original task")
	flags.StringVar(&p.embedder, "embedder", "", "compare restated tasks with the originals by the embedding model at `URL#NAME`")
	addMaxRequests(p.cmd)
	return p.cmd
}

func (p *prober) hasReaders() bool { return p.judge != "" || p.embedder != "" }

func (p *prober) run(s *endpoint.Session, name string, overrides []string) (err error) {
	if err := p.loadJob(name, overrides); err != nil {
		return ui.Wrong(err)
	}
	if err := p.openEndpoints(s, overrides); err != nil {
		return err
	}
	models, err := findModels(p.cmd, p.config, p.remote)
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

	p.announce = sync.OnceValue(func() error { return p.countRequests(s, len(models)) })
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
	if p.data == "" {
		return errors.New("name the episodes to measure on with --data FILE")
	} else if p.episodes < 0 {
		return errors.New("--episodes must be 0 or more")
	}
	settings := []string{"device=auto", "xla_plugin=null", "bf16=null", "probe.episodes=null", "probe.dataset=" + p.data}
	quick := "probe.run=[replaced,placebo]"
	p.config, err = job.ConfigOf(p.cmd.Context(), name, slices.Concat(settings, []string{quick}, overrides), notifier(p.cmd))
	if err != nil || slices.ContainsFunc(overrides, func(override string) bool { return strings.Contains(override, "probe.run") }) {
		return err
	}
	if p.config.Probe.Paraphrases != "" {
		p.config.Probe.Run = append(p.config.Probe.Run, "paraphrase")
	}
	if p.hasReaders() {
		p.config.Probe.Run = append(p.config.Probe.Run, "corrupted")
	}
	return nil
}

// openEndpoints opens those of the model, the judge and the embedder, where there are any.
func (p *prober) openEndpoints(s *endpoint.Session, overrides []string) (err error) {
	ctx := p.cmd.Context()
	if endpoint.Is(p.config.Model) && (p.heads || p.config.Probe.Episodes == 0 || slices.Equal(p.config.Probe.Run, []string{"none"})) {
		return ui.Wrong(errors.New("--heads, probe.run=none and probe.episodes=0 are for measuring attention, which needs weights"))
	}
	if p.remote, err = job.OpenEndpoint(ctx, s, p.config, overrides); err != nil {
		return err
	} else if p.remote != nil {
		notifier(p.cmd)("An endpoint gives no attention, loss, knockout or boost, so only its behaviour is measured")
	}
	p.asking = job.Asking(p.config, ranks.Alone(), progress(p.cmd))
	if p.asking.Judge, err = job.OpenReader(ctx, s, p.config, "--judge", p.judge); err != nil {
		return err
	}
	p.asking.Embedder, err = job.OpenReader(ctx, s, p.config, "--embedder", p.embedder)
	return err
}

// countRequests says what every endpoint will be asked for so many models and, if that is within the limit, tries the readers.
func (p *prober) countRequests(s *endpoint.Session, models int) error {
	if p.remote != nil {
		if err := probe.Expect(p.remote, p.Probes, p.asking); err != nil {
			return err
		}
	}
	p.asking.ExpectReaders(p.Probes, models)
	if err := s.Announce(); err != nil {
		return err
	}
	return p.asking.TryReaders(p.cmd.Context())
}

// next says what to run after the verdict on a model.
func (p *prober) next(model string) string {
	data, model := ui.ShellWord(p.data), ui.ShellWord(model)
	trained := model
	if p.remote != nil {
		trained = "ITS_WEIGHTS"
	}
	train := ", with your training file for TRAIN and a new folder for RUN:\n" +
		"  heed sft agent dataset_name=TRAIN output_dir=RUN model_name_or_path=" + trained
	switch p.verdict.Word {
	case probe.Follows:
		return "Next, see how often it is right:\n  heed eval " + model + " --data " + data
	case probe.Ignores:
		return "Next, train it to follow its task" + train
	case probe.CannotAct:
		return "Next, teach it to act" + train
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
	m, err := openPlayer(p.cmd, p.config, found, p.remote)
	if err != nil {
		return nil, err
	}
	if err := p.loadSet(m.tokenizer, m.contextLength); err != nil {
		return nil, ui.Wrong(err)
	}
	if err := p.announce(); err != nil {
		return nil, err
	}
	episodes := len(p.Probes.Examples)
	if p.remote != nil { // the rest are for attention
		episodes = min(episodes, p.config.Probe.Episodes)
	}
	notifier(p.cmd)(fmt.Sprintf("Measuring %s on %d episodes", found.Dir, episodes))
	if err := m.loadWeights(p.cmd, p.config, &p.Loader); err != nil {
		return nil, err
	}
	defer m.close()
	p.asking.Guide = m.guide
	measured, err := probe.Measure(p.cmd.Context(), m.model, p.Probes, found.Step, p.asking)
	if p.remote != nil { // its errors name it
		if err == nil {
			p.remote.Label(&measured.Line)
		}
		return measured, err
	}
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
