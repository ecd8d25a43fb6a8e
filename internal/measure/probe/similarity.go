package probe

import (
	"context"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/heed/heed/data/render"
)

const embeddedBy = "embedded_by"

// similarityFigures are about the task that a response restates when it is shown a corrupted one. A model that reads its task
// restates what it was shown, and so scores as the control does. One that has learnt the tasks by heart restates the original.
func similarityFigures() []Figure {
	return []Figure{
		{Name: "similarity", Label: "Similarity of the restated task to the original", Unit: Cosine, Control: "shown_similarity",
			By: embeddedBy},
		{Name: "shown_similarity", Label: "Similarity of the corrupted task to the original", Unit: Cosine, By: embeddedBy},
		{Name: "restates", Label: "Restates a task that can't be carried out"},
	}
}

// longestEmbedded is in characters. Small embedding models read 256 tokens or so, and their servers refuse more.
const longestEmbedded = 800

func embeddable(text string) string {
	runes := []rune(text)
	return string(runes[:min(len(runes), longestEmbedded)])
}

// restated is the task that a response opens with, without the invitation or anything else that follows on that line.
func restated(response string) string {
	task := render.Restatement(response)
	for _, next := range []string{invitation, "</think>", "<action>", "<tool_call>", "<inquiry>"} {
		task, _, _ = strings.Cut(task, next)
	}
	return strings.TrimSpace(task)
}

func (a *asker) embedRestatements(ctx context.Context, results []result) error {
	if a.Embedder == nil {
		return nil
	}
	var restating []result
	var texts []string // three for each
	for _, r := range results {
		task := restated(r.changed.Text)
		if r.flag("restates", task != ""); task != "" {
			r.record["restated"] = task
			restating, texts = append(restating, r), append(texts, embeddable(r.of.Original), embeddable(task), embeddable(r.of.Corrupted))
		}
	}
	vectors, err := a.Embedder.Embed(ctx, texts)
	if err != nil {
		return err
	}
	for i, r := range restating {
		for k, name := range []string{"similarity", "shown_similarity"} {
			cosine := floats.Dot(vectors[texts[3*i]], vectors[texts[3*i+1+k]])
			r.figures[name], r.record[name] = cosine, cosine
		}
	}
	return nil
}
