package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/data/render"
	"weir/internal/fault"
)

func runCommand(a *app) *cobra.Command {
	var request api.RunRequest
	var parameters []string
	cmd := &cobra.Command{
		Use:   "run NAME",
		Short: "Run a flow, persisted view, procedure, chain or selection",
		Long: `Run a flow, persisted view, procedure, chain or selection. The files are deployed first,
unless the environment is protected.

+NAME adds all that is upstream, NAME+ all that is downstream, and * matches any text.
What is selected runs in dependency order, side by side where it can.

A continuous flow stays in the foreground. Under "weir serve" it runs there, and the
command returns once it has all that the source had committed before.`,
		Example: `weir run RF_SD_DELTA
weir run +TF_SD_ORDERS
weir run 'TF_*'
weir run TF_OPEN_PO --param COMPANY=2000 --simulate`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("weir run takes one NAME; quote a pattern, as in 'TF_*', so that the shell leaves it alone")
			}
			return argCount(1, 1)(cmd, args)
		},
		ValidArgsFunction: a.complete.runnable(),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if request.Parameters, err = pairs(parameters, "--param NAME=VALUE"); err != nil {
				return err
			}
			request.Name = args[0]
			run, err := watch(cmd.Context(), a, api.Service.Run, request)
			if err != nil {
				return err
			}
			return a.out.reportRun(run)
		},
	}
	cmd.Flags().StringArrayVar(&parameters, "param", nil, "set a parameter, as `NAME=VALUE`; may be repeated")
	cmd.Flags().BoolVar(&request.Simulate, "simulate", false, "show a transformation's counts and a sample, and write nothing")
	allowDataLoss(cmd, &request.AllowDataLoss)
	detach(cmd, &request.Detach)
	return cmd
}

func detach(cmd *cobra.Command, detached *bool) {
	cmd.Flags().BoolVarP(detached, "detach", "d", false, "leave the run to the server, and end as soon as it has begun")
}

func allowDataLoss(cmd *cobra.Command, allowed *bool) {
	cmd.Flags().BoolVar(allowed, "allow-data-loss", false, "go on even where that discards data")
}

// pairs reads words of the form KEY=VALUE.
func pairs(typed []string, form string) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range typed {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, fault.Invalidf("%q has no name and value", pair).Fix("write %s", form)
		}
		for other := range values {
			if strings.EqualFold(other, key) {
				return nil, fault.Invalidf("%s is given twice", key)
			}
		}
		values[key] = value
	}
	return values, nil
}

// reportRun prints a run as a command's result, and fails the command if the run did not succeed.
func (p *printer) reportRun(run api.Run) error {
	if err := p.write(run, func(w io.Writer) { describeRun(w, &run) }); err != nil {
		return err
	}
	return p.exitFor(&run)
}

func (p *printer) exitFor(run *api.Run) error {
	if run.Error != nil {
		for line := range strings.SplitSeq(*run.Error, "\n") {
			if !p.hasShown(line) {
				p.printError(line)
			}
		}
	}
	// A continuous flow that could not catch up has an error and goes on. Being cancelled is the one way in which it ends well.
	if run.Error != nil || run.Status == api.Failed || run.Status == api.Cancelled && !run.Continuous {
		return exit(Failed)
	}
	return nil
}

func (p *printer) hasShown(line string) bool {
	for message := range p.shown {
		if strings.Contains(message, line) {
			return true
		}
	}
	return false
}

func describeRun(w io.Writer, run *api.Run) {
	fmt.Fprintln(w, headline(run))
	describeParts(w, run)
}

// describeParts prints what a run has beside its headline.
func describeParts(w io.Writer, run *api.Run) {
	describeTransformation(w, run)
	for _, name := range slices.Sorted(maps.Keys(run.Outputs)) {
		fmt.Fprintf(w, "  %s = %s\n", name, printable(run.Outputs[name]))
	}
	details := newTable(w)
	for _, object := range run.Objects {
		details.row("", object.Target, words(object.Status), object.Load, object.Rows)
	}
	for _, task := range run.Tasks {
		status, took := words(task.Status), ""
		switch {
		case task.Kept:
			status += " earlier"
		case task.Ignored:
			status += ", ignored"
		}
		if task.StartedAt != nil && !task.Kept {
			took = elapsed(task.DurationMS)
		}
		details.row("", task.ID, status, took, task.Rows)
	}
	details.flush()
}

// headline says in one line how a run went.
func headline(run *api.Run) string {
	text := fmt.Sprintf("%s %s after %s", run.Name, statusText(run), elapsed(run.DurationMS))
	switch {
	case !run.Ended():
		text = fmt.Sprintf("%s is %s, since %s", run.Name, statusText(run), localTime(run.StartedAt))
	case run.Status == api.Completed:
		text = fmt.Sprintf("%s %s in %s", run.Name, statusText(run), elapsed(run.DurationMS))
	}
	text += fmt.Sprintf(" (run %d)", run.ID)
	if run.Refreshes > 0 {
		text += ", refreshed " + render.Count(run.Refreshes, "time")
	}
	if rows := run.Rows.String(); rows != "" {
		text += ": " + rows
	}
	return text
}

// statusText is a run's status, with what qualifies it.
func statusText(run *api.Run) string {
	switch {
	case run.Interrupted:
		return "failed (interrupted)"
	case run.Simulated:
		return words(run.Status) + " (simulated)"
	}
	return words(run.Status)
}

func cancelCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "cancel NAME",
		Short: "End a run cleanly",
		Long: `End an object's run cleanly, and wait until it has ended. A run's id does as well as a name.

A replication flow finishes the batch in hand; a transformation or procedure changes nothing.
A continuous flow stays off, also when the server restarts, until "weir run" or "weir resume".`,
		Args: argCount(1, 1), ValidArgsFunction: a.complete.runnable(),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := call(cmd.Context(), a, api.Service.Cancel, api.CancelRequest{Name: args[0]})
			if err != nil {
				return err
			}
			return a.out.write(run, func(w io.Writer) { fmt.Fprintln(w, headline(&run)) })
		},
	}
}
