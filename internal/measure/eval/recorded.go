package eval

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/play/agent"
)

const (
	proseTokens     = 64   // the fewest after which a response with no action begun passes for prose
	reasoningTokens = 1024 // that a <think> block may take beyond the limit, since the rows may have none where the model does
)

// A Row is a recorded episode, and its steps as training would show them.
type Row struct {
	Episode   *data.Episode
	Sequences []*data.Sequence
	Plan      *render.Plan // which makes them under other tasks, for guidance
}

// RecordedOptions says how a model reads and answers [Recorded] steps.
type RecordedOptions struct {
	Tokenizer *tokenizer.Tokenizer
	Renderer  *render.Renderer
	Batch     int // episodes in hand at once
	MaxTokens int // in a response; it is raised to suit the recorded ones
}

// Recorded is episodes whose steps a model takes again, each greedily and from the recorded history.
type Recorded struct {
	RecordedOptions
	rows     []Row
	episodes [][]step
	prose    int  // how many tokens a model may write after its reasoning, with no action begun, before they pass for prose
	marks    bool // the rows mark their actions; among tool calls, "Action:" is only a word
}

// A step is a recorded response and its prompt.
type step struct {
	row, index       int
	prompt, response []int32
	bias             data.Bias
	opening          string // "<think>" if the prompt ends with that
	want             action
}

// NewRecorded reads the action of each trained response of the rows.
func NewRecorded(rows []Row, o RecordedOptions) *Recorded {
	r := &Recorded{RecordedOptions: o, rows: rows, marks: true, episodes: make([][]step, len(rows))}
	longest, longestAction := 0, 0
	for i, row := range rows {
		r.episodes[i] = r.steps(row)
		for _, s := range r.episodes[i] {
			longest = max(longest, len(s.response))
			if s.want.kind == kindCall || s.want.kind == kindMarked {
				longestAction = max(longestAction, len(s.response))
			}
		}
	}
	r.prose, r.MaxTokens = max(proseTokens, longestAction*3/2), max(o.MaxTokens, agent.TokensFor(longest))
	r.settleKinds(rows)
	return r
}

// settleKinds decides what unmarked text is, which a response does not tell by itself.
func (r *Recorded) settleKinds(rows []Row) {
	has := func(steps []step, kind string) bool {
		return slices.ContainsFunc(steps, func(s step) bool { return s.want.kind == kind })
	}
	r.marks = slices.ContainsFunc(r.episodes, func(steps []step) bool { return has(steps, kindMarked) && !has(steps, kindCall) })
	acts, acting := make([]bool, len(rows)), 0
	for i, steps := range r.episodes {
		if acts[i] = rows[i].Episode.Whole().Tools != nil || has(steps, kindCall) || has(steps, kindMarked); acts[i] {
			acting++
		}
	}
	for i, steps := range r.episodes {
		for k := range steps {
			switch want := &steps[k].want; {
			case want.kind == kindMarked && !r.marks:
				want.kind = kindReply
			case want.kind == kindReply && !acts[i] && 2*acting < len(rows):
				want.kind = kindText // nothing sets an action apart, and as prose any answer would be right
			}
		}
	}
}

func (r *Recorded) steps(row Row) (steps []step) {
	responses := slices.DeleteFunc(slices.Clone(row.Episode.Whole().Turns), func(t data.Turn) bool { return !t.IsResponse() })
	for _, sequence := range row.Sequences {
		for _, at := range sequence.Steps {
			s := step{row: row.Episode.Row, index: at.Index, bias: sequence.Bias}
			s.prompt, s.response = sequence.IDs[:at.Trained.Start], sequence.IDs[at.Trained.Start:at.Trained.End]
			const tail = 8 // tokens that are sure to hold the tag
			if strings.HasSuffix(strings.TrimSpace(r.Tokenizer.Decode(s.prompt[max(len(s.prompt)-tail, 0):])), "<think>") {
				s.opening = "<think>"
			}
			_, s.want = r.read(s, s.response)
			// A call in a format that heed can't parse, or JSON that is no call, has to be written as it was recorded.
			if s.want.kind == kindMalformed || s.want.kind == kindReply && responses[at.Index].Calls() != nil {
				s.want.kind = kindText
			}
			steps = append(steps, s)
		}
	}
	return steps
}

func (r *Recorded) read(s step, response []int32) (string, action) {
	text, _ := r.Renderer.Said(response)
	a := readAction(r.Renderer, s.opening+text)
	if a.kind == kindMarked && !r.marks {
		a.kind = kindReply
	}
	return s.opening + text, a
}

