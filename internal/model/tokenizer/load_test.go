package tokenizer

import (
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const minimal = `{"normalizer": null, "decoder": null, "added_tokens": [{"id": 3, "content": "<s>", "special": true}],
"pre_tokenizer": {"type": "ByteLevel"},
"model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}}`

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func TestLoadNamesWhatItRefuses(t *testing.T) {
	const bpe, byteLevel = `"type": "BPE"`, `{"type": "ByteLevel"}`
	sequence := func(stage string) string {
		return `{"type": "Sequence", "pretokenizers": [` + stage + `, ` + byteLevel + `]}`
	}
	split := func(pattern string) string {
		return sequence(`{"type": "Split", "behavior": "Isolated", "pattern": ` + pattern + `}`)
	}
	for _, c := range []struct{ old, new, want string }{
		{bpe, `"type": "WordPiece"`, `"WordPiece" is not supported`},
		{`"BPE", "vocab": {"a": 0, "b": 1, "ab": 2}`, `"Unigram", "vocab": [["a", -1.5]]`, `"Unigram" is not supported`},
		{`, "merges": ["a b"]`, ``, "without merges"},
		{bpe, bpe + `, "byte_fallback": true`, `the pre-tokenizer "ByteLevel" with byte_fallback`},
		{bpe, bpe + `, "dropout": 0.1`, "dropout is not supported"},
		{bpe, bpe + `, "continuing_subword_prefix": "##"`, "continuing_subword_prefix"},
		{bpe, bpe + `, "end_of_word_suffix": "</w>"`, "end_of_word_suffix"},
		{bpe, bpe + `, "unk_token": "?"`, `unk_token "?" is not in the vocabulary`},
		{`"normalizer": null`, `"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Lowercase"}]}`,
			`normalizer "Lowercase"`},
		{`"decoder": null`, `"decoder": {"type": "Fuse"}`, `decoder "Fuse"`},
		{byteLevel, `{"type": "Metaspace"}`, `pre-tokenizer "Metaspace"`},
		{byteLevel, `null`, "without a ByteLevel"},
		{byteLevel, sequence(byteLevel), "after ByteLevel"},
		{byteLevel, sequence(`{"type": "Split", "behavior": "Removed"}`), `behavior "Removed"`},
		{byteLevel, sequence(`{"type": "Split", "behavior": "Isolated", "invert": true}`), "invert"},
		{byteLevel, split(`{"String": " "}`), "String pattern"},
		{byteLevel, split(`{"Regex": "\\s+$"}`), `construct "+$"`},
		{byteLevel, split(`{"Regex": "[\\p{L}&&[^a]]"}`), `construct "&&"`},
		{byteLevel, split(`{"Regex": "("}`), "its syntax"},
		{`"a b"`, `"b a"`, `merge 1 needs the token "ba"`},
		{`"a b"`, `["a"]`, "not a pair"},
		{`"b": 1`, `"b": -1`, "impossible id"},
		{`"b": 1`, `"b": "1"`, "must map tokens to ids"},
		{`"special": true`, `"special": 1`, "unexpected number"},
		{`"pre_tokenizer"`, `pre_tokenizer`, "tokenizer.json: line 2"},
		{minimal, "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
	} {
		_, err := Load(writeFolder(t, map[string]string{tokenizerFile: strings.Replace(minimal, c.old, c.new, 1)}))
		wantError(t, err, c.want)
	}
	for config, want := range map[string]string{
		`{"tokenizer_class": "BloomTokenizerFast"}`: `"BloomTokenizerFast" is not supported`,
		`{"split_special_tokens": true}`:            "split_special_tokens",
		`{"additional_special_tokens": 3}`:          "must be a list",
		`{"eos_token": "a",}`:                       "tokenizer_config.json: line 1",
	} {
		_, err := Load(writeFolder(t, map[string]string{tokenizerFile: minimal, configFile: config}))
		wantError(t, err, want)
	}
	_, err := Load(t.TempDir())
	wantError(t, err, "save_pretrained")
}

func TestFilesAreTheTokenizersOwnAsTheyWereRead(t *testing.T) {
	want := map[string]string{tokenizerFile: minimal, configFile: "\uFEFF{}\r\n", specialsFile: "{}", templateFile: "x\r\n"}
	folder := maps.Clone(want)
	folder[modelFile] = "{}"
	got := map[string]string{}
	for name, data := range mustLoad(t, writeFolder(t, folder)).Files() {
		got[name] = string(data)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(minimal, `{"tokenizer_class": "Qwen2Tokenizer", "eos_token": {"content": "b"}, "chat_template": "{{ eos_token }}"}`)
	f.Add(minimal, `{"added_tokens_decoder": {"9": {"content": " ", "rstrip": true}}, "extra_special_tokens": {"x_token": "a"}}`)
	f.Add(minimal, `null`)
	f.Fuzz(func(t *testing.T, spec, config string) {
		tok, err := parse(map[string][]byte{tokenizerFile: []byte(spec), configFile: []byte(config)})
		if err != nil {
			return
		}
		ids, _ := tok.Encode("ab  a<s>é 12")
		for _, id := range ids {
			if id < 0 || int(id) >= tok.Size() {
				t.Fatalf("id %d of %d", id, tok.Size())
			}
		}
	})
}
