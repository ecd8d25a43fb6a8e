// Package prompts makes games of a data set's single-turn prompts.
package prompts

import (
	"context"
	"errors"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/games"
)

// Set is a split of a data set, as games that end after one response.
type Set struct {
	*games.Set
	Notices []string
	Digest  string
}

// Load reads the training split of the job's data set or, with validation, its test split.
func Load(ctx context.Context, job *configs.Job, validation bool) (*Set, error) {
	return nil, errors.New("prompts are not read")
}
