package ui

import (
	"errors"
	"fmt"
	"strings"
)

// CommandWords turns a config's command into arguments. A list is taken as it is, and a single text is split at spaces.
func CommandWords(command []string) ([]string, error) {
	if len(command) == 1 {
		if i := strings.IndexAny(command[0], "\"'`\\|&;<>$"); i >= 0 {
			return nil, fmt.Errorf("it has %c, and no shell reads it: list the words, as in [python, \"my script.py\"], "+
				"or ask for a shell with [sh, -c, \"...\"]", command[0][i])
		}
		command = strings.Fields(command[0])
	}
	if len(command) == 0 || command[0] == "" {
		return nil, errors.New("it names no program")
	}
	return command, nil
}
