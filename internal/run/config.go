package run

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strconv"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/ui"
	"go.yaml.in/yaml/v4"
)

// Config is config.yaml as text by dotted key, whatever its keys are. Null and empty values are left out,
// and equal numbers have equal text.
type Config map[string]string

func (c Config) number(key string) float64 {
	value, _ := strconv.ParseFloat(c[key], 64)
	return value
}

// GamesPerStep is how many groups a GRPO run plays for each update, over all its processes. It is 0 if the config doesn't say.
func (c Config) GamesPerStep() float64 {
	episodes := c.number("per_device_train_batch_size") * c.number("gradient_accumulation_steps") * max(c.number("num_processes"), 1)
	games := episodes / (c.number("num_generations") * c.number("num_iterations"))
	if !(games > 0) || math.IsInf(games, 0) {
		return 0
	}
	return games
}

// readConfig returns a run's config as it is, and as it may be shown.
func readConfig(dir string) (config, shown Config, _ error) {
	text, err := files.ReadText(ConfigPath(dir))
	if err == nil {
		config, err = parseConfig(text)
	}
	if err == nil && len(config) > 0 {
		if text, err = shareable(text); err == nil {
			shown, err = parseConfig(text)
		}
	}
	switch {
	case os.IsNotExist(err) || err == nil && len(config) == 0:
		return nil, nil, fmt.Errorf("%s is missing or empty", configFile)
	case err != nil:
		return nil, nil, fmt.Errorf("%s can't be read (%w)", configFile, err)
	}
	return config, shown, nil
}

func parseConfig(text []byte) (Config, error) {
	var tree map[string]any
	err := yaml.Unmarshal(text, &tree)
	config := Config{}
	config.add("", tree)
	return config, err
}

func (c Config) add(prefix string, tree map[string]any) {
	for key, value := range tree {
		if section, ok := value.(map[string]any); ok {
			c.add(prefix+key+".", section)
		} else if text := configText(value); text != "" {
			c[ui.OneLine(prefix+key)] = ui.OneLine(text)
		}
	}
}

func configText(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case float64:
		if v == math.Trunc(v) && math.Abs(v) < 1e15 {
			return strconv.FormatFloat(v, 'f', 0, 64)
		}
	case []any:
		if len(v) == 0 {
			return ""
		}
		if text, err := json.Marshal(v); err == nil {
			return string(text)
		}
	}
	return fmt.Sprint(value)
}
