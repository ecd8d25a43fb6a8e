package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/heed/heed/internal/files"
)

const (
	tokenizerFile  = "tokenizer.json"
	configFile     = "tokenizer_config.json"
	specialsFile   = "special_tokens_map.json"
	templateFile   = "chat_template.jinja"
	toolUseFile    = "additional_chat_templates/tool_use.jinja"
	modelFile      = "config.json"
	generationFile = "generation_config.json"
)

// tokenizerSpec is tokenizer.json.
type tokenizerSpec struct {
	AddedTokens   []addedToken      `json:"added_tokens"`
	Normalizer    *stageSpec        `json:"normalizer"`
	PreTokenizer  *stageSpec        `json:"pre_tokenizer"`
	Decoder       *stageSpec        `json:"decoder"`
	PostProcessor postProcessorSpec `json:"post_processor"`
	Model         bpeSpec           `json:"model"`
}

// Load reads the tokenizer of a Hugging Face model folder: tokenizer.json and,
// where present, tokenizer_config.json, special_tokens_map.json and
// chat_template.jinja. It also looks at config.json's model_type, which can
// overrule the tokenizer's class, and at the ids that end generation. A missing
// or faulty chat template is left for [Tokenizer.Render] to report.
func Load(dir string) (*Tokenizer, error) { return LoadFor(dir, dir) }

// LoadFor is [Load] for a tokenizer whose model is in another folder, as an adapter's is its base's.
func LoadFor(dir, modelDir string) (*Tokenizer, error) {
	files := map[string][]byte{}
	for _, name := range []string{tokenizerFile, configFile, specialsFile, templateFile, toolUseFile, modelFile, generationFile} {
		path := filepath.Join(dir, name)
		if name == modelFile {
			path = filepath.Join(modelDir, name)
		}
		data, err := os.ReadFile(path)
		if name == generationFile && errors.Is(err, fs.ErrNotExist) {
			data, err = os.ReadFile(filepath.Join(modelDir, name))
		}
		switch {
		case err == nil:
			files[name] = data
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case name == tokenizerFile:
			return nil, fmt.Errorf("%w; if the model has only tokenizer.model, or vocab.json and merges.txt, "+
				"load its tokenizer in transformers and call save_pretrained", err)
		}
	}
	t, err := parse(files)
	if err != nil {
		return nil, fmt.Errorf("tokenizer in %s: %w", dir, err)
	}
	return t, nil
}

func parse(files map[string][]byte) (*Tokenizer, error) {
	var spec tokenizerSpec
	if err := decodeFile(files, tokenizerFile, &spec); err != nil {
		return nil, err
	}
	// The file is checked as it stands, even if its class then replaces a part.
	if err := spec.Model.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", tokenizerFile, err)
	}
	if _, err := newPipeline(&spec); err != nil {
		return nil, fmt.Errorf("%s: %w", tokenizerFile, err)
	}
	config, err := readConfig(files, spec.Model.ByteFallback)
	if err != nil {
		return nil, err
	}
	config.rebuild(&spec)
	t, err := build(&spec, config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", tokenizerFile, err)
	}
	t.chat = newChatTemplates(files, config)
	if err := t.readEnds(files, config.named["eos_token"].Content); err != nil {
		return nil, err
	}
	t.reserve()
	delete(files, modelFile)      // the model's, not the tokenizer's
	delete(files, generationFile) // likewise
	delete(files, toolUseFile)    // read only to be refused
	t.files = files
	return t, nil
}

func build(spec *tokenizerSpec, config *config) (t *Tokenizer, err error) {
	var vocab map[string]int32
	if err := json.Unmarshal(spec.Model.Vocab, &vocab); err != nil || len(vocab) == 0 {
		return nil, errors.New("model.vocab must map tokens to ids")
	}
	t = &Tokenizer{opening: spec.PostProcessor.opening()}
	for token, id := range vocab {
		if id < 0 || id >= maxID {
			return nil, fmt.Errorf("the token %q has the impossible id %d", token, id)
		}
		text, _ := tokenBytes(token)
		if spec.Model.ByteFallback {
			text = pieceText(token)
		}
		t.setText(id, text)
	}
	if t.pipeline, err = newPipeline(spec); err != nil {
		return nil, err
	}
	if t.bpe, err = newBPE(&spec.Model, vocab); err != nil {
		return nil, err
	}
	added := config.addedTokens(spec.AddedTokens, vocab)
	for _, token := range added {
		if t.setText(token.ID, token.Content); spec.Model.ByteFallback {
			t.setText(token.ID, pieceText(token.Content))
		}
	}
	t.added = newAddedTokens(added, &t.pipeline)
	return t, nil
}

func (t *Tokenizer) setText(id int32, text string) {
	if missing := int(id) + 1 - len(t.text); missing > 0 {
		t.text = append(t.text, make([]string, missing)...)
	}
	t.text[id] = text
}

// decodeFile reads a JSON file into v, which it leaves alone if there is none.
func decodeFile(contents map[string][]byte, name string, v any) error {
	data, ok := contents[name]
	if !ok {
		return nil
	}
	data = files.Text(data)
	err := json.Unmarshal(data, v)
	if err == nil {
		return nil
	}
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return fmt.Errorf("%s is a Git LFS pointer; run `git lfs pull` in the model's folder", name)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
		return fmt.Errorf("%s: line %d: %w; it must be JSON in UTF-8, so mend it or download it again", name, line, err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s: unexpected %s at %q", name, wrong.Value, wrong.Field)
	}
	return fmt.Errorf("%s: %w", name, err)
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%s is not supported; heed reads byte-level BPE, as in Llama 3 and Qwen, and SentencePiece's BPE "+
		"with byte fallback, as in Gemma and Mistral", fmt.Sprintf(format, args...))
}
