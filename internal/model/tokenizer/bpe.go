package tokenizer

import (
	"cmp"
	"container/heap"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
)

const (
	noToken = -1
	maxID   = 1 << 24 // far above any real vocabulary, and small enough to index by

	// These bound the cache to some tens of megabytes.
	maxCachedWords      = 1 << 16
	maxCachedWordLength = 64
)

// bpeSpec is the "model" of tokenizer.json.
type bpeSpec struct {
	Type         string          `json:"type"`
	Vocab        json.RawMessage `json:"vocab"`
	Merges       []mergeSpec     `json:"merges"`
	Dropout      float64         `json:"dropout"`
	Unknown      *string         `json:"unk_token"`
	FuseUnknown  bool            `json:"fuse_unk"`
	Prefix       string          `json:"continuing_subword_prefix"`
	Suffix       string          `json:"end_of_word_suffix"`
	ByteFallback bool            `json:"byte_fallback"`
	IgnoreMerges bool            `json:"ignore_merges"`
}

// A mergeSpec is a pair of tokens, written as ["a", "b"] or as "a b".
type mergeSpec []string

func (m *mergeSpec) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]string)(m))
	}
	var pair string
	err := json.Unmarshal(data, &pair)
	*m = strings.Split(pair, " ")
	return err
}

func (s *bpeSpec) check() error {
	switch {
	case s.Type != "BPE" && s.Type != "": // the oldest files don't say
		return unsupported("the model type %q", s.Type)
	case s.Merges == nil:
		return unsupported("a model without merges (WordPiece, Unigram or WordLevel)")
	case s.ByteFallback && s.IgnoreMerges:
		return unsupported("byte_fallback with ignore_merges")
	case s.Dropout != 0:
		return unsupported("dropout")
	case s.Prefix != "":
		return unsupported("continuing_subword_prefix")
	case s.Suffix != "":
		return unsupported("end_of_word_suffix")
	}
	return nil
}

// A bpe merges the bytes, or the characters, of a word into tokens.
type bpe struct {
	bytes       [256]int32
	characters  map[string]int32 // nil unless it is SentencePiece's
	merges      map[[2]int32]merge
	whole       map[string]int32 // with ignore_merges: words that are tokens as they stand
	unknown     int32
	fuseUnknown bool

	mu    sync.RWMutex
	cache map[string][]piece
}

type merge struct{ rank, id int32 }

// A piece is a token and its bytes within a word.
type piece struct{ id, start, end int32 }

func newBPE(spec *bpeSpec, vocab map[string]int32) (*bpe, error) {
	b := &bpe{
		merges:      make(map[[2]int32]merge, len(spec.Merges)),
		whole:       map[string]int32{},
		unknown:     noToken,
		fuseUnknown: spec.FuseUnknown,
		cache:       map[string][]piece{},
	}
	if !spec.ByteFallback {
		b.readBytes(vocab, spec.IgnoreMerges)
	} else if err := b.readCharacters(vocab); err != nil {
		return nil, err
	}
	if spec.Unknown != nil {
		var ok bool
		if b.unknown, ok = vocab[*spec.Unknown]; !ok {
			return nil, fmt.Errorf("unk_token %q is not in the vocabulary", *spec.Unknown)
		}
	}
	for rank, pair := range spec.Merges {
		if len(pair) != 2 {
			return nil, fmt.Errorf("merge %d is %q, not a pair of tokens", rank+1, pair)
		}
		var ids [3]int32
		for i, token := range [3]string{pair[0], pair[1], pair[0] + pair[1]} {
			var ok bool
			if ids[i], ok = vocab[token]; !ok {
				return nil, fmt.Errorf("merge %d needs the token %q, which is not in the vocabulary", rank+1, token)
			}
		}
		b.merges[[2]int32{ids[0], ids[1]}] = merge{int32(rank), ids[2]}
	}
	return b, nil
}

// readBytes finds the tokens of single bytes and, if asked, of whole words.
func (b *bpe) readBytes(vocab map[string]int32, words bool) {
	for i := range b.bytes {
		b.bytes[i] = noToken
	}
	for token, id := range vocab {
		text, ok := tokenBytes(token)
		if ok && len(text) == 1 {
			b.bytes[text[0]] = id
		}
		if ok && words {
			b.whole[text] = id
		}
	}
}