// pastReasoning reports whether a response has n tokens, or more, after any reasoning.
func (r *Recorded) pastReasoning(s step, response []int32, n int) bool {
	if len(response) < n {
		return false
	}
	_, earlier := r.read(s, response[:len(response)-n])
	_, now := r.read(s, response)
	return earlier.kind != kindReasoning && now.kind != kindReasoning
}

// settled reports whether a response has been prose for so long that the rest of it is not worth writing.
// That is never so where a call or a marked action is due, which may yet come.
func (r *Recorded) settled(s step, response []int32) bool {
	if s.want.kind != kindReply && s.want.kind != kindText || !r.pastReasoning(s, response, r.prose) {
		return false
	}
	_, now := r.read(s, response)
	// A character may take several tokens.
	mayMatch := s.want.kind == kindText && strings.HasPrefix(s.want.text, strings.TrimRight(now.text, "\ufffd"))
	return now.kind == kindReply && !mayMatch
}

// Verbatim reports whether nothing in the rows sets an action apart, so that each response must be written as it was recorded.
func (r *Recorded) Verbatim() bool {
	return !slices.ContainsFunc(slices.Concat(r.episodes...), func(s step) bool { return s.want.kind != kindText })
}

// Rows implements [File].
func (r *Recorded) Rows() int { return len(r.episodes) }

// Reach implements [File].
func (r *Recorded) Reach() (tokens int) {
	for _, s := range slices.Concat(r.episodes...) {
		tokens = max(tokens, len(s.prompt)+r.MaxTokens)
	}
	return tokens
}

// Close implements [File].
func (r *Recorded) Close() error { return nil }

// contrasts gives, for each row and the index of each of its steps, the prompts under the contrasts of the request in hand.
func (r *Recorded) contrasts(guide agent.Guide) ([]map[int][]model.Contrast, error) {
	contrasts := make([]map[int][]model.Contrast, len(r.rows))
	if guide.Strength == 0 {
		return contrasts, nil
	}
	tools := slices.ContainsFunc(r.rows, func(row Row) bool { return row.Episode.UsesTools() })
	for i, row := range r.rows {
		contrasts[i] = map[int][]model.Contrast{}
		for _, request := range row.Episode.Requests() {
			along, err := agent.Along(row.Plan.Under(request.Task), guide.Contrasts(request.Task, tools))
			if err != nil {
				return nil, err
			}
			maps.DeleteFunc(along, func(index int, _ []model.Contrast) bool { return !request.Has(index) })
			maps.Copy(contrasts[i], along)
		}
	}
	return contrasts, nil
}

// Score implements [File].
func (r *Recorded) Score(ctx context.Context, m agent.Decoder, guide agent.Guide, group *ranks.Group,
	progress func(string)) (*Scores, error) {
	contrasts, err := r.contrasts(guide)
	if err != nil {
		return nil, err
	}
	threads, guided, total := make([][]model.Request, len(r.episodes)), 0, 0
	for i, steps := range r.episodes {
		for _, s := range steps {
			request := model.Request{Prompt: s.prompt, Bias: s.bias, Draft: s.response}
			request.Guidance = guide.Against(r.rows[i].Plan, s.prompt, contrasts[i][s.index])
			guided, total = guided+min(len(request.Guidance.Contrasts), 1), total+1
			request.Enough = func(ids []int32) bool { return r.settled(s, ids) || r.pastReasoning(s, ids, r.MaxTokens) }
			if s.want.kind == kindReply {
				request.Draft = s.response[:min(len(s.response), r.prose)]
			}
			threads[i] = append(threads[i], request)
		}
	}
	responses, err := agent.Ask(ctx, m, threads, agent.AskOptions{
		Sampling: model.Sampling{MaxTokens: r.MaxTokens + reasoningTokens, Stop: r.Renderer.Stop()}, Batch: r.Batch, Ranks: group,
		Progress: func(done, total int) { progress(fmt.Sprintf("%d of %d steps scored", done, total)) },
	})
	if err != nil {
		return nil, err
	}
	scores, err := r.judge(responses)
	if err != nil {
		return nil, err
	}
	if scores.Guide = guide; guide.Strength > 0 {
		scores.Metrics[DataPrefix+"guided"] = float64(guided) / float64(max(total, 1))
	}
	return scores, nil
}
