package child

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// TestMain lets the test binary stand in for heed, with a program that shares its output.
func TestMain(m *testing.M) {
	if os.Getenv("HEED_TEST_AS_PARENT") != "" {
		if p, err := Start(Command{Args: []string{"sh", "-c", "sleep 1000 & echo up; wait"}, Stdout: os.Stdout}); err == nil {
			<-p.Done()
		}
		return
	}
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// waitUp reads a program's first line. The pipe then ends only when all who hold it have.
func waitUp(t *testing.T, out io.Reader) {
	t.Helper()
	if line, err := bufio.NewReader(out).ReadString('\n'); line != "up\n" {
		t.Fatalf("read %q, %v", line, err)
	}
}

func TestStopEndsWhatTheProgramStartedToo(t *testing.T) {
	program := []string{"sh", "-c", "(trap '' TERM; echo up; exec sleep 1000) 2>&1 & wait"}
	for _, args := range [][]string{program, append([]string{"setsid"}, program...)} {
		out, w, err := os.Pipe()
		check(t, err)
		check(t, out.SetReadDeadline(time.Now().Add(time.Minute)))
		p, err := Start(Command{Args: args, Stdout: w})
		check(t, err)
		w.Close()
		waitUp(t, out)
		p.Stop()
		p.Stop()
		_, err = io.ReadAll(out)
		check(t, err)
	}
}

func TestAKilledParentTakesTheProgramAndWhatItStartedWithIt(t *testing.T) {
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), "HEED_TEST_AS_PARENT=1")
	out, err := parent.StdoutPipe()
	check(t, err)
	check(t, out.(*os.File).SetReadDeadline(time.Now().Add(time.Minute)))
	check(t, parent.Start())
	waitUp(t, out)
	check(t, parent.Process.Kill())
	_, err = io.ReadAll(out)
	check(t, err)
	parent.Wait()
}

func TestTheReportHasTheExitStatusAndTheEndOfTheOutput(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "fail"), []byte("#!/bin/sh\nseq 100000; echo \"$WHO $1\" >&2; exit 3"), 0o755))
	p, err := Start(Command{Args: []string{"./fail", "$HOME; *"}, Dir: dir, Env: []string{"WHO=me"}})
	check(t, err)
	<-p.Done()
	if got := p.Report(); !strings.HasPrefix(got, "it ended with exit status 3;") || !strings.HasSuffix(got, "100000\n  me $HOME; *") ||
		len(got) > 4000 {
		t.Errorf("the report is %q", got)
	}
}

func TestWhatCannotBeStartedIsExplained(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "score.py"), nil, 0o644))
	for want, c := range map[string]Command{
		"on PATH":        {Args: []string{"score.py"}, Dir: dir},
		"not executable": {Args: []string{"./score.py"}, Dir: dir},
		"no such file":   {Args: []string{"./gone"}, Dir: dir},
		"working folder": {Args: []string{"sh"}, Dir: filepath.Join(dir, "gone")},
	} {
		if _, err := Start(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", c.Args, err, want)
		}
	}
}
