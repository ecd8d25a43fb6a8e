package model

import (
	"context"
	"slices"

	. "github.com/gomlx/gomlx/pkg/core/graph"

	"github.com/heed/heed/data"
	"github.com/heed/heed/internal/compute/device"
)

// Rank picks one of each request's choices by its total log-probability, scoring them all as one prefix tree.
func (m *Model) Rank(ctx context.Context, requests []Request, s Sampling) (_ [][]int32, err error) {
	defer device.Recover(&err)
	if err := checkRequests(requests, true); err != nil {
		return nil, err
	}
	if s.SharePrefixes {
		m.sharePrefixes(ctx, requests)
	}
	m.shareWithContrasts(ctx, requests)
	picked := make([][]int32, len(requests))
	for i, scores := range m.scoreChoices(ctx, requests) {
		d := s.draw(scores, requests[i].Rand)
		if err := d.check(); err != nil {
			return nil, err
		}
		picked[i] = requests[i].Choices[d.index]
	}
	return picked, nil
}

// scoreChoices gives the total log-probability of each choice of each request or, with guidance, its score.
func (m *Model) scoreChoices(ctx context.Context, requests []Request) [][]float32 {
	var caches []*Cache
	var trees []*data.Tree
	for _, r := range requests {
		for _, reader := range append([]Request{r}, r.contrasts()...) {
			sequences := make([]*data.Sequence, len(r.Choices))
			for j, choice := range r.Choices {
				sequences[j] = continuation(reader.Prompt, choice, reader.Bias)
			}
			caches, trees = append(caches, reader.Cache), append(trees, data.Pack(sequences))
		}
	}
	p, x := m.extend(ctx, caches, trees)
	defer p.Close()
	defer device.Free(x...)

	scores, logProbs := make([][]float32, len(requests)), p.scoreByNode(x)
	for i, r := range requests {
		totals := make([][]float32, len(r.Choices)) // of each choice: under the prompt, and then under each contrast
		for range 1 + len(r.Guidance.Contrasts) {
			for j, choice := range r.Choices {
				var total float32
				for _, logProb := range logProbs[:len(choice)] {
					total += logProb
				}
				totals[j], logProbs = append(totals[j], total), logProbs[len(choice):]
			}
		}
		for _, total := range totals {
			if len(total) > 1 {
				total[0] = r.Guidance.score(total[0], slices.Max(total[1:]))
			}
			scores[i] = append(scores[i], total[0])
		}
	}
	return scores
}

// scoreByNode gives the targets' log-probabilities, from the last layer's output x. Choices begin alike, so most of their
// tokens follow a node that others follow too. Each such node takes one row of the head, where [Pass.headForward] gives each target one.
func (p *Pass) scoreByNode(x []device.Array) []float32 {
	m, targets := p.model, p.tree.Targets
	after := make([]candidates, len(p.tree.Tokens)) // by node
	var firsts []int                                // the first target of each node that has any
	for i, target := range targets {
		set := &after[target.Node]
		if set.tokens = append(set.tokens, target.Token); len(set.tokens) == 1 {
			firsts = append(firsts, i)
		}
	}
	p.sortByNode(firsts)

	logSums := make([]float32, len(after))
	for group := range slices.Chunk(firsts, m.headRows()) {
		p.checkContext()
		sets := make([]*candidates, len(group))
		for row, i := range group {
			sets[row] = &after[targets[i].Node]
			sets[row].row = row
		}
		logits := p.logits(group, x)
		m.fetchAllowed(sets, logits)
		for row, logSum := range m.fetchLogSums(logits)[:len(group)] {
			logSums[targets[group[row]].Node] = logSum
		}
		device.Free(logits)
	}

	logProbs := make([]float32, len(targets))
	for i, target := range targets {
		set := &after[target.Node]
		logProbs[i], set.logits = set.logits[0]-logSums[target.Node], set.logits[1:]
	}
	return logProbs
}

// fetchLogSums is [logSumExp] of each row, computed on the device.
func (m *Model) fetchLogSums(logits device.Array) []float32 {
	out := m.run("log sums", func(in []*Node) []*Node {
		top := ReduceMax(in[0], 1)
		return []*Node{Add(top, Log(ReduceSum(Exp(Sub(in[0], InsertAxes(top, -1))), 1)))}
	}, logits)[0]
	defer device.Free(out)
	return device.Download[float32](m.device, out)
}
