package endpoint

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// textsAtOnce is the most that every common server takes in one request.
const textsAtOnce = 32

// RequestsToEmbed is how many requests one call of [Client.Embed] takes for so many distinct texts.
func RequestsToEmbed(texts int) int { return (texts + textsAtOnce - 1) / textsAtOnce }

// Embed says how many requests the texts take, and gives each one's embedding, scaled to length 1. No text may be empty.
func (c *Client) Embed(ctx context.Context, texts []string) (map[string][]float64, error) {
	texts = slices.Compact(slices.Sorted(slices.Values(texts)))
	batches := slices.Collect(slices.Chunk(texts, textsAtOnce))
	expect(c, batches)
	if err := c.Announce(); err != nil {
		return nil, err
	}
	answers, err := askAll(ctx, c, batches, c.sendTexts, nil)
	vectors := map[string][]float64{}
	for i, vector := range slices.Concat(answers...) {
		if vectors[texts[i]] = vector; len(vector) != len(answers[0][0]) {
			return nil, fmt.Errorf("%s gives embeddings of both %d and %d numbers", c, len(answers[0][0]), len(vector))
		}
	}
	return vectors, err
}

func (c *Client) sendTexts(ctx context.Context, texts []string) (vectors [][]float64, keep bool, _ error) {
	var got struct {
		Data []struct {
			Index     int
			Embedding []float64
		}
		Usage usage
	}
	if err := c.call(ctx, embeddingsRoute, map[string]any{"model": c.model, "input": texts}, &got); err != nil {
		return nil, false, err
	}
	c.locked(func() { c.answered, c.usage.Prompt = c.answered+1, c.usage.Prompt+got.Usage.Prompt })
	vectors = make([][]float64, len(texts))
	for _, item := range got.Data {
		if length := floats.Norm(item.Embedding, 2); 0 <= item.Index && item.Index < len(texts) && length > 0 {
			floats.Scale(1/length, item.Embedding)
			vectors[item.Index] = item.Embedding
		}
	}
	if slices.ContainsFunc(vectors, func(v []float64) bool { return v == nil }) {
		return nil, false, fmt.Errorf("%s did not give an embedding for each of %d texts; check that it is an embedding model",
			c, len(texts))
	}
	return vectors, true, nil
}
