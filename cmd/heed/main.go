// Command heed fine-tunes language agents so that they keep following their task, and measures whether they do.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/heed/heed/env"
	"github.com/heed/heed/internal/compute/ranks"
	"github.com/heed/heed/internal/compute/ranks/launcher"
	_ "github.com/heed/heed/internal/compute/xla/onearena"
	"github.com/heed/heed/internal/ui"
)

func main() {
	stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // nohup asks for it to stay ignored
		stops = append(stops, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), stops...)
	code := execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

// execute returns the exit code: 0, 1 if the job failed or was stopped, or 2 if the request was wrong.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (code int) {
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Fprintln(stderr, printable(fmt.Sprint("heed: internal error, please report it: ", cause)))
			code = 1
		}
	}()
	root := &cobra.Command{
		Use:           "heed",
		Short:         "Fine-tune language agents so that they keep following their task",
		Example:       "  heed sft quickstart    # a tiny agent in a built-in world; needs no model or data",
		Version:       describeBuild(debug.ReadBuildInfo()),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.Long = root.Short + ".\n\n" + recipeList()
	root.SetVersionTemplate("heed {{.Version}}\n")
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(sftCommand(), grpoCommand(), resumeCommand(), studyCommand(), inspectCommand(), probeCommand(), exportCommand(),
		compareCommand(), diffCommand(), evalCommand(), collectCommand(), labelCommand(), playCommand(), chatCommand(), serveCommand(),
		recipeCommand(), keysCommand(), doctorCommand())
	// An error from before the command proper begins is cobra's own: a wrong command, flag or argument.
	began := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		began = true
		return checkLaunch(cmd.Name())
	}
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.ExecuteContext(ctx)
	// Rank 0 alone fails for all, or the launcher might kill it before it has said why.
	if err == nil || ranks.IsEcho(err) {
		return 0
	}
	// Only a signal cancels a command's work, and Go's words for that may lie anywhere in a message.
	fmt.Fprintln(stderr, printable("heed: "+strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted")))
	if ctx.Err() == nil && !errors.Is(err, env.ErrDown) && (!began || ui.IsWrong(err)) {
		return 2
	}
	return 1
}

// checkLaunch refuses several processes to a command that can't share its work, since all would write the same files.
func checkLaunch(command string) error {
	launch := launcher.Find()
	if launch.Size == 1 || slices.Contains([]string{"sft", "grpo", "resume", "doctor", "help"}, command) {
		return nil
	}
	return ui.Wrong(fmt.Errorf("heed %s runs as one process, and %s started %d; start it without the launcher", command, launch.Name,
		launch.Size))
}

// describeBuild gives the version and the commit, as far as the build recorded them.
func describeBuild(info *debug.BuildInfo, recorded bool) string {
	if !recorded {
		info = &debug.BuildInfo{}
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	text := cmp.Or(info.Main.Version, "(devel)") + ", commit " + cmp.Or(settings["vcs.revision"], "unknown")
	if settings["vcs.modified"] == "true" {
		text += " with uncommitted changes"
	}
	return text
}

// notifier returns the function that shows a command's notices.
func notifier(cmd *cobra.Command) func(string) {
	return func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), printable(text)) }
}

// printable is a message without control characters or credentials.
func printable(text string) string { return ui.SafeText(ui.HideSecrets(text)) }
