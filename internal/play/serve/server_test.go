package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play/agent"
	"github.com/heed/heed/internal/testkit/golden"
)

// parrot is a model that says what the user last said, with each ‹ as <. It says "ok" to a tool,
// never ends a reply to "forever", and fails halfway through "breakdown".
type parrot struct {
	tok *tokenizer.Tokenizer

	mu       sync.Mutex
	prompt   string         // the latest
	widest   int            // pass
	guidance model.Guidance // the latest
}

func (p *parrot) Sample(_ context.Context, requests []model.Request, _ model.Sampling) (responses []model.Response, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.widest = max(p.widest, len(requests))
	for _, r := range requests {
		text := p.tok.Decode(r.Prompt)
		p.guidance = r.Guidance
		const user, assistant = "<|im_start|>user\n", "<|im_end|>\n<|im_start|>assistant\n"
		heard, said, whole := strings.Cut(text[strings.LastIndex(text, user)+len(user):], assistant)
		rest := strings.TrimPrefix(strings.ReplaceAll(heard, "‹", "<"), said)
		switch p.prompt = strings.TrimSuffix(text, said); {
		case heard == "breakdown" && said != "":
			return nil, errors.New("the weights are broken")
		case heard == "forever" || !whole:
			rest = "."
		case strings.HasPrefix(heard, "<tool_response>"):
			rest = strings.TrimPrefix("ok", said)
		}
		next := rest[:min(len(rest), 1)] // a byte at a time, which splits every mark and character
		if rest == "" {
			next = "<|im_end|>"
		}
		ids, _ := p.tok.Encode(next)
		responses = append(responses, model.Response{IDs: ids})
	}
	return responses, nil
}

// site is a server on a port of its own.
type site struct {
	*parrot
	t        *testing.T
	url, key string
	stop     func()
}

func start(t *testing.T, s Server, batch, contextLength int, contrasts ...string) *site {
	tok := golden.Must(tokenizer.Load(golden.Model("qwen2")))
	s.Engine = New(Options{Renderer: render.New(tok, render.Options{}), Context: contextLength, Batch: batch,
		Guide: agent.Guide{Given: contrasts}})
	s.Name, s.Notify = "org/parrot", func(string) {}
	listener, p := golden.Must(net.Listen("tcp", "127.0.0.1:0")), &parrot{tok: tok}
	t.Cleanup(s.Engine.Start(p))
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { s.Serve(ctx, listener) })
	t.Cleanup(serving.Wait)
	return &site{p, t, "http://" + listener.Addr().String() + "/v1", s.Key, stop}
}

func (s *site) post(body string, change ...func(*http.Request)) *http.Response {
	r := golden.Must(http.NewRequest("POST", s.url+"/chat/completions", strings.NewReader(body)))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Authorization", "Bearer "+s.key)
	for _, f := range change {
		f(r)
	}
	response := golden.Must(http.DefaultClient.Do(r))
	s.t.Cleanup(func() { response.Body.Close() })
	return response
}

// ask posts a request, and sums up the response, whole or streamed, as text|calls|reason|tokens or as a status and an error's code.
func (s *site) ask(body string, change ...func(*http.Request)) string {
	response := s.post(body, change...)
	return summary(response.StatusCode, response.Body)
}

func summary(status int, body io.Reader) string {
	var text, calls, reason, tokens string
	for line := range strings.Lines(string(golden.Must(io.ReadAll(body)))) {
		var r struct {
			Choices []struct {
				Message, Delta Message
				Reason         string `json:"finish_reason"`
			}
			Usage map[string]any
			Error *struct{ Code, Param string }
		}
		if json.Unmarshal([]byte(strings.TrimPrefix(line, "data: ")), &r) != nil {
			continue
		} else if r.Error != nil {
			return strings.TrimSpace(fmt.Sprint(status, " ", r.Error.Code, " ", r.Error.Param))
		}
		for _, c := range r.Choices {
			for _, m := range []Message{c.Message, c.Delta} {
				piece, _ := m.Content.(string)
				text += piece
				for _, call := range m.ToolCalls {
					calls += call.Function.Name + call.Function.Arguments
				}
			}
			reason += c.Reason
		}
		tokens = fmt.Sprint(r.Usage["completion_tokens"])
	}
	return strings.Join([]string{text, calls, reason, tokens}, "|")
}

