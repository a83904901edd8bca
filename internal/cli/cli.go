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

// app is one invocation.
type app struct {
	Options
	dir, env string
	// server is the URL of a remote one, which takes the place of the project.
	server string
	json   bool
	// command is its name without arguments, once they have been accepted.
	command string
	// shown holds the errors that progress has printed already.
	shown map[string]bool
}

// exit ends a command that has said all there is to say with a code.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// Run runs a command line, and returns its exit code.
func Run(ctx context.Context, args []string, options Options) int {
	a := &app{Options: options, shown: map[string]bool{}}
	root := a.root()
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
		a.printError(one.Error())
	}
	if slices.ContainsFunc(faults, func(one error) bool { return fault.KindOf(one) == fault.Invalid }) {
		return Invalid
	}
	return Failed
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false // help lists them in the order in which they are used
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
	flags.BoolVar(&a.json, "json", false, "print the result as JSON")
	_ = root.MarkPersistentFlagDirname("directory") // the flag exists

	group := func(title string, commands ...[]*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range slices.Concat(commands...) {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	type list = []*cobra.Command
	group("Start", a.demoCommands(), list{a.initCommand(), a.browseCommand()})
	group("Deploy", list{a.checkCommand(), a.planCommand(), a.deployCommand(), a.rollbackCommand(), a.dropCommand()})
	group("Run", list{a.runCommand(), a.loadCommand()}, a.chainCommands(), list{a.cancelCommand(), a.serveCommand()}, a.scheduleCommands())
	group("Steer a flow", list{a.pauseCommand(), a.resumeCommand(), a.stopCommand(), a.reloadCommand(), a.setCommand()})
	group("Monitor", list{a.statusCommand(), a.runsCommand(), a.logsCommand(), a.usageCommand(), a.lineageCommand()})
	group("Look at data", a.sqlCommands(), list{a.verifyCommand()}, a.transformationCommands())
	group("Work as a team", a.accountCommands(), list{a.openAPICommand()})
	group("Move and keep", list{a.importCommand(), a.exportCommand(), a.backupCommand(), a.restoreCommand(), a.recoverCommand(), a.resetCommand(), a.releaseCommand(), a.versionCommand()})
	root.Version = version()
	root.InitDefaultCompletionCmd()
	a.wrapCommands(root)
	return root
}

// wrapCommands tells errors in a command's usage from those of its work, and has a
// command that only groups others refuse a word that is none of them.
func (a *app) wrapCommands(cmd *cobra.Command) {
	if work := cmd.RunE; work != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.command = cmd.CommandPath()
			return work(cmd, args)
		}
	} else if cmd.HasParent() && cmd.HasSubCommands() {
		cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	for _, sub := range cmd.Commands() {
		a.wrapCommands(sub)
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
