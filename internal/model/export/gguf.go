package export

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
)

// ggufTypes gives, for each dtype, the encoding of the matrices and llama.cpp's number for such a file.
var ggufTypes = map[string]struct {
	matrices encoding
	fileType uint32
}{"float32": {f32, 0}, "float16": {f16, 1}, "q8_0": {q8_0, 7}, "bfloat16": {bf16, 32}}

// IsGGUF reports whether path names a GGUF file, and not a folder.
func IsGGUF(path string) bool { return strings.EqualFold(filepath.Ext(path), ".gguf") }

// Beside is the path of a file that goes with a GGUF file. It has that file's name, so that exports can share a folder.
func Beside(path, name string) string {
	return strings.TrimSuffix(path, filepath.Ext(path)) + "." + name
}

// CheckGGUF says whether the names of a GGUF file, of its Modelfile and of these others beside it are free.
func CheckGGUF(path string, beside ...string) error {
	if name := filepath.Base(path); strconv.Quote(name) != `"`+name+`"` {
		return fmt.Errorf("a Modelfile can't name %q; choose a name without quotes, backslashes or control characters", name)
	}
	paths := []string{path, Beside(path, Modelfile)}
	for _, name := range beside {
		paths = append(paths, Beside(path, name))
	}
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists, and an export overwrites nothing; name another file with -o", path)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; name another file with -o", err)
		}
	}
	return nil
}

// A GGUF is a model that is ready to be written for llama.cpp and Ollama.
type GGUF struct {
	Beside  map[string][]byte // the Modelfile, if there can be one, and the options' extra files
	Notices []string          // what llama.cpp or Ollama will not be able to do, if anything

	path    string
	keys    []key
	tensors []tensor
}

// PlanGGUF refuses a model that llama.cpp would not run as heed does. The weights are read only when they are written.
func PlanGGUF(ctx context.Context, source *model.Source, tok *tokenizer.Tokenizer, path string, o Options) (*GGUF, error) {
	dtype, ok := ggufTypes[o.DType]
	if !ok {
		return nil, fmt.Errorf("a GGUF file has no dtype %q", o.DType)
	}
	if err := CheckGGUF(path, slices.Collect(maps.Keys(o.Extra))...); err != nil {
		return nil, err
	}
	decoder, err := newDecoder(source)
	if err != nil {
		return nil, err
	}
	p, err := newPrompting(tok, o.TemplateKwargs)
	if err != nil {
		return nil, err
	}
	tokenizerKeys, err := p.tokenizerKeys(source.Config.Vocabulary)
	if err != nil {
		return nil, err
	}
	// There is no general.name: llama.cpp changes how it tokenises if that has certain words in it.
	general := []key{
		{"general.architecture", decoder.architecture}, {"general.type", "model"},
		{"general.file_type", dtype.fileType}, {"general.quantization_version", uint32(2)},
		{"general.sampling.temp", p.Temperature}, {"general.sampling.top_k", p.TopK}, {"general.sampling.top_p", p.TopP},
		{"general.sampling.min_p", p.MinP}, {"general.sampling.penalty_repeat", p.RepetitionPenalty},
	}
	g := &GGUF{Beside: map[string][]byte{}, path: path, keys: slices.Concat(general, decoder.keys(), tokenizerKeys),
		tensors: decoder.tensors(ctx, dtype.matrices)}
	if decoder.context < source.Config.ContextLength {
		g.Notices = append(g.Notices, fmt.Sprintf("llama.cpp has no sliding window for this family, "+
			"so the file's context is the window's %d tokens", decoder.context))
	}
	if p.calls.Gemma {
		g.Notices = append(g.Notices, "llama-server may fail to parse FunctionGemma's calls. "+
			"With --skip-chat-parsing it returns them as text; heed serve returns them as tool_calls")
	}
	maps.Copy(g.Beside, o.Extra)
	template, err := p.ollamaTemplate(true)
	if err != nil {
		if template, err = p.ollamaTemplate(false); err != nil {
			g.Notices = append(g.Notices, "There is no Modelfile, because heed can't translate this chat template for Ollama: "+err.Error())
			return g, nil
		}
		g.Notices = append(g.Notices, "Ollama will refuse requests with tools, because heed can't translate how this chat template "+
			"writes them. llama-server runs the template itself")
	}
	g.Beside[Modelfile] = p.modelfile(filepath.Base(path), template, decoder.context)
	return g, nil
}

// Write makes the file, which appears whole or not at all, and then those beside it.
func (g *GGUF) Write() error {
	if err := os.MkdirAll(filepath.Dir(g.path), 0o777); err != nil {
		return fmt.Errorf("%w; name another file with -o", err)
	}
	if err := files.CreateWith(g.path, func(w io.Writer) error { return writeGGUF(w, g.keys, g.tensors) }); err != nil {
		return err
	}
	for name, text := range g.Beside {
		if err := files.Create(Beside(g.path, name), text); err != nil {
			return err
		}
	}
	return nil
}

// prompting is how a model is prompted, sampled and stopped.
type prompting struct {
	tokenizer.Description
	sampling
	tok    *tokenizer.Tokenizer
	kwargs map[string]any
	stop   []int32 // the token that ends a turn is first
	calls  render.CallFormat
	bos    string // the token that a server is to put before a prompt, if any
}

// sampling is what generation_config.json says of it.
type sampling struct {
	DoSample          bool    `json:"do_sample"`
	Temperature       float32 `json:"temperature"`
	TopK              int32   `json:"top_k"`
	TopP              float32 `json:"top_p"`
	MinP              float32 `json:"min_p"`
	RepetitionPenalty float32 `json:"repetition_penalty"`
}

func newPrompting(tok *tokenizer.Tokenizer, kwargs map[string]any) (*prompting, error) {
	p := &prompting{Description: tok.Describe(), tok: tok, kwargs: kwargs, stop: tok.Ends(),
		sampling: sampling{Temperature: 1, TopK: 50, TopP: 1, RepetitionPenalty: 1}} // transformers' defaults
	name, text := tok.GenerationConfig(nil)
	if err := json.Unmarshal(text, &p.sampling); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if !p.DoSample {
		p.Temperature = 0
	}
	opening := tok.Decode(p.Opening)
	if p.Template != "" {
		prompt, err := p.render(nil, true, data.Message{Role: "user", Content: "?"})
		if err != nil {
			return nil, err
		}
		if !strings.HasPrefix(prompt, opening) { // training had only what the template writes
			opening = ""
		}
		r := render.New(tok, render.Options{TemplateKwargs: kwargs})
		p.stop, p.calls = r.Stop(), r.CallFormat()
	}
	if opening == p.Named["bos_token"] {
		p.bos = opening
	}
	p.stop = slices.DeleteFunc(p.stop, func(id int32) bool { return tok.Decode([]int32{id}) == "" }) // an id with no token
	return p, nil
}

func (p *prompting) render(tools json.RawMessage, prompt bool, messages ...data.Message) (string, error) {
	return p.tok.Render(tokenizer.Chat{Messages: messages, Tools: tools, Kwargs: p.kwargs, AddGenerationPrompt: prompt})
}
