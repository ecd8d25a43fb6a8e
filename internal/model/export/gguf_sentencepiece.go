package export

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/model/tokenizer"
)

// sentencePieceKeys turns merges back into scores. llama.cpp joins any two neighbours that spell a token, the highest score first.
func (p *prompting) sentencePieceKeys(tokens []string, kinds []int32) ([]key, error) {
	if p.Patterns != nil {
		return nil, errors.New("it splits text at spaces before it merges (Metaspace with split)")
	}
	if p.Prefix == tokenizer.PrefixFirst && !p.opensWithAddedToken() {
		return nil, errors.New("it puts a space before a prompt, but not after a special token (prepend_scheme first)")
	}
	ids := make(map[string]int, len(tokens))
	for id, token := range tokens {
		// llama.cpp would print the mark of a user-defined token, and no text spells Gemma's runs of spaces with it.
		if ids[token] = id; kinds[id] == userDefinedToken && strings.Trim(token, "▁") == "" {
			kinds[id] = normalToken
		}
	}
	for _, id := range p.Bytes {
		kinds[id] = byteToken
	}
	var keys []key
	if id, ok := ids[p.Named["unk_token"]]; ok {
		keys, kinds[id] = []key{{"unknown_token_id", uint32(id)}}, unknownToken
	}
	scores := slices.Repeat([]float32{-float32(len(p.Merges))}, len(tokens))
	for rank, pair := range slices.Backward(p.Merges) {
		scores[ids[pair[0]+pair[1]]] = -float32(rank)
	}
	return append(keys, []key{{"model", "llama"}, {"pre", "default"}, {"tokens", tokens}, {"token_type", kinds}, {"scores", scores},
		{"add_space_prefix", p.Prefix == tokenizer.PrefixAlways}}...), p.checkMerges(ids)
}

// opensWithAddedToken reports whether a prompt begins with one, so that a space before its first text never arises.
func (p *prompting) opensWithAddedToken() bool {
	prompt, _ := p.render(nil, true, data.Message{Role: "user", Content: "?"}) // without a template there is none
	ids, _ := p.tok.Encode(prompt)
	return len(ids) > 0 && slices.Contains(p.Added, ids[0])
}

// checkMerges wants every way to make a token of two others among the merges, as in a file that came from SentencePiece.
func (p *prompting) checkMerges(ids map[string]int) error {
	merges, added := make(map[[2]string]bool, len(p.Merges)), map[string]bool{}
	for _, pair := range p.Merges {
		merges[pair] = true
	}
	for _, id := range p.Added {
		added[p.Tokens[id]] = true
	}
	plain := func(token string) bool {
		_, ok := ids[token]
		return ok && !added[token]
	}
	for _, pair := range p.Merges {
		token := pair[0] + pair[1]
		for at := range token {
			if left, right := token[:at], token[at:]; !merges[[2]string{left, right}] && plain(left) && plain(right) && plain(token) {
				return fmt.Errorf("it does not merge %q and %q, though together they are a token", left, right)
			}
		}
	}
	return nil
}
