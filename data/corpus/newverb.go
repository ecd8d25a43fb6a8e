package corpus

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/perturb"
)

// treating matches ALFWorld's commands for it, with the verb, the object and the appliance. The house's name no appliance.
var treating = regexp.MustCompile(`^(heat|clean|cool) (.+) with (.+)$`)

// tryInVain is how often a new verb is tried at a wrong appliance, which is how a player who writes freely finds out.
// The other times it moves on at once, as one that is held to admissible commands must.
const tryInVain = 0.75

// prepareNewVerbs orders the appliances, and says how many rows can be given a new verb, which takes playing them.
func (a *augmenter) prepareNewVerbs(ctx context.Context) error {
	c, uses := a.corpus, map[string]int{}
	for _, r := range c.sample() {
		for _, x := range r.Exchanges("") {
			if treated := treating.FindStringSubmatch(x.Action); treated != nil {
				uses[treated[3]]++
			}
		}
	}
	for _, t := range treatments() {
		a.appliances = append(a.appliances, t.appliances[0]+" 1")
	}
	// An unknown verb is likeliest to belong to an appliance that the known ones leave idle.
	slices.SortStableFunc(a.appliances, func(x, y string) int { return uses[x] - uses[y] })

	tried, err := inParallel(ctx, c.sample(), func(r *row) (*row, error) { return a.withNewVerb(r, 0) })
	if err != nil {
		return err
	}
	sampled := plural(len(tried), "row")
	if tried = slices.DeleteFunc(tried, func(r *row) bool { return r == nil }); len(tried) == 0 {
		return fmt.Errorf("%s: augmentation.new_verb fits none of a sample of %s: it needs ALFWorld's episodes that heat, clean or cool, "+
			"with tasks worded as their games word them and responses that are bare commands; remove it", a.job.Dataset, sampled)
	}
	c.notices = append(c.notices, fmt.Sprintf("a new verb fits %d of a sample of %s", len(tried), sampled))
	return nil
}

// newVerbExample stands in for the row, if that is chosen and fits. No other arm applies to it, since its task is in no game and no table.
func (a *augmenter) newVerbExample(r *row, epoch int) (e Example, made bool, err error) {
	if !a.chosen("give a new verb", a.job.Augmentation.NewVerb, r, epoch) {
		return e, false, nil
	}
	if r, err = a.withNewVerb(r, epoch); r == nil {
		return e, false, err
	}
	e, err = a.corpus.taught(r)
	e.Changes = []string{"given a new verb"}
	return e, true, err
}

// withNewVerb has the row's task ask for a verb that no game knows, and that one of the room's appliances performs. Nothing tells which,
// so the player carries the object from one to the next. It is nil for a row that treats no object, or can't be finished so.
func (a *augmenter) withNewVerb(r *row, epoch int) (*row, error) {
	played, err := a.replay(r)
	if played == nil {
		return nil, err
	}
	at := slices.IndexFunc(played.commands, treating.MatchString)
	if at < 0 {
		return nil, nil
	}
	treated := treating.FindStringSubmatch(played.commands[at])
	for at > 0 && !strings.HasPrefix(played.commands[at-1], "take "+treated[2]+" ") {
		at--
	}
	taken := perturb.Vocabulary(r.Text())
	verbs := pick(slices.DeleteFunc(slices.Clone(a.names.treatments), func(words []string) bool { return taken[words[0]] }), a.draw("new verb", r, epoch))
	if at == 0 || verbs == nil {
		return nil, nil
	}

	renamed := map[string]string{}
	for _, t := range treatments() {
		for _, word := range t.verbs {
			renamed[word] = verbs[0]
		}
	}
	moves := played.Start().State().Admissible
	appliances := slices.DeleteFunc(slices.Clone(a.appliances), func(name string) bool { return !slices.Contains(moves, "go to "+name) })
	if len(appliances) == 0 {
		return nil, nil
	}
	t := tour{replay: *played, verb: verbs[0], object: treated[2], appliances: appliances, works: pick(appliances, a.draw("appliance", r, epoch)),
		tries: func(appliance string) bool { return a.chosen("try "+appliance, tryInVain, r, epoch) }}
	exchanges, err := t.play(at, []string{"go to " + treated[3], treated[0]}, a.job.Env.MaxSteps)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Where, err)
	}
	if exchanges == nil {
		return nil, nil
	}
	if toured := r.Retasked(perturb.RenameAll(r.Task, renamed)).Continued(exchanges, true); toured != nil {
		return a.plan(toured)
	}
	return nil, nil
}

// A tour takes an object to each appliance in turn, as far as the one that works.
type tour struct {
	replay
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
			state := game.State()
			exchanges = append(exchanges, data.Exchange{Index: t.exchanges[0].Index + len(commands), Observation: state.Observation, Action: command, Admissible: state.Admissible})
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
	t.commands = append(commands, unseen...)
	rest, err := t.finish(t.Game, len(t.commands), steps+len(unseen))
	if rest == nil {
		return nil, err
	}
	rest[0].Observation = fmt.Sprintf("You %s the %s using the %s.", t.verb, t.object, t.works)
	return append(exchanges, rest...), nil
}
