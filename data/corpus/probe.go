package corpus

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/data"
	"github.com/heed/heed/data/render"
	"github.com/heed/heed/internal/measure/probenames"
	"github.com/heed/heed/internal/model/tokenizer"
	"github.com/heed/heed/internal/stats"
)

// ProbeSet is what a checkpoint is measured on. Its examples have no swaps.
type ProbeSet struct {
	Examples, HeldOut []Example
	Probes            []Probe
	Tokenizer         *tokenizer.Tokenizer
	Renderer          *render.Renderer
}

// Fingerprint identifies the text of the examples, whichever model reads them.
func (p *ProbeSet) Fingerprint() string {
	hash := sha256.New()
	for _, e := range p.Examples {
		fmt.Fprintf(hash, "%q", e.episode.Text())
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil))
}

// LoadProbeSet loads the job's probe.dataset: all of it if it has at most episodes rows or episodes is 0, else a
// fixed sample. The probes of behaviour take up to probe.episodes of those, the ones that a run would.
func LoadProbeSet(ctx context.Context, job *configs.Job, episodes int, tok *tokenizer.Tokenizer, contextLength int) (_ *ProbeSet, notices []string, err error) {
	l, err := newLoader(job, tok, contextLength)
	if err != nil {
		return nil, nil, err
	}
	set, err := l.read(ctx, job.Probe.Dataset, probeColumns(job)...)
	if err != nil {
		return nil, nil, err
	}
	p := &ProbeSet{Tokenizer: tok, Renderer: l.renderer}
	if p.Examples, notices, err = l.probeSet(ctx, job.Probe.Dataset, set, episodes); err != nil {
		return nil, nil, err
	}
	asked := slices.Clone(p.Examples)
	m := caseMaker{loader: l, games: &library{source: job.Env.Games}, tasks: tasksOf(set.Episodes)}
	if n := job.Probe.Episodes; n < len(asked) {
		drawn := shuffle(episodesOf(asked), probeRank)[:n]
		asked = slices.DeleteFunc(asked, func(e Example) bool { return !slices.Contains(drawn, e.episode) })
		if n > 0 && len(chosenProbes(job)) > 0 {
			m.note("attention is measured on %d episodes, and behaviour on %d of them; probe.episodes sets that number", len(p.Examples), n)
		}
	}
	p.Probes, err = m.probes(ctx, asked)
	return p, append(notices, m.notes...), err
}

// Played names files of episodes that were played to measure a GRPO run on, and the tasks that its probes may swap in.
type Played struct {
	Path, HeldOutPath string // the second may be ""
	Tasks, HeldOut    []string
}

// LoadPlayed makes a probe set of all those episodes.
func LoadPlayed(ctx context.Context, job *configs.Job, played Played, tok *tokenizer.Tokenizer, contextLength int) (_ *ProbeSet, notices []string, err error) {
	recorded := *job
	recorded.Task.Column, recorded.Data = "task", configs.Default().Data // these files are heed's, whatever the user's are like
	l, err := newLoader(&recorded, tok, contextLength)
	if err != nil {
		return nil, nil, err
	}
	load := func(path string) ([]Example, error) {
		set, err := l.read(ctx, path)
		if err != nil {
			return nil, err
		}
		examples, tried, err := l.sample(ctx, set.Episodes, len(set.Episodes))
		notices = append(notices, l.notices(tried)...)
		return examples, err
	}
	p := &ProbeSet{Tokenizer: tok, Renderer: l.renderer}
	if p.Examples, err = load(played.Path); err != nil {
		return nil, nil, err
	}
	if played.HeldOutPath != "" {
		if p.HeldOut, err = load(played.HeldOutPath); err != nil {
			return nil, nil, err
		}
	}
	m := caseMaker{loader: l, games: &library{source: job.Env.Games}, tasks: slices.Concat(played.Tasks, tasksOf(episodesOf(p.Examples))), heldOut: played.HeldOut}
	p.Probes, err = m.probes(ctx, p.Examples)
	return p, append(notices, m.notes...), err
}

// probeColumns are those that the probe set's rows must have.
func probeColumns(job *configs.Job) []setting {
	if job.Probe.Episodes == 0 || !slices.Contains(chosenProbes(job), "replaced") {
		return nil
	}
	return []setting{{"probe.swap_column", job.Probe.SwapColumn}, {"probe.wrong_column", job.Probe.WrongColumn}}
}