// tokenBytes undoes the vocabulary's spelling of bytes as printable characters:
// Latin-1's visible ones stand for themselves, and the other 68 bytes are
// numbered from U+0100. A token with any other character is returned as it is.
func tokenBytes(token string) (text string, ok bool) {
	out := make([]byte, 0, len(token))
	for _, r := range token {
		switch {
		case '!' <= r && r <= '~', 0xA1 <= r && r <= 0xFF && r != 0xAD:
			out = append(out, byte(r))
		case 0x100 <= r && r <= 0x120:
			out = append(out, byte(r-0x100))
		case 0x121 <= r && r <= 0x142:
			out = append(out, byte(r-0x121+0x7F))
		case r == 0x143:
			out = append(out, 0xAD)
		default:
			return token, false
		}
	}
	return string(out), true
}

// encode returns the tokens of a word. The caller must not change them.
func (b *bpe) encode(word string) []piece {
	b.mu.RLock()
	pieces, ok := b.cache[word]
	b.mu.RUnlock()
	if ok {
		return pieces
	}
	if id, ok := b.whole[word]; ok {
		pieces = []piece{{id, 0, int32(len(word))}}
	} else if b.characters != nil {
		pieces = b.merge(b.spellCharacters(word))
	} else {
		pieces = b.merge(b.spell(word))
	}
	if len(word) <= maxCachedWordLength {
		b.mu.Lock()
		if len(b.cache) >= maxCachedWords {
			clear(b.cache)
		}
		b.cache[strings.Clone(word)] = pieces
		b.mu.Unlock()
	}
	return pieces
}

// spell returns a token for each byte of a word that has one.
func (b *bpe) spell(word string) []piece {
	pieces := make([]piece, 0, len(word))
	for i := range int32(len(word)) {
		switch id := b.bytes[word[i]]; {
		case id != noToken:
			pieces = append(pieces, piece{id, i, i + 1})
		case b.unknown == noToken: // dropped, and its neighbours may merge across it
		case b.fuseUnknown && i > 0 && b.bytes[word[i-1]] == noToken:
			pieces[len(pieces)-1].end++
		default:
			pieces = append(pieces, piece{b.unknown, i, i + 1})
		}
	}
	return pieces
}

// merge joins neighbours, lowest rank first and then leftmost first. A linked
// list and a heap keep a long word to O(n log n).
func (b *bpe) merge(pieces []piece) []piece {
	n := len(pieces)
	previous, next := make([]int, n), make([]int, n)
	mergeAt := func(left int) (merge, bool) {
		if left < 0 || next[left] == n {
			return merge{}, false
		}
		m, ok := b.merges[[2]int32{pieces[left].id, pieces[next[left]].id}]
		return m, ok
	}
	var queue candidates
	offer := func(left int) {
		if m, ok := mergeAt(left); ok {
			heap.Push(&queue, candidate{m, left})
		}
	}
	for i := range pieces {
		previous[i], next[i] = i-1, i+1
		offer(i)
	}
	for len(queue) > 0 {
		c := heap.Pop(&queue).(candidate)
		if m, ok := mergeAt(c.left); !ok || m.id != c.id {
			continue // a side has merged with something else since
		}
		right := next[c.left]
		pieces[c.left].id, pieces[c.left].end = c.id, pieces[right].end
		pieces[right].id = noToken
		if next[c.left] = next[right]; next[right] < n {
			previous[next[right]] = c.left
		}
		offer(previous[c.left])
		offer(c.left)
	}
	var merged []piece
	for i := 0; i < n; i = next[i] {
		merged = append(merged, pieces[i])
	}
	return merged
}

// A candidate is a merge of the piece at left with the next one.
type candidate struct {
	merge
	left int
}

type candidates []candidate

func (c candidates) Len() int      { return len(c) }
func (c candidates) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (c candidates) Less(i, j int) bool {
	return cmp.Or(int(c[i].rank-c[j].rank), c[i].left-c[j].left) < 0
}
func (c *candidates) Push(x any) { *c = append(*c, x.(candidate)) }
func (c *candidates) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}
