package train

import (
	"cmp"
	"math"

	"github.com/heed/heed/configs"
)

// schedule is one of transformers' learning-rate schedules.
type schedule struct {
	job           *configs.Job
	warmup, total int
}

// at is the rate of the update that follows done others. With a warm-up the first is 0 in most schedules, as in transformers.
func (s schedule) at(done int) float64 {
	peak, kind := s.job.LearningRate, s.job.Scheduler
	step, warmup := float64(done), float64(s.warmup)
	span := max(1, float64(s.total)-warmup)
	progress := (step - warmup) / span
	above := func(floor, share float64) float64 { return floor + (peak-floor)*share }
	floor := s.number("min_lr", peak*s.number("min_lr_rate", 0))

	switch {
	case kind == "constant":
		return peak
	case kind == "warmup_stable_decay":
		return above(peak*s.number("min_lr_ratio", 0), s.stableDecay(step))
	case kind == "cosine_warmup_with_min_lr" && step < warmup:
		return above(peak*s.number("warmup_lr_rate", 1/warmup), step/max(1, warmup-1))
	case step < warmup:
		return peak * step / warmup
	}
	switch kind {
	case "linear":
		return peak * (1 - progress)
	case "cosine", "cosine_with_min_lr":
		return above(floor, s.cosine(progress))
	case "cosine_warmup_with_min_lr":
		return above(floor, s.cosine(progress+1/span))
	case "cosine_with_restarts":
		return peak * (1 + math.Cos(math.Pi*math.Mod(s.number("num_cycles", 1)*progress, 1))) / 2
	case "polynomial":
		return above(s.number("lr_end", 1e-7), math.Pow(1-progress, s.number("power", 1)))
	case "inverse_sqrt":
		timescale := s.number("timescale", cmp.Or(warmup, 10_000))
		return peak / math.Sqrt((step-warmup+timescale)/timescale)
	default:
		return peak
	}
}

// stableDecay is how far warmup_stable_decay stands from its floor to its peak.
func (s schedule) stableDecay(step float64) float64 {
	warmup, decay := float64(s.warmup), s.number("num_decay_steps", 0)
	if step < warmup {
		switch progress := step / warmup; s.job.SchedulerKwargs["warmup_type"] {
		case "cosine":
			return (1 - math.Cos(math.Pi*progress)) / 2
		case "1-sqrt":
			return 1 - math.Sqrt(1-progress)
		default:
			return progress
		}
	}
	into := step - warmup - s.number("num_stable_steps", float64(s.total)-warmup-decay)
	switch shape := s.job.SchedulerKwargs["decay_type"]; {
	case into < 0:
		return 1
	case into >= decay:
		return 0
	case shape == "linear":
		return 1 - into/decay
	case shape == "1-sqrt":
		return 1 - math.Sqrt(into/decay)
	default:
		return s.cosine(into / decay)
	}
}

func (s schedule) cosine(progress float64) float64 {
	return (1 + math.Cos(2*s.number("num_cycles", 0.5)*math.Pi*progress)) / 2
}

// number is an entry of lr_scheduler_kwargs.
func (s schedule) number(name string, otherwise float64) float64 {
	switch x := s.job.SchedulerKwargs[name].(type) {
	case int:
		return float64(x)
	case float64:
		return x
	}
	return otherwise
}
