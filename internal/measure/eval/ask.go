package eval

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/corpus"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/model"
	"github.com/heed/heed/internal/play/agent"
)

// respondent is what the probes need of a [model.Model].
type respondent interface {
	Generate(context.Context, []model.Request, model.Sampling) ([][]int32, error)
	Rank(context.Context, []model.Request, model.Sampling) ([][]int32, error)
	Forward(context.Context, *data.Tree, model.Want) (*model.Pass, error)
}

// A question asks for one response to a prompt.
type question struct {
	*corpus.Prompt
	seed [2]uint64 // of a sampled response
}

type answer struct {
	Text, Action string
	Cut          bool // it ran into the limit on tokens
}

// An asker puts prompts to one model, and remembers the results, since probes share the true task's prompts.
type asker struct {
	model    respondent
	set      *corpus.ProbeSet
	batch    int
	limit    int // tokens in a free response
	answers  map[question]answer
	nll      map[*corpus.Prompt]float64
	progress func(done, total int)
}

func newAsker(m respondent, set *corpus.ProbeSet, job *configs.Job) *asker {
	a := &asker{model: m, set: set, batch: job.Eval.BatchSize, limit: job.Eval.MaxCompletionLength,
		answers: map[question]answer{}, nll: map[*corpus.Prompt]float64{}, progress: func(int, int) {}}
	// A response that is cut off before its action would pass for a changed one.
	for _, p := range set.Probes {
		for _, c := range slices.Concat(p.Episodes...) {
			a.limit = max(a.limit, agent.TokensFor(len(c.True.Recorded())))
		}
	}
	return a
}

// ask answers the questions of each thread, whose prompts should each continue the last. Threads are dealt in
// order to at most a.batch caches, so that those of one episode also share the text before the task.
func (a *asker) ask(ctx context.Context, threads [][]question, decoding string, temperature float64) error {
	g := ranks.From(ctx)
	queues := a.deal(threads)
	own := ranks.Block(g, queues)
	if err := a.answer(ctx, own, decoding, temperature); err != nil {
		return err
	}
	var mine []answer
	for _, q := range slices.Concat(own...) {
		mine = append(mine, a.answers[q])
	}
	all, err := ranks.Concat(g, mine)
	if err != nil {
		return err
	}
	for i, q := range slices.Concat(queues...) {
		a.answers[q] = all[i]
	}
	return nil
}

// answer takes a question of each queue at a time.
func (a *asker) answer(ctx context.Context, queues [][]question, decoding string, temperature float64) error {
	total := len(slices.Concat(queues...))
	caches := make([]model.Cache, len(queues))
	defer func() {
		for i := range caches {
			caches[i].Free()
		}
	}()
	decode, sampling := a.model.Generate, model.Sampling{Temperature: temperature, MaxTokens: a.limit, Stop: a.set.Renderer.Stop()}
	if decoding == "rank" {
		decode = a.model.Rank
	}
	for round, done := 0, 0; done < total; round++ {
		var asked []question
		var requests []model.Request
		for i, queue := range queues {
			if round >= len(queue) {
				caches[i].Free()
				continue
			}
			q := queue[round]
			asked = append(asked, q)
			requests = append(requests, model.Request{
				Cache: &caches[i], Prompt: q.Tokens(), Bias: q.Bias, Choices: q.Choices, Rand: rand.New(rand.NewPCG(q.seed[0], q.seed[1])),
			})
		}
		a.progress(done, total)
		responses, err := decode(ctx, requests, sampling)
		if err != nil {
			return err
		}
		for i, ids := range responses {
			text, action := a.set.Renderer.Said(ids)
			a.answers[asked[i]] = answer{text, action, len(ids) >= a.limit && !slices.Contains(sampling.Stop, ids[len(ids)-1])}
		}
		done += len(asked)
	}
	return nil
}

// deal leaves out the questions that have been asked, and parts the rest into queues of about equal length.
func (a *asker) deal(threads [][]question) (queues [][]question) {
	seen, total := map[question]bool{}, 0
	for i, thread := range threads {
		threads[i] = slices.DeleteFunc(thread, func(q question) bool {
			_, answered := a.answers[q]
			repeated := seen[q]
			seen[q] = true
			return answered || repeated
		})
		total += len(threads[i])
	}
	dealt, last := 0, -1
	for _, thread := range threads {
		if len(thread) == 0 {
			continue
		}
		if share := dealt * a.batch / total; share > last {
			queues, last = append(queues, nil), share
		}
		queues[len(queues)-1], dealt = append(queues[len(queues)-1], thread...), dealt+len(thread)
	}
	return queues
}

// score finds the mean NLL of each prompt's recorded response. An episode's prompts are one tree.
func (a *asker) score(ctx context.Context, episodes [][]corpus.Case) error {
	var trees [][]*corpus.Prompt
	for _, cases := range episodes {
		prompts := slices.DeleteFunc(biased(cases), func(p *corpus.Prompt) bool {
			_, scored := a.nll[p]
			return p == nil || scored
		})
		if len(prompts) > 0 {
			trees = append(trees, prompts)
		}
	}
	read := func(prompts []*corpus.Prompt) (*model.Pass, error) {
		sequences := make([]*data.Sequence, len(prompts))
		for i, p := range prompts {
			sequences[i] = p.Sequence
		}
		return a.model.Forward(ctx, data.Pack(sequences), model.Want{})
	}
	return ranks.Each(ranks.From(ctx), trees, read, func(prompts []*corpus.Prompt, pass *model.Pass) {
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
