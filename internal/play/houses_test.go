package play

import (
	"testing"

	"github.com/heed/heed/data/read"
)

// A run whose data's fingerprint changes can't be resumed.
func TestTheFingerprintOfHousesStaysAsRunsRecordedIt(t *testing.T) {
	set, _, err := Houses{MaxSteps: 50}.Make(t.Context(), "house:0-9", read.Options{})
	if err != nil || set.Digest != "41462753f0999cfeea9eccbe129d7dec09a11509a6fb6a734109d0ca20e6aae5" {
		t.Errorf("got %s, %v", set.Digest, err)
	}
}
