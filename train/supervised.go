package train

import (
	"context"
	"io"

	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/model"
)

// supervised is SFT: each update trains on a batch of recorded episodes.
type supervised struct {
	session *session
	corpus  *corpus.Corpus
}

func (m *supervised) stepsPerEpoch() int { return m.corpus.StepsPerEpoch() }

func (m *supervised) accumulate(ctx context.Context, grads model.Tensors) (*batchResult, error) {
	s := m.session
	batch, err := m.corpus.Batch(s.state.Step)
	if err != nil {
		return nil, err
	}
	tally, err := m.objective().accumulate(ctx, batch, grads)
	if err != nil {
		return nil, err
	}
	result := &batchResult{metrics: tally.metrics(s.job), tokens: tally.read}
	if s.job.CoINWeight > 0 {
		if err := m.objective().addCoIN(ctx, batch, result.metrics, grads); err != nil {
			return nil, err
		}
	}
	for _, e := range batch {
		result.rows = append(result.rows, e.Where)
	}
	return result, nil
}

func (m *supervised) probeSet(context.Context) (*corpus.ProbeSet, error) {
	return m.corpus.Probe(), nil
}

func (m *supervised) objective() *objective {
	s := m.session
	return &objective{group: s.group, device: s.device, job: s.job, policy: s.policy, reference: s.reference}
}

// A batch is a function of the seed and the step, so SFT keeps nothing of its own.
func (m *supervised) files() map[string]func(io.Writer) error { return nil }
func (m *supervised) restore(string) error                    { return nil }
