package tokenizer

import (
	"flag"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// sources returns the part of text that each token came from.
func sources(tok *Tokenizer, text string) (parts []string) {
	_, offsets := tok.Encode(text)
	for _, s := range offsets {
		parts = append(parts, text[s.Start:s.End])
	}
	return parts
}

func TestReservedTokensInLiteralSpansStayText(t *testing.T) {
	tok, err := tiny(t, "qwen3").With("a template that writes <|end|>", "")
	if err != nil {
		t.Fatal(err)
	}
	const text = "<|end|>a<|end|><think><|end|>"
	for _, c := range []struct {
		literal  Span
		specials int
	}{
		{Span{7, 22}, 2},
		{Span{7, 9}, 2}, // a part is enough
		{Span{7, 8}, 3},
		{Span{9, 9}, 3},
		{Span{0, len(text)}, 0},
	} {
		ids, _ := tok.Encode(text, c.literal)
		specials := slices.DeleteFunc(slices.Clone(ids), func(id int32) bool { return !tok.IsSpecial(id) })
		hasThink := slices.ContainsFunc(ids, func(id int32) bool { return tok.Decode([]int32{id}) == "<think>" })
		if len(specials) != c.specials || !hasThink || tok.Decode(ids) != text {
			t.Errorf("literal %v: got %v, want %d special tokens and <think>", c.literal, ids, c.specials)
		}
	}
	if got := tok.Reserved(text); got != 3 {
		t.Errorf("Reserved = %d, want 3", got)
	}
}

func TestOffsetsPointIntoTheTextBeforeNormalisation(t *testing.T) {
	// Z and its caron compose to two bytes, which this vocabulary doesn't merge.
	got := sources(tiny(t, "qwen3"), "<|end|>Z\u030cQ<e\u0301>\u212aZ")
	want := []string{"<|end|>", "Z\u030c", "Z\u030c", "Q", "<e\u0301>", "\u212a", "Z"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAMissingByteLeavesLaterOffsetsInPlace(t *testing.T) {
	got := sources(tiny(t, "llama3"), "#\x04\x04%Z")
	if diff := cmp.Diff([]string{"#", "%", "Z"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestIDsOutsideTheVocabularyDecodeToNothing(t *testing.T) {
	tok := tiny(t, "llama3")
	if got := tok.Decode([]int32{-1, int32(tok.Size())}); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestNormalisesAsUnicodeSays(t *testing.T) {
	runes := rapid.SampledFrom([]rune("aeAω <=\u0301\u0316\u0323\u0338\u0344\u0345\u0958" +
		"\u0b47\u0b3e\u0f73\u1112\u1161\u11ab\u1e69\u212b\ud558"))
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(runes, 0, 14, -1).Draw(t, "text")
		if got, want := normalize(passage{text: text}).text, norm.NFC.String(text); got != want {
			t.Fatalf("got %+q, want %+q", got, want)
		}
	})
}

// Quadratic time would make this take hours.
func TestEncodesVeryLongWords(t *testing.T) {
	tok := tiny(t, "qwen3")
	for _, unit := range []string{"a", " ", "\n", "\u0316"} {
		text := strings.Repeat(unit, 200_000)
		if ids, _ := tok.Encode(text); tok.Decode(ids) != text {
			t.Errorf("a long run of %q didn't come back", unit)
		}
	}
}

func TestTheCacheIsBoundedAndSafeToShare(t *testing.T) {
	tok := tiny(t, "whole numbers and a prefix space")
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for i := range maxCachedWords / 3 {
				text := strconv.Itoa(4*i + worker)
				if ids, _ := tok.Encode(text); tok.Decode(ids) != " "+text {
					t.Errorf("%q came back as %q", text, tok.Decode(ids))
					return
				}
			}
		})
	}
	group.Wait()
	if n := len(tok.bpe.cache); n == 0 || n > maxCachedWords {
		t.Errorf("the cache holds %d words", n)
	}
}

func FuzzEncodeAndDecode(f *testing.F) {
	for _, text := range append(readJSON[golden](f, "golden.json").Texts, "a\xff\xc3 \xe2\x82e\u0301\xf0\u0301") {
		f.Add(text)
	}
	plain, nfc, prefixed := tiny(f, "llama3"), tiny(f, "qwen3"), tiny(f, "whole numbers and a prefix space")
	f.Fuzz(func(t *testing.T, text string) {
		for _, tok := range []*Tokenizer{plain, nfc, prefixed} {
			ids, offsets := tok.Encode(text)
			var last Span
			for _, s := range offsets {
				if s.Start < last.Start || s.End < max(last.End, s.Start) || s.End > len(text) {
					t.Fatalf("%v follows %v in %d bytes", s, last, len(text))
				}
				last = s
			}
			if strings.Contains(text, "\x04") || strings.Contains(text, "<left>") || strings.Contains(text, "<right>") {
				continue // these lose bytes by design
			}
			if tok == nfc && tok.Decode(ids) != normalize(passage{text: text}).text && !strings.Contains(text, ">") {
				t.Fatalf("normalised to %+q", tok.Decode(ids))
			}
			if tok == plain {
				var parts []string
				for _, id := range ids {
					parts = append(parts, tok.Decode([]int32{id}))
				}
				if strings.Join(parts, "") != text || !slices.Equal(parts, sources(tok, text)) {
					t.Fatalf("tokens %q come from %q", parts, sources(tok, text))
				}
			}
		}
	})
}

func BenchmarkEncode(b *testing.B) {
	tok := tiny(b, "qwen3")
	for name, text := range map[string]string{
		"episode":   strings.Repeat("On the desk 1, you see a mug 2, and a pen 3.<|end|>\ntake mug 2 from desk 1<|end|>\n", 30),
		"long word": strings.Repeat("a", 1<<20),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				tok.Encode(text)
			}
		})
	}
}
