package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/endpoint"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/report"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/ui"
)

func evalCommand() *cobra.Command {
	var asJSON bool
	var o evalOptions
	cmd := overridingCommand("eval MODEL [CONFIG] [--data FILE]", "Report how often a model is right on a file, or wins its games",
		[]string{"MODEL", "[CONFIG]"}, func(cmd *cobra.Command, operands, overrides []string) error {
			if err := o.check(); err != nil {
				return ui.Wrong(err)
			}
			config, err := loadEvalJob(cmd, operands[0], operands[1], o.data, overrides)
			if err != nil {
				return err
			}
			var line run.Line
			err = withEndpoints(cmd, endpoint.Is(config.Model), func(s *endpoint.Session) (err error) {
				if o.remote, err = job.OpenEndpoint(cmd.Context(), s, config, overrides); err == nil {
					line, err = runEval(cmd, config, o)
				}
				return err
			})
			if err != nil {
				return err
			}
			for _, notice := range append(cutOffNotices(line), unguidedNotices(line)...) {
				notifier(cmd)(notice)
			}
			if asJSON {
				err = files.NewEncoder(cmd.OutOrStdout()).Encode(line)
			} else {
				report.Evaluation(cmd.OutOrStdout(), line)
			}
			for _, split := range slices.Sorted(maps.Keys(config.Eval.Games)) {
				if !line.Has("eval/" + split + "/success") {
					err = errors.Join(err, fmt.Errorf("no game of %s was played to its end; %[1]s.lost.jsonl says why", split))
				}
			}
			return err
		})
	cmd.Long = cmd.Short + `.

MODEL is a model or adapter folder, a name on the hub, or a run folder, which means its newest checkpoint.
With --data the model takes each recorded step of the file again or, if the job has reward_funcs, answers its prompts.
Otherwise it plays the games that the eval section names. A game that its server fails is left out and counted. When a conversation
outgrows max_length, its oldest steps are dropped, and the task stays.
CONFIG is a YAML file or a shipped recipe; without one, a heed run's own settings are the defaults.
See docs/measuring.md.

--candidates draws several actions at each step, and a reward program sees each as the episode's last message, before it is carried out.
The default scorer tries each action in the game itself, so its figures are not the model's own success.
--locator marks the step that is likeliest to be the first mistake, or none if that is likelier, and warns if it was trained on a game.
--backtrack takes the likeliest other command among eight draws at the expert's mark, at the locator's and at a random step.

` + endpointHelp
	cmd.Example = `  heed eval runs/agent --data test.jsonl
  heed eval http://localhost:8000/v1#agent --data test.jsonl
  heed eval runs/alfworld-sft alfworld-eval eval.decoding=free eval.guidance=0
  heed eval runs/quickstart quickstart --backtrack`
	cmd.Flags().StringVar(&o.data, "data", "", "score the model on this `FILE`, named as dataset_name is, and play no games")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON, keyed as in metrics.jsonl")
	cmd.Flags().StringVarP(&o.output, "output", "o", "", "a new or empty folder for the results (default: a new eval-N here)")
	cmd.Flags().BoolVar(&o.mistakes, "mistakes", false, "also report on the first mistakes of the lost games")
	cmd.Flags().StringVar(&o.locator, "locator", "", "let this `MODEL` mark first mistakes too (see heed label); implies --mistakes")
	cmd.Flags().BoolVar(&o.backtrack, "backtrack", false,
		"play each game again from its first mistake, and from a random step; implies --mistakes")
	cmd.Flags().IntVar(&o.candidates, "candidates", 1, "choose each action among `N` by the job's reward_funcs or, with none, by stages")
	addMaxRequests(cmd)
	return cmd
}

type evalOptions struct {
	data, output        string
	locator             string
	mistakes, backtrack bool
	candidates          int
	remote              *endpoint.Model // if MODEL is an endpoint
}

const mostCandidates = 64

func (o evalOptions) check() error {
	if o.candidates < 1 || o.candidates > mostCandidates {
		return fmt.Errorf("--candidates must be from 1 to %d, not %d", mostCandidates, o.candidates)
	}
	if o.data != "" && (o.mistakes || o.locator != "" || o.backtrack || o.candidates > 1) {
		return errors.New("--mistakes, --locator, --backtrack and --candidates are for games, and --data plays none")
	}
	if endpoint.Is(o.locator) {
		return errors.New("--locator needs a model's weights, so it can't be an endpoint; name its folder")
	}
	if o.candidates > 1 && o.backtrack {
		return errors.New("--backtrack finishes a game with no scorer, so it can't be compared with --candidates; run them one at a time")
	}
	return nil
}

// loadEvalJob reads the config at source or, with none, the model's own, less what belongs to the machine that trained it.
func loadEvalJob(cmd *cobra.Command, model, source, data string, overrides []string) (*configs.Job, error) {
	if source == "" {
		source = job.RunConfig(model)
		own := []string{"device=auto", "xla_plugin=null", "bf16=null", "eval.episodes=null", "eval.max_completion_length=null"}
		overrides = append(own, overrides...)
	}
	if data != "" {
		overrides = append(overrides, "eval.games=null", "eval.dataset="+data)
	}
	config, err := loadPlayJob(cmd, source, append(overrides, "model_name_or_path="+model))
	if err == nil && len(config.Eval.Games) == 0 && config.Eval.Dataset == "" {
		err = ui.Wrong(errors.New("there is nothing to evaluate on: name a file with --data FILE, or games in the config's eval.games or " +
			"as eval.games.NAME=GAMES, where GAMES is a path, house:A-B, openenv:SPLIT or openenv:A-B"))
	}
	return config, err
}

