package cli

import (
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"weir/internal/engine/captures"
	"weir/internal/engine/repair"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
)

// repair runs work that can't go through a server.
func (d *dispatcher) repair(work func(workspace.Options) error) error {
	if d.remote() != "" {
		return fault.Invalidf("`%s` can't be run on a running server", d.command).Fix("stop it, and run this on its machine")
	}
	options, err := d.workspace()
	if err != nil {
		return err
	}
	defer syscall.Umask(syscall.Umask(0o077))
	return work(options)
}

func printReleases(w io.Writer, r captures.Releases) {
	for _, capture := range r.Released {
		fmt.Fprintf(w, "Released %s.\n", printable(capture))
	}
	for _, warning := range r.Unreleased {
		fmt.Fprintf(w, "warning: %s\n", printable(warning))
	}
}

func recoverCommand(a *app) *cobra.Command {
	var allowed bool
	cmd := &cobra.Command{
		Use:   "recover --allow-data-loss",
		Short: "Go on with what a damaged data folder has left",
		Long: `Go on with a store that has lost its latest commits, or without a journal that is damaged or gone.
No other weir may be using the data folder.

Flows catch up with their sources. What SQL wrote in the lost commits stays lost, and so do the
runs and users of a lost journal. The whole store is read, and one with a damaged block is refused.`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !allowed {
				return fault.Invalidf("recover accepts the loss of whatever is missing from the data folder").Fix("add --allow-data-loss, or use `weir restore`")
			}
			return a.dispatch.repair(func(options workspace.Options) error {
				recovery, err := repair.Recover(cmd.Context(), options)
				if err != nil {
					return err
				}
				return a.out.write(recovery, func(w io.Writer) { printRecovery(w, recovery) })
			})
		},
	}
	allowDataLoss(cmd, &allowed)
	return cmd
}

func printRecovery(w io.Writer, r repair.Recovery) {
	if r.StoreAt != nil {
		fmt.Fprintf(w, "The store goes on from %s. Flows catch up at their next run.\n", r.StoreAt.Format(time.RFC3339))
	}
	if r.JournalLost {
		fmt.Fprintln(w, "The journal has lost runs, and any change to users, grants and tokens: check them.")
	}
	if r.StoreAt == nil && !r.JournalLost {
		fmt.Fprintln(w, "The store and the journal have all their commits.")
	}
	printReleases(w, r.Releases)
	if r.Undeployed {
		fmt.Fprintln(w, "Run `weir deploy` next.")
	}
}

func resetCommand(a *app) *cobra.Command {
	var allowed bool
	var storeID string
	cmd := &cobra.Command{
		Use:   "reset --allow-data-loss",
		Short: "Empty the environment's data folder, and take its captures out of the sources",
		Long: `Start afresh: delete the environment's tables, positions, runs, users and deployed definitions, and
take its slots, publications, triggers and subscriptions out of the sources. The store may be damaged
or gone. No other weir may be using the data folder.

The project's files stay, and so does what flows have written to other systems and to file spaces.`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !allowed {
				return fault.Invalidf("reset deletes all tables, runs and users of the environment").Fix("add --allow-data-loss if that is right")
			}
			return a.dispatch.repair(func(options workspace.Options) error {
				releases, err := repair.Reset(cmd.Context(), options, storeID)
				if err != nil {
					return err
				}
				return a.out.write(releases, func(w io.Writer) {
					printReleases(w, releases)
					fmt.Fprintf(w, "The environment %s is empty.\n", options.Folder.Env)
				})
			})
		},
	}
	allowDataLoss(cmd, &allowed)
	cmd.Flags().StringVar(&storeID, "store", "", "release the captures of the store `ID`, or "+repair.NoStore+", if the data folder does not know its own")
	return cmd
}
