package compare

import (
	"slices"
	"testing"

	"github.com/heed/heed/internal/run"
	"github.com/heed/heed/internal/testkit/golden"
)

func TestPairingTakesOutWhatASeedGivesBothArms(t *testing.T) {
	// The fourth seed has no partner, and the others come in another order.
	base, other := arm(t, "a", "run_name: a", nil, 0.2, 0.4, 0.6), arm(t, "b", "run_name: b", nil, 0.30, 0.52, 0.74, 0.01)
	slices.Reverse(other)
	folders := golden.Must(run.Find(slices.Concat(base, other), func(string) {}))
	m := golden.Must(LoadPaired(t.Context(), folders)).Headlines()[2]
	// Student's t at 2 degrees is 4.3027 in the tables, and the differences have a deviation of 0.02.
	if d := m.Results[1].Against; d.Amount() != "+12.00 points (95%: +7.03 to +16.97)" || d.Claim != Exceeds {
		t.Errorf("paired: %s, %s", d.Amount(), d.Judgement())
	}
	if got := m.Interval(m.Results[0]); got != "0.00 to 89.68" {
		t.Errorf("0.4 ± 0.4968 is written %s", got)
	}
	if d := golden.Must(Load(t.Context(), folders)).Headlines()[2].Results[1].Against; d.Claim != Within {
		t.Errorf("unpaired: %s, %s", d.Amount(), d.Judgement())
	}
}
