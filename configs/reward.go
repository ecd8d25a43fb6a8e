package configs

// Reward says how GRPO scores an episode.
type Reward struct{}

func defaultReward() Reward { return Reward{} }

func (j *Job) rewardKeys() []key { return nil }

func (j *Job) validateReward(report func(key, problem string)) {}
