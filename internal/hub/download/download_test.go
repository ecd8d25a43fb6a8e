package download

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const content = "0123456789abcdefghij"

// A fixture is a server that answers its nth request with the nth handler, or the last.
type fixture struct {
	client  Client
	file    File
	path    string
	notices []string

	mu     sync.Mutex
	ranges []string
}

func serve(t *testing.T, handlers ...http.HandlerFunc) *fixture {
	f := &fixture{path: filepath.Join(t.TempDir(), "file")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		handler := handlers[min(len(f.ranges), len(handlers)-1)]
		f.ranges = append(f.ranges, r.Header.Get("Range"))
		f.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	f.file = File{"file", server.URL, int64(len(content)), fmt.Sprintf("%x", sha256.Sum256([]byte(content)))}
	f.client = NewClient(func(s string) { f.notices = append(f.notices, s) })
	f.client.Backoff, f.client.Attempts = time.Millisecond, 3
	return f
}

func (f *fixture) fetch(ctx context.Context) error { return f.client.Fetch(ctx, f.file, f.path) }

func (f *fixture) requests() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.ranges)
}

func whole(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
}

func ignoresRange(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, content) }

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// breaks promises the rest of the file and sends five bytes of it.
func breaks(w http.ResponseWriter, r *http.Request) {
	full := httptest.NewRecorder()
	whole(full, r)
	for name, values := range full.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(full.Code)
	w.Write(full.Body.Bytes()[:5])
}

func stalls(w http.ResponseWriter, r *http.Request) {
	breaks(w, r)
	w.(http.Flusher).Flush()
	<-r.Context().Done()
}

func TestFetchRecovers(t *testing.T) {
	type handlers = []http.HandlerFunc
	for name, c := range map[string]struct {
		left     string // by an earlier process
		handlers handlers
		ranges   []string
	}{
		"more breaks than attempts": {"", handlers{breaks}, []string{"", "bytes=5-", "bytes=10-", "bytes=15-"}},
		"a busy server":             {"", handlers{status(503), status(429), whole}, []string{"", "", ""}},
		"an earlier start":          {content[:7], handlers{whole}, []string{"bytes=7-"}},
		"all but the rename":        {content, handlers{whole}, nil},
		"a corrupt start":           {"xxx", handlers{whole}, []string{"bytes=3-", ""}},
		"too long a start":          {content + "x", handlers{whole}, []string{""}},
		"Range ignored":             {content[:7], handlers{ignoresRange}, []string{"bytes=7-"}},
		"Range refused":             {content[:7], handlers{status(416), whole}, []string{"bytes=7-", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			f := serve(t, c.handlers...)
			os.WriteFile(f.path+".incomplete", []byte(c.left), 0o666)
			if err := f.fetch(t.Context()); err != nil {
				t.Fatal(err)
			}
			if got, _ := os.ReadFile(f.path); string(got) != content || !slices.Equal(f.requests(), c.ranges) {
				t.Errorf("got %q by ranges %q, want ranges %q", got, f.requests(), c.ranges)
			}
		})
	}
}

func TestFetchGivesUpAndLeavesNoFile(t *testing.T) {
	for name, c := range map[string]struct {
		handler  http.HandlerFunc
		requests int
		want     string
	}{
		"a refusal":   {status(404), 1, "404"},
		"always busy": {status(500), 3, "500"},
		"wrong bytes": {func(w http.ResponseWriter, _ *http.Request) { w.Write(bytes.Repeat([]byte("x"), 99)) }, 2, "checksum"},
		"the same start for ever": {func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, content[:5])
		}, 3, "5 of 20 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			f := serve(t, c.handler)
			err := f.fetch(t.Context())
			if err == nil || !strings.Contains(err.Error(), c.want) || len(f.requests()) != c.requests {
				t.Errorf("%d requests gave %v; want %d and %q", len(f.requests()), err, c.requests, c.want)
			}
			if _, err := os.Stat(f.path); err == nil {
				t.Error("the file has its final name")
			}
		})
	}
}

func TestStalledBodyIsAskedForAgain(t *testing.T) {
	f := serve(t, stalls, whole)
	f.client.Stall, f.client.Attempts = 200*time.Millisecond, 10
	if err := f.fetch(t.Context()); err != nil || !strings.Contains(strings.Join(f.notices, "\n"), "nothing received") {
		t.Errorf("error %v, notices %q", err, f.notices)
	}
}

func TestCancellingKeepsWhatArrived(t *testing.T) {
	f := serve(t, stalls)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.client.Report, f.client.Stall = 0, time.Hour
	f.client.Notify = func(progress string) {
		if strings.Contains(progress, "(25%)") {
			cancel()
		}
	}
	err := f.fetch(ctx)
	if kept, _ := os.ReadFile(f.path + ".incomplete"); !errors.Is(err, context.Canceled) || string(kept) != content[:5] {
		t.Errorf("error %v, kept %q", err, kept)
	}
}

func TestCancellingEndsAPauseAndAWaitForALock(t *testing.T) {
	f := serve(t, status(503))
	f.client.Backoff = time.Hour
	unlock, err := f.client.Lock(t.Context(), f.path+".lock", "file")
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	for name, wait := range map[string]func(context.Context) error{
		"pause": f.fetch,
		"lock": func(ctx context.Context) error {
			_, err := f.client.Lock(ctx, f.path+".lock", "file")
			return err
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		f.client.Notify = func(string) { cancel() }
		if err := wait(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDigestMayBeAGitBlobs(t *testing.T) {
	// printf 'hello\n' | git hash-object --stdin
	f := File{Size: 6, Digest: "ce013625030ba8dba906f756967f9e9ca394464a"}
	if err := f.verify(t.Context(), strings.NewReader("hello\n")); err != nil {
		t.Error(err)
	}
}

func TestThePauseIsAsLongAsTheRateLimitSays(t *testing.T) {
	for _, c := range [][3]string{
		{"RateLimit", `"resolvers";r=0;t=55`, "56s"},
		{"RateLimit", `"api";r=7;t=200, "resolvers"; r=0; t=9`, "10s"},
		{"RateLimit", `"resolvers";r=10;t=55`, "1ms"},
		{"RateLimit", `"resolvers";r=0;t=99999`, "5m1s"},
		{"Retry-After", "7", "8s"},
	} {
		f := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(c[0], c[1])
			w.WriteHeader(http.StatusTooManyRequests)
		})
		ctx, cancel := context.WithCancel(t.Context())
		var notice string
		f.client.Notify = func(text string) { notice = text; cancel() }
		if f.fetch(ctx); !strings.HasSuffix(notice, "rate limit has been reached (429); trying again in "+c[2]) {
			t.Errorf("%s: %s: %q, want a pause of %s", c[0], c[1], notice, c[2])
		}
	}
}
