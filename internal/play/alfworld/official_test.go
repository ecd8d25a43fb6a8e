//go:build integration

package alfworld

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/play/alfworld/internal/pddl"
)

var update = flag.Bool("update", false, "count usual.txt anew")

const shared = "../../../../shared/data/alfworld"

// library holds every recorded game, by its path inside its archive.
type library map[string]*Game

func (lib library) split(name string) []*Game {
	var games []*Game
	for _, key := range slices.Sorted(maps.Keys(lib)) {
		if strings.HasPrefix(key, "json_2.1.1/"+name+"/") {
			games = append(games, lib[key])
		}
	}
	return games
}

func TestOfficialGames(t *testing.T) {
	var loader Loader
	lib := library{}
	for split, want := range map[string]int{"train": 3554, "valid_seen": 140, "valid_unseen": 134, "current_grammar": 6} {
		archive := filepath.Join(shared, split+".games.tar.xz")
		games, err := loader.LoadAll(t.Context(), archive)
		if err != nil || len(games) != want {
			t.Fatalf("%s: %d games, want %d: %v", split, len(games), want, err)
		}
		for _, g := range games {
			lib[strings.TrimPrefix(g.Name(), archive+"/")] = g
		}
	}
	t.Run("transcripts are reproduced", lib.transcriptsAreReproduced)
	t.Run("episodes are reproduced", lib.episodesAreReproduced)
	t.Run("tasks match the index", lib.tasksMatchTheIndex)
	t.Run("usual places come from the training split", lib.usualPlacesComeFromTraining)
	t.Run("the expert wins", lib.expertWins)
	t.Run("the expert wins other tasks from where others stop", lib.expertWinsOtherTasks)
}

func readLines[T any](t *testing.T, name string) []T {
	f, err := os.Open(filepath.Join(shared, name))
	must(t, err)
	defer f.Close()
	r, err := gzip.NewReader(f)
	must(t, err)
	var rows []T
	for d := json.NewDecoder(r); d.More(); {
		var row T
		must(t, d.Decode(&row))
		rows = append(rows, row)
	}
	return rows
}

type recorded struct {
	Command, Observation string
	Admissible           []string
	Won                  bool
}

func (want recorded) check(t *testing.T, where string, got env.State) {
	t.Helper()
	if got.Observation != want.Observation || got.Won != want.Won || !slices.Equal(got.Admissible, want.Admissible) {
		t.Fatalf("%s, after %q:\n got %+v\nwant %+v", where, want.Command, got, want)
	}
}

func (lib library) transcriptsAreReproduced(t *testing.T) {
	type walk struct {
		recorded
		Game  string
		Steps []recorded
	}
	steps := 0
	for _, w := range slices.Concat(readLines[walk](t, "transcripts.jsonl.gz"),
		readLines[walk](t, "current_grammar.transcripts.jsonl.gz")) {
		// The goal that we derive from the sentence must agree with the file's.
		derived, err := lib[w.Game].WithTask(lib[w.Game].Task())
		must(t, err)
		for _, e := range []*Env{lib[w.Game].Start(), derived.Start()} {
			w.check(t, w.Game, e.State())
			for _, s := range w.Steps {
				s.check(t, w.Game, step(t, e, s.Command))
			}
		}
		steps += len(w.Steps)
	}
	t.Logf("%d steps", steps)
}

type episode struct {
	Game     string `parquet:"game"`
	Task     string `parquet:"task"`
	Messages []struct {
		Content string `parquet:"content"`
	} `parquet:"messages,list"`
	Admissible [][]string `parquet:"admissible_actions,list" parquet-element:",list"`
}

func (ep episode) commands() (commands []string) {
	for i := 1; i < len(ep.Messages); i += 2 {
		commands = append(commands, ep.Messages[i].Content)
	}
	return commands
}

func readEpisodes(t *testing.T, split string) []episode {
	rows, err := parquet.ReadFile[episode](filepath.Join(shared, "expert_"+split+".parquet"))
	must(t, err)
	return rows
}

func (lib library) episodesAreReproduced(t *testing.T) {
	episodes := slices.Concat(readEpisodes(t, "train"), readEpisodes(t, "valid_unseen"))
	if len(episodes) != 2007+132 {
		t.Fatalf("%d episodes", len(episodes))
	}
	type tally struct{ wrong, all int }
	verbs, steps := map[string]tally{}, 0
	for _, ep := range episodes {
		commands := ep.commands()
		wrong, err := lib[ep.Game].Wrong(commands, ep.Task)
		must(t, err)
		e := lib[ep.Game].Start()
		for i, command := range commands {
			got := e.State()
			got.Observation = TrimBanner(got.Observation)
			recorded{Observation: ep.Messages[2*i].Content, Admissible: ep.Admissible[i]}.check(t, ep.Game, got)
			step(t, e, command)
			verb, _, _ := strings.Cut(command, " ")
			count := verbs[verb]
			if count.all++; wrong[i] {
				count.wrong++
			}
			verbs[verb] = count
		}
		if !e.State().Won || wrong[len(wrong)-1] {
			t.Errorf("%s: won is %v, and the winning command's wrong is %v", ep.Game, e.State().Won, wrong[len(wrong)-1])
		}
		steps += len(commands)
	}
	t.Logf("%d steps; {wrong under the true task, all}: %v", steps, verbs)
}

