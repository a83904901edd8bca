package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/data/render"
)

func planCommand(a *app) *cobra.Command {
	var request api.PlanRequest
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what a deploy would change, reload and recompute",
		Args:  argCount(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			plan, err := call(cmd.Context(), a, api.Service.Plan, request)
			if err != nil {
				return err
			}
			for _, flow := range plan.Unreleased {
				fmt.Fprintln(a.Stderr, "warning:", flow.Warning())
			}
			command := "weir deploy"
			if request.Rollback {
				command = "weir rollback"
			}
			if plan.DataLoss {
				command += " --allow-data-loss"
			}
			return a.out.printPlan(plan, fmt.Sprintf("%s in environment %s; `%s` applies this.", render.Count(len(plan.Changes), "change"), plan.Environment, command))
		},
	}
	cmd.Flags().BoolVar(&request.Rollback, "rollback", false, "show what a rollback would do instead")
	return cmd
}

func deployCommand(a *app) *cobra.Command {
	return deployingCommand(a, api.Service.Deploy, "Deployed %s to environment %s, as version %d.", &cobra.Command{
		Use:   "deploy",
		Short: "Put the files' definitions in force",
		Long: `Put the files' definitions in force, all or none. It loads nothing: what has to be reloaded or
recomputed is, in each flow's next run. A flow taken out of the files releases its slot or
triggers, and its tables keep their rows until "weir drop".`,
	})
}

func rollbackCommand(a *app) *cobra.Command {
	const done = "Rolled back %s in environment %s, to version %d. The files are as they were: unless the environment is protected, `weir run` deploys them again."
	return deployingCommand(a, api.Service.Rollback, done, &cobra.Command{
		Use:   "rollback",
		Short: "Return to the definitions from before the last deploy",
		Long: `Return to the definitions from before the last deploy, and undo its renames. Each further
rollback goes back one more. Data follows in each flow's next run. The files are not changed.`,
	})
}

func deployingCommand(a *app, method func(api.Service, context.Context, api.DeployRequest, api.Watch) (api.Plan, error),
	done string, cmd *cobra.Command,
) *cobra.Command {
	var request api.DeployRequest
	cmd.Args, cmd.ValidArgsFunction = argCount(0, 0), cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		plan, err := watch(cmd.Context(), a, method, request)
		if err != nil {
			return err
		}
		if err := a.out.printPlan(plan, fmt.Sprintf(done, render.Count(len(plan.Changes), "change"), plan.Environment, plan.Version)); err != nil {
			return err
		}
		for _, flow := range plan.Unreleased {
			a.out.printError(flow.Warning())
			err = exit(Failed)
		}
		return err
	}
	allowDataLoss(cmd, &request.AllowDataLoss)
	return cmd
}

var signs = map[api.Action]string{api.Create: "+", api.Update: "~", api.Rename: ">", api.Remove: "-"}

func (p *printer) printPlan(plan api.Plan, summary string) error {
	for _, warning := range plan.Warnings {
		fmt.Fprintln(p.stderr, "warning:", warning)
	}
	return p.write(plan, func(w io.Writer) {
		if len(plan.Changes) == 0 {
			fmt.Fprintf(w, "No changes: environment %s is up to date.\n", plan.Environment)
			return
		}
		for _, change := range plan.Changes {
			fmt.Fprintln(w, signs[change.Action], change.Headline())
			for _, effect := range change.Effects {
				line := "    " + string(effect.Action) + " " + effect.Object
				if effect.Reason != "" {
					line += ": " + effect.Reason
				}
				if effect.Action == api.Discard {
					line += " (DATA LOSS)"
				}
				fmt.Fprintln(w, line)
			}
		}
		fmt.Fprintf(w, "\n%s\n", summary)
	})
}

func dropCommand(a *app) *cobra.Command {
	var request api.DropRequest
	cmd := &cobra.Command{
		Use:   "drop TABLE",
		Short: "Discard a table that the files no longer have",
		Long: `Discard a table that no flow writes and the files no longer declare, with its changes and
history. Unless it is empty, that needs --allow-data-loss.`,
		Args: argCount(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Name = args[0]
			dropped, err := watch(cmd.Context(), a, api.Service.Drop, request)
			if err != nil {
				return err
			}
			return a.out.write(dropped, func(w io.Writer) {
				fmt.Fprintf(w, "Dropped %s, with %s.\n", dropped.Name, render.Count(dropped.Rows, "row"))
			})
		},
	}
	allowDataLoss(cmd, &request.AllowDataLoss)
	return cmd
}
