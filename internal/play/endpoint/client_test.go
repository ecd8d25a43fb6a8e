package endpoint

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heed/heed/internal/hub/download"
	"github.com/heed/heed/internal/testkit/apitest"
	"github.com/heed/heed/internal/testkit/golden"
)

type (
	request  = apitest.Request
	response = apitest.Response
)

func init() { firstDelay = time.Millisecond }

// open returns a client that has 3 requests in flight, and its notices.
func open(t *testing.T, name, dir string) (*Client, *strings.Builder) {
	t.Helper()
	var notices strings.Builder
	s := NewSession(Options{Dir: dir, MaxRequests: -1, Notify: func(text string) { fmt.Fprintln(&notices, text) }})
	return golden.Must(s.Open(t.Context(), name, 3)), &notices
}

func serve(t *testing.T, answer func(request) response) (*Client, *apitest.Server, *strings.Builder) {
	server := apitest.Start(t, answer)
	c, notices := open(t, server.URL+"#m", t.TempDir())
	return c, server, notices
}

func chats(n int) (all []Chat) {
	for i := range n {
		all = append(all, Chat{Messages: []Message{{Role: "user", Content: fmt.Sprint(i)}}, Temperature: new(0.0), MaxTokens: 10})
	}
	return all
}

func echo(r request) response { return apitest.Say(r.Messages[0].Content) }

func wantIn(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("no %q in: %v", part, got)
		}
	}
}

