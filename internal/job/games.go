package job

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/ui"
)

// GameOptions say where the config's games are found.
func GameOptions(config *configs.Job, notify func(string)) play.Options {
	return play.Options{Server: config.OpenEnv, LearnTypes: config.Holdout.Column == "task_type", Notify: notify}
}

// PlayOptions say how the config plays games, other than GRPO's rounds. A nil group is this process alone.
func PlayOptions(config *configs.Job, group *ranks.Group, progress func(string)) play.PlayOptions {
	return play.PlayOptions{Batch: config.Eval.BatchSize, MaxSteps: config.Env.MaxSteps, Ranks: group, Progress: progress}
}

// LoadSuite loads the games of the config's eval section.
func LoadSuite(ctx context.Context, config *configs.Job, games *play.Loader, group *ranks.Group, notify func(string)) (*eval.Suite, error) {
	e := config.Eval
	if e.Temperature == 0 && (e.TopK > 0 || e.TopP < 1) {
		notify("eval.top_k and eval.top_p have no effect unless eval.temperature is above 0")
	}
	o := eval.Options{
		Games: e.Games, Episodes: e.Episodes, Batch: e.BatchSize, MaxSteps: config.Env.MaxSteps, Seed: config.Seed,
		Decoding: e.Decoding, Temperature: e.Temperature, Ranks: group, Notify: notify,
	}
	if config.Holdout.Column == "task_type" {
		o.HeldOut = config.Holdout.Values
	}
	return eval.Load(ctx, games, o)
}

// Agent is a model that acts as the config's eval section says. With a nil model it can only check prompts.
func Agent(config *configs.Job, m agent.Decoder, renderer *render.Renderer) *agent.Agent {
	e, o := config.Eval, agentOptions(config)
	o.Decoding, o.DecodingKey, o.LengthKey = e.Decoding, "eval.decoding", "eval.max_completion_length"
	o.Sampling = model.Sampling{Temperature: e.Temperature, TopK: e.TopK, TopP: e.TopP, MaxTokens: e.MaxCompletionLength}
	return agent.New(m, renderer, o)
}

// Learner is a model that acts as the config's GRPO keys say, and keeps what it was shown and drew.
func Learner(config *configs.Job, m *model.Model, renderer *render.Renderer) *agent.Agent {
	g, o := config.GRPO, agentOptions(config)
	o.Decoding, o.DecodingKey, o.LengthKey = g.Decoding, "rollout.decoding", "max_completion_length"
	o.Sampling, o.Learning = model.Sampling{Temperature: g.Temperature, MaxTokens: g.MaxCompletionLength}, true
	return agent.New(m, renderer, o)
}

func agentOptions(config *configs.Job) agent.Options {
	var pattern *regexp.Regexp
	if config.Task.Pattern != "" {
		pattern = regexp.MustCompile(config.Task.Pattern) // the config has been validated
	}
	return agent.Options{
		Seed: uint64(config.Seed), Batch: config.Eval.BatchSize, Stepwise: config.Prompt.Format == "stepwise",
		FindTask: func(turns []data.Message) (string, bool) {
			task, source := data.TaskIn(turns, data.TaskFinder{Pattern: pattern, System: config.Task.Role == "system"})
			return task, source != data.Guessed || config.Task.AllowGuess
		},
	}
}

// pinGames makes the names of games, and the folder of the server's command, independent of the working folder.
func pinGames(config *configs.Job) (err error) {
	config.Eval.Games = maps.Clone(config.Eval.Games) // the map may be shared
	for split, name := range config.Eval.Games {
		if config.Eval.Games[split], err = play.Absolute(name); err != nil {
			return err
		}
	}
	if o := &config.OpenEnv; len(o.Command) > 0 {
		if o.Directory, err = filepath.Abs(o.Directory); err != nil {
			return err
		}
	}
	config.Env.Games, err = play.Absolute(config.Env.Games)
	return err
}

// checkOverlap refuses a job that would be evaluated on games that it trains on. A run that began so may end so.
func (j *Job) checkOverlap(ctx context.Context) error {
	if len(j.Config.Eval.Games) == 0 {
		return nil
	}
	trained, key, err := j.trainedGames(ctx)
	if err != nil {
		return err
	}
	for split, set := range j.Suite.Splits {
		pairs, err := j.games.Overlap(ctx, trained, set)
		if err != nil {
			return err
		} else if len(pairs) == 0 {
			continue
		}
		first := pairs[0].Evaluated.Name
		if other := pairs[0].Trained.Name; other != first {
			first += ", which is trained on as " + other
		}
		problem := fmt.Sprintf("eval.games.%s overlaps %s in %s (first %s), so its figures would not say how the model does on new games",
			split, key, ui.Plural(len(pairs), "game"), first)
		if j.Past == nil || !j.Past.BeganInFormat1() {
			return fmt.Errorf("%s. Name other games in one of the two; to play the training games, run heed eval afterwards", problem)
		}
		j.Notices = append(j.Notices, problem)
	}
	return nil
}

// trainedGames lists the games that the job plays or imitates, and gives the key that names them. Held-out ones are not among them.
func (j *Job) trainedGames(ctx context.Context) (games []play.Game, key string, err error) {
	switch {
	case j.Corpus != nil:
		games, err = play.Named(ctx, j.Corpus.Games(), j.Config.Env.Games)
		return games, "dataset_name", err
	case j.Config.Dataset != "": // prompts are no games
		return nil, "", nil
	}
	return slices.Concat(j.Rollouts.Training.Games, j.Rollouts.Probe.Games), "env.games", nil
}
