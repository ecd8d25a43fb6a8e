// Package track copies a run's metrics to TensorBoard and MLflow.
//
// Training never waits for a tracker. Each one follows metrics.jsonl in the background and notes in the run folder
// how far it has got, so whatever it misses, by an outage or a kill, it sends later.
package track

import (
	"context"
	"fmt"
	"time"

	"github.com/heed/heed/internal/run"
)

// Outcome is how a process left its run, in MLflow's words.
type Outcome string

const (
	Finished Outcome = "FINISHED"
	Stopped  Outcome = "KILLED"
	Failed   Outcome = "FAILED"
)

// patience is how long Close waits for a tracker that gets nothing done.
const patience = 3 * time.Second

// A sink is a place that metrics go to. Any call may fail, and is then made again.
type sink interface {
	// open readies the sink for the lines after p.Sent. It sets p back if the sink has lost what it was sent.
	open(ctx context.Context, p *progress) error
	send(ctx context.Context, lines []run.Line) error
	close(ctx context.Context, outcome Outcome) error
}

// Trackers are those of a job's report_to.
type Trackers struct {
	followers []*follower
	notify    func(string)
}

// Options are what the trackers need of a job.
type Options struct {
	Names   []string // report_to
	Dir     string   // the run's folder
	RunName string
}

// New checks the trackers' settings. It touches neither the disk nor the network.
// Notices are given to notify during calls of Update and Close, never in the background.
func New(o Options, notify func(string)) (*Trackers, error) {
	t := &Trackers{notify: notify}
	for _, name := range o.Names {
		f := &follower{name: name, dir: o.Dir}
		switch name {
		case "tensorboard":
			f.sink = &tensorBoard{dir: o.Dir}
		case "mlflow":
			sink, err := newMLflow(o, func() { signal(f.moved) })
			if err != nil {
				return nil, err
			}
			f.sink = sink
		default:
			continue
		}
		t.followers = append(t.followers, f)
	}
	return t, nil
}

// Start begins to follow the run, whose log now ends at the given step.
func (t *Trackers) Start(logged int) {
	for _, f := range t.followers {
		f.start(logged)
	}
}

// Update says that the log has grown. It does not block.
func (t *Trackers) Update() {
	for _, f := range t.followers {
		signal(f.grown)
		f.tell(t.notify)
	}
}

// Close sends what is left, for as long as that makes progress. A run that was stopped waits only briefly.
func (t *Trackers) Close(outcome Outcome) {
	for _, f := range t.followers {
		if f.done == nil {
			continue
		}
		f.finish(outcome)
		f.tell(t.notify)
		if f.err != nil {
			t.notify(fmt.Sprintf("%s may lack the last metrics (%v). They are in metrics.jsonl, and heed resume "+
				"sends them, even for a finished run", f.name, f.err))
		}
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
