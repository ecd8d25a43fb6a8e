package stats

import "math"

// Wilson is the 95% score interval of a share of k in n, which unlike the normal one holds up near 0 and 1.
func Wilson(k, n float64) (low, high float64) {
	const z = 1.959963984540054
	bound := func(k float64) float64 {
		if k == 0 {
			return 0 // exactly, whatever the rounding
		}
		return (k + z*z/2 - z*math.Sqrt(k*(n-k)/n+z*z/4)) / (n + z*z)
	}
	return bound(k), 1 - bound(n-k)
}

// Share gives the share of outcomes that are true, with a [Wilson] interval. The outcomes of one episode are not
// independent, so the interval is for as many independent ones as would vary as much (Kish's effective sample size),
// between the number of episodes and that of outcomes. Unlike a bootstrap's, it has a width even if all are true.
func Share(episodes [][]bool) Estimate {
	var e Estimate
	hits, sum := make([]float64, len(episodes)), 0.0
	for i, outcomes := range episodes {
		for _, hit := range outcomes {
			if hit {
				hits[i]++
			}
		}
		sum, e.N, e.Episodes = sum+hits[i], e.N+len(outcomes), e.Episodes+min(len(outcomes), 1)
	}
	if e.N == 0 {
		return e
	}
	e.Value = sum / float64(e.N)
	variance := 0.0
	for i, outcomes := range episodes {
		variance += math.Pow((hits[i]-e.Value*float64(len(outcomes)))/float64(e.N), 2)
	}
	n := float64(e.Episodes)
	if spread := e.Value * (1 - e.Value); spread > 0 {
		n = min(max(spread/variance, n), float64(e.N))
	}
	e.Low, e.High = Wilson(e.Value*n, n)
	return e
}
