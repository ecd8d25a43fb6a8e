package track

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/testkit/golden"
)

// trainer stands for one process's part of a run.
type trainer struct {
	*Trackers
	t       *testing.T
	run     *run.Run
	notices []string
}

// begin starts the run in dir, or resumes it from the given step.
func begin(t *testing.T, dir string, step int, overrides ...string) *trainer {
	job := golden.Must(configs.Load("quickstart", append([]string{"output_dir=" + dir}, overrides...)))
	tr := &trainer{t: t}
	if run.IsRun(dir) {
		tr.run = golden.Must(run.Open(dir))
		tr.check(errors.Join(tr.run.Unlog(step+1), tr.run.SetConfig(golden.Must(job.YAML()))))
	} else {
		tr.run = golden.Must(run.Create(dir, golden.Must(job.YAML())))
	}
	tr.Trackers = golden.Must(New(Options{job.ReportTo, dir, job.RunName}, func(text string) { tr.notices = append(tr.notices, text) }))
	tr.Start(tr.run.Logged())
	return tr
}

func (tr *trainer) check(err error) {
	tr.t.Helper()
	if err != nil {
		tr.t.Fatal(err)
	}
}

// log writes the steps, each with a loss of base + step/8.
func (tr *trainer) log(first, last int, base float64) *trainer {
	for step := first; step <= last; step++ {
		tr.check(tr.run.Log(run.Line{Step: step, Texts: map[string]string{"eval/decoding": "rank"},
			Numbers: map[string]float64{"loss": base + float64(step)/8, "grad_norm": math.NaN(), "attention/back/8+": 0.5}}))
		tr.Update()
	}
	return tr
}

func (tr *trainer) end(outcome Outcome) (notices string) {
	tr.Close(outcome)
	tr.check(tr.run.Close())
	return strings.Join(tr.notices, "\n")
}

// server accepts what MLflow would, unless it is told to misbehave.
type server struct {
	sync.Mutex
	fault  http.HandlerFunc
	runs   int
	steps  []int // of the losses that it has taken
	auth   string
	bodies []string
}

func newServer(t *testing.T, fault http.HandlerFunc) *server {
	s := &server{fault: fault}
	listening := httptest.NewServer(s)
	t.Cleanup(listening.Close)
	t.Setenv("MLFLOW_TRACKING_URI", listening.URL+"/")
	return s
}

func (s *server) mend() {
	s.Lock()
	defer s.Unlock()
	s.fault = nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var batch struct {
		Metrics []struct {
			Key  string
			Step int
		}
	}
	body := golden.Must(io.ReadAll(r.Body))
	_ = json.Unmarshal(body, &batch)
	s.Lock()
	s.bodies = append(s.bodies, string(body))
	if fault := s.fault; fault != nil {
		s.Unlock()
		fault(w, r)
		return
	}
	defer s.Unlock()
	s.auth = r.Header.Get("Authorization")
	if r.URL.Path == "/api/2.0/mlflow/runs/create" {
		s.runs++
	}
	for _, m := range batch.Metrics {
		if m.Key == "loss" {
			s.steps = append(s.steps, m.Step)
		}
	}
	io.WriteString(w, `{"experiment": {"experiment_id": "0"}, "run": {"info": {"run_id": "r", "lifecycle_stage": "active"}}}`)
}

func TestAFaultyServerStopsNothingAndGetsEverythingLater(t *testing.T) {
	for name, c := range map[string]struct {
		fault http.HandlerFunc
		want  string
	}{
		"hangs":      {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "in time"},
		"fails":      {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }, "502"},
		"login page": {func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "<html>") }, "as MLflow does"},
	} {
		t.Run(name, func(t *testing.T) {
			s, dir := newServer(t, c.fault), t.TempDir()
			notices := begin(t, dir, 0, "report_to=mlflow").log(1, 250, 0).end(Finished)
			if !strings.Contains(notices, c.want) || !strings.Contains(notices, "heed resume") {
				t.Errorf("notices %q lack %q or the remedy", notices, c.want)
			}
			s.mend()
			if notices := begin(t, dir, 250, "report_to=mlflow").end(Finished); notices != "" {
				t.Errorf("unexpected notices %q", notices)
			}
			if len(s.steps) != 250 || s.steps[249] != 250 || !slices.IsSorted(s.steps) {
				t.Errorf("the server got steps %v, want 1 to 250", s.steps)
			}
		})
	}
}

