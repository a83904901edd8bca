package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"weir/internal/api"
)

func usageCommand(a *app) *cobra.Command {
	var request api.UsageRequest
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Total run hours, rows and bytes by day, space and flow",
		Long: `Total run hours, rows and bytes by day, space and flow. Days are those of settings.time_zone.
A chain counts through its tasks. The totals outlive the runs' logs.`,
		Example: "weir usage --by space --from 2026-01-01 --to 2026-01-31",
		Args:    argCount(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			usage, err := call(cmd.Context(), a, api.Service.Usage, request)
			if err != nil {
				return err
			}
			return a.out.write(usage, func(w io.Writer) { listUsage(w, usage) })
		},
	}
	cmd.Flags().StringSliceVar(&request.By, "by", nil, "split only by these `PARTS` of day, space and flow")
	cmd.Flags().StringVar(&request.From, "from", "", "the first `DAY`")
	cmd.Flags().StringVar(&request.To, "to", "", "the last `DAY`")
	completeFlag(cmd, "by", oneOf("day", "space", "flow"))
	return cmd
}

func listUsage(w io.Writer, usage []api.Usage) {
	list := newTable(w, "DAY", "SPACE", "FLOW", "RUNS", "HOURS", "TIME", "ROWS READ", "ROWS CHANGED", "BYTES")
	row := func(u api.Usage) {
		list.row(u.Day, u.Space, u.Name, number(u.Runs), fmt.Sprintf("%.2f", u.Hours), elapsed(u.DurationMS),
			number(u.Rows.Read), number(u.Rows.Total()), size(u.Bytes))
	}
	total := api.Usage{Day: "total"}
	for _, u := range usage {
		row(u)
		total.Runs, total.Bytes = total.Runs+u.Runs, total.Bytes+u.Bytes
		total.Hours, total.DurationMS = total.Hours+u.Hours, total.DurationMS+u.DurationMS
		total.Rows.Add(u.Rows)
	}
	row(total)
	list.flush()
}
