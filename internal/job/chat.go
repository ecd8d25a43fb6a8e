package job

import (
	"cmp"
	"context"
	"math"
	"regexp"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/play/serve"
	"github.com/heed/heed/internal/ui"
)

// A Chat is a model that answers conversations, prompted as it was in training.
type Chat struct {
	*serve.Engine
	config *configs.Job
	files  *Model
}

// OpenChat finds and checks a model, and loads no weights. A run stands for its newest checkpoint.
func OpenChat(ctx context.Context, name string, overrides []string, notify func(string)) (*Chat, error) {
	config, err := ConfigOf(ctx, name, overrides, notify)
	if err != nil {
		return nil, err
	}
	files, err := OpenModel(ctx, config, config.Model, notify)
	if err != nil {
		return nil, err
	}
	contextLength := files.Source.Config.ContextLength
	if _, err := NewRenderer(config, files.Tokenizer, contextLength); err != nil {
		return nil, ui.Wrong(err)
	}
	unlimited := *config // the engine holds prompts to the limit itself
	unlimited.MaxLength = 0
	e := config.Eval
	o := serve.Options{
		Context: cmp.Or(config.MaxLength, contextLength), Batch: e.BatchSize,
		Drawing: serve.Drawing{Temperature: e.Temperature, TopK: e.TopK, TopP: e.TopP},
	}
	if o.Renderer, err = NewRenderer(&unlimited, files.Tokenizer, math.MaxInt32); err != nil {
		return nil, ui.Wrong(err)
	}
	if o.Finder.System = config.Task.Role == "system"; config.Task.Pattern != "" {
		o.Finder.Pattern = regexp.MustCompile(config.Task.Pattern) // the config has been validated
	}
	if o.Guide, err = chatGuide(config, files.Dir, notify); err != nil {
		return nil, err
	}
	if config.Prompt.Format == "stepwise" {
		notify("the model was trained on stepwise prompts, so each conversation is rewritten as one; " +
			"to send such prompts yourself, add prompt.format=conversation")
	}
	return &Chat{serve.New(o), config, files}, nil
}

// chatGuide is [Guide], with the trained tasks at hand even if guidance is off, since a request may turn it on.
func chatGuide(config *configs.Job, dir string, notify func(string)) (agent.Guide, error) {
	g, err := Guide(config, dir, notify)
	if err == nil && g.Strength == 0 {
		g.Trained, err = readTasks(dir)
	}
	return g, err
}

// Load checks that there is memory for the engine's batch, loads the weights and starts the engine. The caller must call unload.
func (c *Chat) Load(ctx context.Context, notify func(string)) (unload func(), _ error) {
	longest := *c.config // any reply may fill the context
	longest.MaxLength, longest.Eval.MaxCompletionLength = c.Context, c.Context
	m, err := (&Loader{Games: c.Batch}).Load(ctx, &longest, c.files.Source, notify)
	if err != nil {
		return nil, err
	}
	stop := c.Start(m)
	return func() { stop(); m.Weights.Free() }, nil
}
