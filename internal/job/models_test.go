package job

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/heed/heed/internal/hub"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/testkit/golden"
)

func house(t *testing.T, seed int64) string {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	dir, _, err := Resolve(t.Context(), House, seed, hub.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestEachWordOfTheHouseIsOneTokenAndAnyTextSurvives(t *testing.T) {
	tok, words := golden.Must(tokenizer.Load(house(t, 1))), alfworld.HouseVocabulary()
	if ids, _ := tok.Encode(strings.Join(words, " ")); len(ids) != len(words) {
		t.Errorf("%d words became %d tokens", len(words), len(ids))
	}
	var bytes []byte
	for b := range 256 {
		bytes = append(bytes, byte(b))
	}
	if ids, _ := tok.Encode(string(bytes)); tok.Decode(ids) != string(bytes) {
		t.Errorf("the 256 bytes came back as %q", tok.Decode(ids))
	}
}

func TestWeightsFollowTheSeed(t *testing.T) {
	print := func(seed int64) string {
		return golden.Must(golden.Must(model.Open(house(t, seed))).Fingerprint(t.Context()))
	}
	if first, again, other := print(1), print(1), print(2); first != again || first == other {
		t.Errorf("seeds 1, 1 and 2 gave %s, %s and %s", first, again, other)
	}
}

func TestAnUnknownScratchModelIsAWrongName(t *testing.T) {
	if _, _, err := Resolve(t.Context(), "scratch:home", 1, hub.Options{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