func (lib library) tasksMatchTheIndex(t *testing.T) {
	type row struct {
		Game, Task string
		Type       string         `json:"task_type"`
		Parameters map[string]any `json:"pddl_params"`
	}
	rows := readLines[row](t, "games_index.jsonl.gz")
	for i, r := range rows {
		parameter := func(key string) string { return strings.ToLower(r.Parameters[key].(string)) }
		g := lib[r.Game+"/"+gameFile]
		want := Task{r.Task, r.Type, parameter("object_target"), cmp.Or(parameter("toggle_target"), parameter("parent_target"))}
		if g.Task() != want {
			t.Fatalf("%s: got %+v, want %+v", r.Game, g.Task(), want)
		}
		if _, err := g.WithTask(want); err != nil {
			t.Error(err)
		}
		// Swaps come from other rooms.
		if _, err := g.ParseTask(rows[(i+len(rows)/2)%len(rows)].Task); err != nil {
			t.Errorf("%s: %v", r.Game, err)
		}
	}
}

// usualPlacesComeFromTraining ranks each kind of receptacle by the share of them
// that hold a kind of object, in rooms that have one, per step that a look costs.
func (lib library) usualPlacesComeFromTraining(t *testing.T) {
	type tally struct{ hits, steps float64 }
	counts := map[string]map[string]tally{}
	for _, g := range lib.split("train") {
		start, p := g.problem.Start, g.rules.facts
		holding := map[string][]pddl.Entity{}
		for _, f := range start[p.inReceptacle] {
			kind := g.room.kinds[f.Arg(0)]
			holding[kind] = append(holding[kind], f.Arg(1))
		}
		for kind, receptacles := range holding {
			if counts[kind] == nil {
				counts[kind] = map[string]tally{}
			}
			for _, r := range g.room.receptacles {
				count := counts[kind][g.room.kinds[r]]
				if count.steps++; start.Has(p.openable, r) {
					count.steps++
				}
				if slices.Contains(receptacles, r) {
					count.hits++
				}
				counts[kind][g.room.kinds[r]] = count
			}
		}
	}
	var table strings.Builder
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		rate := func(place string) float64 { return counts[kind][place].hits / counts[kind][place].steps }
		places := slices.DeleteFunc(slices.Sorted(maps.Keys(counts[kind])), func(place string) bool { return rate(place) == 0 })
		slices.SortStableFunc(places, func(a, b string) int { return cmp.Compare(rate(b), rate(a)) })
		if len(places) > 0 {
			fmt.Fprintf(&table, "%s: %s\n", kind, strings.Join(places, " "))
		}
	}
	if *update {
		must(t, os.WriteFile("usual.txt", []byte(table.String()), 0o644))
	} else if table.String() != usualText {
		t.Error("usual.txt is not what the training split gives: run this test with -update")
	}
}

func (lib library) expertWins(t *testing.T) {
	for _, split := range []string{"train", "valid_seen", "valid_unseen"} {
		games, won, steps := lib.split(split), 0, 0
		for _, g := range games {
			e := g.Start()
			commands := playExpert(t, e, g.Task(), 200)
			if !e.State().Won {
				t.Errorf("%s: never won: %q", g.Name(), commands)
			} else if len(commands) <= 50 {
				won, steps = won+1, steps+len(commands)
			}
		}
		t.Logf("%s: %d of %d won within 50 steps, in %.1f on average", split, won, len(games), float64(steps)/float64(won))
		if won*100 < len(games)*99 {
			t.Errorf("%s: under 99%% won", split)
		}
	}
}

func (lib library) expertWinsOtherTasks(t *testing.T) {
	for i, ep := range readEpisodes(t, "valid_unseen") {
		tasks, commands := lib[ep.Game].Tasks(), ep.commands()
		for j := i % 10; j < len(tasks); j += 10 {
			g, err := lib[ep.Game].WithTask(tasks[j])
			must(t, err)
			e := g.Start()
			for _, command := range commands[:j%len(commands)] {
				step(t, e, command)
			}
			if played := playExpert(t, e, tasks[j], 200); !e.State().Won {
				t.Errorf("%s: %q not won after %q and %q", ep.Game, tasks[j].Sentence, commands[:j%len(commands)], played)
			}
		}
	}
}