func runEval(cmd *cobra.Command, config *configs.Job, o evalOptions) (line run.Line, _ error) {
	games := play.NewLoader(job.GameOptions(config, notifier(cmd)))
	defer games.Close()
	suite, err := job.LoadSuite(cmd.Context(), config, games, nil, notifier(cmd))
	if err != nil {
		return line, ui.Wrong(err)
	}
	if o.locator != "" {
		if err := job.CheckLocatorGames(cmd.Context(), o.locator, games, suite, notifier(cmd)); err != nil {
			return line, err
		}
	}
	var scorer *reward.Scorer
	if o.candidates > 1 {
		if scorer, err = suite.Scorer(reward.Options{Reward: config.Reward, Dataset: config.Dataset}); err != nil {
			return line, ui.Wrong(fmt.Errorf("--candidates: %w", err))
		}
		defer scorer.Close()
	}
	dir, made, err := claimOutput(o.output, "eval", config.Model)
	if err != nil {
		return line, ui.Wrong(err)
	}
	if made {
		defer os.Remove(dir) // only if a failure left it empty
	}
	p, err := findPlayer(cmd, config, o.remote)
	if err != nil {
		return line, err
	}
	var file eval.File
	if config.Eval.Dataset != "" {
		file, err = job.OpenTestSet(cmd.Context(), config, p.tokenizer, p.contextLength, job.Options{Notify: notifier(cmd)})
		if err != nil {
			return line, ui.Wrong(err)
		}
		defer file.Close()
		if recorded, ok := file.(*eval.Recorded); ok && recorded.Verbatim() {
			notifier(cmd)("The rows have no tool calls and no marked actions, so a response is right only if it is the recorded text. " +
				"To look for an answer within a response, add reward_funcs=numeric, or see docs/grpo.md")
		}
	}
	if err := p.load(cmd, config, suite.Episodes(), &job.Loader{Games: suite.Largest(), File: file}); err != nil {
		return line, err
	}
	defer p.close()

	if err := o.countRequests(cmd.Context(), suite, file); err != nil {
		return line, err
	}
	notifier(cmd)("The results, and what the model said, go to " + dir)
	save := func(name string, text []byte) error { return files.Create(filepath.Join(dir, name), text) }
	line, err = playSuite(cmd, config, suite.Guided(p.Agent), p, scorer, o, save)
	if err != nil {
		return line, err
	}
	if file != nil {
		notifier(cmd)(fmt.Sprintf("Scoring %s on %s", p.Dir, ui.Plural(file.Rows(), "row")))
		scores, err := file.Score(cmd.Context(), p.model, p.guide, ranks.Alone(), progress(cmd))
		if err != nil {
			return line, err
		}
		scores.AddTo(&line)
		if err := save(eval.PredictionsFile, scores.Predictions); err != nil {
			return line, err
		}
	}
	line.Step = p.Step
	if line.SetText("model", p.Dir); o.remote != nil {
		o.remote.Label(&line)
	}
	text, err := files.JSONLines(line)
	if err != nil {
		return line, err
	}
	return line, save("results.json", text)
}

// playSuite plays the games, with the analyses that the flags ask for. The scorer is nil without --candidates.
func playSuite(cmd *cobra.Command, config *configs.Job, suite *eval.Suite, p *player, scorer *reward.Scorer, o evalOptions,
	save eval.Saver) (run.Line, error) {
	var policy env.Policy = p
	var analyses []eval.Analysis
	if scorer != nil {
		chooser := suite.Chooser(p, scorer, o.candidates)
		policy, analyses = chooser, append(analyses, chooser.Tally)
	}
	if o.mistakes || o.locator != "" || o.backtrack {
		analyses = append(analyses, eval.Mistakes)
	}
	if o.locator != "" {
		l, free, err := job.LoadLocator(cmd.Context(), config, o.locator, notifier(cmd))
		if err != nil {
			return run.Line{}, fmt.Errorf("--locator %s: %w", o.locator, err)
		}
		defer free()
		analyses = append(analyses, eval.Locate(l))
	}
	if o.backtrack {
		analyses = append(analyses, suite.Backtrack(p.Greedy()))
	}
	line, err := suite.Play(cmd.Context(), policy, progress(cmd), save, analyses...)
	if err == nil && scorer != nil {
		line.Set("eval/candidates", float64(o.candidates))
		line.SetText("eval/scorer", strings.Join(scorer.Names, "+"))
	}
	return line, err
}

// unguidedNotices say where guidance was asked for and did nothing.
func unguidedNotices(line run.Line) (notices []string) {
	for _, key := range slices.Sorted(maps.Keys(line.Numbers)) {
		split, ok := strings.CutSuffix(strings.TrimPrefix(key, "eval/"), "/guided")
		if ok && line.Numbers[key] == 0 && !strings.Contains(split, "/") {
			notices = append(notices, split+": guidance changed nothing, since no prompt has a task with a word that training lacks; "+
				`eval.contrasts='[""]' guides every task against the empty one`)
		}
	}
	return notices
}

// cutOffNotices say where responses ran into the limit on tokens, since the figures then understate the model.
func cutOffNotices(line run.Line) (notices []string) {
	for _, key := range slices.Sorted(maps.Keys(line.Numbers)) {
		split, ok := strings.CutSuffix(strings.TrimPrefix(key, "eval/"), "/cut_off")
		if share := line.Numbers[key]; ok && share > 0 && !strings.Contains(split, "/") {
			notices = append(notices, fmt.Sprintf("%s: %.1f%% of the responses were cut off; if they are long and not just endless, "+
				"raise eval.max_completion_length", split, 100*share))
		}
	}
	return notices
}
