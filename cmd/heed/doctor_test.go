package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/heed/heed/internal/ui"
)

func runDoctor(t *testing.T, args ...string) (string, error) {
	t.Setenv("HEED_XLA_PLUGIN", "")
	t.Setenv("HF_HUB_OFFLINE", "0")
	var out, notices strings.Builder
	cmd := doctorCommand()
	cmd.SilenceUsage = true
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&notices)
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func wantFindings(t *testing.T, report string, findings ...string) {
	t.Helper()
	for _, finding := range findings {
		if !strings.Contains(report, finding) {
			t.Errorf("no %q in:\n%s", finding, report)
		}
	}
}

func TestDoctorComputesAndShowsNoSecret(t *testing.T) {
	cache := filepath.Join(t.TempDir(), "not", "yet")
	t.Setenv("HF_HUB_CACHE", cache)
	t.Setenv("HF_TOKEN", "hf_secret")
	t.Setenv("HF_ENDPOINT", "http://ada:secret@127.0.0.1")
	report, err := runDoctor(t, "--device", "cpu")
	if err != nil || strings.Contains(report, "secret") {
		t.Errorf("error %v, report:\n%s", err, report)
	}
	wantFindings(t, report, "heed can train here", "PJRT 0.", cache+": writable", "set, in HF_TOKEN", "http://127.0.0.1")
}

func TestDoctorFailsWithoutADeviceAndStillReportsTheRest(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	os.WriteFile(file, nil, 0o666)
	t.Setenv("HF_HUB_CACHE", filepath.Join(file, "hub"))
	report, err := runDoctor(t, "--xla_plugin", "no\x1bwhere.so")
	if err == nil || ui.IsWrong(err) {
		t.Errorf("error = %v, want a failure", err)
	}
	wantFindings(t, report, "FAILED", `no\x1bwhere.so`, "NOT WRITABLE", "set HF_HUB_CACHE")
}

func TestDoctorRefusesAnUnknownDevice(t *testing.T) {
	if report, err := runDoctor(t, "--device", "gpu"); !ui.IsWrong(err) || report != "" {
		t.Errorf("error %v, report %q", err, report)
	}
}

func TestDoctorReadsTheCPUAndTheTightestMemoryLimit(t *testing.T) {
	root := fstest.MapFS{}
	for name, text := range map[string]string{
		"proc/cpuinfo":                      "model\t: 1\nmodel name\t: Abacus\nflags\t\t: avx2 avx512_bf16\n",
		"proc/meminfo":                      "MemTotal:  62500000 kB\nMemAvailable:  31250000 kB\n",
		"proc/self/cgroup":                  "0::/job/step\n",
		"sys/fs/cgroup/job/memory.max":      "8000000000\n",
		"sys/fs/cgroup/job/step/memory.max": "max\n",
	} {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	wantFindings(t, describeCPU(root), "Abacus", "bf16 instructions (avx512_bf16)")
	wantFindings(t, describeMemory(root), "64.0 GB, 32.0 GB available", "limited to 8.0 GB")
}
