package corpus

import (
	"context"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/model/tokenizer"
)

// Episode is the row that the example was made of.
func (e Example) Episode() *data.Episode { return e.episode }

// LoadTestSet reads the rows of a data set to score a model on, as training would show them: all or, unless n is 0, a fixed sample of n.
func LoadTestSet(ctx context.Context, job *configs.Job, name string, n int, tok *tokenizer.Tokenizer, contextLength int) ([]Example, []string, error) {
	l, err := newLoader(job, tok, contextLength)
	if err != nil {
		return nil, nil, err
	}
	set, err := l.read(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	return l.probeSet(ctx, name, set, n)
}

// ReadTestPrompts is [LoadTestSet] for rows that a model is to answer.
func ReadTestPrompts(ctx context.Context, job *configs.Job, name string, n int) (*Prompts, error) {
	l, err := newReader(job)
	if err != nil {
		return nil, err
	}
	l.prompts = true
	set, err := l.read(ctx, name)
	if err != nil {
		return nil, err
	}
	if 0 < n && n < len(set.Episodes) {
		set.Episodes = shuffle(set.Episodes, probeRank)[:n]
	}
	return &Prompts{Episodes: set.Episodes, Columns: set.Columns, Digest: set.Digest, Notices: set.notices}, nil
}

// LongestResponse is the most tokens in a response that is trained on.
func (c *Corpus) LongestResponse() (tokens int) {
	for _, r := range c.rows {
		tokens = max(tokens, r.plan.LongestResponse)
	}
	return tokens
}
