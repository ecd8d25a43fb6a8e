package job

import (
	"cmp"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/play/agent"
)

// leastResponse is the lowest limit on a response that heed chooses by itself.
const leastResponse = 64

// settleResponseLimit fills in eval.max_completion_length from what the job trains on. The run records it,
// so later commands give the model as many tokens.
func (j *Job) settleResponseLimit() {
	config := j.Config
	limit := &config.Eval.MaxCompletionLength
	switch {
	case *limit > 0:
	case j.Past != nil && j.Past.Eval.MaxCompletionLength > 0:
		*limit = j.Past.Eval.MaxCompletionLength
	case config.Method == "grpo":
		*limit = max(config.GRPO.MaxCompletionLength, min(leastResponse, config.MaxLength/2))
	default: // a prompt leaves this much room, so the margin gives way where max_length is tight
		longest := j.Corpus.LongestResponse()
		*limit = min(agent.TokensFor(longest), max(longest, config.MaxLength/2))
	}
}

// WithResponseLimit returns the config of a command that plays, with a limit on responses even if nothing is known
// of the model's training: GRPO's default, or a quarter of a short context.
func WithResponseLimit(config *configs.Job, contextLength int) *configs.Job {
	settled := *config
	room := max(cmp.Or(config.MaxLength, contextLength)/4, leastResponse)
	settled.Eval.MaxCompletionLength = cmp.Or(config.Eval.MaxCompletionLength, min(configs.Default().GRPO.MaxCompletionLength, room))
	return &settled
}

// trainedResponseLimit is the limit on a response that suits a model which the job trained, or 0 if the job does not tell.
func trainedResponseLimit(config *configs.Job) int {
	const oldDefault = 64 // which runs of format 1 recorded, whatever the data was like
	switch limit := config.Eval.MaxCompletionLength; {
	case limit > 0 && !(limit == oldDefault && config.BeganInFormat1()):
		return limit
	case config.Method == "grpo":
		return max(config.GRPO.MaxCompletionLength, limit)
	}
	return 0
}
