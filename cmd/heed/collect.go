package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/ui"
)

func collectCommand() *cobra.Command {
	cmd := overridingCommand("collect CONFIG", "Record the expert's or a model's episodes as Parquet or JSONL", []string{"CONFIG"},
		func(cmd *cobra.Command, operands, overrides []string) error {
			config, err := loadPlayJob(cmd, operands[0], overrides)
			if err != nil {
				return err
			}
			return collect(cmd, config)
		})
	cmd.Long = cmd.Short + `.

CONFIG is a YAML file or a shipped recipe: env.games names the games, by default the training split,
and the collect section who plays and which file is written. See docs/environments.md.`
	cmd.Example = "  heed collect alfworld-sft env.games=json_2.1.1/train collect.output=expert.parquet"
	return cmd
}

func collect(cmd *cobra.Command, config *configs.Job) error {
	c := config.Collect
	if c.Policy == "model" && config.Model == "" {
		return ui.Wrong(errors.New("collect.policy is model, so model_name_or_path is required"))
	}
	if hasExtension(c.Output, ".json", ".csv", ".tsv", ".gz", ".gzip", ".zst", ".zstd", ".xz") {
		return ui.Wrong(fmt.Errorf("collect.output: heed writes no %s file; end the name in .parquet or .jsonl", filepath.Ext(c.Output)))
	}
	if _, err := os.Lstat(c.Output); err == nil {
		return ui.Wrong(fmt.Errorf("%s exists, and is never overwritten; name a new file with collect.output=PATH", c.Output))
	}
	games := play.NewLoader(job.GameOptions(config, notifier(cmd)))
	defer games.Close()
	set, err := games.Load(cmd.Context(), config.Env.Games, c.Episodes)
	if err != nil {
		return ui.Wrong(fmt.Errorf("env.games: %w", err))
	}
	if err := checkWritable(c.Output); err != nil {
		return ui.Wrong(fmt.Errorf("collect.output: %w", err))
	}
	notifier(cmd)(fmt.Sprintf("Collecting from %s", set))
	records, who, err := playToCollect(cmd, config, set)
	if err != nil {
		return err
	}

	records, leftOut, notice := play.Played(records)
	if len(records) == 0 {
		return errors.New("nothing to write: " + notice)
	} else if notice != "" {
		notifier(cmd)(notice)
	}
	played := len(records)
	if resigned := play.Resignations(records, c.Policy == "expert"); resigned != "" {
		notifier(cmd)(resigned)
	}
	if cut := slices.DeleteFunc(slices.Clone(records), func(r play.Record) bool { return r.CutOff == 0 }); len(cut) > 0 {
		notifier(cmd)(fmt.Sprintf("in %d of %d games a response was cut off at eval.max_completion_length (first %s)", len(cut), played,
			cut[0].Game))
	}
	won := 0
	records = slices.DeleteFunc(records, func(r play.Record) bool {
		if r.Won {
			won++
		}
		return !r.Won && !c.KeepLost || r.Steps() == 0
	})
	kept := len(slices.DeleteFunc(slices.Clone(records), func(r play.Record) bool { return r.Won }))
	outcome := fmt.Sprintf("%s won %d of %d games within %d steps; %d lost, of which %d kept",
		who, won, played, config.Env.MaxSteps, played-won, kept)
	if len(leftOut) > 0 {
		outcome += fmt.Sprintf("; %d more left out, in which the environment failed", len(leftOut))
	}
	if len(records) == 0 {
		return fmt.Errorf("nothing to write: %s. collect.keep_lost=true keeps lost games in which a command was given", outcome)
	}
	format := play.Parquet
	if namesJSONLines(c.Output) {
		format = play.JSONL
	}
	file, err := format(records)
	if err != nil {
		return err
	}
	if err := files.Create(c.Output, file); err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %d episodes to %s: %s\n", len(records), ui.ShellWord(c.Output), outcome)
	return err
}

// playToCollect returns a record of each game, and says who played.
func playToCollect(cmd *cobra.Command, config *configs.Job, set *play.Set) (records []play.Record, who string, err error) {
	o := job.PlayOptions(config, nil, progress(cmd))
	if config.Collect.Policy == "expert" {
		if records, err = set.Demonstrate(cmd.Context(), o); errors.Is(err, play.ErrNoExpert) {
			err = ui.Wrong(fmt.Errorf("%w. collect.policy=model records a model's episodes", err))
		}
		return records, "the expert", err
	}
	p, err := findPlayer(cmd, config, nil)
	if err == nil {
		err = p.load(cmd, config, set.Openings(), &job.Loader{Games: len(set.Games)})
	}
	if err != nil {
		return nil, "", err
	}
	defer p.close()
	records, err = set.Play(cmd.Context(), p, o)
	return records, fmt.Sprintf("the model (%s)", p.guide.Way(config.Eval.Decoding, config.Eval.Temperature)), err
}

// checkWritable makes path's folder, and finds out now rather than after the games whether a file can be written there.
func checkWritable(path string) error {
	if _, name := filepath.Split(path); name == "" || name == "." || name == ".." {
		return fmt.Errorf("%q names a folder; name a file, such as %s", path, filepath.Join(path, "episodes.parquet"))
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	trial := files.Aside(path)
	if err := os.WriteFile(trial, nil, 0o666); err != nil {
		return err
	}
	return os.Remove(trial)
}
