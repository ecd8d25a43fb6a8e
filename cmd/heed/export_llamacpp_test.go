//go:build integration

package main

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/xla/xlatest"
	"github.com/heed/heed/internal/hub"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/testkit/golden"
)

// awkward has what the pre-tokenizers disagree on, and every model's added tokens.
// It opens as Mistral's prompts do, since llama.cpp can't put a space before a text's start alone.
const awkward = "<s>Your task is to:  1234567 mugs   89\n\n  7 It's I'LL don't(go)\r\n\tcafé 日本語 🙂 x² .\n" +
	"<|im_start|><tool_call> a</tool_call>\n<think><|eot_id|> <|im_end|>  <end_of_turn>go<escape> a\n\n[INST] go[/INST]to</s> "

type object = map[string]any

// A llamaServer is llama.cpp's server, with a model that heed exported.
type llamaServer struct {
	t   *testing.T
	url string
}

// exportAndServe takes the arguments of heed export. The server stops when the test ends.
func exportAndServe(t *testing.T, args ...string) llamaServer {
	path := filepath.Join(t.TempDir(), "model.gguf")
	call(t, 0, append([]string{"export", "-o", path}, args...)...)
	free := golden.Must(net.Listen("tcp", "127.0.0.1:0"))
	host, port, _ := net.SplitHostPort(free.Addr().String())
	free.Close()
	cmd := exec.CommandContext(t.Context(), os.Getenv("HEED_LLAMA_SERVER"), "-m", path, "--host", host, "--port", port,
		"--threads", "1", "--parallel", "1", "--ctx-size", "512", "--fit", "off", "--no-warmup", "--offline",
		"--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32")
	var log bytes.Buffer
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		t.Fatalf("starting $HEED_LLAMA_SERVER: %v", err)
	}
	var exit error
	ended := make(chan struct{})
	go func() { exit = cmd.Wait(); close(ended) }()
	t.Cleanup(func() { <-ended })
	s := llamaServer{t, "http://" + free.Addr().String()}
	for {
		select {
		case <-ended:
			t.Fatalf("llama-server: %v\n%s", exit, &log)
		case <-time.After(20 * time.Millisecond):
		}
		if r, err := http.Get(s.url + "/health"); err == nil && r.Body.Close() == nil && r.StatusCode == http.StatusOK {
			return s
		}
	}
}

func (s llamaServer) post(path string, request object, reply any) {
	s.t.Helper()
	r := golden.Must(http.Post(s.url+path, "application/json", bytes.NewReader(golden.Must(json.Marshal(request)))))
	defer r.Body.Close()
	if body := golden.Must(io.ReadAll(r.Body)); r.StatusCode != http.StatusOK || json.Unmarshal(body, reply) != nil {
		s.t.Fatalf("%s: %s: %s", path, r.Status, body)
	}
}

func (s llamaServer) checkTokens(tok *tokenizer.Tokenizer, text string) {
	s.t.Helper()
	var got struct{ Tokens []int32 }
	s.post("/tokenize", object{"content": text}, &got)
	if want, _ := tok.Encode(text); !slices.Equal(got.Tokens, want) {
		s.t.Errorf("llama.cpp's tokens are\n%v, and heed's\n%v", got.Tokens, want)
	}
}

