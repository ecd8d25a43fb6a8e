package play

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/read"
	"github.com/heed/heed/internal/compute/parallel"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/ui"
)

// housesAtOnce is how many games a core holds while it plays them.
const housesAtOnce = 250

// Houses makes the data sets that are named house:A-B: the expert's episodes in those games.
type Houses struct{ MaxSteps int }

// Makes reports whether a name is that of houses.
func (Houses) Makes(name string) bool { return alfworld.IsHouse(name) }

// Make returns the rows that `heed collect` would write for the games, and notices about them.
func (h Houses) Make(ctx context.Context, name string, options read.Options) (_ *read.Set, notices []string, err error) {
	type batch struct {
		episodes []*data.Episode
		digest   []byte
		lost     int
	}
	batches, err := parallel.Map(ctx, houseRanges(name), func(houses string) (b batch, err error) {
		loaded, err := Load(ctx, houses, 0)
		if err != nil {
			return b, err
		}
		records, err := loaded.Expert(ctx, h.MaxSteps)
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
		return nil, nil, err
	}
	set := &read.Set{Columns: []string{data.AdmissibleColumn, data.GameColumn, "messages", "task", "task_type", "won"}}
	digest, lost := sha256.New(), 0
	for _, b := range batches {
		set.Episodes, lost = append(set.Episodes, b.episodes...), lost+b.lost
		digest.Write(b.digest)
	}
	if len(set.Episodes) == 0 {
		return nil, nil, fmt.Errorf("%s: the expert wins no game within env.max_steps %d; raise it", name, h.MaxSteps)
	}
	for i, e := range set.Episodes {
		e.Row, e.Where = options.FirstRow+i, name+": row "+strconv.Itoa(options.FirstRow+i)
	}
	set.Rows, set.Digest = len(set.Episodes), fmt.Sprintf("%x", digest.Sum(nil))
	if lost > 0 {
		notices = []string{fmt.Sprintf("%s: left out %s that the expert does not win within env.max_steps %d",
			name, ui.Plural(lost, "game"), h.MaxSteps)}
	}
	return set, notices, nil
}

// digestOf hashes the columns that are read. Runs record it, so a column that is added to records must not change it.
func digestOf(records []Record) ([]byte, error) {
	type row struct {
		Game       string     `json:"game"`
		TaskType   string     `json:"task_type"`
		Task       string     `json:"task"`
		Messages   []Message  `json:"messages"`
		Admissible [][]string `json:"admissible_actions"`
		Won        bool       `json:"won"`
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
	h, err := alfworld.ParseHouses(name)
	if err != nil {
		return []string{name}
	}
	for ; h.Last-h.First >= housesAtOnce; h.First += housesAtOnce {
		ranges = append(ranges, alfworld.Houses{Sort: h.Sort, First: h.First, Last: h.First + housesAtOnce - 1}.String())
	}
	return append(ranges, h.String())
}

func episodeOf(r Record, wanted []string) *data.Episode {
	exchanges := make([]data.Exchange, r.Steps())
	for i := range exchanges {
		exchanges[i] = data.Exchange{Observation: r.Messages[2*i].Content, Action: r.Messages[2*i+1].Content}
		if slices.Contains(wanted, data.AdmissibleColumn) {
			exchanges[i].Admissible = r.Admissible[i]
		}
	}
	return data.NewEpisode(exchanges, map[string]any{data.GameColumn: r.Game, "task": r.Task, "task_type": r.TaskType, "won": r.Won})
}
