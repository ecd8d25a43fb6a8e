package tokenizer

import (
	"unicode"

	"github.com/heed/heed/internal/files"
)

// Bytes returns a tokenizer in which each byte is a token, as is each of the special tokens. The first of those ends a turn.
func Bytes(specials []string, template string) (*Tokenizer, error) {
	spec, _ := WordSpec(specials, nil)
	config := map[string]string{"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": specials[0], "chat_template": template}
	return parse(map[string][]byte{tokenizerFile: files.JSON(spec), configFile: files.JSON(config)})
}

// WordSpec makes a byte-level BPE tokenizer.json with no merges, in which each word is one token and any other text is spelled in
// bytes. The special tokens take the first ids.
func WordSpec(specials, words []string) (spec map[string]any, size int) {
	type object = map[string]any
	vocabulary := map[string]int{}
	add := func(token string) {
		if _, ok := vocabulary[token]; !ok {
			vocabulary[token] = len(vocabulary)
		}
	}
	var added []object
	for id, token := range specials {
		add(token)
		added = append(added, object{
			"id": id, "content": token, "special": true, "normalized": false, "single_word": false, "lstrip": false, "rstrip": false,
		})
	}
	// Byte-level vocabularies write each byte that isn't a visible Latin-1 character as the next code point from 256 on.
	standIn := rune(256)
	for b := range rune(256) {
		if b == ' ' || !unicode.IsPrint(b) {
			b, standIn = standIn, standIn+1
		}
		add(string(b))
	}
	for _, word := range words {
		add(word)
		add("Ġ" + word)
	}

	byteLevel := object{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": true}
	return object{
		"version": "1.0", "added_tokens": added, "pre_tokenizer": byteLevel, "decoder": byteLevel,
		"model": object{"type": "BPE", "vocab": vocabulary, "merges": []string{}, "ignore_merges": true},
	}, len(vocabulary)
}
