package openenv

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/testkit/envtest"
)

func TestABatchFinishesOnHoweverFewConnections(t *testing.T) {
	for _, c := range []struct{ capacity, connections, mostDials int }{{1, 0, 8}, {3, 0, 8}, {0, 2, 2}, {0, 0, 8}} {
		s := (&envtest.Server{Capacity: c.capacity}).Start(t)
		winAll(t, connect(t, Options{URL: s.URL, Connections: c.connections}), script("go"), 30)
		if requests, dials := s.Seen(); dials > c.mostDials || len(requests) != 30+60 {
			t.Errorf("%+v: %d connections were asked for, and %d requests sent", c, dials, len(requests))
		}
	}
}

func TestABatchIsSteppedConcurrently(t *testing.T) {
	var all sync.WaitGroup
	all.Add(8)
	s := (&envtest.Server{Answer: func(r envtest.Request) string {
		if r.Step == 1 && r.Start == 1 {
			all.Done()
			all.Wait()
		}
		return envtest.Usual
	}}).Start(t)
	winAll(t, connect(t, Options{URL: s.URL}), script("go"), 8)
	if _, dials := s.Seen(); dials != 8 {
		t.Errorf("%d connections: a step waited for another, and timed out", dials)
	}
}

func TestAServerThatAnotherClientFillsIsWaitedFor(t *testing.T) {
	s := (&envtest.Server{Capacity: 1}).Start(t)
	other := connect(t, Options{URL: s.URL})
	winAll(t, other, script("go"), 1)

	_, err := play(t, connect(t, Options{URL: s.URL, Wait: 50 * time.Millisecond}), script("go"), 2)
	if says(t, err, "CAPACITY_REACHED"); !errors.Is(err, env.ErrDown) {
		t.Errorf("a server that stays full gives %v", err)
	}
	if _, dials := s.Seen(); dials > 6 {
		t.Errorf("%d connections were asked for: there is no back-off", dials)
	}
	time.AfterFunc(30*time.Millisecond, func() { other.Close() })
	winAll(t, connect(t, Options{URL: s.URL}), script("go"), 4)
}

func TestPingsAreAnsweredWhileThePolicyThinks(t *testing.T) {
	s := new(envtest.Server).Start(t)
	winAll(t, connect(t, Options{URL: s.URL}), rule(func(e *env.Episode) env.Action {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		if err := s.Ping(ctx); err != nil {
			t.Error(err)
		}
		return env.Action{Command: "go"}
	}), 3)
}

func TestALostEpisodeStartsAgainAndNoStepIsSentTwice(t *testing.T) {
	for _, trouble := range []string{envtest.HangUp, envtest.Silence} {
		s := (&envtest.Server{Answer: func(r envtest.Request) string {
			if r.Seed == 2 && r.Start == 1 && r.Step == 2 {
				return trouble
			}
			return envtest.Usual
		}}).Start(t)
		winAll(t, connect(t, Options{URL: s.URL, Timeout: time.Second}), script("go"), 4)
		requests, _ := s.Seen()
		var steps []byte
		for _, r := range requests {
			if r.Seed == 2 {
				steps = append(steps, byte('0'+r.Step))
			}
		}
		if string(steps) != "0120123" {
			t.Errorf("%s: the server saw steps %s", trouble, steps)
		}
	}
}

