// Package cli parses commands and prints their results. All logic is behind
// api.Service, so a command works the same in process and under a server.
//
// Results go to stdout, and progress and errors to stderr.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"weir/internal/connector"
	"weir/internal/fault"
)

// Options are what the process gives its command.
type Options struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Connectors     connector.Kinds
	// ReleaseSignals leaves signals to a command that handles Ctrl-C itself.
	ReleaseSignals func()
}

// The exit codes.
const (
	Done    = 0
	Failed  = 1
	Invalid = 2
)

// app is one invocation. Each command is a function that takes it.
type app struct {
	Options
	*location
	out      *printer
	dispatch *dispatcher
	complete completer
}

func newApp(options Options) *app {
	l := &location{types: options.Connectors.Types()}
	return &app{
		Options: options, location: l, complete: completer{l},
		out:      &printer{stdout: options.Stdout, stderr: options.Stderr, shown: map[string]bool{}},
		dispatch: &dispatcher{location: l, options: options},
	}
}

// exit ends a command that has printed its errors already.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// Run runs a command line, and returns its exit code.
func Run(ctx context.Context, args []string, options Options) int {
	a := newApp(options)
	root := rootCommand(a)
	root.SetArgs(protectSQL(args))
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return Done
	}
	if code, ok := errors.AsType[exit](err); ok {
		return int(code)
	}
	if a.command == "" {
		fmt.Fprintf(a.Stderr, "error: %v\nSee `%s --help`.\n", err, cmd.CommandPath())
		return Invalid
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	faults := fault.List(err)
	for _, one := range faults {
		a.out.printError(one.Error())
	}
	if slices.ContainsFunc(faults, func(one error) bool { return fault.KindOf(one) == fault.Invalid }) {
		return Invalid
	}
	return Failed
}

// keepCommandOrder has help list the commands in the order in which they are used.
var keepCommandOrder = sync.OnceFunc(func() { cobra.EnableCommandSorting = false })

func rootCommand(a *app) *cobra.Command {
	keepCommandOrder()
	root := &cobra.Command{
		Use:   "weir",
		Short: "Replicate source systems into a local warehouse, and keep SQL on top of them up to date",
		Long: `weir replicates source systems into a local warehouse, and keeps SQL on top of them up to date.

Try it with "weir demo", or start a project with "weir init".

Exit codes: 0 done; 1 a run failed or a difference was found; 2 wrong usage or an invalid project.`,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	flags := root.PersistentFlags()
	flags.StringVarP(&a.dir, "directory", "C", ".", "use the project in `DIR`")
	flags.StringVar(&a.env, "env", "", "use the environment `NAME`; without it, $WEIR_ENV or default")
	flags.StringVar(&a.server, "server", "", "use the server at `URL`, with the token in $WEIR_TOKEN; without it, $WEIR_SERVER or the project")
	flags.BoolVar(&a.out.json, "json", false, "print the result as JSON")
	_ = root.MarkPersistentFlagDirname("directory") // the flag exists

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Start", demoCommand(a), initCommand(a), browseCommand(a))
	group("Deploy", checkCommand(a), planCommand(a), deployCommand(a), rollbackCommand(a), dropCommand(a))
	group("Run", runCommand(a), loadCommand(a), retryCommand(a), cancelCommand(a), serveCommand(a), scheduleCommand(a))
	group("Steer a flow", pauseCommand(a), resumeCommand(a), stopCommand(a), reloadCommand(a), setCommand(a))
	group("Monitor", statusCommand(a), runsCommand(a), logsCommand(a), usageCommand(a), lineageCommand(a))
	group("Look at data", sqlCommand(a), verifyCommand(a), explainCommand(a))
	group("Work as a team", userCommand(a), grantCommand(a), revokeCommand(a), tokenCommand(a), auditCommand(a), openAPICommand(a))
	group("Move and keep", importCommand(a), exportCommand(a), backupCommand(a), restoreCommand(a), recoverCommand(a), resetCommand(a), releaseCommand(a), versionCommand(a))
	root.Version = version()
	root.InitDefaultCompletionCmd()
	wrapCommands(a, root)
	return root
}

// wrapCommands notes when a command starts, so that Run can tell wrong usage from failed work.
// It also makes a command that only groups others refuse an unknown subcommand.
func wrapCommands(a *app, cmd *cobra.Command) {
	if work := cmd.RunE; work != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.command = cmd.CommandPath()
			return work(cmd, args)
		}
	} else if cmd.HasParent() && cmd.HasSubCommands() {
		cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, sub := range cmd.Commands() {
		wrapCommands(a, sub)
	}
}

// argCount accepts between least and most arguments.
func argCount(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s %s", cmd.Parent().CommandPath(), cmd.Use)
		}
		return nil
	}
}

// optional returns an argument, or the empty text if there are too few.
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
