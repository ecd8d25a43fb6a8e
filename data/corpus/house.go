package corpus

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/internal/play"
	"github.com/heed/heed/internal/play/alfworld"
)

// housesAtOnce is how many games a core holds while it plays them.
const housesAtOnce = 250

// play returns the data set house:A-B, with the rows that `heed collect` would write for those games.
func (l *loader) play(ctx context.Context, name string, options read.Options) (*dataset, error) {
	type batch struct {
		episodes []*data.Episode
		digest   []byte
		lost     int
	}
	batches, err := inParallel(ctx, houseRanges(name), func(houses string) (b batch, err error) {
		loaded, err := play.Load(ctx, houses, 0)
		if err != nil {
			return b, err
		}
		records, err := loaded.Expert(ctx, l.job.Env.MaxSteps)
		if err != nil {
			return b, err
		}
		for _, r := range records {
			if r.Won {
				b.episodes = append(b.episodes, episodeOf(r, options.Keep))
			}
		}
		b.lost = len(records) - len(b.episodes)
		b.digest, err = digestOf(records)
		return b, err
	})
	if err != nil {
		return nil, err
	}
	set := &dataset{Set: &read.Set{Columns: []string{data.AdmissibleColumn, gameColumn, "messages", "task", "task_type", "won"}}}
	digest, lost := sha256.New(), 0
	for _, b := range batches {
		set.Episodes, lost = append(set.Episodes, b.episodes...), lost+b.lost
		digest.Write(b.digest)
	}
	if len(set.Episodes) == 0 {
		return nil, fmt.Errorf("%s: the expert wins no game within env.max_steps %d; raise it", name, l.job.Env.MaxSteps)
	}
	for i, e := range set.Episodes {
		e.Row, e.Where = options.FirstRow+i, name+": row "+strconv.Itoa(options.FirstRow+i)
	}
	set.Rows, set.Digest = len(set.Episodes), fmt.Sprintf("%x", digest.Sum(nil))
	if lost > 0 {
		set.notices = []string{fmt.Sprintf("%s: left out %s that the expert does not win within env.max_steps %d", name, plural(lost, "game"), l.job.Env.MaxSteps)}
	}
	return set, nil
}

// digestOf hashes the columns that are read. Runs record it, so a column that is added to records must not change it.
func digestOf(records []play.Record) ([]byte, error) {
	type row struct {
		Game       string         `json:"game"`
		TaskType   string         `json:"task_type"`
		Task       string         `json:"task"`
		Messages   []play.Message `json:"messages"`
		Admissible [][]string     `json:"admissible_actions"`
		Won        bool           `json:"won"`
	}
	digest := sha256.New()
	encoder := json.NewEncoder(digest)
	for _, r := range records {
		if err := encoder.Encode(row{r.Game, r.TaskType, r.Task, r.Messages, r.Admissible, r.Won}); err != nil {
			return nil, err
		}
	}
	return digest.Sum(nil), nil
}

// houseRanges splits a range of houses into short ones. A bad name is left whole, for the loader to explain.
func houseRanges(name string) (ranges []string) {
	const most = 1_000_000
	var first, last uint64
	_, err := fmt.Sscanf(name, "house:%d-%d", &first, &last)
	span := func(a, b uint64) string { return fmt.Sprintf("%s-%d", alfworld.HouseName(a), b) }
	if err != nil || span(first, last) != name || last < first || last-first >= most {
		return []string{name}
	}
	for ; last-first >= housesAtOnce; first += housesAtOnce {
		ranges = append(ranges, span(first, first+housesAtOnce-1))
	}
	return append(ranges, span(first, last))
}

func episodeOf(r play.Record, wanted []string) *data.Episode {
	exchanges := make([]data.Exchange, r.Steps())
	for i := range exchanges {
		exchanges[i] = data.Exchange{Observation: r.Messages[2*i].Content, Action: r.Messages[2*i+1].Content}
		if slices.Contains(wanted, data.AdmissibleColumn) {
			exchanges[i].Admissible = r.Admissible[i]
		}
	}
	return data.NewEpisode(exchanges, map[string]any{gameColumn: r.Game, "task": r.Task, "task_type": r.TaskType, "won": r.Won})
}
