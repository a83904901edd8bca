package cli

import (
	"github.com/spf13/cobra"

	"weir/internal/api"
)

func retryCommand(a *app) *cobra.Command {
	var request api.RetryRequest
	cmd := &cobra.Command{
		Use:   "retry NAME",
		Short: "Repeat only what failed in the last run",
		Long: `Repeat what failed or never started in an object's last run, with that run's parameters.
Of a chain or a selection, the tasks that completed are kept, also inside nested chains.

The files are deployed first, as by "weir run". If the last run completed, nothing is done.`,
		Example: "weir retry TC_SD_INTRADAY",
		Args:    argCount(1, 1), ValidArgsFunction: a.complete.runnable(),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Name = args[0]
			run, err := watch(cmd.Context(), a, api.Service.Retry, request)
			if err != nil {
				return err
			}
			return a.out.reportRun(run)
		},
	}
	allowDataLoss(cmd, &request.AllowDataLoss)
	detach(cmd, &request.Detach)
	return cmd
}
