package corpus

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/augment"
	"github.com/heed/heed/data/perturb"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/compute/parallel"
	"github.com/heed/heed/internal/stats"
	"github.com/heed/heed/internal/ui"
)

// A Contraster finds the contrasts of episodes among other episodes, for training and for the probes. It is safe for concurrent use.
type Contraster struct {
	swapper *perturb.Swapper
	learned []source // by their place among the requests that the swapper has learned
}

type source struct {
	episode *data.Episode
	request data.Request
}

// NewContraster teaches a swapper the requests of the episodes, or of a sample if they are many.
func NewContraster(swapper *perturb.Swapper, episodes []*data.Episode) *Contraster {
	c := &Contraster{swapper: swapper}
	for _, e := range spread(episodes, learnedRows) {
		for _, request := range e.Requests() {
			c.learned = append(c.learned, source{e, request})
		}
	}
	c.learned = spread(c.learned, learnedRows)
	requests := make([]perturb.Request, len(c.learned))
	for i, s := range c.learned {
		requests[i] = asText(s.episode, s.request)
	}
	swapper.Learn(requests)
	return c
}

// Of lists the contrasts of one of an episode's requests. Their steps count from the request's first.
func (c *Contraster) Of(e *data.Episode, request data.Request) []perturb.Contrast {
	return c.swapper.Contrasts(asText(e, request))
}

// Other is the episode that a contrast was found in.
func (c *Contraster) Other(contrast perturb.Contrast) *data.Episode {
	return c.learned[contrast.Other].episode
}

// asText gives a request as package perturb takes it.
func asText(e *data.Episode, request data.Request) perturb.Request {
	e = e.Whole()
	r := perturb.Request{Task: request.Task, Tools: e.ToolNames(), FollowsUp: request.Index > 0, Rules: e.TaskSource == data.FromSystem}
	if e.Turns[0].IsSystem() {
		r.System = e.Turns[0].WithoutTasks()
	}
	replies, from := e.Replies(), 0
	for _, at := range request.Turns {
		var seen []string
		for _, t := range e.Turns[from:at] {
			if text := t.WithoutTasks(); t.IsObservation() && strings.TrimSpace(text) != "" {
				seen = append(seen, text)
			}
		}
		t := &e.Turns[at]
		r.Steps = append(r.Steps, perturb.Step{
			Observation: strings.Join(seen, "\n"), Action: render.ActionOf(t.Action()), Reply: replies[at], Untrained: !t.Trained,
		})
		from = at
	}
	return r
}

// twin is the episode under the contrast's task, up to where the two part, and there with the other's response.
// bare says that this response is only an action or a reply, without reasoning about what the other episode saw.
func (c *Contraster) twin(e *data.Episode, request data.Request, contrast perturb.Contrast) (_ *data.Episode, bare bool) {
	other := c.learned[contrast.Other]
	response := other.episode.Whole().Turns[other.request.Turns[contrast.OtherStep]]
	twin := e.Under(request.Task).Retasked(contrast.Task).Answered(request.Turns[contrast.Step], response, contrast.Adapt)
	return twin, !response.Reasons()
}

// contrast swaps one of a row's requests for one that calls for another action. The hinge is put on the one token at which
// the two actions part. Where the other action is certain, the row's twin is trained on it too. v is the row as any
// augmentation has changed it in this epoch.
func (c *Corpus) contrast(e *Example, r *row, v augment.Variant, epoch int) error {
	var request data.Request
	var contrasts []perturb.Contrast
	order := func(request data.Request) uint64 { return c.draw("request "+request.Task, r, epoch) }
	for _, request = range stats.Shuffle(r.Requests(), order) {
		if contrasts = c.contraster.Of(r.Episode, request); contrasts != nil {
			break
		}
	}
	if contrasts == nil {
		return nil
	}
	// A swap in fewer turns than the request is said again in each, which no real conversation does.
	repeats := func(k perturb.Contrast) bool {
		return strings.Count(k.Task, data.TurnBreak) < strings.Count(request.Task, data.TurnBreak)
	}
	if fitting := slices.DeleteFunc(slices.Clone(contrasts), repeats); len(fitting) > 0 {
		contrasts = fitting
	}
	contrast := stats.Pick(contrasts, c.draw("swap", r, epoch))
	episode, bare := c.contraster.twin(r.Episode, request, contrast)
	if v.Changes != nil {
		episode = episode.Rewritten(v.Rename)
	}
	twin, err := c.reader.replan(episode, nil)
	if twin == nil {
		return err
	}
	relabelled, err := twin.exampleOf(twin.plan.Trained())
	if err != nil {
		return err
	}

	index, swap, task := request.Index+contrast.Step, v.Rename(contrast.Task), e.Task
	if request.Task != r.Task {
		task = v.Rename(request.Task)
	}
	swapped, err := e.Plan.Under(task).Sequences(swap)
	if swapped = only(swapped, func(step int) bool { return step == index }); swapped == nil {
		return err // the step fits in no window
	}
	e.Task, e.Swap, e.Swapped, e.Contrast = task, swap, swapped, &contrast
	parting := narrow(e, relabelled.True[0])
	if !c.options.Swaps.Relabel || !contrast.Certain || repeats(contrast) || !bare && contrast.Step > 0 || e.Relabelled != nil {
		return nil
	}
	relabelled.Changes, relabelled.Twin, e.Relabelled = []string{"relabelled"}, true, &relabelled
	if contrast.Neutral == "" {
		return nil
	}
	ties, err := tie(v.Rename(contrast.Neutral), index, parting, e.Plan.Under(task), twin.plan)
	relabelled.True = append(relabelled.True, ties...)
	return err
}

