package read

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/heed/heed/data"
	"github.com/heed/heed/data/internal/jsonval"
)

// Chat reads a conversation that a model is to answer, and its tools, which may be nil. They are read as a row of training data is,
// so that the model is prompted as it was trained. Images and other media are an error here, since no note could tell of their loss.
func Chat(messages, tools json.RawMessage) (*data.Episode, error) {
	row := jsonval.Record{"messages": messages}
	if tools != nil {
		row["tools"] = tools
	}
	p := rowParser{Options: &Options{}, cells: row, row: row, episode: &data.Episode{Unanswered: true}}
	if err := errors.Join(p.addTurns("messages"), p.addTools()); err != nil {
		return nil, err
	}
	if slices.Contains(p.notes, noteMedia) {
		return nil, errors.New("a message holds an image, a sound or a file, and heed reads text only")
	}
	return p.episode, nil
}
