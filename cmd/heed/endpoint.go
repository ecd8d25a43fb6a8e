package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/play/endpoint"
	"github.com/heed/heed/internal/ui"
)

const endpointHelp = `MODEL may also be an OpenAI-compatible endpoint, written URL#NAME. Its key is read from a variable that is named for
its host, such as HEED_API_KEY_OPENROUTER_AI, or for OpenAI from OPENAI_API_KEY. eval.batch_size requests are sent at once (8),
and a command that was stopped goes on from the answers that it has.`

const maxRequestsFlag = "max-requests"

func addMaxRequests(cmd *cobra.Command) {
	cmd.Flags().Uint32(maxRequestsFlag, 0, "stop rather than send endpoints more than `N` requests; 0 only counts them (default: no limit)")
}

// countRequests says how many requests an endpoint's games, and prompts for reward functions, may take. Recorded steps count themselves.
func (o evalOptions) countRequests(cmd *cobra.Command, suite *eval.Suite, file eval.File, maxSteps int) {
	games, prompts := 0, 0
	for _, set := range suite.Splits {
		games += len(set.Games)
	}
	if _, ok := file.(*eval.Prompts); ok {
		prompts = file.Rows()
	}
	if o.remote == nil || games+prompts == 0 {
		return
	}
	notice := fmt.Sprintf("Up to %s to send to %s, one for each response",
		ui.Plural(games*maxSteps*o.candidates+prompts, "request"), o.remote)
	if o.backtrack {
		notice += ", and as many again for each way of backtracking"
	}
	notifier(cmd)(notice)
}

// withEndpoints runs a command's work, and settles its use of endpoints. uses says whether it names any.
func withEndpoints(cmd *cobra.Command, uses bool, work func(*endpoint.Session) error) error {
	limit := -1
	if n, _ := cmd.Flags().GetUint32(maxRequestsFlag); cmd.Flags().Changed(maxRequestsFlag) {
		limit = int(n)
	}
	if limit >= 0 && !uses {
		return ui.Wrong(errors.New("--max-requests is for endpoints, and none is named"))
	}
	session := job.NewSession(limit, notifier(cmd))
	err := work(session)
	session.Close(err == nil)
	return err
}
