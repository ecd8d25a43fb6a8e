package hub

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heed/heed/internal/hub/download"
)

// redirector stands for a mirror that sends every request on to another server. It returns its address.
func redirector(t *testing.T, to string, check func(*http.Request)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		check(r)
		http.Redirect(w, r, to+r.URL.RequestURI(), http.StatusPermanentRedirect)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAMirrorMayRedirectToTheHubWhichAloneGetsTheToken(t *testing.T) {
	h := newHub(t)
	commit := h.push("main", nil)
	stranger := redirector(t, h.server.URL, func(r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token reached a host between the mirror and the hub")
		}
	})
	t.Setenv("HF_ENDPOINT", redirector(t, stranger, func(*http.Request) {}))
	if r := h.mustResolve(Options{}); r.commit != commit || r.files()[weightsFile] != "weights" || r.files()[configFile] != "config" {
		t.Errorf("got %v at %s", r.files(), r.commit)
	}
}

func TestNoTokenIsSentAgainstTheUsersWish(t *testing.T) {
	h := newHub(t)
	t.Setenv(noTokenEnv, "1")
	h.answer(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token was sent")
		}
		w.WriteHeader(http.StatusUnauthorized)
	})
	wantError(t, h.resolve(Options{}).err, true, "unset "+noTokenEnv)
}

func TestAnExpiredLoginIsNamedAndKeepsNoPublicModelAway(t *testing.T) {
	h := newHub(t)
	h.push("main", nil)
	t.Setenv("HF_TOKEN", "hf_revoked")
	wantError(t, h.resolve(Options{}).err, false, "the token in HF_TOKEN has expired or been revoked")
	h.public = true
	if r := h.mustResolve(Options{}); strings.Count(r.notices, "has expired") != 1 || r.files()[weightsFile] != "weights" {
		t.Errorf("got %v, with the notices %q", r.files(), r.notices)
	}

	// A mirror gives no reason, but the login's own record does.
	h = newHub(t)
	h.answer(refuse(http.StatusUnauthorized, ""))
	t.Setenv("HF_TOKEN", "")
	t.Setenv("HUGGING_FACE_HUB_TOKEN", "")
	os.WriteFile(filepath.Join(os.Getenv("HF_HOME"), "token"), []byte(testToken), 0o600)
	for end, want := range map[string]string{"1000": "hf auth login", "99999999999": "check the spelling"} {
		stored := "[other]\nhf_token = hf_other\nexpires_at = 1\n\n[mine]\nhf_token = " + testToken + "\nexpires_at = " + end + "\n"
		os.WriteFile(filepath.Join(os.Getenv("HF_HOME"), "stored_tokens"), []byte(stored), 0o600)
		wantError(t, h.resolve(Options{}).err, end != "1000", want)
	}
}

func TestARateLimitIsNotBlamedOnTheNetwork(t *testing.T) {
	h := newHub(t)
	h.answer(refuse(http.StatusTooManyRequests, ""))
	if err := h.resolve(Options{}).err; err == nil || !strings.Contains(err.Error(), "rate limit") ||
		strings.Contains(err.Error(), "network") {
		t.Errorf("got %v", err)
	}
}

func TestTimeoutsComeFromTheEnvironment(t *testing.T) {
	newHub(t)
	t.Setenv("HF_HUB_ETAG_TIMEOUT", "70")
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "90")
	r, err := newRepo(models, model, Options{}, newClient(Options{}))
	if err != nil {
		t.Fatal(err)
	}
	for _, cached := range []bool{false, true} {
		r.askFirst(cached, shortWait, func(c download.Client) error {
			if c.Timeout != 70*time.Second || c.Stall != 90*time.Second {
				t.Errorf("cached %t: waits %v for an answer and %v in a transfer", cached, c.Timeout, c.Stall)
			}
			return nil
		})
	}
}
