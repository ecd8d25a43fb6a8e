package tokenizer

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

const endsKey = "eos_token_id"

// Ends returns the tokens at which the model's generation stops: the tokenizer's eos_token, any that [Tokenizer.With]
// replaced, and those that generation_config.json lists.
func (t *Tokenizer) Ends() []int32 { return slices.Clone(t.ends) }

// GenerationConfig returns the name and text of the model's generation_config.json, with these tokens before its [Tokenizer.Ends].
// A base model's lacks the token that ends a turn, and a server would then write on past the reply.
func (t *Tokenizer) GenerationConfig(stop []int32) (name string, text []byte) {
	config := maps.Clone(t.generation)
	config[endsKey], _ = json.Marshal(union(stop, t.ends))
	delete(config, "_from_model_config")           // it no longer is, and this lets transformers make it again from config.json
	text, _ = json.MarshalIndent(config, "", "  ") // it was read as JSON
	return generationFile, append(text, '\n')
}

// readEnds reads generation_config.json or, as transformers does without one, the token ids of config.json.
func (t *Tokenizer) readEnds(files map[string][]byte, eos string) error {
	name := generationFile
	if files[name] == nil {
		name = modelFile
	}
	var fields map[string]json.RawMessage
	if err := decodeFile(files, name, &fields); err != nil {
		return err
	}
	t.generation = map[string]json.RawMessage{}
	for key, value := range fields {
		if name == generationFile || key == "bos_token_id" || key == "pad_token_id" {
			t.generation[key] = value
		}
	}
	var listed []int32
	if ids := fields[endsKey]; ids != nil && json.Unmarshal(ids, &listed) != nil {
		if json.Unmarshal(fmt.Appendf(nil, "[%s]", ids), &listed) != nil {
			return fmt.Errorf("%s: %s must be a token's id, or a list of them", name, endsKey)
		}
	}
	if ids, _ := t.Encode(eos); len(ids) == 1 {
		t.ends = ids
	}
	t.ends = union(t.ends, listed)
	return nil
}

// union returns the ids of both lists in order, each once.
func union(first, second []int32) (all []int32) {
	for _, id := range slices.Concat(first, second) {
		if !slices.Contains(all, id) {
			all = append(all, id)
		}
	}
	return all
}
