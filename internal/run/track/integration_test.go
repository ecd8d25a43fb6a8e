//go:build integration

package track

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/testkit/golden"
)

func freePort() string {
	l := golden.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return fmt.Sprint(l.Addr().(*net.TCPAddr).Port)
}

// serve runs a Python module as a server on the port, until the test ends.
func serve(t *testing.T, port string, args ...string) {
	cmd := exec.Command(os.Getenv("HEED_TRACKERS_PYTHON"),
		append(append([]string{"-m"}, args...), "--host", "127.0.0.1", "--port", port)...)
	cmd.Env = append(os.Environ(), "MLFLOW_DISABLE_TELEMETRY=true", "MLFLOW_MODEL_CATALOG_URI=", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false")
	var output bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = t.TempDir(), &output, &output, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatalf("set HEED_TRACKERS_PYTHON to a Python that has .ci/trackers.txt: %v", err)
	}
	t.Cleanup(func() {
		syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		if cmd.Wait(); t.Failed() {
			t.Log(&output)
		}
	})
}

// await asks the server until read makes the wanted text of its answer.
func await[T any](t *testing.T, address, want string, read func(T) string) {
	t.Helper()
	var got string
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		response, err := http.Get(address)
		if err != nil {
			got = err.Error()
			continue
		}
		var answer T
		err = json.NewDecoder(response.Body).Decode(&answer)
		response.Body.Close()
		if got = response.Status; err == nil && response.StatusCode == http.StatusOK {
			if got = read(answer); got == want {
				return
			}
		}
	}
	t.Fatalf("%s gives %s, want %s", address, got, want)
}

func TestTensorBoardShowsAResumedRunOnce(t *testing.T) {
	dir, port := t.TempDir(), freePort()
	begin(t, dir, 0).log(1, 1, 0).end(Stopped)
	begin(t, dir, 1, "report_to=tensorboard").log(2, 4, 0).end(Failed)
	serve(t, port, "tensorboard.main", "--logdir", dir, "--reload_interval", "1")
	plugins := "http://127.0.0.1:" + port + "/data/plugin/"
	curve := func(tag, want string) {
		t.Helper()
		await(t, plugins+"scalars/scalars?run=tensorboard&tag="+url.QueryEscape(tag), want, func(points [][3]any) (text string) {
			for _, p := range points {
				text += fmt.Sprint(p[1:])
			}
			return text
		})
	}
	curve("train/loss", "[1 0.125][2 0.25][3 0.375][4 0.5]")

	begin(t, dir, 2, "report_to=tensorboard", "run_name=<b>x</b>").log(3, 3, 10).end(Finished)
	curve("train/loss", "[1 0.125][2 0.25][3 10.375]")
	curve("train/grad_norm", "[1 NaN][2 NaN][3 NaN]")
	curve("attention/back/8+", "[1 0.5][2 0.5][3 0.5]")
	await(t, plugins+"text/text?run=tensorboard&tag=config", "true", func(texts []struct{ Text string }) string {
		return fmt.Sprint(strings.Contains(fmt.Sprint(texts), "&lt;b&gt;x&lt;/b&gt;"))
	})
}

func TestMLflowCatchesUpWithARunThatBeganWithoutIt(t *testing.T) {
	dir, port := t.TempDir(), freePort()
	api := "http://127.0.0.1:" + port + "/api/2.0/mlflow/"
	t.Setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:"+port)
	t.Setenv("MLFLOW_EXPERIMENT_NAME", "drift & co")
	if notices := begin(t, dir, 0, "report_to=mlflow").log(1, 400, 0).end(Stopped); !strings.Contains(notices, "refused") {
		t.Errorf("notices %q don't say that the server is down", notices)
	}

	serve(t, port, "mlflow", "server", "--backend-store-uri", "sqlite:///mlflow.db", "--workers", "1")
	await(t, api+"experiments/get?experiment_id=0", "up", func(object) string { return "up" })
	first := begin(t, dir, 400, "report_to=mlflow", "run_name=mine")
	var p progress
	for deadline := time.Now().Add(time.Minute); p.Sent < 400 && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		text, _ := os.ReadFile(filepath.Join(dir, "tracking", "mlflow.json"))
		json.Unmarshal(text, &p)
	}
	if notices := first.end(Stopped) + begin(t, dir, 400, "report_to=mlflow", "max_steps=700").log(401, 401,
		0).end(Finished); notices != "" {
		t.Fatalf("unexpected notices %q", notices)
	}

	// Names and values at the server's limits. Its refusal of any would be a notice.
	kwargs := fmt.Sprintf(`chat_template_kwargs={"a+": 1, "a@": 2, %s: 3, long: %s}`, strings.Repeat("k", 300), strings.Repeat("é", 7000))
	edge := begin(t, t.TempDir(), 0, "report_to=mlflow", "run_name="+strings.Repeat("n", 9000), kwargs)
	line := run.Line{Step: 1, Numbers: map[string]float64{"..a": 1, "a/../b/": 1}, Texts: map[string]string{"a": strings.Repeat("日", 9000)}}
	for i := range metricsAtOnce {
		line.Set(fmt.Sprint(i, strings.Repeat("é", 300*(i%2))), 1)
	}
	edge.check(edge.run.Log(line))
	edge.Update()
	for deadline, sent := time.Now().Add(time.Minute), (progress{}); sent.Sent < 1 && time.Now().Before(deadline); time.Sleep(time.Second) {
		files.ReadJSON(edge.followers[0].path(), &sent)
	}
	if notices := edge.end(Finished); notices != "" {
		t.Errorf("unexpected notices %q", notices)
	}

	type metric struct {
		Step  int
		Value any
	}
	for key, want := range map[string]string{"loss": "401 {401 50.125}", "grad_norm": "401 {401 NaN}",
		"attention/back/8_": "401 {401 0.5}"} {
		await(t, api+"metrics/get-history?max_results=1000&run_id="+p.RunID+"&metric_key="+key, want, func(h struct {
			Metrics []metric
		}) string {
			var last metric
			for _, m := range h.Metrics {
				if m.Step > last.Step {
					last = m
				}
			}
			return fmt.Sprint(len(h.Metrics), last)
		})
	}
	type answer struct {
		Info struct{ Status string }
		Data struct{ Params, Tags []pair }
	}
	await(t, api+"runs/get?run_id="+p.RunID, "FINISHED mine 600 700 0.3 rank", func(r struct{ Run answer }) string {
		values := map[string]string{}
		for _, p := range append(r.Run.Data.Params, r.Run.Data.Tags...) {
			values[p.Key] = p.Value
		}
		return strings.Join([]string{r.Run.Info.Status, values["mlflow.runName"], values["max_steps"], values["resumed.max_steps"],
			values["task_perturbation.weight"], values["eval/decoding"]}, " ")
	})
}
