package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/reward"
	"github.com/heed/heed/internal/ui"
)

func evalCommand() *cobra.Command {
	var asJSON bool
	var o evalOptions
	cmd := overridingCommand("eval MODEL CONFIG", "Play games with a model, and report its success", []string{"MODEL", "CONFIG"},
		func(cmd *cobra.Command, operands, overrides []string) error {
			if err := o.check(); err != nil {
				return ui.Wrong(err)
			}
			job, err := loadPlayJob(cmd, operands[1], append(overrides, "model_name_or_path="+operands[0]))
			if err != nil {
				return err
			}
			line, err := runEval(cmd, job, o)
			if err != nil {
				return err
			}
			if asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(line)
			} else {
				printSuccessByType(cmd.OutOrStdout(), line)
				printFailures(cmd.OutOrStdout(), line)
				printMistakes(cmd.OutOrStdout(), line)
				printChoices(cmd.OutOrStdout(), line)
			}
			for _, split := range slices.Sorted(maps.Keys(job.Eval.Games)) {
				if line["eval/"+split+"/success"] == nil {
					err = errors.Join(err, fmt.Errorf("no game of %s was played to its end; %[1]s.lost.jsonl says why", split))
				}
			}
			return err
		})
	cmd.Long = cmd.Short + `.

MODEL is a model or adapter folder, a name on the hub, or a run folder, which means its newest checkpoint.
CONFIG is a YAML file or a shipped recipe, whose eval section names the games and the way of acting.
See docs/evaluation.md and, for --mistakes, --backtrack and --candidates, docs/failures.md.`
	cmd.Example = `  heed eval runs/alfworld-sft alfworld-eval eval.decoding=rank
  heed eval runs/quickstart quickstart --backtrack`
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON, keyed as in metrics.jsonl")
	cmd.Flags().StringVarP(&o.output, "output", "o", "", "a new or empty folder for transcripts and results (default: a new eval-N here)")
	cmd.Flags().BoolVar(&o.mistakes, "mistakes", false, "also mark each game's first mistake by the model's own confidence")
	cmd.Flags().BoolVar(&o.backtrack, "backtrack", false, "play each game again from its first mistake, and from a random step; implies --mistakes")
	cmd.Flags().IntVar(&o.candidates, "candidates", 1, "choose each action among `N` by the job's reward_funcs or, with none, by stages")
	return cmd
}

type evalOptions struct {
	output              string
	mistakes, backtrack bool
	candidates          int
}

const mostCandidates = 64

func (o evalOptions) check() error {
	if o.candidates < 1 || o.candidates > mostCandidates {
		return fmt.Errorf("--candidates must be from 1 to %d, not %d", mostCandidates, o.candidates)
	}
	if o.candidates > 1 && o.backtrack {
		return errors.New("--backtrack finishes a game with no scorer, so it can't be compared with --candidates; run them one at a time")
	}
	return nil
}

func runEval(cmd *cobra.Command, job *configs.Job, o evalOptions) (map[string]any, error) {
	if len(job.Eval.Games) == 0 {
		return nil, ui.Wrong(errors.New("eval.games names no games to play: give a split in the config, or as eval.games.NAME=GAMES, where GAMES is a path, house:A-B, openenv:SPLIT or openenv:A-B"))
	}
	worlds := play.Open(job, notifier(cmd))
	defer worlds.Close()
	suite, err := eval.Load(cmd.Context(), job, worlds, notifier(cmd))
	if err != nil {
		return nil, ui.Wrong(err)
	}
	var scorer *reward.Scorer
	if o.candidates > 1 {
		if scorer, err = suite.Scorer(cmd.Context()); err != nil {
			return nil, ui.Wrong(fmt.Errorf("--candidates: %w", err))
		}
		defer scorer.Close()
	}
	dir, made, err := claimOutput(o.output, "eval", job.Model)
	if err != nil {
		return nil, ui.Wrong(err)
	}
	if made {
		defer os.Remove(dir) // only if a failure left it empty
	}
	p, err := openPlayer(cmd, job, suite.Episodes(), suite.Largest())
	if err != nil {
		return nil, err
	}
	defer p.close()

	notifier(cmd)("Transcripts and results go to " + dir)
	save := func(name string, text []byte) error { return files.Create(filepath.Join(dir, name), text) }
	var policy env.Policy = p
	var sequels []eval.Sequel
	if scorer != nil {
		chooser := suite.Chooser(p, scorer, o.candidates)
		policy, sequels = chooser, append(sequels, chooser.Tally)
	}
	if o.mistakes || o.backtrack {
		sequels = append(sequels, eval.Mistakes(p))
	}
	if o.backtrack {
		sequels = append(sequels, suite.Backtrack(p.Greedy()))
	}
	line, err := suite.Play(cmd.Context(), policy, progress(cmd), save, sequels...)
	if err != nil {
		return nil, err
	}
	if scorer != nil {
		line["eval/candidates"], line["eval/scorer"] = float64(o.candidates), strings.Join(scorer.Names, "+")
	}
	line["step"], line["model"] = float64(p.Step), p.Dir
	text, err := json.Marshal(line)
	if err != nil {
		return nil, err
	}
	return line, save("results.json", append(text, '\n'))
}

// claimOutput checks that the folder asked for is new or empty or, if none is, makes the first free STEM-N.
func claimOutput(asked, stem, model string) (dir string, made bool, err error) {
	if asked != "" {
		entries, err := os.ReadDir(asked)
		if errors.Is(err, fs.ErrNotExist) {
			return asked, true, os.MkdirAll(asked, 0o777)
		}
		if len(entries) > 0 {
			err = fmt.Errorf("%s is not empty, and results are never overwritten; name another folder with -o", asked)
		}
		return asked, false, err
	}
	if worksInside(model) {
		return "", false, fmt.Errorf("the working folder is inside %s, which is written to only on request; name a folder for the results with -o", model)
	}
	for n := 1; ; n++ {
		dir = fmt.Sprint(stem, "-", n)
		if err := os.Mkdir(dir, 0o777); err == nil {
			return dir, true, nil
		} else if !errors.Is(err, fs.ErrExist) {
			return "", false, fmt.Errorf("%w; name a folder for the results with -o", err)
		}
	}
}

// worksInside reports whether the working folder is dir, or lies under it.
func worksInside(dir string) bool {
	outer, errOuter := os.Stat(dir)
	here, errHere := os.Getwd()
	for ; errOuter == nil && errHere == nil && here != filepath.Dir(here); here = filepath.Dir(here) {
		if info, err := os.Stat(here); err == nil && os.SameFile(info, outer) {
			return true
		}
	}
	return false
}
