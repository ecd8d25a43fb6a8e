package compare

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/heed/heed/internal/testkit/golden"
)

// Student's sleep data. The intervals are those of scipy.stats' ttest_ind(equal_var=False) and ttest_rel.
func TestIntervalsAreSciPys(t *testing.T) {
	a := []float64{0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0}
	b := []float64{1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4}
	var differences []float64
	for i := range a {
		differences = append(differences, a[i]-b[i])
	}
	for name, c := range map[string]struct {
		estimate
		low, high float64
	}{
		"Welch":          {welch(a, b, 0, 0), -3.3654832, 0.2054832},
		"Welch, 2 and 3": {welch(a[:2], b[:3], 0, 0), -12.6477539, 9.2144205},
		"paired":         {paired(differences, 0), -2.4598858, -0.7001142},
	} {
		golden.Near(t, name+" low", c.value-c.margin, c.low, 1e-6)
		golden.Near(t, name+" high", c.value+c.margin, c.high, 1e-6)
	}
}

func TestNoiseAloneExceedsTheNoiseAtMostOnceInTwenty(t *testing.T) {
	const trials = 4000
	random, claims := rand.New(rand.NewPCG(1, 2)), 0
	seeds := func() []float64 { return []float64{random.NormFloat64(), random.NormFloat64(), random.NormFloat64()} }
	for range trials {
		if e := welch(seeds(), seeds(), 0, 0); math.Abs(e.value) > e.margin {
			claims++
		}
	}
	if claims > trials/20 || claims < trials/50 {
		t.Errorf("%d claims in %d trials", claims, trials)
	}
}