// tie trains the token at which two actions part, in both, under a task that asks for neither. Without this a model takes one
// tool for every request that it does not recognise, and so firmly that what it knows of a new wording can't outweigh that.
func tie(neutral string, index, parting int, plans ...*render.Plan) (ties []*data.Sequence, _ error) {
	for _, plan := range plans {
		sequences, err := plan.Sequences(neutral)
		if sequences = only(sequences, func(step int) bool { return step == index }); sequences == nil {
			return nil, err
		}
		step := &sequences[0].Steps[0]
		step.Trained, step.Tie = data.Span{Start: step.Action.Start + parting, End: step.Action.Start + parting + 1}, true
		ties = append(ties, sequences[0])
	}
	return ties, nil
}

// narrow leaves in the ratio of an example's swapped step only the first token in which its action differs from the twin's.
// The tokens before that one suit both tasks, and those after it follow from it. Where the row lacks the twin's tool, the tokens
// before it stay too, so that a reply satisfies the hinge, and the model is not pushed to name a tool that it doesn't have.
// It returns the token's place in the action.
func narrow(e *Example, twin *data.Sequence) (shared int) {
	swapped, theirs := &e.Swapped[0].Steps[0], twin.Steps[0]
	own, other := e.Swapped[0].IDs[swapped.Action.Start:swapped.Trained.End], twin.IDs[theirs.Action.Start:theirs.Trained.End]
	for shared < min(len(own)-1, len(other)) && own[shared] == other[shared] {
		shared++
	}
	focus := func(step *data.Step) {
		step.Ratio = data.Span{Start: step.Action.Start + shared, End: step.Action.Start + shared + 1}
		if e.Contrast.MayDecline {
			step.Ratio.Start = step.Action.Start
		}
	}
	for _, s := range e.True {
		if i := slices.IndexFunc(s.Steps, func(step data.Step) bool { return step.Index == swapped.Index }); i >= 0 {
			focus(&s.Steps[i])
		}
	}
	focus(swapped)
	swapped.Trained = swapped.Ratio // so that the model reads no further
	return shared
}

// prepareContrasts learns from the rows, says how many have a contrast, and warns of a shortcut.
func (c *Corpus) prepareContrasts(ctx context.Context, tasked []*row) error {
	const tried = 200
	c.contraster = NewContraster(c.swapper, episodesOf(tasked))
	sample := spread(tasked, tried)
	found, err := parallel.Map(ctx, sample, func(r *row) (bool, error) {
		return slices.ContainsFunc(r.Requests(), func(request data.Request) bool { return c.contraster.Of(r.Episode, request) != nil }), nil
	})
	if err != nil {
		return err
	}
	n := len(slices.DeleteFunc(found, func(has bool) bool { return !has }))
	if n == 0 {
		return c.nothingToSwap(fmt.Sprintf("no two rows take different actions because of their tasks, such as %q",
			ui.Clip(tasked[0].Task, 80)))
	}
	notice := fmt.Sprintf("%d of %s have a near task that calls for another action", n, ui.Plural(len(sample), "row"))
	if len(sample) < len(tasked) {
		notice = "in a sample, " + notice
	}
	if n < len(sample) {
		notice += "; the others train plainly"
	}
	c.notices = append(c.notices, notice)
	return nil
}

// Shortcut looks for something in the training rows that gives the right action away, so that a model need not read its task.
// It is nil if there is none.
func (c *Corpus) Shortcut() *perturb.Shortcut {
	if c.contraster != nil {
		return c.swapper.Shortcut()
	}
	swapper := perturb.NewSwapper(nil, perturb.Options{Neighbours: 1})
	NewContraster(swapper, episodesOf(c.rows))
	return swapper.Shortcut()
}
