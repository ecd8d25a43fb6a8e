package env

import (
	"context"

	"github.com/heed/heed/data"
)

// An Expert knows the games that recorded episodes were played in. The counterfactual filter, relabelling and the
// replaced-task probe ask it what another task would have called for. heed has one for ALFWorld and the house.
// It must be safe for concurrent use, except for Fetch.
type Expert interface {
	// Plays reports whether the episode names a game of the expert's kind.
	Plays(*data.Episode) bool
	// Fetch finds the episodes' games, and must come before they are replayed.
	Fetch(context.Context, []*data.Episode) error
	// Replay plays an episode again in its game.
	Replay(*data.Episode) (Replay, error)

	// Rewordings gives a task in the other phrasings that the games use, or nil if it is in none of them.
	Rewordings(task string) []string
	// Treatments lists what the games do to objects.
	Treatments() []Treatment
	// Appliances lists what the treatments are done with, those that the episodes use least first.
	Appliances([]*data.Episode) []string
}

// A Treatment is the words for something that is done to an object, and for what it is done with.
type Treatment struct{ Verbs, Appliances []string }

// A Replay is a recorded episode in its game. Steps are known by their index among the episode's responses.
// It is not safe for concurrent use.
type Replay interface {
	// Verify checks that the episode saw what its game shows, and returns each step's admissible commands.
	Verify(context.Context) (map[int][]string, error)
	// Understands reports whether the expert knows what a task asks for.
	Understands(task string) bool
	// MadeWrong lists the steps whose action is right under the episode's task and wrong under another.
	// There are none if it does not understand both.
	MadeWrong(task string) ([]int, error)
	// Right lists the commands that would be right at a step under a task that it understands, the best first.
	Right(task string, step int) ([]string, error)
	// Possible lists tasks that can be carried out in this game: those of the types that only heldOut has, those among known, and all.
	Possible(known, heldOut []string) [][]string

	// CanFinish reports whether a task is another than the episode's, and can be carried out in this game.
	CanFinish(task string) bool
	// Finish keeps the episode up to a step, and returns how the expert goes on from there under such a task.
	// That is nil unless it wins within maxSteps in all.
	Finish(task string, from, maxSteps int) ([]data.Exchange, error)
	// CanFollow reports whether a task is about another object than the episode's, and can be carried out in this game.
	CanFollow(task string) bool
	// Follow returns how the expert carries out such a task after the episode's last step. That is nil unless it wins within maxSteps in all.
	Follow(task string, maxSteps int) ([]data.Exchange, error)
	// Tour has the episode's task ask for a verb that no game knows, and that one of the appliances performs. Nothing tells
	// which, so the player carries the object from one to the next. draw gives a random number for a purpose. The steps are
	// nil for an episode that treats no object, or can't be finished so within maxSteps.
	Tour(verb string, appliances []string, draw func(purpose string) uint64, maxSteps int) (task string, steps []data.Exchange, err error)
}
