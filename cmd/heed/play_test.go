package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/play/alfworld"
	"github.com/heed/heed/internal/ui"
)

func runPlay(ctx context.Context, in io.Reader, args ...string) (string, error) {
	var out strings.Builder
	cmd := playCommand()
	cmd.SetArgs(args)
	cmd.SetIn(in)
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(ctx)
	return out.String(), err
}

func winningCommands(t *testing.T, name string) (commands []string) {
	game, err := new(alfworld.Loader).Load(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	for e := game.Start(); !e.State().Won; {
		commands = append(commands, e.Right(game.Task())[0])
		if _, err := e.Step(t.Context(), commands[len(commands)-1]); err != nil {
			t.Fatal(err)
		}
	}
	return commands
}

func TestPlayAnswersEveryLineEvenAfterAWin(t *testing.T) {
	refused := []string{"", "quit", strings.Repeat("x", 1<<17)}
	lines := slices.Concat(refused, winningCommands(t, "house:1"), []string{"dance"})
	out, err := runPlay(t.Context(), strings.NewReader(strings.Join(lines, "\r\n")), "house:1", "--json")
	if err != nil {
		t.Fatal(err)
	}
	states := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
	if len(states) != 1+len(lines) {
		t.Fatalf("%d states for %d lines:\n%s", len(states), len(lines), out)
	}
	for i, text := range states {
		var state map[string]any
		if err := json.Unmarshal([]byte(text), &state); err != nil {
			t.Fatal(err)
		}
		isRefused := 0 < i && i <= len(refused) || i == len(lines)
		if len(state) != 3 || len(state["admissible"].([]any)) == 0 ||
			state["won"] != (i >= len(lines)-1) || (state["observation"] == "Nothing happens.") != isRefused {
			t.Errorf("state %d: %s", i, text)
		}
	}
}

func TestPlayTellsAPersonOfTheWin(t *testing.T) {
	out, err := runPlay(t.Context(), strings.NewReader(strings.Join(winningCommands(t, "house:2"), "\n")), "house:2")
	if err != nil || !strings.Contains(out, "Your task is to: ") || !strings.HasSuffix(out, "You have won.\n") {
		t.Errorf("got %v and\n%s", err, out)
	}
}

func TestPlayBlamesTheRequestForAMissingGame(t *testing.T) {
	if _, err := runPlay(t.Context(), strings.NewReader(""), "no/such/game"); !ui.IsWrong(err) {
		t.Errorf("got %v", err)
	}
}

func TestPlayCanBeInterruptedWhileWaitingForInput(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	silent, keyboard := io.Pipe()
	defer keyboard.Close()
	if _, err := runPlay(ctx, silent, "house:1"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