func TestNonsenseIsNeverAScore(t *testing.T) {
	for answer, want := range map[string]string{
		`<html>`:                     "not an observation",
		`[]`:                         "not an observation",
		`{"type":"state","data":{}}`: "not an observation",
		`{"type":"observation","data":{"observation":{"text":""},"reward":1}}`:            "not an observation",
		`{"type":"observation","data":{"observation":null,"reward":1,"done":true}}`:       "not an observation",
		`{"type":"observation","data":{"observation":{"text":""},"reward":1,"done":"y"}}`: "not an observation",
		`{"type":"error","data":{"code":"EXECUTION_ERROR","message":"boom"}}`:             "EXECUTION_ERROR: boom",
		envtest.Observation(`"text":""`, "NaN", true):                                     "not an observation",
		envtest.Observation(`"text":""`, "1e999", true):                                   "not an observation",
		envtest.Observation(`"text":""`, `"1"`, true):                                     `reward is "1"`,
		envtest.Observation(`"text":""`, `[1]`, true):                                     "reward is [1]",
		envtest.Observation(`"text":5`, "1", true):                                        "text is 5, not text",
		envtest.Observation(`"txt":""`, "1", false):                                       "has no text: it has txt",
		envtest.Observation(`"text":"","won":"no"`, "1", true):                            "not true or false",
		envtest.Observation(`"text":"","admissible":"go"`, "1", false):                    "not a list",
	} {
		s := (&envtest.Server{Answer: func(r envtest.Request) string {
			if r.Seed == 1 && r.Step > 0 {
				return answer
			}
			return envtest.Usual
		}}).Start(t)
		episodes, err := play(t, connect(t, Options{URL: s.URL}), script("go"), 3)
		if says(t, episodes[1].Lost, want); err != nil || episodes[1].State.Won || episodes[1].Return() != 0 || !episodes[0].State.Won ||
			!episodes[2].State.Won {
			t.Errorf("%s: error %v, and the episode ends with %+v", answer, err, episodes[1].State)
		}
	}
}

func TestAServerThatComesBackCostsNoEpisodeAndOneThatStaysDeadIsDown(t *testing.T) {
	s := new(envtest.Server).Start(t)
	c := connect(t, Options{URL: s.URL})
	var once sync.Once
	winAll(t, c, rule(func(e *env.Episode) env.Action {
		if len(e.Steps) == 1 {
			once.Do(func() {
				s.SetDead(true)
				time.AfterFunc(30*time.Millisecond, func() { s.SetDead(false) })
			})
		}
		return env.Action{Command: "go"}
	}), 12)

	s.SetDead(true) // eight idle connections go, which is more than an episode has tries
	s.SetDead(false)
	winAll(t, c, script("go"), 1)

	s.SetDead(true)
	c.options.Wait = 30 * time.Millisecond
	if episodes, err := play(t, c, script("go"), 3); !errors.Is(err, env.ErrDown) || episodes[0].Lost != nil {
		t.Errorf("got %v, with the first episode lost to %v", err, episodes[0].Lost)
	}
	if _, err := Connect(t.Context(), c.options); !errors.Is(err, env.ErrDown) {
		t.Errorf("connecting gives %v", err)
	}
}

func TestAServerThatFailsEveryEpisodeIsDown(t *testing.T) {
	s := (&envtest.Server{Answer: func(r envtest.Request) string {
		if r.Step > 0 {
			return `{"type":"error","data":{"code":"EXECUTION_ERROR","message":"disk full"}}`
		}
		return envtest.Usual
	}}).Start(t)
	c := connect(t, Options{URL: s.URL})
	if _, err := play(t, c, script("go"), 40); err != nil {
		t.Fatal(err)
	}
	_, err := play(t, c, script("go"), 40)
	if says(t, err, "in a row", "disk full"); !errors.Is(err, env.ErrDown) {
		t.Errorf("got %v", err)
	}
}

func TestCancellingLosesNoEpisode(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := (&envtest.Server{Answer: func(r envtest.Request) string {
		if r.Step > 0 {
			cancel()
			return envtest.Silence
		}
		return envtest.Usual
	}}).Start(t)
	e := connect(t, Options{URL: s.URL}).Episode(Game{})
	if err := env.Play(ctx, script("go"), []*env.Episode{e}, env.Rollout{Batch: 1, MaxSteps: 9}); !errors.Is(err, context.Canceled) ||
		e.Lost != nil {
		t.Errorf("got %v, lost to %v", err, e.Lost)
	}
}

func TestAURLMayBeThatOfTheWebSocket(t *testing.T) {
	s := new(envtest.Server).Start(t)
	winAll(t, connect(t, Options{URL: strings.Replace(s.URL, "http", "ws", 1) + "/ws/"}), script("go"), 1)
}
