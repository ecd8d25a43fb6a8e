package configs

// trainedResponseLimit is the limit on a response that suits a model which this job trained, or 0 if the job does not tell.
func (j *Job) trainedResponseLimit() int {
	const oldDefault = 64 // which earlier versions of heed recorded, whatever the data was like
	switch limit := j.Eval.MaxCompletionLength; {
	case limit != oldDefault && limit > 0:
		return limit
	case j.Method == "grpo":
		return max(j.GRPO.MaxCompletionLength, limit)
	}
	return 0
}
