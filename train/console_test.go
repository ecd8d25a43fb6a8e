package train

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestALogFileHearsOfLongWorkOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		c := newConsole(&log)
		for _, text := range []string{"a", "b", "c", "d", "e"} {
			time.Sleep(40 * time.Second)
			c.status(text)
		}
		if got, want := log.String(), "b\nd\n"; got != want {
			t.Errorf("the log has %q, want %q", got, want)
		}
	})
}

func TestTheTimeLeftLeavesOutCompiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		c, compiling := newConsole(&log), 7*time.Second // for the probes before the first step
		c.start(0, 11, func() time.Duration { return compiling })
		time.Sleep(32 * time.Second)
		compiling += 30 * time.Second
		if c.progress(1, nil, true); !strings.HasSuffix(log.String(), " 20s left\n") {
			t.Errorf("ten steps of 2 seconds are left, and the log has %q", &log)
		}
	})
}
