package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/model/weights"
)

// This file reads and writes an adapter's folder as PEFT does.

const (
	adapterConfigFile  = "adapter_config.json"
	adapterWeightsFile = "adapter_model.safetensors"
	peftPrefix         = "base_model.model." // of every tensor's name
)

// adapterConfig is what heed reads and writes of adapter_config.json.
type adapterConfig struct {
	Type       string          `json:"peft_type"`
	Task       string          `json:"task_type"`
	Base       string          `json:"base_model_name_or_path"`
	Revision   string          `json:"revision,omitempty"`
	Rank       int             `json:"r"`
	Alpha      float64         `json:"lora_alpha"`
	Dropout    float64         `json:"lora_dropout"`
	Stabilised bool            `json:"use_rslora"`
	Targets    any             `json:"target_modules"` // only written: the tensors say what is adapted
	Tokens     json.RawMessage `json:"trainable_token_indices,omitempty"`
	Bias       string          `json:"bias"`
	Inference  bool            `json:"inference_mode"`
}

// ReadAdapter reads a PEFT folder's adapter_config.json, less its targets. It returns nil for a folder that has none.
// Whatever heed can't compute exactly is refused by name.
func ReadAdapter(dir string) (*LoRA, error) {
	path := filepath.Join(dir, adapterConfigFile)
	text, err := files.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if _, err := weights.Shards(dir); err == nil {
		return nil, fmt.Errorf("%s holds both a whole model and an adapter, which may or may not be merged into it; "+
			"move %s and %s to a folder of their own",
			dir, adapterConfigFile, adapterWeightsFile)
	}
	l, err := parseAdapter(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return l, nil
}

func parseAdapter(text []byte) (*LoRA, error) {
	f, keys := adapterConfig{Rank: 8, Alpha: 8}, map[string]any{} // PEFT's defaults
	if err := json.Unmarshal(text, &keys); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
		}
		return nil, fmt.Errorf("not a JSON object in UTF-8: %w; mend it, or save the adapter again", err)
	}
	if keys["peft_type"] != "LORA" {
		return nil, fmt.Errorf(`peft_type is %s, and heed reads only "LORA"; if the adapter is of another kind, %s`,
			asJSON(keys["peft_type"]), mergeAdvice)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(text, &f)); ok {
		want := map[string]string{"int": "a whole number, with no point or quotes", "float64": "a number", "bool": "true or false",
			"string": "text"}
		return nil, fmt.Errorf("%s must be %s, not %s", wrong.Field, want[wrong.Type.String()], wrong.Value)
	}
	var refused []string
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if value := asJSON(keys[key]); !isPlainLoRA(key, value) {
			refused = append(refused, key+": "+value)
		}
	}
	switch {
	case refused != nil:
		return nil, fmt.Errorf("heed runs plain LoRA, and does not support %s; %s", strings.Join(refused, ", "), mergeAdvice)
	case f.Rank < 1:
		return nil, fmt.Errorf("r must be positive, not %d", f.Rank)
	}
	l := &LoRA{Base: f.Base, Revision: f.Revision, Rank: f.Rank, Alpha: f.Alpha, Stabilised: f.Stabilised, Dropout: f.Dropout}
	return l, l.readTokens(f.Tokens)
}

// readTokens takes trainable_token_indices, which is a list for the embedding, or has a list for each module that it names.
func (l *LoRA) readTokens(text json.RawMessage) error {
	byModule := map[string][]int32{}
	if list := []int32(nil); text == nil || json.Unmarshal(text, &list) == nil {
		byModule[embeddingModule] = list
	} else if json.Unmarshal(text, &byModule) != nil {
		return fmt.Errorf("trainable_token_indices must be a list of token ids, or have one for each module, not %.80s", text)
	}
	for module, tokens := range byModule {
		switch {
		case len(tokens) == 0:
		case module == embeddingModule || module == "embed_tokens":
			l.EmbeddingTokens = tokens
		case module == headModule:
			l.HeadTokens = tokens
		default:
			return fmt.Errorf("trainable_token_indices names %q, and heed trains rows only of embed_tokens and lm_head; %s", module,
				mergeAdvice)
		}
	}
	return nil
}

