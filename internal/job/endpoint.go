package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/play/endpoint"
	"github.com/heed/heed/internal/ui"
)

const (
	// requestsAtOnce is how many requests an endpoint has in hand, unless eval.batch_size says otherwise.
	requestsAtOnce = 8
	// endpointTokens is the least limit on an endpoint's response, since nothing is known of how much its model says.
	endpointTokens = 512

	// localKeys are about a model's files, its tokens, or the device that it runs on.
	localKeys = "model_revision chat_template chat_template_path eos_token max_length max_observation_length device xla_plugin bf16 " +
		"check_memory gpu_memory_utilization num_devices probe.boost"
)

// NewSession begins a command's use of endpoints, which keeps their answers in heed's cache. A negative maxRequests is no limit.
func NewSession(maxRequests int, notify func(string)) *endpoint.Session {
	cache, _ := xla.CacheDir() // without one, they are kept in the working folder
	return endpoint.NewSession(endpoint.Options{Dir: filepath.Join(cmp.Or(cache, ".heed"), "answers"), MaxRequests: maxRequests,
		Notify: notify})
}

// OpenEndpoint opens the config's model, and fits the config to it; or gives nil if it is no endpoint. overrides are the user's own.
func OpenEndpoint(ctx context.Context, s *endpoint.Session, config *configs.Job, overrides []string) (*endpoint.Model, error) {
	if !endpoint.Is(config.Model) {
		return nil, nil
	}
	if err := refuseWeights(config, overrides); err != nil {
		return nil, ui.Wrong(err)
	}
	if config.MaxLength > 0 || config.MaxObservationLength > 0 || config.ChatTemplate != "" || config.EOSToken != "" {
		s.Notify("An endpoint has its own tokens and chat template, so the config's max_length, max_observation_length, chat_template " +
			"and eos_token are left out")
		config.MaxLength, config.MaxObservationLength, config.ChatTemplate, config.EOSToken = 0, 0, "", ""
	}
	e := &config.Eval
	if e.BatchSize == configs.Default().Eval.BatchSize && len(among(overrides, "eval.batch_size")) == 0 {
		e.BatchSize = requestsAtOnce
	}
	client, err := s.Open(ctx, config.Model, e.BatchSize)
	if err != nil {
		return nil, err
	}
	limit := e.MaxCompletionLength
	config.Model, e.MaxCompletionLength = client.String(), cmp.Or(limit, endpointTokens)
	return endpoint.NewModel(client, limit)
}

// OpenReader opens the endpoint that a flag names to read a model's responses, or gives nil if it names none.
func OpenReader(ctx context.Context, s *endpoint.Session, config *configs.Job, flag, name string) (*endpoint.Client, error) {
	if name == "" {
		return nil, nil
	}
	if !slices.Contains(chosenProbes(config), "corrupted") {
		return nil, ui.Wrong(fmt.Errorf("%s reads the responses of the corrupted probe; add that to probe.run", flag))
	}
	client, err := s.Open(ctx, name, min(config.Eval.BatchSize, requestsAtOnce))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return client, nil
}

// among lists the keys that match the patterns and that the overrides give a value.
func among(overrides []string, patterns string) (keys []string) {
	for _, override := range overrides {
		if key, value := splitOverride(override); isAmong(key, patterns) && value != "null" {
			keys = append(keys, key)
		}
	}
	return keys
}

// refuseWeights refuses what can't be done without a model's weights.
func refuseWeights(config *configs.Job, overrides []string) error {
	var errs []error
	refuse := func(asked bool, what, remedy string) {
		if asked {
			errs = append(errs, fmt.Errorf("%s needs a model's weights, and this model is behind an endpoint; %s", what, remedy))
		}
	}
	e := config.Eval
	refuse(e.Decoding != "free", "eval.decoding="+e.Decoding, "set eval.decoding=free")
	refuse(e.Guidance.Strength > 0, "eval.guidance", "set it to 0, or give it to heed serve if that is the endpoint")
	refuse(len(e.Contrasts) > 0, "eval.contrasts", "set it to null")
	refuse(config.Prompt.TaskBoost != 0, "prompt.task_boost", "set it to 0")
	for _, p := range probe.All() {
		refuse(p.NeedsWeights && slices.Contains(config.Probe.Run, p.Name), "the "+p.Name+" probe", "take it out of probe.run")
	}
	if keys := among(overrides, localKeys); keys != nil {
		errs = append(errs, fmt.Errorf("an endpoint has its own tokens, chat template, weights and device; remove %s",
			strings.Join(keys, ", ")))
	}
	return errors.Join(errs...)
}
