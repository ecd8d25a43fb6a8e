package export

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/internal/model/tokenizer"
)

// preTokenizers are the ways in which llama.cpp can split text into words. A GGUF file holds only the name of one.
var preTokenizers = []struct {
	name         string
	patterns     []string
	ignoreMerges bool
}{
	{"gpt-2", []string{tokenizer.GPT2Words}, false},
	{"smollm", []string{`\p{N}`, tokenizer.GPT2Words}, false},
	{"qwen2", []string{tokenizer.Qwen2Words}, false},
	{"llama-bpe", []string{tokenizer.Llama3Words}, true},
	{"smaug-bpe", []string{tokenizer.Llama3Words}, false},
	{"tekken", []string{tokenizer.TekkenWords}, true},
}

// preTokenizer names the one that gives the tokens of training.
func preTokenizer(d tokenizer.Description) (string, error) {
	for _, p := range preTokenizers {
		if slices.Equal(p.patterns, d.Patterns) && p.ignoreMerges == d.IgnoreMerges {
			return p.name, nil
		}
	}
	return "", fmt.Errorf("it splits text by the patterns %#q with ignore_merges %t, "+
		"which is not GPT-2's, SmolLM's, Llama 3's, Qwen2's or Tekken's way", d.Patterns, d.IgnoreMerges)
}

// The kinds of token. The text of a control token is left out of a reply; it and a user-defined token are matched whole.
const (
	normalToken      int32 = 1
	unknownToken     int32 = 2
	controlToken     int32 = 3
	userDefinedToken int32 = 4
	unusedToken      int32 = 5
	byteToken        int32 = 6
)

// llama.cpp knows these tokens by their text. It stops at the first sort, and warns unless both sorts are control tokens.
var (
	knownEnd    = regexp.MustCompile(`^<\|(im_end|eot_id|eom_id|endoftext|end_of_text)\|>$|^<end_of_turn>$`)
	knownInfill = regexp.MustCompile(`^<\|?(fim_|file_sep|repo_?name)`)
)

func (p *prompting) tokenizerKeys(vocabulary int) ([]key, error) {
	// There must be a token for each row of the embedding, which may have more rows than the tokenizer has tokens.
	tokens, kinds := make([]string, vocabulary), slices.Repeat([]int32{normalToken}, vocabulary)
	copy(tokens, p.Tokens)
	for id, token := range tokens {
		if token == "" {
			tokens[id], kinds[id] = fmt.Sprintf("[PAD%d]", id), unusedToken
		}
	}
	for _, id := range p.Added { // a special token that a user added is part of what the model says
		kinds[id] = userDefinedToken
		if p.tok.IsReserved(id) || p.tok.IsSpecial(id) && (knownEnd.MatchString(tokens[id]) || knownInfill.MatchString(tokens[id])) {
			kinds[id] = controlToken
		}
	}
	for _, id := range p.calls.Tokens { // llama-server finds calls in a reply's text
		kinds[id] = userDefinedToken
	}
	keys, err := p.vocabularyKeys(tokens, kinds)
	if err != nil {
		return nil, fmt.Errorf("llama.cpp could not reproduce this model's tokenizer: %w", err)
	}
	keys = append(keys, key{"add_bos_token", p.bos != ""}, key{"add_eos_token", false})
	for _, name := range [][2]string{{"bos_token", "bos_token_id"}, {"pad_token", "padding_token_id"}} {
		if token := p.Named[name[0]]; token != "" {
			keys = append(keys, key{name[1], uint32(slices.Index(tokens, token))})
		}
	}
	ends, err := p.endKeys()
	keys = append(keys, ends...)
	for i := range keys {
		keys[i].name = "tokenizer.ggml." + keys[i].name
	}
	if p.Template != "" {
		keys = append(keys, key{"tokenizer.chat_template", p.forLlamaCpp(p.Template)})
	}
	if p.ToolTemplate != "" {
		keys = append(keys, key{"tokenizer.chat_template.tool_use", p.forLlamaCpp(p.ToolTemplate)})
	}
	return keys, err
}

// vocabularyKeys says how text is cut into those tokens.
func (p *prompting) vocabularyKeys(tokens []string, kinds []int32) ([]key, error) {
	if len(p.Quirks) > 0 {
		return nil, errors.New(p.Quirks[0])
	}
	if p.SentencePiece {
		return p.sentencePieceKeys(tokens, kinds)
	}
	merges := make([]string, len(p.Merges))
	for i, pair := range p.Merges {
		merges[i] = pair[0] + " " + pair[1]
	}
	pre, err := preTokenizer(p.Description)
	return []key{{"model", "gpt2"}, {"pre", pre}, {"tokens", tokens}, {"token_type", kinds}, {"merges", merges}}, err
}

// endKeys makes llama.cpp stop where heed does. It has three keys for that, besides the tokens that it knows.
func (p *prompting) endKeys() ([]key, error) {
	if len(p.stop) == 0 {
		return nil, errors.New("the model has no token that ends a reply; name one with eos_token=TOKEN")
	}
	keys := []key{{"eos_token_ids", p.stop}} // Ollama reads this
	free := []string{"eos_token_id", "eot_token_id", "eom_token_id"}
	for i, id := range p.stop {
		if i > 0 && knownEnd.MatchString(p.Tokens[id]) {
			continue
		}
		if len(free) == 0 {
			return nil, fmt.Errorf("llama.cpp has no room for the end token %q, after three others; "+
				"shorten eos_token_id in the model's generation_config.json", p.Tokens[id])
		}
		keys, free = append(keys, key{free[0], uint32(id)}), free[1:]
	}
	return keys, nil
}

// forLlamaCpp gives a template the variables of training. llama.cpp always sets a few, so a default would never apply
// to those; and of the special tokens it sets only two, from the ids in the file.
func (p *prompting) forLlamaCpp(template string) string {
	template = strings.ReplaceAll(tokenizer.StopClock(template), "strftime_now", noClock) // llama.cpp's functions can't be undefined
	fixed := map[string]string{"date_string": noClock, "datetime": noClock, "bos_token": `""`, "eos_token": `""`}
	for name, token := range p.Named {
		fixed[name] = literal(token)
	}
	for name, value := range p.kwargs {
		if fixed[name] != "" || name == "enable_thinking" {
			fixed[name] = literal(value)
		}
	}
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(fixed)) {
		if identifier.MatchString(name) && strings.Contains(template, name) {
			lines.WriteString(assignment(name, fixed[name]) + "\n")
		}
	}
	if p.calls.Linked {
		lines.WriteString(linkedCalls)
	}
	return lines.String() + withDefaults(template, p.kwargs)
}

//go:embed linked_calls.jinja
var linkedCalls string
