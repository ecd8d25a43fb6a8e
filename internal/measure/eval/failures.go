package eval

import "github.com/heed/heed/internal/play"

// review fills in how far each of a split's games got, and where and why it went wrong.
func review(set *play.Set, records []play.Record) error {
	for i, g := range set.Games {
		if records[i].Lost == nil {
			if err := g.Review(&records[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// addFailures adds each stage as a share of the games that have it, and each failure as a share of all.
func addFailures(metrics map[string]float64, records []play.Record) {
	reached, failed := map[string]float64{}, map[string]float64{}
	metrics["unstaged"] = 0
	for _, r := range records {
		if failed[r.Failure]++; r.Stages == nil {
			metrics["unstaged"]++
		}
		for name, done := range r.Stages {
			if metrics["stage/"+name+"_n"]++; done {
				reached[name]++
			}
		}
	}
	for _, name := range play.StageNames() {
		if n := metrics["stage/"+name+"_n"]; n > 0 {
			metrics["stage/"+name] = reached[name] / n
		}
	}
	for _, name := range play.FailureNames() {
		metrics["failure/"+name] = failed[name] / float64(len(records))
	}
}