func saying(text, more string) string {
	return fmt.Sprintf(`{"messages": [{"role": "user", "content": %s}]%s}`, golden.Must(json.Marshal(text)), more)
}

const (
	withTools = `, "tools": [{"type": "function", "function": {"name": "find"}}]`
	findEgg   = `‹tool_call>{"name": "find", "arguments": {"what": "egg"}}‹/tool_call>`
)

func TestAStreamSaysWhatAWholeReplyDoes(t *testing.T) {
	s, written := start(t, Server{Queue: 1}, 1, 2000), strings.ReplaceAll(findEgg, "‹", "<")
	for _, c := range []struct{ say, more, want string }{
		{"é 日本", "", "é 日本||stop|10"},
		{"abcdef", `, "max_tokens": 4`, "abcd||length|4"},
		{"a EN b END c", `, "stop": ["c", "END"]`, "a EN b ||stop|10"},
		{"a EN", `, "stop": "END"`, "a EN||stop|5"},
		{" On it. " + findEgg + findEgg, withTools, `On it.|find{"what":"egg"}find{"what":"egg"}|tool_calls|147`},
		{findEgg + findEgg, withTools + `, "parallel_tool_calls": false`, `|find{"what":"egg"}|tool_calls|139`},
		{findEgg[:20], withTools, written[:18] + "||stop|19"},
		{findEgg + "and", withTools + `, "max_tokens": 70`, written + "a||length|70"},
		{findEgg, withTools + `, "tool_choice": "none"`, written + "||stop|70"},
		{"a", `, "n": 1.0, "user": "me", "logprobs": false, "audio": null, "response_format": {"type":"text"}`, "a||stop|2"},
	} {
		for _, stream := range []string{"", `, "stream": true, "stream_options": {"include_usage": true}`} {
			if got := s.ask(saying(c.say, c.more+stream)); got != c.want {
				t.Errorf("%s%s%s:\n got %s\nwant %s", c.say, c.more, stream, got, c.want)
			}
		}
	}
}

func TestCallsComeBackToThePromptAsTrainingWritesThem(t *testing.T) {
	s := start(t, Server{}, 1, 2000)
	got := s.ask(`{"messages": [{"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
		{"role": "user", "content": "Go"},
		{"role": "assistant", "content": null, "tool_calls": [{"id": "1", "type": "function",
			"function": {"name": "find", "arguments": "{\"what\":\"egg\"}"}}]},
		{"role": "tool", "tool_call_id": "1", "content": "here"}]` + withTools + `}`)
	for _, want := range []string{"system\nBe brief.\n<tools>", `{"name": "find", "arguments": {"what": "egg"}}`, "<tool_response>\nhere"} {
		if got != "ok||stop|3" || !strings.Contains(s.prompt, want) {
			t.Errorf("got %s, after a prompt that should hold %q:\n%s", got, want, s.prompt)
		}
	}
}

