//go:build integration

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heed/heed/internal/compute/xla"
	"github.com/heed/heed/internal/testkit/golden"
)

const heed = "github.com/heed/heed"

func output(t *testing.T, dir string, env []string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	var said strings.Builder
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &said)
	}
	return string(out)
}

// buildApart builds a copy of a program as a module of its own, which can't reach heed's internal packages, with some imports added.
func buildApart(t *testing.T, source string, imports ...string) (binary string) {
	t.Helper()
	dir, root := t.TempDir(), golden.Must(filepath.Abs("../.."))
	files := map[string][]byte{"imports.go": []byte("package main\n")}
	for _, path := range imports {
		files["imports.go"] = fmt.Appendf(files["imports.go"], "import _ %q\n", path)
	}
	// heed's own requirements stand in for go mod tidy, which needs the network.
	for _, path := range append(golden.Must(filepath.Glob(source+"/*.go")), "../../go.mod", "../../go.sum") {
		files[filepath.Base(path)] = golden.Must(os.ReadFile(path))
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	output(t, dir, nil, "go", "mod", "edit", "-module", "example.com/mine", "-require", heed+"@v0.0.0", "-replace", heed+"="+root)
	output(t, dir, []string{"GOWORK=off"}, "go", "build", "-ldflags=-s", "-o", "program")
	return filepath.Join(dir, "program")
}

func TestTheTermLowersTheSameActionRateInAnotherModule(t *testing.T) {
	program := buildApart(t, ".")
	backend := "GOMLX_BACKEND=xla:" + golden.Must(xla.Open(t.Context(), xla.Options{Device: xla.CPU})).Plugin
	train := func(weight string) (right, same, attention float64) {
		lines := strings.Split(strings.TrimSpace(output(t, ".", []string{backend}, program, "-weight", weight)), "\n")
		golden.Must(fmt.Sscanf(lines[len(lines)-1], "step 100 right %g same %g attention/task %g", &right, &same, &attention))
		return right, same, attention
	}
	plainRight, plainSame, plainAttention := train("0")
	right, same, attention := train("0.3")
	if min(plainRight, right) < 0.95 || plainSame < 0.3 || same > 0.1 || attention <= plainAttention {
		t.Errorf("plainly and with the term: right %g and %g, same %g and %g, attention on the task %g and %g",
			plainRight, right, plainSame, same, plainAttention, attention)
	}
}

func TestThePluginBringsNeitherHeedsModelNorItsJobs(t *testing.T) {
	for path := range strings.FieldsSeq(output(t, ".", nil, "go", "list", "-deps", "-f", `{{if and .DepOnly .Module .Module.Main}}{{.ImportPath}}{{end}}`)) {
		if !slices.Contains([]string{"attention", "data", "data/perturb", "data/phrase", "internal/stats", "losses"}, strings.TrimPrefix(path, heed+"/")) {
			t.Errorf("the example needs %s", path)
		}
	}
}

func TestImportingChangesNoGlobalState(t *testing.T) {
	public := strings.Fields(output(t, "../..", nil, "go", "list", "-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./..."))
	public = slices.DeleteFunc(public, func(path string) bool {
		return strings.Contains(path, "/internal/") || strings.HasPrefix(path, heed+"/dev/") ||
			strings.HasPrefix(path, heed+"/data") && path != heed+"/data/perturb"
	})
	if got, want := strings.ReplaceAll(strings.Join(public, " "), heed+"/", ""), "attention configs data/perturb env losses train"; got != want {
		t.Errorf("the public packages are %s, and docs/plugin.md promises %s", got, want)
	}

	// The program has GoMLX's XLA backend already, whose import registers it and quietens its log. Only train may bring that in.
	light := slices.DeleteFunc(slices.Clone(public), func(path string) bool { return path == heed+"/train" })
	if strings.Contains(output(t, ".", nil, append([]string{"go", "list", "-deps"}, light...)...), "gomlx/backends/xla") {
		t.Errorf("one of %q imports GoMLX's XLA backend", light)
	}

	home := t.TempDir()
	state := func(imports ...string) []string {
		text := output(t, home, nil, "env", "-i", "HOME="+home, "TMPDIR="+home, buildApart(t, "testdata/state", imports...))
		return slices.Sorted(strings.Lines(text))
	}
	if diff := cmp.Diff(state(), state(public...)); diff != "" {
		t.Errorf("without heed and with it:\n%s", diff)
	}
}
