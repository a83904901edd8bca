package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/engine/captures"
	"weir/internal/engine/repair"
	"weir/internal/engine/workspace"
)

func backupCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "backup DIR",
		Short: "Copy the environment's data and state, while flows run",
		Long: `Copy the environment's tables, positions, runs, users and deployed definitions, as they are at
one moment, into a new folder. Flows go on meanwhile. The project's files and .env are not in it.`,
		Example: "weir backup /var/backups/weir/$(date +%F)",
		Args:    argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			made, err := call(cmd.Context(), a, api.Service.Backup, api.BackupRequest{Dir: dir})
			if err != nil {
				return err
			}
			return a.out.write(made, func(w io.Writer) {
				fmt.Fprintf(w, "Backed up %s to %s.\n", size(made.Bytes), made.Dir)
			})
		},
	}
}

func restoreCommand(a *app) *cobra.Command {
	var allowDataLoss bool
	cmd := &cobra.Command{
		Use:   "restore DIR",
		Short: "Put a backup in the place of the environment's data",
		Long: `Put a backup in the place of the environment's data and state. No other weir may be using them.

At its next run, each flow catches up with its source, by comparison where the source no
longer has the changes. Captures that were started after the backup are released.`,
		Example: "weir restore /var/backups/weir/2026-01-31",
		Args:    argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.dispatch.repair(func(options workspace.Options) error {
				restored, releases, err := repair.Restore(cmd.Context(), options, args[0], allowDataLoss)
				if err != nil {
					return err
				}
				result := struct {
					api.Backup
					captures.Releases
				}{restored, releases}
				return a.out.write(result, func(w io.Writer) {
					fmt.Fprintf(w, "Restored the state of %s. Flows catch up at their next run.\n", restored.Time.Format(time.RFC3339))
					printReleases(w, releases)
				})
			})
		},
	}
	cmd.Flags().BoolVar(&allowDataLoss, "allow-data-loss", false, "replace data that the environment has")
	return cmd
}
