package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/serve/server"
)

func runsCommand(a *app) *cobra.Command {
	var request api.RunsRequest
	cmd := &cobra.Command{
		Use:   "runs [NAME]",
		Short: "List runs, the newest first",
		Args:  argCount(0, 1), ValidArgsFunction: a.complete.runnable(),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Name = optional(args, 0)
			runs, err := call(cmd.Context(), a, api.Service.Runs, request)
			if err != nil {
				return err
			}
			if err := a.out.write(runs, func(w io.Writer) { listRuns(w, runs) }); err != nil {
				return err
			}
			if len(runs) == request.Limit && !cmd.Flags().Changed("limit") {
				fmt.Fprintf(a.Stderr, "For older runs, add --before %d or a higher --limit.\n", runs[len(runs)-1].ID)
			}
			return nil
		},
	}
	cmd.Flags().IntVarP(&request.Limit, "limit", "n", 50, "list at most `N` runs")
	cmd.Flags().Int64Var(&request.Before, "before", 0, "list only runs with a lower `ID`")
	cmd.Flags().StringVar((*string)(&request.Status), "status", "", "list only runs with this `STATUS`")
	completeFlag(cmd, "status", oneOf("running", "completed", "failed", "cancelled", "skipped"))
	return cmd
}

func listRuns(w io.Writer, runs []api.Run) {
	list := newTable(w, "RUN", "NAME", "STATUS", "STARTED", "TOOK", "BY", "ROWS")
	for _, run := range runs {
		by := string(run.Trigger)
		if run.Parent != nil {
			by = fmt.Sprint("run ", *run.Parent)
		}
		name := run.Object().String()
		if run.Kind == api.Selection {
			name = run.Name
		}
		list.row(run.ID, name, statusText(&run), localTime(run.StartedAt), elapsed(run.DurationMS), by, run.Rows)
	}
	list.flush()
}

func logsCommand(a *app) *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs RUN",
		Short: "Print a run's log",
		Long: `Print the log of a run, with those of the runs that it started. RUN is a run's id, or an
object's name for its last run.

With --json, the result is the run with its "lines"; with --follow as well, one line's object a line.`,
		Args: argCount(1, 1), ValidArgsFunction: a.complete.runnable(),
		RunE: func(cmd *cobra.Command, args []string) error {
			request := api.LogsRequest{Run: args[0]}
			if follow {
				return followLog(a, cmd.Context(), request)
			}
			result := server.Log{Lines: []api.LogLine{}}
			var err error
			result.Run, err = stream(cmd.Context(), a, api.Service.Logs, request, func(line api.LogLine) error {
				result.Lines = append(result.Lines, line)
				return nil
			})
			if err != nil {
				return err
			}
			return a.out.write(result, func(w io.Writer) {
				for _, line := range result.Lines {
					fmt.Fprintln(w, localTime(line.Time), logText(line))
				}
				describeRun(w, &result.Run)
			})
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the run ends")
	return cmd
}

// followLog asks again and again, so that it never keeps the folder's holder from ending.
func followLog(a *app, ctx context.Context, request api.LogsRequest) error {
	for {
		run, err := stream(ctx, a, api.Service.Logs, request, func(line api.LogLine) error {
			request.After = line.ID
			if a.out.json {
				return json.NewEncoder(a.Stdout).Encode(line)
			}
			_, err := fmt.Fprintln(a.Stdout, localTime(line.Time), logText(line))
			return err
		})
		if err != nil || run.Ended() {
			if err == nil && !a.out.json {
				describeRun(a.Stdout, &run)
			}
			return err
		}
		request.Run = strconv.FormatInt(run.ID, 10)
		select {
		case <-time.After(250 * time.Millisecond):
		case <-api.Drain(ctx):
			return nil
		}
	}
}