func TestAResumeKeepsItsRunAndACopyGetsItsOwn(t *testing.T) {
	s, dir := newServer(t, nil), t.TempDir()
	t.Setenv("MLFLOW_TRACKING_TOKEN", "secret")
	begin(t, dir, 0, "report_to=mlflow").log(1, 3, 0).end(Failed)
	begin(t, dir, 2, "report_to=mlflow").log(3, 4, 0).end(Finished)
	if want := []int{1, 2, 3, 3, 4}; s.runs != 1 || !slices.Equal(s.steps, want) || s.auth != "Bearer secret" {
		t.Errorf("%d runs got steps %v as %q, want one with %v", s.runs, s.steps, s.auth, want)
	}

	copied := filepath.Join(t.TempDir(), "copy")
	if err := os.CopyFS(copied, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	s.steps = nil
	begin(t, copied, 4, "report_to=mlflow").end(Finished)
	if want := []int{1, 2, 3, 4}; s.runs != 2 || !slices.Equal(s.steps, want) {
		t.Errorf("after a copy, %d runs and steps %v, want two and %v", s.runs, s.steps, want)
	}
}

func TestMLflowNeedsAServer(t *testing.T) {
	for _, uri := range []string{"", "./mlruns", "sqlite:///mlflow.db", "databricks", "localhost:5000", "http://",
		"http://ada:1/2@127.0.0.1"} {
		t.Setenv("MLFLOW_TRACKING_URI", uri)
		if _, err := New(Options{Names: []string{"mlflow"}}, nil); err == nil || !strings.Contains(err.Error(), "MLFLOW_TRACKING_URI") {
			t.Errorf("%q gave %v", uri, err)
		}
	}
}

func TestNamesAreOnesThatMLflowTakes(t *testing.T) {
	for key, want := range map[string]string{
		"attention/back/8+": "attention/back/8_", "eval/未见/success": "eval/未见/success", "eval/../a@b": "eval/_/a_b", "/a//": "_/a/_/_",
		"..a/..b": "_a/..b", strings.Repeat("é", 300): strings.Repeat("é", longestKey-1),
	} {
		if got := mlflowKey(key); got != want {
			t.Errorf("%q became %q, want %q", key, got, want)
		}
	}
}

func TestCredentialsReachTheServerAndNoNotice(t *testing.T) {
	const secret = "s3cret"
	var sent atomic.Int32
	for name, fault := range map[string]http.HandlerFunc{
		"hangs up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"quotes them": func(w http.ResponseWriter, r *http.Request) {
			if user, _, _ := r.BasicAuth(); user == secret {
				sent.Add(1)
			}
			http.Error(w, `{"message": "`+secret+` is unknown"}`, http.StatusUnauthorized)
		},
	} {
		newServer(t, fault)
		t.Setenv("MLFLOW_TRACKING_URI", strings.Replace(os.Getenv("MLFLOW_TRACKING_URI"), "//", "//"+secret+"@", 1))
		if notices := begin(t, t.TempDir(), 0, "report_to=mlflow").log(1, 1, 0).end(Finished); notices == "" ||
			strings.Contains(notices, secret) {
			t.Errorf("a server that %s gives %q", name, notices)
		}
	}
	if sent.Load() == 0 {
		t.Error("the server never got the credentials")
	}
}

// The tags of TRL's metrics are what transformers.integrations.rewrite_logs gives for them.
func TestTagsAreTRLs(t *testing.T) {
	for key, want := range map[string]string{
		"loss": "train/loss", "eval_loss": "eval/loss", "completions/mean_length": "train/completions/mean_length",
		"rewards/exact/mean": "train/rewards/exact/mean", "eval_rewards/exact/mean": "eval/rewards/exact/mean",
		"attention/task": "attention/task", "eval/new/success": "eval/new/success",
	} {
		if got := tag(key); got != want {
			t.Errorf("%s has the tag %s, want %s", key, got, want)
		}
	}
}

func TestNoTrackerGetsAProgramsKey(t *testing.T) {
	s, dir := newServer(t, nil), t.TempDir()
	begin(t, dir, 0, "report_to=[mlflow, tensorboard]", "openenv.command=serve.py {port} --key sk-mine").log(1, 1, 0).end(Finished)
	events := golden.Must(os.ReadFile(golden.Must(filepath.Glob(filepath.Join(dir, "tensorboard", "*")))[0]))
	for name, sent := range map[string]string{"MLflow": strings.Join(s.bodies, ""), "TensorBoard": string(events)} {
		if strings.Contains(sent, "sk-mine") || !strings.Contains(sent, "serve.py {port} --key ***") {
			t.Errorf("%s was sent the key, or no command: %q", name, sent)
		}
	}
}

func TestABatchStaysWithinTheServersSize(t *testing.T) {
	s := newServer(t, nil)
	m := golden.Must(newMLflow(Options{}, func() {}))
	pairs := slices.Repeat([]pair{newPair("a", strings.Repeat("日", 7000))}, pairsAtOnce)
	if err := sendAll(t.Context(), m, "params", pairs, pairsAtOnce); err != nil {
		t.Fatal(err)
	}
	tooLong := slices.ContainsFunc(s.bodies, func(body string) bool { return len(body) > bytesAtOnce })
	if sent := strings.Count(strings.Join(s.bodies, ""), "日"); tooLong || sent != pairsAtOnce*longestValue {
		t.Errorf("%d characters went in %d requests; too long: %t", sent, len(s.bodies), tooLong)
	}
}
