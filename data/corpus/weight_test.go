package corpus

import (
	"testing"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
)

func TestAWeightDrawsItsShareFromAllOverADataSet(t *testing.T) {
	sets := []*dataset{{Set: &read.Set{}}, {Set: &read.Set{}}}
	for row := range 200 {
		set := sets[row/100]
		set.Episodes = append(set.Episodes, &data.Episode{Row: row})
	}
	mix(sets, []Source{{Weight: 0.255}, {}})
	drawn := sets[0].Episodes
	if len(drawn) != 25 || drawn[0].Row > 25 || drawn[24].Row < 75 || len(sets[1].Episodes) != 100 {
		t.Errorf("%d rows are left, from row %d on, and %d of the other data set", len(drawn), drawn[0].Row, len(sets[1].Episodes))
	}
}
