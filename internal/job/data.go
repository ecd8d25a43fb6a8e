package job

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/heed/heed/internal/play"
)

// readData reads and fingerprints what the job trains on.
func (j *Job) readData(ctx context.Context) (err error) {
	games := GameOptions(j.Config, j.options.Notify)
	games.AnySplit = j.Past != nil && j.Past.BeganInFormat1()
	j.games = play.NewLoader(games)
	for name, g := range j.options.Games {
		j.games.Add(name, g.N, g.NewEnv)
	}
	if j.reader, err = NewReader(j.Config, j.Tokenizer, j.Shape.ContextLength); err != nil {
		return err
	}
	j.Renderer, j.reader.Holdout.Inherited = j.reader.Renderer, j.holdoutInherited
	if j.Config.Method == "grpo" {
		return j.readRollouts(ctx)
	}
	if first := j.options.First; first != nil {
		j.Corpus, j.reader, j.Renderer = first.Corpus, first.reader, first.Renderer
	}
	if j.Corpus, j.ProbeSet, err = loadCorpus(ctx, j.Config, j.Tokenizer, j.reader, j.Corpus); err != nil {
		return err
	}
	j.recorded.Fingerprints[dataPrint] = j.Corpus.Fingerprint()
	j.Notices = slices.Concat(j.Notices, j.Corpus.Notices(), j.ProbeSet.Notices)
	return nil
}

// readEvaluation loads the eval section's games and file, and checks that they can be put to the model.
func (j *Job) readEvaluation(ctx context.Context) (err error) {
	if j.Suite, err = LoadSuite(ctx, j.Config, j.games, j.options.Group, j.options.Notify); err != nil {
		return err
	}
	if err := j.checkOverlap(ctx); err != nil {
		return err
	}
	if j.Config.Eval.Dataset != "" {
		if j.TestSet, err = OpenTestSet(ctx, j.Config, j.Tokenizer, j.Shape.ContextLength, j.options); err != nil {
			return fmt.Errorf("eval.dataset: %w", err)
		}
	}
	return Agent(j.Config, nil, j.Renderer).Check(ctx, j.Suite.Episodes())
}

// TotalSteps is how many updates the job asks for, if an epoch has so many.
func (j *Job) TotalSteps(perEpoch int) int {
	if j.Config.MaxSteps > 0 {
		return j.Config.MaxSteps
	}
	return int(math.Ceil(j.Config.NumTrainEpochs * float64(perEpoch)))
}