// checkPrompt compares the prompts for a chat with tools, as the server makes them with any BOS that it adds.
func (s llamaServer) checkPrompt(tok *tokenizer.Tokenizer, kwargs object) []int32 {
	s.t.Helper()
	tools := json.RawMessage(`[{"type": "function", "function": {"name": "find", "description": "Looks.", "parameters": {"type": "object",
		"properties": {"what": {"type": "string", "description": "A thing."}, "in": {"enum": ["a", 1], "default": 1},
		"ids": {"type": "array", "items": {"type": "integer"}}}, "required": ["what"]}}}]`)
	calls := json.RawMessage(`[{"id": "call00001", "type": "function", "function": {"name": "find", "arguments": {"what": "é"}}}]`)
	logged := json.RawMessage(bytes.ReplaceAll(calls, []byte("call00001"), []byte("a_longer_id"))) // as llama-server makes them
	var applied struct{ Prompt string }
	s.post("/apply-template", object{"tools": tools, "messages": []object{{"role": "system", "content": "Help."},
		{"role": "user", "content": "hi"}, {"role": "assistant", "tool_calls": logged},
		{"role": "tool", "content": "1", "tool_call_id": "a_longer_id"}}}, &applied)
	var got struct{ Tokens []int32 }
	s.post("/tokenize", object{"content": applied.Prompt, "add_special": true}, &got)
	text := golden.Must(tok.Render(tokenizer.Chat{Tools: tools, Kwargs: kwargs, AddGenerationPrompt: true, Messages: []data.Message{
		{Role: "system", Content: "Help."}, {Role: "user", Content: "hi"},
		{Role: "assistant", Extra: golden.Must(json.Marshal(object{"tool_calls": calls}))},
		{Role: "tool", Content: "1", Extra: []byte(`{"name": "find", "tool_call_id": "call00001"}`)}}}))
	want, _ := tok.Encode(text)
	if !slices.Equal(got.Tokens, want) {
		s.t.Errorf("llama.cpp's prompt is\n%s\nand heed's\n%s", tok.Decode(got.Tokens), text)
	}
	return want
}

// greedy returns the tokens that follow a prompt, an end token included, and their log-probabilities among all tokens.
func (s llamaServer) greedy(prompt []int32, most int, banned ...int32) (ids []int32, logProbs []float64) {
	s.t.Helper()
	biases := [][]any{}
	for _, id := range banned {
		biases = append(biases, []any{id, false})
	}
	var got struct {
		Tokens []int32
		Probs  []struct{ LogProb float64 } `json:"completion_probabilities"`
	}
	// It is the file that asks for a temperature of 0.
	s.post("/completion", object{"prompt": prompt, "n_predict": most, "logit_bias": biases, "return_tokens": true, "n_probs": 1}, &got)
	for _, token := range got.Probs {
		logProbs = append(logProbs, token.LogProb)
	}
	return got.Tokens, logProbs
}

// checkGreedy holds each token that llama.cpp writes to heed's likeliest, and its log-probability to heed's.
// A random model writes bytes that are not UTF-8, which the server fails on, so it may write only whole characters.
func (s llamaServer) checkGreedy(m *model.Model, tok *tokenizer.Tokenizer, prompt []int32, tolerance float64, sameText bool) {
	s.t.Helper()
	var allowed, banned []int32
	for id := range int32(1024) {
		if text := tok.Decode([]int32{id}); text != "" && utf8.ValidString(text) && !tok.IsSpecial(id) {
			allowed = append(allowed, id)
		} else {
			banned = append(banned, id)
		}
	}
	const length = 8
	ids, logProbs := s.greedy(prompt, length, banned...)
	if len(ids) != length || len(logProbs) != length {
		s.t.Fatalf("llama.cpp wrote %v, with log-probabilities %v", ids, logProbs)
	}
	gap := 0.0
	for i, id := range ids {
		var sequences []*data.Sequence
		for _, next := range allowed {
			all := slices.Concat(prompt, ids[:i], []int32{next})
			last := data.Span{Start: len(all) - 1, End: len(all)}
			sequences = append(sequences, &data.Sequence{IDs: all, Steps: []data.Step{{Trained: last}}})
		}
		want := golden.Must(m.Forward(s.t.Context(), data.Pack(sequences), model.Want{})).LogProbs
		chosen := want[slices.Index(allowed, id)]
		if gap = max(gap, math.Abs(logProbs[i]-float64(chosen))); sameText && chosen != slices.Max(want) {
			s.t.Errorf("heed gives token %d of %v a log-probability of %g, and another %g", i, ids, chosen, slices.Max(want))
		}
	}
	if s.t.Logf("largest difference in a log-probability %.1e", gap); !(gap < tolerance) {
		s.t.Errorf("a log-probability differs by %g", gap)
	}
}

