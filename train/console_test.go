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
