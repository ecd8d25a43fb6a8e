package tokenizer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The classes of transformers that build their own pipeline.
const (
	gpt2Class  = "GPT2Tokenizer"
	qwen2Class = "Qwen2Tokenizer"
	gemmaClass = "GemmaTokenizer"
	llamaClass = "LlamaTokenizer"
)

// config is what transformers knows of a tokenizer besides tokenizer.json.
type config struct {
	Class          string               `json:"tokenizer_class"`
	AddPrefixSpace *bool                `json:"add_prefix_space"`
	Legacy         bool                 `json:"legacy"`
	SplitSpecial   bool                 `json:"split_special_tokens"`
	Added          map[int32]addedToken `json:"added_tokens_decoder"`
	ChatTemplate   json.RawMessage      `json:"chat_template"`

	named map[string]addedToken // bos_token and the like
	extra []addedToken          // special tokens without a name
}

func readConfig(files map[string][]byte, sentencePiece bool) (*config, error) {
	c := &config{}
	var model struct {
		Type  string `json:"model_type"`
		Class string `json:"tokenizer_class"`
	}
	fields := map[string]json.RawMessage{}
	err := cmp.Or(decodeFile(files, configFile, c), decodeFile(files, configFile, &fields), decodeFile(files, modelFile, &model))
	if err != nil {
		return nil, err
	}
	if c.Added == nil { // only then does transformers read the older file
		if err := decodeFile(files, specialsFile, &fields); err != nil {
			return nil, err
		}
	}
	if c.SplitSpecial {
		return nil, fmt.Errorf("%s: %w", configFile, unsupported("split_special_tokens"))
	}
	if err := c.chooseClass(cmp.Or(c.Class, model.Class), model.Type, sentencePiece); err != nil {
		return nil, fmt.Errorf("%s: %w", configFile, err)
	}
	if err := c.readSpecials(fields); err != nil {
		return nil, fmt.Errorf("%s or %s: %w", configFile, specialsFile, err)
	}
	return c, nil
}

// chooseClass settles on the class that AutoTokenizer would, or on "" where
// that runs tokenizer.json as it stands.
func (c *config) chooseClass(declared, modelType string, sentencePiece bool) error {
	switch class := strings.TrimSuffix(declared, "Fast"); {
	case modelType == "qwen2", class == "" && modelType == "qwen3":
		c.Class = qwen2Class
	case class == "" && modelType == "gpt2":
		c.Class = gpt2Class
	case class == "" && modelType == "gemma3_text":
		c.Class = gemmaClass
	case class == llamaClass && (!sentencePiece || modelType == "mistral"),
		class == "", class == "PreTrainedTokenizer", class == "TokenizersBackend":
		c.Class = ""
	case class == gpt2Class, class == qwen2Class, class == gemmaClass, class == llamaClass:
		c.Class = class
	default:
		return unsupported("the tokenizer_class %q", declared)
	}
	if c.Class != "" && sentencePiece != (c.Class == gemmaClass || c.Class == llamaClass) {
		return unsupported("the class %s with this kind of vocabulary", c.Class)
	}
	return nil
}