func TestLlamaCppRunsTheTinyModelsAsHeedDoes(t *testing.T) {
	t.Chdir(golden.Path())
	kwargs := object{"enable_thinking": false}
	windowless := filepath.Join(t.TempDir(), "mistral") // as the later ones are; a window would cut the file's context short
	copyWith(t, golden.Model("mistral"), windowless, "config.json", `"sliding_window":35`, `"sliding_window":null`)
	for name, dtypes := range map[string][]string{golden.Adapter("llama"): {"f16", "bf16", "q8_0"}, golden.Model("llama3"): {"f16", "f32"},
		golden.Adapter("qwen2"): {"f16"}, golden.Model("qwen3"): {"f16"},
		golden.Adapter("gemma3"): {"f32"}, windowless: {"f16"}, golden.Model("smollm3"): {"f16"}} {
		folder := golden.Must(job.Finder{Notify: func(string) {}}.Find(t.Context(), name, "main", true))
		_, tok, err := folder.Text(tokenizer.WithTools, "")
		golden.Must(0, err)
		m := golden.Must(golden.Must(folder.Open(t.Context())).Load(t.Context(), xlatest.Device(t), model.Options{}))
		for _, dtype := range dtypes {
			t.Run(filepath.Base(name)+" "+dtype, func(t *testing.T) {
				s := exportAndServe(t, name, "--dtype", dtype, "chat_template=with_tools", "chat_template_kwargs.enable_thinking=false")
				s.checkTokens(tok, awkward)
				tolerance := map[string]float64{"f32": 1e-3, "f16": 0.02, "bf16": 0.1, "q8_0": 0.25}[dtype]
				s.checkGreedy(m, tok, s.checkPrompt(tok, kwargs), tolerance, dtype == "f16" || dtype == "f32")
			})
		}
		m.Weights.Free()
	}
}

func TestLlamaCppHasTrainingsVariablesAndEndTokens(t *testing.T) {
	inNewFolder(t)
	writeText(t, "odd.jinja", `{{ date_string }}|{{ bos_token }}|{{ pad_token }}|{{ eos_token }}|`+oddTemplate)
	copyWith(t, golden.Model("qwen2"), "ends", "generation_config.json", `"eos_token_id": 386`, `"eos_token_id": [386, 385, 388, 9999]`)
	s := exportAndServe(t, "ends", "chat_template_path=odd.jinja", "chat_template_kwargs.persona=É")
	var got struct{ Prompt string }
	s.post("/apply-template", object{"messages": []object{{"role": "user", "content": "hi"}}}, &got)
	if want := "||<|endoftext|>|<|im_end|>|É undated\n<|im_start|>user\nhi<|endoftext|><|im_start|>assistant\n"; got.Prompt != want {
		t.Errorf("got %q, want %q", got.Prompt, want)
	}
	for id, want := range map[int32]string{384: "eos", 385: "eos", 386: "eos", 387: "limit", 388: "eos"} {
		var got struct {
			Stop string `json:"stop_type"`
		}
		if s.post("/completion", object{"prompt": "a", "n_predict": 2, "logit_bias": [][]int32{{id, 100}}}, &got); got.Stop != want {
			t.Errorf("writing token %d, llama.cpp stops for %q, want %q", id, got.Stop, want)
		}
	}
}

// The responses are transformers', which another test holds heed to.
func TestLlamaCppRunsSmolLM2AsHeedDoes(t *testing.T) {
	var g struct {
		MaxTokens     int `json:"max_tokens"`
		Conversations [][]struct{ Prompt, Response []int32 }
	}
	golden.Must(0, json.Unmarshal(golden.Must(os.ReadFile(golden.Path("testdata", "golden", "smollm2-greedy.json"))), &g))
	dir, _, err := hub.Resolve(t.Context(), "HuggingFaceTB/SmolLM2-135M-Instruct", hub.Options{})
	golden.Must(0, err)
	tok := golden.Must(golden.Must(tokenizer.Load(dir)).With(tokenizer.WithTools, ""))
	s := exportAndServe(t, dir, "chat_template=with_tools")
	s.checkTokens(tok, awkward)
	s.checkTokens(tok, string(golden.Must(os.ReadFile(golden.Path("README.md")))))
	s.checkPrompt(tok, nil)
	for _, turn := range g.Conversations[0] {
		if got, _ := s.greedy(turn.Prompt, g.MaxTokens); !slices.Equal(got, turn.Response) {
			t.Errorf("llama.cpp wrote %q, and heed %q", tok.Decode(got), tok.Decode(turn.Response))
		}
	}
}

func TestLlamaServerGivesTheFiguresOfItsWeights(t *testing.T) {
	wantSameFigures(t, func(model string) string { return exportAndServe(t, model, "--dtype", "f32").url + "/v1" })
}
