package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/ui"
)

// The commands here stand in for the manual, which go install does not bring.

// recipeList is the part of a command's help that names the recipes.
func recipeList() string {
	var text strings.Builder
	text.WriteString("Recipes:\n")
	for _, r := range configs.Recipes() {
		fmt.Fprintf(&text, "  %-18s %s\n", r.Name, r.Meaning)
	}
	return text.String() + "\nheed recipe NAME writes one out to edit, and heed keys KEY says what a key means."
}

func recipeCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "recipe [NAME]",
		Short: "List the shipped recipes, or write one out to edit",
		Long: "List the shipped recipes, or write one out to edit.\n\n" + recipeList() + "\n\nStudies, each as studies/NAME:\n" +
			wrap(strings.Join(configs.Studies(), ", "), "  "),
		Example: "  heed recipe agent -o job.yaml\n  heed sft job.yaml dataset_name=train.jsonl",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && output != "" {
				return ui.Wrong(errors.New("name the recipe to write; heed recipe lists them"))
			} else if len(args) == 0 {
				return cmd.Help()
			}
			text, err := configs.Recipe(args[0])
			if err != nil {
				return ui.Wrong(err)
			}
			if output != "" {
				return writeNew(output, text)
			}
			_, err = cmd.OutOrStdout().Write(text)
			return err
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "a new file, in place of standard output")
	return cmd
}

func writeNew(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return ui.Wrong(fmt.Errorf("%s exists, and is never overwritten; name another file with -o", path))
	} else if err != nil {
		return ui.Wrong(err)
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

func keysCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "keys [KEY | SECTION]...",
		Short: "Print the meaning and default of a job's keys",
		Long: `Print the meaning and default of a key, of a section's keys, or of all of them.
For a key of TRL's that heed lacks, it says whether that is translated, ignored or refused.`,
		Example: "  heed keys learning_rate task_perturbation",
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 {
				names = []string{""}
			}
			var entries []string
			for _, name := range names {
				keys, err := configs.Keys(name)
				if err != nil {
					return ui.Wrong(err)
				}
				for _, k := range keys {
					if k.Default == "required" {
						k.Name += " (required)"
					} else if k.Default != "" {
						k.Name += " (default: " + k.Default + ")"
					}
					entries = append(entries, k.Name+"\n"+wrap(k.Meaning, "    "))
				}
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(entries, "\n\n"))
			return err
		},
	}
}

// wrap breaks text into indented lines that a terminal can show.
func wrap(text, indent string) string {
	const width = 100
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < width {
			lines[last] += " " + word
		} else {
			lines = append(lines, indent+word)
		}
	}
	return strings.Join(lines, "\n")
}
