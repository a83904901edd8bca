package cli

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/client"
	"weir/internal/engine"
	"weir/internal/fault"
	"weir/internal/project"
)

func (a *app) serveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Run schedules and continuous flows until stopped",
		Long: `Run schedules and continuous flows, as they are deployed, until Ctrl-C or SIGTERM.

All other commands work meanwhile, as clients of the server. It listens only on a socket in
the data folder, which only its owner can reach. With --json, its log is one object a line on stdout.`,
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			folder, err := project.Locate(a.dir, a.env)
			if err != nil {
				return err
			}
			options := engine.Options{Folder: folder, Connectors: a.Connectors, Command: a.command, Serving: true}
			serve := func(e *engine.Engine) error { return e.Serve(ctx, a.serverLog) }
			return a.contend(ctx, options, serve, func(other api.Service) error {
				holder, err := other.Holder(ctx, api.Reading{})
				switch {
				case err != nil:
					return err
				case holder.Serving:
					return fault.New("environment %s is being served already, by process %d", folder.Env, holder.PID)
				}
				return &client.Unanswered{Holder: &holder}
			})
		},
	}
}

// serverLog prints the server's notices, and the logs and ends of the runs that it starts itself.
func (a *app) serverLog(news api.Progress) error {
	at, text := time.Now(), printable(news.Notice)
	switch {
	case news.Run != nil && !news.Run.Ended():
		return nil
	case a.json:
		return json.NewEncoder(a.Stdout).Encode(news)
	case news.Run != nil:
		at, text = *news.Run.EndedAt, headline(news.Run)
	case news.Line != nil:
		at, text = news.Line.Time, logText(*news.Line)
	}
	_, err := fmt.Fprintln(a.Stderr, moment(at), text)
	return err
}
