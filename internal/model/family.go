package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A family is a model_type of config.json. Each has a file, which says how it differs from the plain decoder.
type family struct {
	defaults string // a JSON object: what transformers takes for a key that is absent
	windows  bool   // some layers may have a sliding window

	// differ changes the plain decoder that the keys common to all families describe.
	differ func(c *Config, f *configFile) error
}

var families = map[string]family{
	"llama": llama, "qwen2": qwen2, "qwen3": qwen3, "gemma3_text": gemma3, "mistral": mistral, "smollm3": smolLM3,
}

// familyOf reads only model_type. Another family may give the other keys other types, and its name is the more useful message.
func familyOf(text []byte) (family, error) {
	var file struct {
		ModelType string `json:"model_type"`
	}
	if err := json.Unmarshal(text, &file); err != nil {
		return family{}, fmt.Errorf("not a valid model configuration: %w", err)
	}
	if f, ok := families[file.ModelType]; ok {
		return f, nil
	}
	return family{}, fmt.Errorf("model_type %q is not supported; heed runs %s. SmolLM2 is a llama, and Gemma 3's 270M and 1B "+
		"are gemma3_text", file.ModelType, strings.Join(slices.Sorted(maps.Keys(families)), ", "))
}

// read parses config.json over the family's defaults. A null stays null.
func (family family) read(text []byte) (f configFile, err error) {
	keys := map[string]json.RawMessage{}
	for _, object := range [][]byte{[]byte(family.defaults), text} {
		if err := json.Unmarshal(object, &keys); err != nil {
			return f, err
		}
	}
	err = json.Unmarshal([]byte(asJSON(keys)), &f)
	return f, err
}

// A layerSet has a byte for each layer, which is 1 for its members. It is a string so that configurations can be compared.
type layerSet string

func layersWhere(layers int, member func(l int) bool) layerSet {
	set := make([]byte, layers)
	for l := range set {
		if member(l) {
			set[l] = 1
		}
	}
	return layerSet(set)
}

func (s layerSet) has(l int) bool { return l < len(s) && s[l] == 1 }
