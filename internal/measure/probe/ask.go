package probe

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play/agent"
)

// A scorer is a model whose weights are at hand.
type scorer interface {
	Forward(context.Context, *data.Tree, model.Want) (*model.Pass, error)
}

// A question asks for one response to a prompt.
type question struct {
	*prompt
	seed [2]uint64 // of a sampled response
}

// questionOf seeds a response by its episode, step and sample, and not by its task. A model that ignores the task
// then draws the same responses under both.
func questionOf(c Case, p *prompt, sample int) question {
	return question{p, [2]uint64{uint64(c.Row), uint64(p.Steps[0].Index*corruptedSamples + sample)}}
}

type answer struct {
	Text, Action string
	Cut          bool // it ran into the limit on tokens
	Missing      bool // an endpoint would not answer
}

// An asker puts prompts to one model, and remembers the results, since probes share the true task's prompts.
type asker struct {
	Asking
	model   agent.Decoder
	set     *Set
	answers map[question]answer
	nll     map[*prompt]float64
	verbs   map[string]bool // of the trial in hand

	tools     bool // the model is a tool agent
	contrasts map[*showing]map[int][]model.Contrast
}

func newAsker(m agent.Decoder, set *Set, o Asking) *asker {
	a := &asker{Asking: o, model: m, set: set, answers: map[question]answer{}, nll: map[*prompt]float64{}}
	a.contrasts = map[*showing]map[int][]model.Contrast{}
	a.tools = o.Guide.Strength > 0 && slices.ContainsFunc(set.Examples, func(e corpus.Example) bool { return e.Episode.UsesTools() })
	for _, t := range set.Trials {
		for _, c := range slices.Concat(t.Episodes...) {
			a.MaxTokens = max(a.MaxTokens, agent.TokensFor(len(c.True.Recorded())))
		}
	}
	return a
}

// unasked lists the questions of a trial that have no answer yet, and makes their requests.
func (a *asker) unasked(t Trial) (questions []question, threads [][]model.Request, err error) {
	listed := map[question]bool{}
	for _, thread := range threadsOf(t) {
		var requests []model.Request
		for _, q := range thread {
			if _, known := a.answers[q]; known || listed[q] {
				continue
			}
			r := model.Request{Prompt: q.Tokens(), Bias: q.Bias, Choices: q.Choices, Rand: rand.New(rand.NewPCG(q.seed[0], q.seed[1]))}
			if r.Guidance, err = a.guidance(q.prompt); err != nil {
				return nil, nil, err
			}
			if t.Decoding == "free" && t.temperature == 0 {
				r.Draft = q.Recorded()
			}
			listed[q], questions, requests = true, append(questions, q), append(requests, r)
		}
		threads = append(threads, requests)
	}
	return questions, threads, nil
}

func (a *asker) sampling(t Trial) model.Sampling {
	return model.Sampling{Temperature: t.temperature, MaxTokens: a.MaxTokens, Stop: a.set.Renderer.Stop()}
}

// ask gets the responses to a trial's cases that it doesn't have yet.
func (a *asker) ask(ctx context.Context, t Trial) error {
	asked, threads, err := a.unasked(t)
	if err != nil {
		return err
	}
	sampling := a.sampling(t)
	responses, err := agent.Ask(ctx, a.model, threads, agent.AskOptions{
		Decoding: t.Decoding, Sampling: sampling, Batch: a.Batch, Ranks: a.Ranks,
		Progress: func(done, total int) { a.Progress(fmt.Sprintf("%s probe, %d of %d responses", t.Name, done, total)) },
	})
	for i, ids := range slices.Concat(responses...) {
		said := answer{Missing: len(ids) == 0}
		said.Text, said.Action = a.set.Renderer.Said(ids)
		said.Cut = !said.Missing && !slices.Contains(sampling.Stop, ids[len(ids)-1])
		a.answers[asked[i]] = said
	}
	return err
}

// guidance sets a prompt against the contrasts of the task that it shows, be that the true one or a changed one.
func (a *asker) guidance(p *prompt) (_ model.Guidance, err error) {
	if a.Guide.Strength == 0 || p.shows == nil {
		return model.Guidance{}, nil
	}
	if a.contrasts[p.shows] == nil {
		a.contrasts[p.shows], err = agent.Along(p.shows.plan, a.Guide.Contrasts(p.shows.task, a.tools))
	}
	return a.Guide.Against(p.shows.plan, p.Tokens(), a.contrasts[p.shows][p.Steps[0].Index]), err
}

// threadsOf lists a thread for each episode under its true task, and for each change to it.
func threadsOf(t Trial) (threads [][]question) {
	for _, cases := range t.Episodes {
		var told, control []question
		var changed [][]question
		for _, c := range cases {
			if c.First {
				changed = append(changed, nil)
			}
			for sample := range t.samples {
				told = append(told, questionOf(c, c.True, sample))
				changed[len(changed)-1] = append(changed[len(changed)-1], questionOf(c, c.Changed, sample))
				if c.Control != nil {
					control = append(control, questionOf(c, c.Control, sample))
				}
			}
		}
		slices.SortStableFunc(told, func(a, b question) int { return a.Steps[0].Index - b.Steps[0].Index })
		threads = append(append(threads, told, control), changed...)
	}
	return threads
}

// scoreBiased finds, for the cases that change attention rather than text,
// the mean NLL of each prompt's recorded response. An episode's prompts are one tree.
func (a *asker) scoreBiased(ctx context.Context, episodes [][]Case) error {
	var trees [][]*prompt
	for _, cases := range episodes {
		var prompts []*prompt
		for _, c := range cases {
			if c.Changed.Bias.Spans != nil {
				prompts = append(prompts, c.True, c.Changed, c.Control)
			}
		}
		prompts = slices.DeleteFunc(prompts, func(p *prompt) bool {
			_, scored := a.nll[p]
			return p == nil || scored
		})
		if len(prompts) > 0 {
			trees = append(trees, prompts)
		}
	}
	read := func(prompts []*prompt) (*model.Pass, error) {
		sequences := make([]*data.Sequence, len(prompts))
		for i, p := range prompts {
			sequences[i] = p.Sequence
		}
		return a.model.(scorer).Forward(ctx, data.Pack(sequences), model.Want{}) // any other has refused the bias
	}
	return ranks.Each(a.Ranks, trees, read, func(prompts []*prompt, pass *model.Pass) {
		logProbs := pass.LogProbs
		for _, p := range prompts {
			n := len(p.Recorded())
			for _, logProb := range logProbs[:n] {
				a.nll[p] -= float64(logProb) / float64(n)
			}
			logProbs = logProbs[n:]
		}
	})
}
