package run

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/ui"
)

// shareable returns a job's YAML as reports and trackers may show it. Some settings are handed to another program or server,
// and may hold its key. No pattern can tell every key, so of those settings only what is plainly not a key is shown.
func shareable(config []byte) ([]byte, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(config, &root); err != nil {
		return nil, err
	}
	if !hideIn(&root, "") {
		return config, nil
	}
	return yaml.Marshal(&root)
}

// ReadShareable returns the job of the run in dir, without what could be a credential.
func ReadShareable(dir string) ([]byte, error) {
	config, err := files.ReadText(ConfigPath(dir))
	if err != nil {
		return nil, err
	}
	return shareable(config)
}

var (
	inQuery   = regexp.MustCompile(`(://[^\s?]*\?)\S+`)
	afterHost = regexp.MustCompile(`(://[^/]*/).+`)
)

// hideIn rewrites the values under the setting of that name, and reports whether it changed any.
func hideIn(n *yaml.Node, key string) (changed bool) {
	if (key == "reward.command" || key == "openenv.command") && n.ShortTag() != "!!null" {
		words := []string{n.Value}
		for _, item := range n.Content {
			words = append(words, item.Value)
		}
		*n = yaml.Node{Anchor: n.Anchor}
		n.SetString(ui.ShownCommand(words))
		return true
	}
	if n.Kind == yaml.ScalarNode {
		return hideValue(n, key)
	}
	for i, item := range n.Content {
		if n.Kind != yaml.MappingNode {
			changed = hideIn(item, key) || changed
		} else if i%2 == 1 {
			changed = hideIn(item, strings.TrimPrefix(key+"."+n.Content[i-1].Value, ".")) || changed
		}
	}
	return changed
}

func hideValue(n *yaml.Node, key string) (changed bool) {
	shown := inQuery.ReplaceAllString(ui.HideSecrets(n.Value), "$1***")
	if key == "openenv.url" {
		shown = afterHost.ReplaceAllString(shown, "$1***")
	} else if strings.HasPrefix(key, "openenv.reset") {
		shown = ui.ShownValue(key, shown)
	}
	if shown == n.Value {
		return false
	}
	n.SetString(shown)
	return true
}
