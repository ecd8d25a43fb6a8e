package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/eval"
	"github.com/heed/heed/internal/play/endpoint"
	"github.com/heed/heed/internal/ui"
)

const endpointHelp = `MODEL may also be an OpenAI-compatible endpoint, written URL#NAME. Its key is read from a variable that is named for
its host, such as HEED_API_KEY_OPENROUTER_AI. OPENAI_API_KEY goes only to OpenAI, or to the host in OPENAI_BASE_URL.
No key is written to a file, and no redirect is followed.

eval.batch_size requests are sent at once (8), and after a 429 all of them wait as long as Retry-After says. Where the number of
requests depends on the answers, --max-requests counts the most there can be, without retries. Answers are cached until the command
succeeds, for at most a week. If an endpoint refuses a temperature of 0, its responses are sampled, and the verdict says so.
A prompt that it won't answer is counted as unanswered, and a game with one is lost as too_long.

Greedy figures through a server equal the direct ones, except that llama-server mends a malformed tool call, and that a server
tokenises a game's history anew, which can change the play of a model that writes nonsense.`

const maxRequestsFlag = "max-requests"

func addMaxRequests(cmd *cobra.Command) {
	cmd.Flags().Uint32(maxRequestsFlag, 0, "send nothing if all endpoints together may get over `N` requests; 0 only counts them")
}

// countRequests says how many requests the file takes, which may be nil, and how many the games can.
func (o evalOptions) countRequests(ctx context.Context, suite *eval.Suite, file eval.File) error {
	if o.remote == nil {
		return nil
	}
	if file != nil {
		if err := eval.Expect(ctx, o.remote, file); err != nil {
			return err
		}
	}
	o.remote.ExpectUpTo(suite.MostResponses(o.candidates), "if every game runs to env.max_steps")
	if o.backtrack {
		o.remote.ExpectUpTo(suite.MostBacktracking(o.locator != ""), "for going back in every game")
	}
	return o.remote.Announce()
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