// tasksOf lists the distinct tasks.
func tasksOf(episodes []*data.Episode) []string {
	tasks := map[string]bool{}
	for _, e := range episodes {
		tasks[e.Task] = true
	}
	return slices.Sorted(maps.Keys(tasks))
}

func (l *loader) probeSet(ctx context.Context, path string, set *dataset, episodes int) ([]Example, []string, error) {
	if episodes == 0 {
		episodes = len(set.Episodes)
	}
	examples, tried, err := l.sample(ctx, set.Episodes, episodes)
	if err != nil {
		return nil, nil, err
	}
	if len(examples) == 0 {
		return nil, nil, l.nothingLeft(path, tried)
	}
	notices := set.notices
	if len(tried) < len(set.Episodes) {
		notices = append(notices, fmt.Sprintf("measuring a fixed sample of %d of the %d rows", len(examples), len(set.Episodes)))
	}
	return examples, append(notices, l.notices(tried)...), nil
}

// chooseProbes loads the probe set or sets it aside from the training rows, and samples the held-out rows.
// It returns the tasks that the replaced-task probe may swap in: the probe file's if there is one, as in `heed probe`.
func (c *Corpus) chooseProbes(ctx context.Context, l *loader, held []*data.Episode) (tasks []string, err error) {
	var source []*data.Episode
	if path := l.job.Probe.Dataset; path != "" {
		source, err = c.loadProbe(ctx, l, path)
	} else {
		err = c.setAside(ctx, l.job.Probe.Episodes)
		for _, r := range c.rows {
			source = append(source, r.Episode)
		}
	}
	if err != nil {
		return nil, err
	}
	var tried []*row
	c.probe.HeldOut, tried, err = l.sample(ctx, held, l.job.Probe.Episodes)
	c.noticeAbout("held-out probe", l.notices(tried))
	return tasksOf(source), err
}

func (c *Corpus) loadProbe(ctx context.Context, l *loader, path string) ([]*data.Episode, error) {
	set, err := l.read(ctx, path, probeColumns(l.job)...)
	var notices []string
	if err == nil {
		c.fingerprint = fmt.Sprintf("%x", sha256.Sum256([]byte(c.fingerprint+set.Digest)))
		c.probe.Examples, notices, err = l.probeSet(ctx, path, set, l.job.Probe.Episodes)
	}
	if err != nil {
		return nil, fmt.Errorf("probe.dataset: %w", err)
	}
	c.noticeAbout("probe.dataset", notices)
	return set.Episodes, nil
}

func (c *Corpus) noticeAbout(subject string, notices []string) {
	for _, notice := range notices {
		c.notices = append(c.notices, subject+": "+notice)
	}
}

func (c *Corpus) setAside(ctx context.Context, episodes int) (err error) {
	n := min(episodes, len(c.rows)/10)
	if n == 0 {
		c.notices = append(c.notices, fmt.Sprintf("there is no probe set: it may take a tenth of the training rows, and %d are too few to spare one; "+
			"name a file in probe.dataset to measure attention", len(c.rows)))
		return nil
	}
	rows := shuffle(c.rows, func(r *row) uint64 { return probeRank(r.Episode) })
	aside := inRowOrder(rows[:n])
	c.rows, c.counts.SetAside = inRowOrder(rows[n:]), n
	c.probe.Examples, err = inParallel(ctx, aside, (*row).example)
	return err
}

// probeRank orders rows for sampling. It ignores the seed, so that all runs on a data set measure the same rows.
func probeRank(e *data.Episode) uint64 { return stats.Draw("probe", 0, 0, e.Row) }

// sample returns up to n usable episodes, and every row that it planned to find them.
func (l *loader) sample(ctx context.Context, episodes []*data.Episode, n int) (examples []Example, tried []*row, err error) {
	queue := shuffle(episodes, probeRank)
	for found := 0; found < n && len(queue) > 0; {
		next := queue[:min(n-found, len(queue))]
		rows, err := l.plan(ctx, next)
		if err != nil {
			return nil, nil, err
		}
		tried, queue, found = append(tried, rows...), queue[len(next):], found+len(usable(rows))
	}
	examples, err = inParallel(ctx, usable(inRowOrder(tried)), (*row).example)
	return examples, tried, err
}

// inRowOrder sorts rows in place.
func inRowOrder(rows []*row) []*row {
	slices.SortFunc(rows, func(a, b *row) int { return a.Row - b.Row })
	return rows
}

func chosenProbes(job *configs.Job) []string {
	return probenames.Chosen(job.Probe.Run, job.Probe.Paraphrases)
}
