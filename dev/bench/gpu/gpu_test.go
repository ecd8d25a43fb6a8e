package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

func TestMain(m *testing.M) {
	serveTask()
	os.Exit(m.Run())
}

func TestShapesHaveQwen3sParameters(t *testing.T) {
	for name, want := range map[string]int{"0.6B": 596_049_920, "1.7B": 1_720_574_976, "8B": 8_190_735_360} {
		if got := golden.Must(shapes[name].writeConfig(t.TempDir())).Parameters(); got != want {
			t.Errorf("%s has %d parameters, want %d", name, got, want)
		}
	}
}

func TestAFigureThatIsOffOrMissingFailsParity(t *testing.T) {
	const key = "step 3 grad_norm"
	var figures map[string]float64
	if err := json.Unmarshal(onCPU, &figures); err != nil {
		t.Fatal(err)
	}
	golden.Must(agreement(figures, 0))
	figures[key] += 0.1
	_, off := agreement(figures, 1e-2)
	delete(figures, key)
	_, missing := agreement(figures, 1e-2)
	for _, err := range []error{off, missing} {
		if err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("got %v, want a failure at %s", err, key)
		}
	}
}

func TestWrongRequestsAreRefusedAtOnce(t *testing.T) {
	for request, want := range map[[2]string]string{{"tpu", "tiny"}: "no device", {"cuda", "7B"}: "no part",
		{"cpu", "8B"}: "checks and tiny"} {
		if err := (&check{device: request[0]}).run(t.Context(), request[1:]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", request, err, want)
		}
	}
}