// rebuild does to spec what transformers 5 does: each of its classes
// keeps only the vocabulary and merges. SmolLM2 thereby loses its Digits stage.
func (c *config) rebuild(spec *tokenizerSpec) {
	byteLevel := stageSpec{Type: "ByteLevel", AddPrefixSpace: c.AddPrefixSpace, UseRegex: new(c.Class == gpt2Class)}
	switch c.Class {
	case gpt2Class:
		spec.Normalizer, spec.PreTokenizer = nil, &byteLevel
	case qwen2Class:
		split := stageSpec{Type: "Split", Behavior: "Isolated", Pattern: patternSpec{Regex: Qwen2Words}}
		spec.Normalizer = &stageSpec{Type: "NFC"}
		spec.PreTokenizer = &stageSpec{Type: "Sequence", PreTokenizers: []stageSpec{split, byteLevel}}
	case gemmaClass:
		spec.Normalizer, spec.PreTokenizer = &stageSpec{Type: "Replace", Pattern: patternSpec{String: " "}, Content: spaceMark}, nil
	case llamaClass:
		metaspace := stageSpec{Type: "Metaspace", Replacement: spaceMark, AddPrefixSpace: c.AddPrefixSpace, Split: new(false)}
		if !c.Legacy {
			metaspace.PrependScheme = PrefixFirst
		}
		spec.Normalizer, spec.PreTokenizer = nil, &metaspace
	default:
		return
	}
	spec.Model = bpeSpec{Vocab: spec.Model.Vocab, Merges: spec.Model.Merges, ByteFallback: spec.Model.ByteFallback}
	if c.Added != nil {
		spec.AddedTokens = nil
	}
}

// standardNames lists the special tokens that every tokenizer may have, in the
// order in which transformers gives them ids.
func standardNames() []string {
	return []string{"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}
}

func (c *config) readSpecials(fields map[string]json.RawMessage) error {
	c.named = map[string]addedToken{}
	const end = "<|endoftext|>"
	defaults := map[string]map[string]string{
		gpt2Class:  {"bos_token": end, "eos_token": end, "unk_token": end},
		qwen2Class: {"eos_token": end, "unk_token": end, "pad_token": end},
		gemmaClass: {"bos_token": "<bos>", "eos_token": "<eos>", "unk_token": "<unk>", "pad_token": "<pad>", "mask_token": "<mask>"},
		llamaClass: {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"},
	}
	for name, content := range defaults[c.Class] {
		if _, set := fields[name]; !set {
			c.named[name] = addedToken{Content: content}
		}
	}
	for name, field := range fields {
		var token addedToken // add_bos_token and its like hold no token, and fail here
		if strings.HasSuffix(name, "_token") && json.Unmarshal(field, &token) == nil && token.Content != "" {
			c.named[name] = token
		}
	}
	for _, name := range []string{"extra_special_tokens", "additional_special_tokens"} {
		field, set := fields[name]
		if !set || len(c.extra) > 0 {
			continue
		}
		var byName map[string]addedToken
		if json.Unmarshal(field, &byName) == nil {
			maps.Copy(c.named, byName)
		} else if json.Unmarshal(field, &c.extra) != nil {
			return fmt.Errorf("%s must be a list of tokens", name)
		}
	}
	return nil
}

// addedTokens returns the added tokens of all the files. As in tokenizers, the
// ids that they declare only order them: one that the vocabulary lacks gets the
// next free id.
func (c *config) addedTokens(inFile []addedToken, vocab map[string]int32) []addedToken {
	var tokens []addedToken
	index := map[string]int{}
	next := int32(len(vocab))
	add := func(token addedToken) {
		if i, ok := index[token.Content]; ok {
			token.ID = tokens[i].ID
			tokens[i] = token
			return
		}
		if token.Content == "" {
			return
		}
		var ok bool
		if token.ID, ok = vocab[token.Content]; !ok {
			token.ID = next
		}
		next = max(next, token.ID+1)
		index[token.Content] = len(tokens)
		tokens = append(tokens, token)
	}
	for _, token := range inFile {
		add(token)
	}
	for _, id := range slices.Sorted(maps.Keys(c.Added)) {
		add(c.Added[id])
	}
	var specials []addedToken
	for _, name := range append(standardNames(), slices.Sorted(maps.Keys(c.named))...) {
		specials = append(specials, c.named[name])
	}
	for _, token := range append(specials, c.extra...) {
		if i, ok := index[token.Content]; ok {
			tokens[i].Normalized = new(tokens[i].isNormalized())
			tokens[i].Special = true
		} else {
			token.Special = true
			add(token)
		}
	}
	return tokens
}
