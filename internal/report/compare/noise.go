package compare

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// estimate is a difference between means, and half the width of its 95% interval.
type estimate struct{ value, margin float64 }

// welch estimates mean(a) - mean(b) for independent samples of two or more. Each one's variance is taken to be at least its floor.
func welch(a, b []float64, floorA, floorB float64) estimate {
	na, nb := float64(len(a)), float64(len(b))
	va, vb := max(variance(a), floorA)/na, max(variance(b), floorB)/nb
	e := estimate{value: mean(a) - mean(b)}
	if total := va + vb; total > 0 {
		va, vb = va/total, vb/total
		e.margin = tQuantile(1/(va*va/(na-1)+vb*vb/(nb-1))) * math.Sqrt(total)
	}
	return e
}

// paired estimates the mean of two or more differences, whose variance is taken to be at least floor.
func paired(differences []float64, floor float64) estimate {
	n := float64(len(differences))
	return estimate{mean(differences), tQuantile(n-1) * math.Sqrt(max(variance(differences), floor)/n)}
}

// tQuantile is the 97.5% point of Student's t. gonum's distuv has it too, but would compile all of LAPACK into heed.
func tQuantile(freedom float64) float64 {
	x := mathext.InvRegIncBeta(freedom/2, 0.5, 0.05)
	return math.Sqrt(freedom * (1 - x) / x)
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value - values[0] // so that equal values give exactly that value
	}
	return values[0] + sum/float64(len(values))
}

func variance(values []float64) (sum float64) {
	centre := mean(values)
	for _, value := range values {
		sum += (value - centre) * (value - centre)
	}
	return sum / float64(len(values)-1)
}
