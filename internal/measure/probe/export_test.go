package probe

import (
	"context"

	"github.com/heed/heed/internal/play/agent"
)

// Run is [Measure] without attention, for a stand-in model. It returns each probe's records too.
func Run(ctx context.Context, m agent.Decoder, set *Set, o Asking) (*Measurement, map[string][]map[string]any, error) {
	out, a, records := &Measurement{}, newAsker(m, set, o), map[string][]map[string]any{}
	for _, t := range set.Trials {
		var err error
		if records[t.Name], err = out.run(ctx, a, t); err != nil {
			return nil, nil, err
		}
	}
	return out, records, nil
}
