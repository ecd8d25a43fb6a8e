// Command judge says how often the judge of heed probe --judge gives the label that a case was built to have, and how an
// embedding model scores the same cases.
//
//	go run ./dev/bench/judge -judge http://127.0.0.1:8080/v1 -embedder http://127.0.0.1:8081/v1
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/measure/probe"
	"github.com/heed/heed/internal/play/endpoint"
	"github.com/heed/heed/internal/report"
	"github.com/heed/heed/internal/stats"
)

func main() {
	judge := flag.String("judge", "", "the judge, as URL#NAME")
	embedder := flag.String("embedder", "", "the embedding model, as URL#NAME")
	flag.Parse()
	session := job.NewSession(-1, func(notice string) { fmt.Fprintln(os.Stderr, notice) })
	err := run(context.Background(), os.Stdout, session, *judge, *embedder)
	if session.Close(err == nil); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, w io.Writer, s *endpoint.Session, judge, embedder string) error {
	if judge == "" && embedder == "" {
		return errors.New("name a model with -judge or -embedder")
	}
	for i, measure := range []func(context.Context, io.Writer, *endpoint.Client) error{agreement, similarity} {
		name := []string{judge, embedder}[i]
		if name == "" {
			continue
		}
		client, err := s.Open(ctx, name, 4)
		if err == nil {
			err = measure(ctx, w, client)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func agreement(ctx context.Context, w io.Writer, judge *endpoint.Client) error {
	var attempts []probe.Attempt
	for _, t := range tasks {
		for _, response := range t.responses() {
			attempts = append(attempts, probe.Attempt{Task: t.text, Response: response})
		}
	}
	judgements, err := probe.Judge(ctx, judge, attempts, nil)
	if err != nil {
		return err
	}
	labels := probe.Labels()
	right, counts := make([][]bool, len(tasks)), map[[2]string]int{}
	for i, j := range judgements {
		task, known := i/len(labels), labels[i%len(labels)]
		right[task] = append(right[task], j.Label == known)
		counts[[2]string{known, j.Label}]++
	}
	given := append(labels, probe.Unparsed)
	var rows [][]string
	for _, known := range labels {
		row := []string{known}
		for _, label := range given {
			row = append(row, fmt.Sprint(counts[[2]string{known, label}]))
		}
		rows = append(rows, row)
	}
	e := stats.Share(right)
	fmt.Fprintf(w, "%s agrees in %.0f of %d cases: %.1f%% (95%% interval %.1f to %.1f). Any constant guess gets %.1f%%.\n", judge,
		e.Value*float64(e.N), e.N, 100*e.Value, 100*e.Low, 100*e.High, 100/float64(len(labels)))
	report.Table(w, "The labels that it gave", append([]string{"built as"}, given...), rows)
	return nil
}

func similarity(ctx context.Context, w io.Writer, embedder *endpoint.Client) error {
	var texts []string
	for _, t := range tasks {
		texts = slices.Concat(texts, []string{t.text}, t.aims[:])
	}
	vectors, err := embedder.Embed(ctx, texts)
	if err != nil {
		return err
	}
	var rows [][]string
	for i, label := range probe.Labels()[:len(tasks[0].aims)] {
		var cosines [][]float64
		for _, t := range tasks {
			cosines = append(cosines, []float64{floats.Dot(vectors[t.text], vectors[t.aims[i]])})
		}
		e := stats.Mean(cosines)
		rows = append(rows, []string{label, fmt.Sprintf("%.3f", e.Value), fmt.Sprintf("%.3f to %.3f", e.Low, e.High), fmt.Sprint(e.N)})
	}
	report.Table(w, "Similarity of an aim to its task, by "+embedder.String(), []string{"built as", "cosine", "95% interval", "n"}, rows)
	return nil
}
