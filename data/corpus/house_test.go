package corpus

import (
	"testing"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data/read"
)

// A run whose data's fingerprint changes can't be resumed.
func TestTheFingerprintOfHousesStaysAsRunsRecordedIt(t *testing.T) {
	set, err := (&loader{job: configs.Default()}).play(t.Context(), "house:0-9", read.Options{})
	if err != nil || set.Digest != "41462753f0999cfeea9eccbe129d7dec09a11509a6fb6a734109d0ca20e6aae5" {
		t.Errorf("got %s, %v", set.Digest, err)
	}
}
