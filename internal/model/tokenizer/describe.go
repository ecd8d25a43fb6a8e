package tokenizer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// A Description is a tokenizer as heed runs it, which may not be as tokenizer.json has it, for another program to copy.
type Description struct {
	Tokens       []string    // by id, as the files spell them; "" where an id has no token
	Added        []int32     // the tokens that are matched whole
	Merges       [][2]string // by rank
	IgnoreMerges bool        // a word that is a token is taken whole
	Patterns     []string    // which split text into words, one after another
	Opening      []int32     // what comes before plain text

	SentencePiece bool    // it merges characters, and falls back on Bytes
	Bytes         []int32 // the tokens such as <0x0A>
	Prefix        Prefix

	Template, ToolTemplate string            // the second is for chats with tools, if they have their own
	Named                  map[string]string // bos_token and the like

	// Quirks say, in words, what else the tokenizer does to text, normalisation aside.
	Quirks []string
}

// Describe lists what makes the tokenizer what it is.
func (t *Tokenizer) Describe() Description {
	d := Description{Tokens: make([]string, t.Size()), IgnoreMerges: len(t.bpe.whole) > 0, Opening: t.opening,
		Template: t.chat.plain.source, Named: map[string]string{}, SentencePiece: t.bpe.characters != nil, Prefix: t.pipeline.prefix}
	var spec struct {
		Model struct{ Vocab map[string]int32 }
	}
	_ = decodeFile(t.files, tokenizerFile, &spec) // Load has parsed it
	for token, id := range spec.Model.Vocab {
		d.Tokens[id] = token
		if _, isByte := byteOfToken[token]; isByte && d.SentencePiece {
			d.Bytes = append(d.Bytes, id)
		}
	}
	byRank := func(a, b [2]int32) int { return cmp.Compare(t.bpe.merges[a].rank, t.bpe.merges[b].rank) }
	for _, pair := range slices.SortedFunc(maps.Keys(t.bpe.merges), byRank) {
		d.Merges = append(d.Merges, [2]string{d.Tokens[pair[0]], d.Tokens[pair[1]]})
	}
	for _, token := range t.added.all {
		d.Tokens[token.ID], d.Added = token.Content, append(d.Added, token.ID)
		if token.LStrip || token.RStrip {
			d.Quirks = append(d.Quirks, fmt.Sprintf("the token %q swallows the white space beside it (lstrip or rstrip)", token.Content))
		}
		if token.SingleWord {
			d.Quirks = append(d.Quirks, fmt.Sprintf("the token %q is not matched within a word (single_word)", token.Content))
		}
	}
	for _, s := range append(slices.Clip(t.pipeline.splitters), t.pipeline.last) {
		if s != nil {
			d.Patterns = append(d.Patterns, s.re.String())
		}
	}
	if t.pipeline.prefixSpace {
		d.Quirks = append(d.Quirks, "it puts a space before text (add_prefix_space)")
	}
	if t.bpe.unknown != noToken && slices.Contains(t.bpe.bytes[:], noToken) {
		d.Quirks = append(d.Quirks, "it reads some bytes as its unk_token")
	}
	if t.chat.toolUse != nil {
		d.ToolTemplate = t.chat.toolUse.source
	}
	for name, token := range t.chat.specials {
		d.Named[name] = token.(string)
	}
	return d
}
