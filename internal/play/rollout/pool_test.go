package rollout

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestSwapsHonourTheColumnsOfTheGamesRows(t *testing.T) {
	game := func(task, meaning, swaps string) play.Game {
		return play.Game{Name: task, Task: task, Type: meaning, Columns: map[string]json.RawMessage{"m": files.JSON(meaning),
			"s": []byte(swaps)}}
	}
	all := &play.Set{Games: []play.Game{game("heat it", "hot", `["warm it", "wash it"]`), game("warm it", "hot", "null"),
		game("cool it", "cold", `"wash it"`)}}
	for want, o := range map[string]Options{
		"cool it|warm it": {}, "cool it": {SameColumn: "m"}, "warm it|wash it": {SwapColumn: "s"}, "wash it": {SameColumn: "m",
			SwapColumn: "s"},
	} {
		o.Neighbours = 10
		swaps := golden.Must(NewSource(all, nil, o)).Pool().Nearest("heat it")
		if got := strings.Join(slices.Sorted(slices.Values(swaps)), "|"); got != want {
			t.Errorf("%+v: got %q, want %q", o, got, want)
		}
	}
	if _, err := NewSource(all, nil, Options{SameColumn: "x"}); err == nil || !strings.Contains(err.Error(), `the column "x"`) {
		t.Errorf("a column that no game has: %v", err)
	}
}
