package cli

import (
	"context"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/fault"
	"weir/internal/project"
)

func pauseCommand(a *app) *cobra.Command {
	return flowCommand(a, api.Service.Pause, &cobra.Command{
		Use:   "pause NAME",
		Short: "Pause a replication flow or one of its objects",
		Long: `Pause a replication flow or one of its objects. The source keeps capturing meanwhile, so
its log grows until "weir resume"; "weir status" shows by how much.`,
	})
}

func resumeCommand(a *app) *cobra.Command {
	return flowCommand(a, api.Service.Resume, &cobra.Command{
		Use:   "resume NAME",
		Short: "Let a paused replication flow or object catch up",
	})
}

func flowCommand(a *app, method func(api.Service, context.Context, api.FlowRequest) (api.Outcome, error), cmd *cobra.Command) *cobra.Command {
	var request api.FlowRequest
	cmd.Args, cmd.ValidArgsFunction = argCount(1, 1), a.complete.runnable(project.KindReplication, project.KindRemoteTable)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.Name = args[0]
		return a.out.reportOutcome(call(cmd.Context(), a, method, request))
	}
	objectFlag(a, cmd, &request.Object)
	return cmd
}

func objectFlag(a *app, cmd *cobra.Command, object *string) {
	cmd.Flags().StringVar(object, "object", "", "only this `OBJECT` of a replication flow")
	completeFlag(cmd, "object", a.complete.flowObject)
}

func (p *printer) reportOutcome(outcome api.Outcome, err error) error {
	if err != nil {
		return err
	}
	if outcome.Run != nil {
		return p.reportRun(*outcome.Run)
	}
	return p.write(outcome, func(w io.Writer) { fmt.Fprintln(w, outcome.Message) })
}

func stopCommand(a *app) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "stop NAME --yes",
		Short: "Take a replication flow's capture out of its source",
		Long: `End a replication flow's run, and take its slot, publication or triggers out of the source.
Its tables keep their rows. The next "weir run" has to read the whole source again.`,
		Args: argCount(1, 1), ValidArgsFunction: a.complete.runnable(project.KindReplication, project.KindRemoteTable),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !yes {
				return fault.Invalidf("stop removes the capture of %s from its source, so that its next run reads everything again", args[0]).
					Fix("add --yes, or use `weir pause` or `weir cancel`, which keep it")
			}
			return a.out.reportOutcome(call(cmd.Context(), a, api.Service.Stop, api.StopRequest{Name: args[0]}))
		},
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "confirm")
	return cmd
}

func reloadCommand(a *app) *cobra.Command {
	var request api.ReloadRequest
	cmd := &cobra.Command{
		Use:   "reload NAME",
		Short: "Load a flow, or one of its objects, in full again",
		Long: `Load a flow, or one of its objects, in full again, and forget its position or watermarks.
Readers see the old rows until the new ones are whole, and only rows that differ count as changed.
With --allow-data-loss, a table also follows a column that its source has dropped or narrowed.`,
		Args:              argCount(1, 1),
		ValidArgsFunction: a.complete.runnable(project.KindReplication, project.KindRemoteTable, project.KindTransformation, project.KindView),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Name = args[0]
			return a.out.reportOutcome(watch(cmd.Context(), a, api.Service.Reload, request))
		},
	}
	objectFlag(a, cmd, &request.Object)
	cmd.Flags().BoolVar(&request.NextRun, "next-run", false, "leave the load to the flow's next run")
	allowDataLoss(cmd, &request.AllowDataLoss)
	return cmd
}

func setCommand(a *app) *cobra.Command {
	names := a.complete.runnable(project.KindReplication, project.KindRemoteTable)
	return &cobra.Command{
		Use:   "set NAME KEY=VALUE...",
		Short: "Change a replication flow's threads or interval without a deploy",
		Long: `Change a replication flow's threads or interval, also while it runs, without a deploy.
The keys are threads.source, threads.target, threads.delta and delta.interval.`,
		Example: "weir set RF_SD_DELTA threads.source=8 delta.interval=30s",
		Args:    argCount(2, math.MaxInt),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) == 0 {
				return names(cmd, args, typed)
			}
			return []string{"threads.source=", "threads.target=", "threads.delta=", "delta.interval="},
				cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			values, err := pairs(args[1:], "KEY=VALUE, as in threads.source=8")
			if err != nil {
				return err
			}
			return a.out.reportOutcome(call(cmd.Context(), a, api.Service.Set, api.SetRequest{Name: args[0], Values: values}))
		},
	}
}
