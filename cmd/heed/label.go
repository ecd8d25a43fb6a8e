package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heed/heed/internal/measure/locator"
	"github.com/heed/heed/internal/ui"
)

func labelCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "label FILE... -o FILE.jsonl",
		Short: "Write the training data for a locator of first mistakes",
		Example: `  heed eval runs/quickstart eval.games.train=house:10000-15999 -o played
  heed label played/train.jsonl -o steps.jsonl
  heed sft quickstart-locator model_name_or_path=runs/quickstart dataset_name=steps.jsonl
  heed eval runs/quickstart --locator runs/quickstart-locator --backtrack`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if !namesJSONLines(output) {
				return ui.Wrong(errors.New("name the file to write with -o; it must end in .jsonl"))
			}
			all, err := locator.Read(cmd.Context(), paths, notifier(cmd))
			if err != nil {
				return ui.Wrong(err)
			}
			text, err := locator.Conversations(all)
			if err == nil {
				err = writeNew(output, text)
			}
			if err != nil {
				return err
			}
			marked := 0
			for _, l := range all {
				if l.Mistake >= 0 {
					marked++
				}
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s to %s, %d with a mistake\n", ui.Plural(len(all), "episode"),
				ui.ShellWord(output), marked)
			return err
		},
	}
	cmd.Long = cmd.Short + `.

FILE is a transcript of heed eval, in which the expert has marked each game's first mistake, or any conversations with a column
first_mistake or mistake_index: the first wrong assistant message, counted from 0, or null if all are right.
A failed row with no mark is left out. dev/bench/mistakes scores a locator on such a file. See docs/measuring.md.`
	cmd.Flags().StringVarP(&output, "output", "o", "", "a new file")
	return cmd
}
