package read

import (
	"cmp"
	"fmt"
	"math"

	"github.com/heed/heed/data"
)

const keepFailed = "failed_rows=train trains on every row"

// dropFailed takes the episodes from the rows that the data set marks as failed.
func (r *setReader) dropFailed(name string) error {
	for _, row := range r.rows {
		if row.outcome.rewardColumn != "" {
			r.set.Rewarded++
		}
		if row.outcome.verdictColumn != "" {
			r.set.Judged++
		}
	}
	if r.KeepFailed {
		r.set.Failed = map[*data.Episode]bool{}
		for _, row := range r.rows {
			if o := row.outcome; row.episode != nil && (o.failed || o.earnedNothing()) {
				r.set.Failed[row.episode] = true
			}
		}
		return nil
	}
	if err := cmp.Or(r.checkVague(), r.checkRewards(name)); err != nil {
		return err
	}
	left, failed, why := 0, 0, ""
	for i, row := range r.rows {
		switch o := row.outcome; {
		case row.episode == nil:
			continue
		case o.failed:
			why = fmt.Sprintf("that `%s` marks as failed", o.verdictColumn)
		case o.rewardColumn != "" && r.MinReward != nil && o.reward < *r.MinReward:
			why = fmt.Sprintf("whose `%s` is under min_reward", o.rewardColumn)
		case r.MinReward == nil && o.earnedNothing():
			why = fmt.Sprintf("whose `%s` is 0 or less", o.rewardColumn)
		default:
			left++
			continue
		}
		r.set.note("left out {rows} "+why+"; "+keepFailed, row.episode.Where)
		r.rows[i].episode, failed = nil, failed+1
	}
	if left == 0 && failed > 0 {
		return fmt.Errorf("%s: no row is left: heed does not imitate rows %s; %s", name, why, keepFailed)
	}
	return nil
}

// earnedNothing reports whether a row that has no verdict has a reward of 0 or less.
func (o outcome) earnedNothing() bool {
	return o.rewardColumn != "" && o.verdictColumn == "" && o.reward <= 0
}

// checkVague stops at a value that may or may not mean failure, unless something else in the row settles that.
func (r *setReader) checkVague() error {
	classes := map[string]bool{}
	for _, row := range r.rows {
		classes[row.outcome.vagueColumn] = classes[row.outcome.vagueColumn] || row.outcome.isClass
	}
	for _, row := range r.rows {
		if o := row.outcome; o.vagueValue != "" && !classes[o.vagueColumn] && o.verdictColumn == "" && o.rewardColumn == "" {
			return fmt.Errorf("%s: `%s` is %s, which may or may not mark the row as failed; columns.reward=%[2]s leaves such rows out, "+
				"and columns.ignore=%[2]s trains on them", row.episode.Where, o.vagueColumn, o.vagueValue)
		}
	}
	return nil
}

// checkRewards stops unless the rewards are a plain pass or fail: one value above 0, and any others not.
func (r *setReader) checkRewards(name string) error {
	low, high, leastPositive, column := math.Inf(1), math.Inf(-1), math.Inf(1), ""
	for _, row := range r.rows {
		if o := row.outcome; o.rewardColumn != "" && o.verdictColumn == "" {
			if low, high, column = min(low, o.reward), max(high, o.reward), o.rewardColumn; o.reward > 0 {
				leastPositive = min(leastPositive, o.reward)
			}
		}
	}
	if r.MinReward != nil || column == "" || leastPositive == high || low == high {
		return nil
	}
	return fmt.Errorf("%s: `%s` runs from %v to %v, so it is not known which rows are good enough to imitate; "+
		"set min_reward to the least that is, as in min_reward=%[4]v, or else %s", name, column, low, high, keepFailed)
}
