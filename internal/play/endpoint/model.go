package endpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/run"
)

// ContextLength stands for that of a [Model], which only its endpoint knows: no prompt is cut to fit.
const ContextLength = 1 << 30

// A Model is the [agent.Remote] of a client. Its prompts must be made with its own [Model.Tokenizer].
type Model struct {
	*Client
	transcript transcript
	limit      int
}

// NewModel returns the client's model. A limit above 0 is the user's own on the tokens of a response, and outranks any other.
func NewModel(c *Client, limit int) (*Model, error) {
	t, err := newTranscript()
	return &Model{c, t, limit}, err
}

// Tokenizer makes the prompts that the model takes, and decodes its responses.
func (m *Model) Tokenizer() *tokenizer.Tokenizer { return m.transcript.Tokenizer }

var errNeedsWeights = errors.New("an endpoint only writes freely: choices, guidance and changes to attention need a model's weights")

// Rank implements [agent.Decoder], by refusing.
func (m *Model) Rank(context.Context, []model.Request, model.Sampling) ([][]int32, error) {
	return nil, errNeedsWeights
}

// Sample implements [agent.Decoder]. The response to a prompt that the endpoint won't answer has no tokens.
func (m *Model) Sample(ctx context.Context, requests []model.Request, s model.Sampling) ([]model.Response, error) {
	return m.answer(requests, s, func(chats []Chat) ([]Reply, error) { return m.complete(ctx, chats, nil) })
}

// Expect implements [agent.Remote].
func (m *Model) Expect(requests []model.Request, s model.Sampling) error {
	chats, _, err := m.chats(requests, s)
	expect(m.Client, chats)
	return err
}

// SampleAll implements [agent.Remote].
func (m *Model) SampleAll(ctx context.Context, requests []model.Request, s model.Sampling,
	progress func(done, total int)) ([]model.Response, error) {
	return m.answer(requests, s, func(chats []Chat) ([]Reply, error) { return m.Complete(ctx, chats, progress) })
}

func (m *Model) answer(requests []model.Request, s model.Sampling, complete func([]Chat) ([]Reply, error)) ([]model.Response, error) {
	chats, asked, err := m.chats(requests, s)
	if err != nil {
		return nil, err
	}
	if n := len(requests) - len(chats); n > 0 {
		m.declined["the API can't go on with a response that the prompt has begun, or with plain text"] += n
	}
	replies, err := complete(chats)
	if err != nil {
		return nil, err
	}
	responses := make([]model.Response, len(requests))
	for k, reply := range replies {
		if reply.Declined == "" {
			responses[asked[k]].IDs = m.transcript.write(reply)
		}
	}
	return responses, nil
}

// chats reads the requests back as conversations, and says which of them could be.
func (m *Model) chats(requests []model.Request, s model.Sampling) (chats []Chat, asked []int, _ error) {
	for i, r := range requests {
		if r.Choices != nil || r.Guidance.Strength > 0 || r.Bias.Spans != nil || r.Bias.Boost != 0 {
			return nil, nil, errNeedsWeights
		}
		chat, turns, ok := m.transcript.read(r.Prompt)
		if !ok {
			continue
		}
		var reshaped bool
		if chat.Messages, reshaped = messages(turns); reshaped {
			m.once("The API needs one result for each tool call. So a call with no result is shown as text, " +
				"a result that is missing among others as empty, and a result with no call as the user's turn")
		}
		if chat.Tools == nil && slices.ContainsFunc(turns, func(t turn) bool { return t.calls != nil }) {
			m.once("Some rows call tools and have no `tools` column, so the endpoint is offered none, and most models then call none")
		}
		chat.Temperature, chat.MaxTokens, chat.Strict = &s.Temperature, cmp.Or(m.limit, s.MaxTokens), m.limit > 0
		if s.Temperature > 0 {
			if chat.Seed, chat.TopK = new(r.Rand.Int32()), s.TopK; s.TopP < 1 {
				chat.TopP = s.TopP
			}
		}
		chats, asked = append(chats, chat), append(asked, i)
	}
	return chats, asked, nil
}

// Label corrects a line of the model's figures where the endpoint did not act as a local model would have.
func (m *Model) Label(line *run.Line) {
	const limitKey = "eval/data/max_completion_length"
	if line.SetText("endpoint", m.String()); m.limit > 0 && line.Has(limitKey) {
		line.Set(limitKey, float64(m.limit))
	}
	if !m.sampled {
		return
	}
	line.SetText("endpoint_refuses", "temperature")
	for key := range maps.Keys(line.Texts) {
		if way, ok := strings.CutSuffix(key, "decoding"); ok && line.Numbers[way+"temperature"] == 0 {
			line.Texts[key] += ", sampled"
		} else if key == "verdict_reason" {
			line.Texts[key] = fmt.Sprint(line.Texts[key], " The endpoint refuses a temperature of 0, so its responses were sampled.")
		}
	}
}