func TestAKeyIsForOneHost(t *testing.T) {
	for name, value := range map[string]string{"OPENAI_API_KEY": "openai", "OPENAI_BASE_URL": "", "HEED_API_KEY": "serve",
		"HEED_API_KEY_A_B_EXAMPLE": "dot", "HEED_API_KEY_A__B_EXAMPLE": "dash", "HEED_API_KEY_LOCALHOST_8000": "local"} {
		t.Setenv(name, value)
	}
	check := func(wants map[string]string) {
		for name, want := range wants {
			if got, _, err := golden.Must(parseAddress(name)).key(); got != want || err != nil {
				t.Errorf("%s gets the key %q (%v), want %q", name, got, err, want)
			}
		}
	}
	check(map[string]string{
		"https://api.openai.com/v1": "openai", "https://API.openai.com:443/v1": "openai", "http://api.openai.com/v1": "",
		"https://api.openai.com.example/v1": "", "https://api.openai.com:8443/v1": "",
		"https://a.b.example": "dot", "https://a-b.example": "dash", "http://a.b.example": "",
		"http://localhost:8000/v1": "local", "http://localhost:8001/v1": "",
	})
	t.Setenv("OPENAI_BASE_URL", "http://localhost:8001/v1")
	check(map[string]string{"http://localhost:8001/v1": "openai", "https://api.openai.com/v1": ""})

	for _, name := range []string{"https://me:hunter2@a.example/v1", "https://a.example/v1?key=hunter2", "https://a.example:hunter2"} {
		if _, err := parseAddress(name); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestAKeyFollowsNoRedirectAndIsNotRepeated(t *testing.T) {
	const key = "sk-0123456789abcdef"
	elsewhere := apitest.Start(t, echo)
	server := apitest.Start(t, func(r request) response {
		return []response{{Status: 307, Header: http.Header{"Location": {elsewhere.URL + chatRoute}}},
			apitest.Refuse(401, "Incorrect key: "+r.Key), apitest.Say("Your key is " + r.Key)}[r.N-1]
	})
	t.Setenv("HEED_API_KEY_127_0_0_1_"+golden.Must(url.Parse(server.URL)).Port(), key+"\n")
	c, _ := open(t, server.URL+"/chat/completions/?api-version=1#m", t.TempDir())
	_, err := c.Complete(t.Context(), chats(1), nil)
	wantIn(t, err, "follows no redirect")
	_, err = c.Complete(t.Context(), chats(1), nil)
	wantIn(t, err, "Incorrect key: ***", "the one in HEED_API_KEY_127_0_0_1_")
	golden.Must(c.Complete(t.Context(), chats(1), nil))
	wantIn(t, string(golden.Must(os.ReadFile(golden.Must(filepath.Glob(c.Dir + "/*"))[0]))), "Your key is ***")
	if seen, _ := server.Seen(); elsewhere.Count() > 0 || seen[0].Key != key || seen[0].Path != "/v1/chat/completions?api-version=1" {
		t.Errorf("%d requests went elsewhere, and the first was %+v", elsewhere.Count(), seen[0])
	}
}

func TestRequestsAreCountedBoundedAndSentOnce(t *testing.T) {
	var three sync.WaitGroup
	three.Add(3)
	c, server, notices := serve(t, func(r request) response {
		if 2 <= r.N && r.N <= 4 { // they can end only if they are in flight together
			three.Done()
			three.Wait()
		}
		return echo(r)
	})
	c.MaxRequests = 11
	_, err := c.Complete(t.Context(), chats(12), nil)
	if wantIn(t, err, "it may take 12 requests"); server.Count() > 0 {
		t.Fatal("it sent some all the same")
	}
	c.MaxRequests = 12
	for i, reply := range golden.Must(c.Complete(t.Context(), append(chats(12), chats(12)...), nil)) {
		if reply.Text != fmt.Sprint(i%12) {
			t.Errorf("reply %d is %q", i, reply.Text)
		}
	}
	if seen, atOnce := server.Seen(); len(seen) != 12 || atOnce != 3 {
		t.Errorf("%d requests, %d at once", len(seen), atOnce)
	}
	c.Close(true)
	wantIn(t, notices, "12 requests to send", "answered 12 requests, and reported 120 tokens read")
}

func TestAnInterruptedCommandPaysForNothingTwice(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	c, server, notices := serve(t, func(r request) response {
		if r.N == 5 {
			interrupt() // with this one in flight
		}
		return echo(r)
	})
	if _, err := c.Complete(ctx, chats(20), nil); !errors.Is(err, context.Canceled) || server.Count() == 20 {
		t.Fatalf("%v after %d requests", err, server.Count())
	}
	c.Close(false)
	wantIn(t, notices, "Run the command again")
	for _, total := range []int{20, 40} { // once it has succeeded, the model is asked anew
		again, _ := open(t, server.URL+"#m", c.Dir)
		golden.Must(again.Complete(t.Context(), chats(20), nil))
		if again.Close(true); server.Count() != total {
			t.Errorf("%d requests, want %d", server.Count(), total)
		}
	}
}

func TestRetryAfterHoldsBackEveryRequest(t *testing.T) {
	const wait = 50 * time.Millisecond
	c, server, _ := serve(t, func(r request) response {
		if r.N == 1 {
			return response{Status: 429, Header: http.Header{"Retry-After": {"0.05"}}}
		}
		return echo(r)
	})
	start := time.Now()
	if golden.Must(c.Complete(t.Context(), chats(2), nil)); time.Since(start) < wait || server.Count() != 3 || c.paused.Sub(start) < wait {
		t.Errorf("%d requests in %s", server.Count(), time.Since(start))
	}
	later := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
	if got := download.RetryAfter(http.Header{"Retry-After": {later}}); got < 50*time.Minute || got > time.Hour {
		t.Errorf("a date an hour away is in %s", got)
	}
	if got := download.RetryAfter(http.Header{"Retry-After": {"1"}, "Retry-After-Ms": {"20"}}); got != 20*time.Millisecond {
		t.Errorf("20 ms are %s", got)
	}
}

func TestWhatIsTriedAgain(t *testing.T) {
	for want, c := range map[string]struct {
		response
		tries int
	}{
		"502 Bad Gateway: <html>":      {response{Status: 502, Body: "<html>"}, attempts},
		"503 Service Unavailable: out": {response{Body: `{"error": {"code": 503, "message": "out"}}`}, attempts},
		"broke off its response":       {apitest.Completion(`{"content": "go"}`, "error"), attempts},
		"insufficient_quota":           {apitest.Refuse(429, "insufficient_quota"), 1},
		"would take 24h":               {response{Status: 429, Header: http.Header{"Retry-After": {"86400"}}}, 1},
		"No key was sent":              {apitest.Refuse(401, ""), 1},
		"Check the model's name":       {response{Status: 404, Body: `{"detail": "Not Found"}`}, 1},
		"not a response of OpenAI's":   {response{Body: "<html>"}, 1},
		"no choices":                   {response{Body: `{"choices": []}`}, 1},
	} {
		client, server, _ := serve(t, func(request) response { return c.response })
		_, err := client.Complete(t.Context(), chats(5), nil)
		if wantIn(t, err, want); server.Count() != c.tries {
			t.Errorf("%s: %d tries, want %d", want, server.Count(), c.tries)
		}
	}
}

func TestAnEndpointThatHangsIsGivenUp(t *testing.T) {
	defer func(was time.Duration) { timeout = was }(timeout)
	timeout = 10 * time.Millisecond
	c, _, _ := serve(t, func(request) response { <-t.Context().Done(); return response{} })
	_, err := c.Complete(t.Context(), chats(2), nil)
	wantIn(t, err, "gave no answer in 10ms")
}

func TestAModelNeedNotBeNamedIfThereIsOne(t *testing.T) {
	server := apitest.Start(t, func(r request) response {
		return response{Body: `{"data": [{"id": "a/b:c"}` + strings.Repeat(`, {"id": "d"}`, r.N-1) + `]}`}
	})
	c, _ := open(t, server.URL, t.TempDir())
	_, err := c.Open(t.Context(), server.URL, 1)
	wantIn(t, fmt.Sprint(c, err), "/v1#a/b:c", `["a/b:c" "d"]; name one`)
}

func TestEmbeddingsAreMatchedByIndexAndScaled(t *testing.T) {
	c, _, _ := serve(t, func(request) response {
		return response{Body: `{"data": [{"index": 1, "embedding": [0, 2]}, {"index": 0, "embedding": [-4, 0]}]}`}
	})
	wantIn(t, golden.Must(c.Embed(t.Context(), []string{"b", "a", "b"})), "map[a:[-1 0] b:[0 1]]")
	_, err := c.Embed(t.Context(), []string{"a", "b", "c"})
	wantIn(t, err, "did not give an embedding for each of 3")
}
