package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// repeat races a pair of commands that run to their end, and gives each one's seconds from when it began to load the model.
// The results are the last round's.
func (b *bench) repeat(ctx context.Context, rounds int, pair func(precision) (peer, heed entrant)) (results []*result, times []sample,
	err error) {
	times = make([]sample, 2*len(precisions()))
	for range cmp.Or(b.rounds, rounds) {
		if results, err = b.pairs(ctx, pair); err != nil {
			return nil, nil, err
		}
		for i, r := range results {
			times[i] = append(times[i], (r.ended - r.began).Seconds())
		}
	}
	return results, times, nil
}

// eval times greedy play, by heed and by transformers with the official engine.
func (b *bench) eval(ctx context.Context, table io.Writer) error {
	games, steps := cmp.Or(b.size, 128), cmp.Or(b.steps, 30)
	folder, err := b.unpackGames(ctx, games)
	if err != nil {
		return err
	}
	results, times, err := b.repeat(ctx, 1, func(p precision) (peer, heed entrant) {
		job := []string{"eval.games.all=" + folder, fmt.Sprint("env.max_steps=", steps), "eval.max_completion_length=8", p.setting}
		return b.peer("transformers", "play", job...),
			entrant{name: "heed", command: append([]string{b.binary, "eval", b.model, plainJob, "-o", outDir, "device=cpu"}, job...)}
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(table, "%d games of at most %d steps, and 8 tokens a step; median (range)\n", games, steps)
	fmt.Fprintln(table, "player\tseconds\tagainst the peer's best\tpeak GB\tgames that went as the float32 peer's")
	for i, r := range results {
		same, err := sameGames(r, results[0])
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%s\t%.2f\t%.2f\t%d\n", r.name, times[i].summary(1), peersBest(times)/times[i].median(), r.peakGB, same)
		if i == 1 && same < games*9/10 { // rounding may break a near tie
			return fmt.Errorf("only %d of %d games went as the peer's did", same, games)
		}
	}
	return nil
}

// unpackGames returns a folder that holds n games, evenly chosen.
func (b *bench) unpackGames(ctx context.Context, n int) (string, error) {
	folder, err := os.MkdirTemp(b.scratch, "")
	if err != nil {
		return "", err
	}
	listed, err := output(ctx, "tar", "-tf", b.games, "--wildcards", "*.tw-pddl")
	if err != nil {
		return "", err
	}
	all := strings.Split(strings.TrimSpace(listed), "\n")
	if len(all) < n {
		return "", fmt.Errorf("%s has %d games, fewer than %d", b.games, len(all), n)
	}
	_, err = output(ctx, append([]string{"tar", "-xf", b.games, "-C", folder, "--"}, evenly(all, n)...)...)
	return folder, err
}

// sameGames counts the games whose every turn is the same in both runs.
func sameGames(r, peer *result) (same int, _ error) {
	type transcript struct {
		Game     string
		Messages []message
	}
	ours, err := readLines[transcript](filepath.Join(r.dir, "all.jsonl"))
	theirs, peerErr := readLines[transcript](filepath.Join(peer.dir, "all.jsonl"))
	for _, a := range ours {
		if slices.ContainsFunc(theirs, func(b transcript) bool { return a.Game == b.Game && slices.Equal(a.Messages, b.Messages) }) {
			same++
		}
	}
	return same, errors.Join(err, peerErr)
}

func (b *bench) prober(name, data string, settings ...string) entrant {
	return entrant{name: name, command: append([]string{b.binary, "probe", b.model, "--data", data, "-o", outDir, "device=cpu",
		"probe.run=none"}, settings...)}
}

// probe times the measuring of attention, and then shows heed's memory as an episode grows.
func (b *bench) probe(ctx context.Context, table io.Writer) error {
	episodes := cmp.Or(b.size, 16)
	data, err := b.typical(episodes)
	if err != nil {
		return err
	}
	results, times, err := b.repeat(ctx, 2, func(p precision) (peer, heed entrant) {
		return b.peer("transformers", "attention", "dataset_name="+data, p.setting), b.prober("heed", data, p.setting)
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(table, "attention in %d episodes; median (range)\n", episodes)
	fmt.Fprintln(table, "prober\tseconds\tagainst the peer's best\tpeak GB\tattention/task")
	var masses []float64
	for i, r := range results {
		logged, err := readLines[struct {
			Task float64 `json:"attention/task"`
		}](filepath.Join(r.dir, "metrics.jsonl"))
		if err != nil {
			return err
		}
		masses = append(masses, logged[0].Task)
		fmt.Fprintf(table, "%s\t%s\t%.2f\t%.2f\t%.6f\n", r.name, times[i].summary(1), peersBest(times)/times[i].median(), r.peakGB, masses[i])
	}
	if math.Abs(masses[1]/masses[0]-1) > precisions()[0].tolerance {
		return errors.New("heed's attention is not the peer's")
	}

	for _, tokens := range []int{2048, 4096, 8192} {
		long, length, err := b.long(ctx, b.model, tokens)
		if err != nil {
			return err
		}
		r, err := b.alone(ctx, b.prober(fmt.Sprintf("heed, %d tokens", length), long))
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%.1f\t\t%.2f\t\n", r.name, (r.ended - r.began).Seconds(), r.peakGB)
	}
	return nil
}
