package main

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heed/heed/configs"
	"github.com/heed/heed/internal/request"
)

// overridingCommand is a command that takes the named operands and then any keys of a job, as key=value or --key value.
func overridingCommand(use, short string, operands []string, run func(cmd *cobra.Command, operands, overrides []string) error) *cobra.Command {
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
				return request.Wrong(fmt.Errorf("%w\nUsage: %s", err, cmd.UseLine()))
			}
			return run(cmd, given, overrides)
		},
	}
}

// jobCommand is a command whose operand is a job: a YAML file, or the name of a shipped recipe.
func jobCommand(use, short string, run func(cmd *cobra.Command, job *configs.Job) error) *cobra.Command {
	return overridingCommand(use, short, []string{"CONFIG"}, func(cmd *cobra.Command, operands, overrides []string) error {
		job, err := configs.Load(operands[0], overrides)
		if err != nil {
			return request.Wrong(err)
		}
		return run(cmd, job)
	})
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
		if !hasValue {
			next := "--"
			if i+1 < len(args) {
				next = args[i+1]
			}
			_, notBool := strconv.ParseBool(next)
			switch {
			case flag != nil && flag.NoOptDefVal != "", key == "bf16" && notBool != nil: // as in TRL, --bf16 may stand alone
				value = "true"
			case strings.HasPrefix(next, "--"):
				err = cmp.Or(err, fmt.Errorf("%s needs a value, or is not a flag of this command", arg))
			default:
				value, i = next, i+1
			}
		}
		switch {
		case flag != nil:
			err = cmp.Or(err, cmd.Flags().Set(key, value))
		case key == "config":
			config = append(config, value)
		default:
			overrides = append(overrides, key+"="+value)
		}
	}

	switch operands = append(operands, config...); {
	case len(operands) < len(names):
		err = cmp.Or(err, fmt.Errorf("%s is missing", names[len(operands)]))
	case len(operands) > len(names):
		err = cmp.Or(err, fmt.Errorf("unexpected argument %q; write an override as key=value", operands[max(len(names)-len(config), 0)]))
	}
	return operands, overrides, err
}
