package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/files"
	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/ui"
)

func playCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "play GAME",
		Short: "Play a game by hand or from standard input",
		Long: `Play a game by hand or from standard input, one command a line, until the input ends.

GAME is house:SEED for a generated house, or an ALFWorld game: a game.tw-pddl or its
folder, as a path, as ARCHIVE/inner/path, or relative to $ALFWORLD_DATA.`,
		Example: "  heed play house:7",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			game, err := new(alfworld.Loader).Load(cmd.Context(), args[0])
			if err != nil {
				return ui.Wrong(err)
			}
			show := showStateAsText(cmd.OutOrStdout(), cmd.ErrOrStderr())
			if asJSON {
				show = showStateAsJSON(cmd.OutOrStdout())
			}
			return playByHand(cmd.Context(), game.Start(), cmd.InOrStdin(), show)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each state as a line of JSON: observation, admissible, won")
	return cmd
}

func playByHand(ctx context.Context, e env.Env, in io.Reader, show func(env.State) error) error {
	defer e.Close()
	lines := bufio.NewReader(in)
	state, err := e.Reset(ctx)
	for err == nil {
		if err := show(state); err != nil {
			return err
		}
		var command string
		if command, err = awaitLine(ctx, lines); err == nil {
			state, err = e.Step(ctx, command)
		}
	}
	if err == io.EOF {
		return nil
	}
	return err
}

// awaitLine reads in the background, so that Ctrl-C ends a game that is waiting for a person.
func awaitLine(ctx context.Context, r *bufio.Reader) (string, error) {
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		if line, err = r.ReadString('\n'); err == io.EOF && line != "" {
			err = nil
		}
		done <- err
	}()
	select {
	case err := <-done:
		return string(files.Text([]byte(line))), err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func showStateAsJSON(out io.Writer) func(env.State) error {
	encoder := files.NewEncoder(out)
	return func(s env.State) error {
		return encoder.Encode(struct {
			Observation string   `json:"observation"`
			Admissible  []string `json:"admissible"`
			Won         bool     `json:"won"`
		}{s.Observation, s.Admissible, s.Won})
	}
}

func showStateAsText(out, notices io.Writer) func(env.State) error {
	return func(s env.State) error {
		text := s.Observation
		if s.Won {
			text += "\nYou have won."
		}
		_, err := fmt.Fprintln(out, ui.SafeText(text))
		fmt.Fprintf(notices, "[%s]\n> ", ui.SafeText(strings.Join(s.Admissible, " | ")))
		return err
	}
}
