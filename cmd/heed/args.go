package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/job"
	"github.com/heed/heed/internal/ui"
)

// overridingCommand is a command that takes the named operands and then any keys of a job, as key=value or --key value.
func overridingCommand(use, short string, operands []string,
	run func(cmd *cobra.Command, operands, overrides []string) error) *cobra.Command {
	return &cobra.Command{
		Use:                use + " [key=value | --key value]...",
		Short:              short,
		DisableFlagParsing: true, // cobra would refuse --key
		RunE: func(cmd *cobra.Command, args []string) error {
			given, overrides, err := splitArgs(cmd, args, operands)
			if help, _ := cmd.Flags().GetBool("help"); help {
				return cmd.Help()
			}
			if err != nil {
				return ui.Wrong(fmt.Errorf("%w\nUsage: %s", err, cmd.UseLine()))
			}
			if err := job.CheckOverrides(cmd.Name(), overrides); err != nil {
				return err
			}
			return run(cmd, given, overrides)
		},
	}
}

// jobCommand is a command whose operand is a job: a YAML file, or the name of a shipped recipe.
func jobCommand(use, short string, run func(cmd *cobra.Command, config *configs.Job) error) *cobra.Command {
	return overridingCommand(use, short, []string{"CONFIG"}, func(cmd *cobra.Command, operands, overrides []string) error {
		config, err := loadJob("", operands[0], overrides)
		if err != nil {
			return err
		}
		return run(cmd, config)
	})
}

// loadJob reads a job for a method, or for "" any, and sets the environment variables that it asks for.
func loadJob(method, source string, overrides []string) (*configs.Job, error) {
	config, err := configs.LoadAs(method, source, overrides)
	if err != nil {
		return nil, ui.Wrong(err)
	}
	for name, value := range config.Variables {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	return config, nil
}

// splitArgs sets the command's own flags, and returns its operands and its overrides, each as key=value.
func splitArgs(cmd *cobra.Command, args, names []string) (operands, overrides []string, err error) {
	var config []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if short, ok := strings.CutPrefix(arg, "-"); ok && len(short) == 1 && cmd.Flags().ShorthandLookup(short) != nil {
			arg = "--" + cmd.Flags().ShorthandLookup(short).Name
		}
		key, value, hasValue := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		if !strings.HasPrefix(arg, "--") {
			// A path may hold an equals sign, as in runs/lr=1e-4.
			_, err := os.Stat(arg)
			if isPath := strings.Contains(key, "/") || err == nil && len(operands)+len(config) < len(names); hasValue && !isPath {
				overrides = append(overrides, arg)
			} else {
				operands = append(operands, arg)
			}
			continue
		}

		flag := cmd.Flags().Lookup(key)
		switch {
		case hasValue:
		case flag != nil && flag.NoOptDefVal != "":
			value = flag.NoOptDefVal
		default:
			override, took := configs.Flag(key, args[i+1:])
			if override == "" {
				err = cmp.Or(err, fmt.Errorf("%s needs a value, or is not a flag of this command", arg))
			}
			key, value, _ = strings.Cut(override, "=")
			i += took
		}
		switch {
		case flag != nil:
			err = cmp.Or(err, cmd.Flags().Set(flag.Name, value))
		case key == "config":
			config = append(config, value)
		default:
			overrides = append(overrides, key+"="+value)
		}
	}

	switch operands = append(operands, config...); {
	case len(operands) == 0 && overrides != nil && slices.Equal(names, []string{"CONFIG"}): // as in TRL, flags alone can describe a job
		operands = []string{""}
	case len(operands) == len(names)-1 && strings.HasPrefix(names[len(operands)], "["): // it may be left out
		operands = append(operands, "")
	case len(operands) < len(names):
		err = cmp.Or(err, fmt.Errorf("%s is missing", names[len(operands)]))
	case len(operands) > len(names):
		err = cmp.Or(err, fmt.Errorf("unexpected argument %q; write an override as key=value", operands[max(len(names)-len(config), 0)]))
	}
	return operands, overrides, err
}
