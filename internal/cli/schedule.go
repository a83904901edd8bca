package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/orchestrate/schedule"
	"weir/internal/project"
)

func scheduleCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule",
		Short: "List, pause and resume schedules",
		Long:  `List, pause and resume schedules. They are set in the files, and "weir serve" starts their runs.`,
		Args:  cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return fault.Invalidf("there is no command schedule %s", args[0]).
				Fix("%s", ident.Suggest(args[0], []string{"list", "next", "pause", "resume"}, "use list, next, pause or resume"))
		},
	}
	cmd.AddCommand(scheduleListCommand(a), scheduleNextCommand(a),
		schedulePauseCommand(a, "pause", "Keep a schedule from starting runs, also across restarts", true),
		schedulePauseCommand(a, "resume", "Let a paused schedule start runs again, without catching up", false))
	return cmd
}

func scheduleListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "Show each schedule with its state and next run",
		Args:  argCount(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schedules, err := call(cmd.Context(), a, api.Service.Schedules, api.Reading{})
			if err != nil {
				return err
			}
			return a.out.write(schedules, func(w io.Writer) { listSchedules(w, schedules...) })
		},
	}
}

func listSchedules(w io.Writer, schedules ...api.Schedule) {
	list := newTable(w, "SPACE", "NAME", "SCHEDULE", "TIME ZONE", "STATUS", "NEXT RUN")
	for _, s := range schedules {
		next := maybe(s.NextRun, func(t time.Time) string { return t.Format(time.RFC3339) })
		list.row(s.Space, s.Name.Name, describeSchedule(s), s.TimeZone, words(s.Status), next)
	}
	list.flush()
}

func describeSchedule(s api.Schedule) string {
	var parts []string
	for _, part := range [][2]string{{"", s.Cron}, {"every ", s.Every}, {"on change of ", strings.Join(s.OnChange, ", ")}, {"after ", strings.Join(s.After, ", ")}} {
		if part[1] != "" {
			parts = append(parts, part[0]+part[1])
		}
	}
	return strings.Join(parts, "; ")
}

func scheduleNextCommand(a *app) *cobra.Command {
	var request api.NextRunsRequest
	cmd := &cobra.Command{
		Use:   "next NAME",
		Short: "Print when a schedule is due next",
		Long: `Print when a schedule is due next, in RFC 3339 and in its own time zone, one time a line.
It goes by the files as they are, unless the environment is protected, and does not mind a pause.`,
		Example: "weir schedule next TC_SD_NIGHTLY --from 2026-03-28 -n 3",
		Args:    argCount(1, 1), ValidArgsFunction: a.complete.scheduled(),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Name = args[0]
			times, err := call(cmd.Context(), a, api.Service.NextRuns, request)
			if err != nil {
				return err
			}
			return a.out.write(times, func(w io.Writer) {
				for _, t := range times {
					fmt.Fprintln(w, t.Format(time.RFC3339))
				}
			})
		},
	}
	cmd.Flags().StringVar(&request.From, "from", "", "list the times after this `TIME`, and not after now")
	cmd.Flags().IntVarP(&request.Count, "count", "n", 5, "list `N` times")
	return cmd
}

func schedulePauseCommand(a *app, verb, short string, paused bool) *cobra.Command {
	return &cobra.Command{
		Use:   verb + " NAME",
		Short: short,
		Args:  argCount(1, 1), ValidArgsFunction: a.complete.scheduled(),
		RunE: func(cmd *cobra.Command, args []string) error {
			s, err := call(cmd.Context(), a, api.Service.PauseSchedule, api.PauseScheduleRequest{Name: args[0], Paused: paused})
			if err != nil {
				return err
			}
			return a.out.write(s, func(w io.Writer) { listSchedules(w, s) })
		},
	}
}

func (c completer) scheduled() cobra.CompletionFunc {
	return c.firstArg(func(p *project.Project, typed string) (offered []cobra.Completion) {
		for _, object := range schedule.Scheduled(p) {
			offered = append(offered, completion(p, typed, object.Head().Name, object.Kind()))
		}
		return offered
	})
}
