package read

import (
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
)

// Options says how rows become episodes. With the zero value each row's layout is told from its content.
// Names of columns may be in any case, and dots lead into objects.
type Options struct {
	// Messages, Prompt and Completion name the columns to read, where the content leaves it open.
	Messages, Prompt, Completion string
	// Steps names a list of steps. Within a step, Response names what the agent gave, Observation what it had seen,
	// and Result what it saw next. With a Response and no Steps, each record of a file is a step.
	Steps, Observation, Response, Result string
	// Episode names the column that tells episodes apart, in a file with a record for each turn or step.
	Episode string
	// Trained and Masked name a flag, on a row, a turn or a part, that is true where that is trained, or where it is not.
	Trained, Masked string
	// Ignore lists columns, and fields of turns, that have no bearing on training. They can still be kept.
	Ignore []string

	// Reward names the column that says how well a row went.
	Reward string
	// MinReward is the least reward of a row to imitate. If it is nil, rewards must be a plain pass or fail.
	MinReward *float64
	// KeepFailed keeps the rows that are marked as failed.
	KeepFailed bool
	// CallsApart leaves each message with calls as a turn of its own, for a column that counts the file's assistant messages.
	CallsApart bool

	// Prompts leaves out each row's final response, so that a model can give its own.
	Prompts bool
	// TrainPrompt trains the prompt of a row that has a prompt and a completion as a conversation's turns would be.
	TrainPrompt bool

	Keep    []string // the columns for [data.Episode.Column]
	KeepAll bool
	Only    []string // unless it is nil, rows are taken to have no other columns

	// Format1 reads by the rules under which runs of format 1 began, so that such a run resumes on the same tokens.
	// Those rules know fewer layouts, masks only on whole turns, and no outcomes or splits within a file.
	Format1 bool

	FirstRow int                // the number of the first row
	Skip     func(*data.BadRow) // is told of each bad row; if it is nil, a bad row is an error
	Spill    *Spill             // nil keeps all the text in memory
}

func (o *Options) keeps(column string) bool { return o.KeepAll || leadsInto(column, o.Keep...) }

// names reports whether the options name the column as one that holds turns.
func (o *Options) names(column string) bool {
	return leadsInto(column, o.Messages, o.Prompt, o.Completion, o.Steps) || o.Steps == "" && leadsInto(column, o.Response)
}

// knows reports whether a column may hold part of an episode.
func (o *Options) knows(column string) bool { return o.names(column) || among(column, layoutColumns) }

// isHeading reports whether a line of a CSV file that has this cell is its header.
func (o *Options) isHeading(cell string) bool {
	return o.knows(cell) || !o.Format1 && among(cell, []string{"text", "role", "observation"})
}

// bulkyColumns hold no turns, and take long to read.
var bulkyColumns = []string{"image", "images", "audio", "audios", "video", "videos", "embedding", "embeddings", data.AdmissibleColumn}

// wanted picks the columns to read of a Parquet file's.
func (o *Options) wanted(columns []string) []string {
	return slices.DeleteFunc(columns, func(column string) bool {
		return (among(column, bulkyColumns) || o.ignores(column)) && !o.keeps(column) && !o.names(column)
	})
}

func (o *Options) ignores(name string) bool { return among(name, o.Ignore) }

// dropIgnored deletes the ignored fields of an object, which lies at that prefix of a path.
func (o *Options) dropIgnored(fields jsonval.Record, prefix string) {
	if o.Ignore != nil {
		maps.DeleteFunc(fields, func(name string, _ jsonval.Value) bool { return o.ignores(name) || o.ignores(prefix+name) })
	}
}

// among reports whether a name is one of the names, in any case.
func among(name string, names []string) bool {
	return name != "" && slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

// leadsInto reports whether one of the paths is the column, in any case, or a field within it.
func leadsInto(column string, paths ...string) bool {
	return column != "" && slices.ContainsFunc(paths, func(path string) bool {
		rest, ok := strings.CutPrefix(strings.ToLower(path), strings.ToLower(column))
		return ok && (rest == "" || rest[0] == '.')
	})
}