const mergeAdvice = "merge it with PEFT's merge_and_unload, and name the result"

// isPlainLoRA reports whether a setting leaves an adapter as heed computes it. PEFT adds variants
// with each release, each behind a key that is off by default, so an unknown key must be off.
func isPlainLoRA(key, value string) bool {
	among := func(word, words string) bool { return slices.Contains(strings.Fields(words), word) }
	switch key {
	case "task_type":
		return among(value, `"CAUSAL_LM" null`)
	case "bias":
		return among(value, `"none" null`)
	case "init_lora_weights": // the others, such as pissa, change the base's weights too
		return among(value, `true false null "gaussian" "eva" "orthogonal"`)
	}
	return among(value, `null false 0 "" [] {}`) ||
		among(key, "peft_type base_model_name_or_path revision r lora_alpha lora_dropout use_rslora "+
			"trainable_token_indices target_modules exclude_modules layers_to_transform layers_pattern "+
			"inference_mode auto_mapping peft_version megatron_core qalora_group_size eva_config runtime_config ensure_weight_tying "+
			"fan_in_fan_out")
}

// asJSON can't fail on what was read from JSON.
func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// WithAdapter returns the source's base under the adapter in a PEFT folder.
func (s *Source) WithAdapter(dir string) (*Source, error) {
	l, err := ReadAdapter(dir)
	if err != nil {
		return nil, err
	} else if l == nil {
		return nil, fmt.Errorf("%s is not an adapter: it has no %s", dir, adapterConfigFile)
	}
	path := filepath.Join(dir, adapterWeightsFile)
	file, err := weights.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s; heed reads only safetensors, which PEFT's save_pretrained writes", dir, adapterWeightsFile)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	stored := storedTensors{}
	for _, view := range file.Tensors() {
		stored[strings.TrimPrefix(view.Name, peftPrefix)] = view.TensorView
	}
	if err := s.Config.fitTokens(l); err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, adapterConfigFile), err)
	}
	a := &adapter{LoRA: *l, width: s.Config.width, values: map[string][]float32{}}
	if err := a.read(s, stored); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s.under(a), nil
}

func (a *adapter) read(base *Source, stored storedTensors) error {
	a.modules = slices.DeleteFunc(base.Config.linearModules(), func(m weight) bool {
		_, hasA := stored[m.name+loraA]
		_, hasB := stored[m.name+loraB]
		return !hasA && !hasB
	})
	for _, w := range a.weights() {
		view, ok := stored[w.name]
		if !ok {
			return fmt.Errorf("%s is missing", w.name)
		}
		if dims := weights.Dims(view); !slices.Equal(dims, w.dims) {
			return fmt.Errorf("%s has shape %v, but r and the base, %s, call for %v; is this the model that the adapter was trained on?",
				w.name, dims, base.dir, w.dims)
		}
		if err := weights.CheckDType(view); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		a.values[w.name] = widen(view)
		delete(stored, w.name)
	}
	switch {
	case len(stored) > 0:
		return fmt.Errorf("%s is not supported: heed adapts only %s, in the %d layers of %s; if that is the right base, %s",
			slices.Min(slices.Collect(maps.Keys(stored))), linearNames, base.Config.layers, base.dir, mergeAdvice)
	case len(a.modules) == 0:
		return errors.New("it holds no tensors")
	}
	return nil
}

func (a *adapter) writeConfig(w io.Writer) error {
	var tokens json.RawMessage
	byModule := map[string][]int32{"embed_tokens": a.EmbeddingTokens, headModule: a.HeadTokens}
	if maps.DeleteFunc(byModule, func(_ string, list []int32) bool { return list == nil }); len(byModule) > 0 {
		tokens = json.RawMessage(asJSON(byModule))
	}
	return files.WriteIndented(w, adapterConfig{
		Type: "LORA", Task: "CAUSAL_LM", Base: a.Base, Revision: a.Revision, Rank: a.Rank, Alpha: a.Alpha,
		Dropout: a.Dropout, Stabilised: a.Stabilised, Targets: a.Targets, Tokens: tokens, Bias: "none", Inference: true,
	})
}
