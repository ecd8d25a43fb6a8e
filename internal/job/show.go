package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/rollout"
)

// A Showing is one episode of a GRPO job, played with no model.
type Showing struct {
	corpus.Example // as it would be trained
	Player         string
	Return         float64
}

// ShowEpisode plays one of a GRPO job's games or prompts, for heed inspect.
func (j *Job) ShowEpisode(ctx context.Context) (*Showing, error) {
	game, _ := rollout.Split(j.Rollouts.Training, 1)
	record, who, err := playOne(ctx, game, j.Config)
	if err != nil {
		return nil, err
	}
	e, err := tagged(ctx, record, j)
	if err != nil {
		return nil, err
	}
	if swaps := j.Rollouts.Pool().Nearest(e.Task); j.Config.GRPO.SwapFraction > 0 && len(swaps) > 0 {
		e.Swap = swaps[0]
	}
	return &Showing{e, who, record.Reward}, nil
}

// playOne has the expert play a set's only game or, if there is none, a stand-in.
func playOne(ctx context.Context, set *play.Set, config *configs.Job) (_ play.Record, who string, err error) {
	records, err := set.Expert(ctx, config.Env.MaxSteps)
	if who = "the expert"; errors.Is(err, play.ErrNoExpert) || err == nil && records[0].Steps() == 0 {
		who = "a stand-in for the model"
		records, err = set.Play(ctx, standIn{}, play.PlayOptions{Batch: 1, MaxSteps: min(config.Env.MaxSteps, 3)})
	}
	switch {
	case err != nil:
		return play.Record{}, "", err
	case records[0].Lost != nil:
		return play.Record{}, "", fmt.Errorf("%s could not be played: %w", set.Games[0].Name, records[0].Lost)
	case records[0].Steps() == 0:
		return play.Record{}, "", fmt.Errorf("%s is over at its start", set.Games[0].Name)
	}
	return records[0], who, nil
}

// standIn gives the first admissible command or, with none, says where the model's response would be.
type standIn struct{}

func (standIn) Act(_ context.Context, episodes []*env.Episode) (actions []env.Action, _ error) {
	for _, e := range episodes {
		said := "(the model's response)"
		if len(e.State.Admissible) > 0 {
			said = e.State.Admissible[0]
		} else if turns := e.State.Turns; len(turns) > 0 && turns[len(turns)-1].Role == "assistant" {
			said = turns[len(turns)-1].Content + " (the model goes on from here, and only its own words are trained)"
		}
		actions = append(actions, env.Action{Response: said, Command: said})
	}
	return actions, nil
}

func (standIn) End(*env.Episode) {}

// tagged renders a record by way of a file, as a run's probe set is.
func tagged(ctx context.Context, record play.Record, j *Job) (e corpus.Example, err error) {
	text, err := play.JSONL([]play.Record{record})
	if err != nil {
		return e, err
	}
	dir, err := os.MkdirTemp("", "heed-inspect-")
	if err != nil {
		return e, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "episode.jsonl")
	if err := os.WriteFile(path, text, 0o666); err != nil {
		return e, err
	}
	set, err := j.ReadPlayed(ctx, path)
	if err != nil {
		return e, fmt.Errorf("%s: %w", record.Game, err)
	}
	e = set.Examples[0]
	e.Where = record.Game
	return e, nil
}
