package job

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/model"
)

func adapterOf(l configs.LoRA) model.LoRA {
	return model.LoRA{Rank: l.Rank, Alpha: l.Alpha, Stabilised: l.Stabilised, Dropout: l.Dropout, Targets: l.Targets}
}

// trainedParameters checks the job's targets, and counts the adapter that it asks for; without use_peft, the whole model.
func (j *Job) trainedParameters() (int, error) {
	if !j.Config.LoRA.On {
		return j.Shape.Parameters(), nil
	}
	n, _, err := j.Shape.Adapted(adapterOf(j.Config.LoRA))
	if err != nil {
		return 0, fmt.Errorf("lora_target_modules: %w", err)
	}
	return n, nil
}

// chooseInitial decides what is trained: the model's weights, with any adapter merged into them; a new adapter; or the one that it is.
func (j *Job) chooseInitial(folder *Folder, given *model.Source) (err error) {
	l, config := &j.Config.LoRA, j.Shape
	if !l.On {
		if folder.Adapter != nil {
			j.notifyf("the model is an adapter: it is merged into its base, and every weight is trained; " +
				"use_peft: true trains the adapter instead")
		}
		j.Initial = given.Merged()
		return nil
	}

	which := "an adapter"
	if j.Initial = given; folder.Adapter == nil {
		j.Initial, err = j.newAdapter(given)
	} else {
		which, j.recorded.Fingerprints[adapterPrint] = "the model's own adapter", "in the model's"
		err = j.adoptSettings(*given.Adapter())
	}
	if err != nil {
		return err
	}
	a := j.Initial.Adapter()
	a.Base, a.Revision = folder.Base()
	a.Dropout = l.Dropout
	trained, _, err := config.Adapted(*a)
	j.notifyf("training %s on %s, of rank %d, alpha %g and dropout %g: %d parameters, %.2g%% of the base's",
		which, strings.Join(a.Targets, ", "), a.Rank, a.Alpha, a.Dropout, trained, 100*float64(trained)/float64(config.Parameters()))
	return err
}

// newAdapter puts the job's adapter on a model. If the model has never learned the token that ends a turn, as a base model has not,
// the adapter also trains the rows of the template's unlearned tokens. Otherwise it is plain LoRA, which more servers can load.
func (j *Job) newAdapter(given *model.Source) (*model.Source, error) {
	a := adapterOf(j.Config.LoRA)
	if stop := j.Renderer.Stop(); len(stop) > 0 && (j.Past == nil || !j.Past.BeganInFormat1()) {
		untrained, err := given.Untrained(append(j.Tokenizer.TemplateTokens(), stop[0]))
		if err != nil {
			return nil, err
		}
		if slices.Contains(untrained, stop[0]) {
			a.EmbeddingTokens, a.HeadTokens = untrained, untrained
			j.notifyf("the model has never learned %s, which ends a turn, so the adapter also trains the embeddings of %s",
				j.Tokenizer.Decode(stop[:1]), j.Tokenizer.Decode(untrained))
		}
	}
	return given.WithNewAdapter(a, uint64(j.Config.Seed))
}

// adoptSettings makes the job say what its adapter is.
func (j *Job) adoptSettings(a model.LoRA) (err error) {
	l := &j.Config.LoRA
	if _, targets, _ := j.Shape.Adapted(adapterOf(*l)); slices.Equal(targets, a.Targets) {
		a.Targets = l.Targets // the same modules, perhaps spelled otherwise
	}
	if clashes := j.Config.InheritLoRA(loraOf(a)); clashes != nil {
		err = fmt.Errorf("%s. Remove the setting to go on training this adapter; to train a new one on top of it, "+
			"merge it first with heed export", strings.Join(clashes, "; "))
	} else {
		err = j.Config.Validate()
	}
	if err != nil {
		return fmt.Errorf("going on with the adapter %s: %w", j.Config.Model, err)
	}
	return nil
}

func loraOf(a model.LoRA) configs.LoRA {
	return configs.LoRA{Rank: a.Rank, Alpha: a.Alpha, Dropout: a.Dropout, Targets: a.Targets, Stabilised: a.Stabilised}
}