func TestARequestCanAskForGuidanceAgainstItsLatestTask(t *testing.T) {
	s := start(t, Server{}, 1, 2000)
	const chat = `{"messages": [{"role": "user", "content": "Find an egg."}, {"role": "assistant", "content": "It is here."},
		{"role": "user", "content": "Now heat it."}]` + withTools
	if got := s.ask(chat + `, "guidance": "auto"}`); !strings.HasPrefix(got, "400") {
		t.Errorf("a model that keeps no training tasks answered %s", got)
	}
	s = start(t, Server{}, 1, 2000, "")
	if s.ask(chat + `, "guidance": "auto"}`); s.guidance.Strength != 4 || s.guidance.Margin != 1 {
		t.Errorf("auto gives %+v", s.guidance)
	}
	s.ask(chat + `, "guidance": 2}`)
	if s.guidance.Strength != 2 || s.guidance.Margin != 0 || len(s.guidance.Contrasts) != 1 {
		t.Fatalf("got %+v", s.guidance)
	}
	contrast := s.tok.Decode(s.guidance.Contrasts[0].Prompt)
	if !strings.Contains(contrast, "Find an egg.") || !strings.Contains(contrast, "user\n<|im_end|>\n<|im_start|>assistant\nNow heat it.") {
		t.Errorf("the contrast should lack only the latest task, and end with the reply:\n%s", contrast)
	}
	if s.ask(chat + "}"); len(s.guidance.Contrasts) > 0 {
		t.Error("the next request was guided too")
	}
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	s := start(t, Server{Queue: 1}, 1, 100)
	for body, want := range map[string]string{
		`{"messages": [`:                         "400 invalid_json",
		`null`:                                   "400 invalid_value messages",
		saying("a", `, "model": "gpt-4o"`):       "404 model_not_found model",
		saying("a", `, "n": 2`):                  "400 unsupported_value n",
		saying("a", `, "min_p": 0.1`):            "400 unsupported_parameter min_p",
		saying("a", `, "temperature": -1`):       "400 invalid_value temperature",
		saying("a", `, "max_tokens": 0`):         "400 invalid_value max_tokens",
		saying("a", `, "stop": [""]`):            "400 invalid_value stop",
		saying("a", `, "tool_choice": {"a": 1}`): "400 invalid_value tool_choice",
		saying(strings.Repeat("?", 100), ""):     "400 context_length_exceeded messages",
		saying(strings.Repeat("?", maxBody), ""): "413 request_too_large",
		saying("breakdown", ""):                  "500 reply_failed",
		saying("breakdown", `, "stream": true`):  "200 reply_failed",

		saying("a", `, "response_format": {"type": "json_object"}`): "400 unsupported_value response_format",

		saying("a", `, "tools": [{"type": "function", "function": {"name": "f", "strict": true}}]`): "400 invalid_value tools",
		`{"messages": [{"role": "assistant", "content": "a"}]}`:                                     "400 invalid_value messages",
		`{"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]}`:     "400 invalid_value messages",
	} {
		if got := s.ask(body); got != want {
			t.Errorf("%.100s: got %s, want %s", body, got, want)
		}
	}
	if got := s.ask(saying("a", "")); got != "a||stop|2" {
		t.Errorf("after those, a good request gets %s", got)
	}
}

func TestOnlyTheKeysHolderOrALocalProgramIsServed(t *testing.T) {
	open, locked := start(t, Server{Queue: 1}, 1, 100), start(t, Server{Key: "sesame"}, 1, 100)
	renamed := func(r *http.Request) { r.Host = "pages.example" } // only the header: the connection is still to the test's server
	for i, c := range []struct {
		*site
		change func(*http.Request)
		want   string
	}{
		{open, renamed, "403 host_not_allowed"},
		{open, func(r *http.Request) { r.Header.Set("Content-Type", "text/plain") }, "415 invalid_content_type"},
		{locked, func(r *http.Request) { r.Header.Set("Authorization", "Bearer sesam") }, "401 invalid_api_key"},
		{locked, func(r *http.Request) { r.Header.Del("Authorization") }, "401 invalid_api_key"},
		{locked, renamed, "a||stop|2"},
	} {
		if got := c.ask(saying("a", ""), c.change); got != c.want {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
}

func TestRequestsShareABatchAndOneWhoLeavesFreesItsPlace(t *testing.T) {
	s, endless := start(t, Server{}, 2, 1<<20), saying("forever", `, "stream": true`)
	first, second := s.post(endless), s.post(endless)
	const full = "429 queue_full"
	got := s.ask(saying("a", ""))
	if got != full {
		t.Fatalf("a third request gets %s", got)
	}
	for first.Body.Close(); got == full; { // until the server has noticed
		got = s.ask(saying("a", ""))
	}
	s.mu.Lock()
	if got != "a||stop|2" || s.widest != 2 {
		t.Errorf("got %s, with up to %d replies in a pass", got, s.widest)
	}
	s.mu.Unlock()
	if s.stop(); summary(0, second.Body) != "0 shutting_down" {
		t.Error("a stream was not told that the server is shutting down")
	}
}

func TestThoseWhoWaitAreAllAnswered(t *testing.T) {
	s := start(t, Server{Queue: 6}, 2, 100)
	var clients sync.WaitGroup
	for i := range 8 {
		clients.Go(func() {
			if got := s.ask(saying(fmt.Sprint("client ", i), "")); got != fmt.Sprintf("client %d||stop|9", i) {
				t.Errorf("client %d got %s", i, got)
			}
		})
	}
	if clients.Wait(); s.widest > 2 {
		t.Errorf("%d replies were written at once", s.widest)
	}
}
