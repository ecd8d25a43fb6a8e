package train

import "math"

// schedule is one of transformers' learning-rate schedules.
type schedule struct {
	kind          string // a value of lr_scheduler_type
	peak          float64
	warmup, total int
}

// at is the rate of the update that follows done others. With a warm-up the first is 0, as in transformers.
func (s schedule) at(done int) float64 {
	if s.kind != "constant" && done < s.warmup {
		return s.peak * float64(done) / float64(s.warmup)
	}
	progress := float64(done-s.warmup) / float64(max(1, s.total-s.warmup))
	switch s.kind {
	case "linear":
		return s.peak * (1 - progress)
	case "cosine":
		return s.peak * (1 + math.Cos(math.Pi*progress)) / 2
	default:
		return s.peak
	}
}
