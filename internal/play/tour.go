package play

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/stats"
)

// treating matches ALFWorld's commands for it, with the verb, the object and the appliance. The house's name no appliance.
var treating = regexp.MustCompile(`^(heat|clean|cool) (.+) with (.+)$`)

// tryInVain is how often a new verb is tried at a wrong appliance, which is how a player who writes freely finds out.
// The other times it moves on at once, as one that is held to admissible commands must.
const tryInVain = 0.75

// Treatments has the words of ALFWorld and of the house. A task's adjective counts as its verb, so that under
// a new name the verb can be copied from the task.
func (*Expert) Treatments() []env.Treatment { return treatments() }

func treatments() []env.Treatment {
	return []env.Treatment{
		{Verbs: []string{"heat", "hot"}, Appliances: []string{"microwave", "oven"}},
		{Verbs: []string{"clean", "wash"}, Appliances: []string{"sinkbasin", "sink"}},
		{Verbs: []string{"cool", "cold", "chill"}, Appliances: []string{"fridge"}},
	}
}

// Appliances puts the least used first, since an unknown verb is likeliest to belong to one that the known verbs leave idle.
func (*Expert) Appliances(episodes []*data.Episode) (appliances []string) {
	uses := map[string]int{}
	for _, e := range episodes {
		for _, x := range e.Exchanges("") {
			if treated := treating.FindStringSubmatch(x.Action); treated != nil {
				uses[treated[3]]++
			}
		}
	}
	for _, t := range treatments() {
		appliances = append(appliances, t.Appliances[0]+" 1")
	}
	slices.SortStableFunc(appliances, func(a, b string) int { return uses[a] - uses[b] })
	return appliances
}

func (r *replay) Tour(verb string, appliances []string, draw func(string) uint64, maxSteps int) (string, []data.Exchange, error) {
	at := slices.IndexFunc(r.commands, treating.MatchString)
	if at < 0 {
		return "", nil, nil
	}
	treated := treating.FindStringSubmatch(r.commands[at])
	for at > 0 && !strings.HasPrefix(r.commands[at-1], "take "+treated[2]+" ") {
		at--
	}
	moves := r.Start().State().Admissible
	appliances = slices.DeleteFunc(slices.Clone(appliances), func(name string) bool { return !slices.Contains(moves, "go to "+name) })
	if at == 0 || len(appliances) == 0 {
		return "", nil, nil
	}
	t := tour{replay: r, verb: verb, object: treated[2], appliances: appliances, works: stats.Pick(appliances, draw("appliance")),
		tries: func(appliance string) bool { return stats.Uniform(draw("try "+appliance)) < tryInVain }}
	exchanges, err := t.play(at, []string{"go to " + treated[3], treated[0]}, maxSteps)

	renamed := map[string]string{}
	for _, t := range treatments() {
		for _, word := range t.Verbs {
			renamed[word] = verb
		}
	}
	return perturb.RenameAll(r.episode.Task, renamed), exchanges, err
}

// A tour takes an object to each appliance in turn, as far as the one that works.
type tour struct {
	*replay
	verb, object, works string
	appliances          []string
	tries               func(appliance string) bool
}

// play keeps the replay's first commands, and returns the tour and then the expert's way to the end. The game does the
// real treatment out of sight, so that it can be won. The result is nil unless it is, within so many steps in all.
func (t tour) play(kept int, treatment []string, steps int) (exchanges []data.Exchange, err error) {
	commands, game := slices.Clone(t.commands[:kept]), t.Start()
	for _, command := range commands {
		if _, err := game.Step(context.Background(), command); err != nil {
			return nil, err
		}
	}
	for _, appliance := range t.appliances[:slices.Index(t.appliances, t.works)+1] {
		var here []string
		if move := "go to " + appliance; slices.Contains(game.State().Admissible, move) { // or the player is there already
			here = append(here, move)
		}
		if appliance == t.works || t.tries(appliance) {
			here = append(here, fmt.Sprintf("%s %s with %s", t.verb, t.object, appliance))
		}
		for _, command := range here {
			exchanges = append(exchanges, t.exchange(len(commands), game.State(), command))
			commands = append(commands, command)
			if _, err := game.Step(context.Background(), command); err != nil {
				return nil, err
			}
		}
	}
	if exchanges == nil {
		return nil, nil
	}
	last := &exchanges[len(exchanges)-1]
	last.Admissible = append(slices.Clone(last.Admissible), last.Action)

	unseen := append(treatment, "go to "+t.works)
	rest, err := t.finish(t.Game, append(commands, unseen...), steps+len(unseen))
	if rest == nil {
		return nil, err
	}
	rest[0].Observation = fmt.Sprintf("You %s the %s using the %s.", t.verb, t.object, t.works)
	return append(exchanges, rest...), nil
}
