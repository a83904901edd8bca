package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"weir/internal/engine/repair"
	"weir/internal/engine/workspace"
	"weir/internal/fault"
)

func releaseCommand(a *app) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "release [STORE --yes]",
		Short: "List other stores' captures in the sources, or release those of one",
		Long: `List the slots, publications and triggers that the flows' sources have for stores other than the
project's, such as that of a data folder which was deleted. With a store's ID, take its captures out.
No data folder is changed, and flows may be running.

A store that is in use has its ID at the start of its file last-commit.store. If its captures are
released, its flows have to read their whole sources again.`,
		Args: argCount(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.dispatch.repair(func(options workspace.Options) error { return listOtherCaptures(a, cmd.Context(), options) })
			}
			if !yes {
				return fault.Invalidf("release removes the captures of the store %s from the sources", args[0]).Fix("add --yes if no weir uses that store any more")
			}
			return a.dispatch.repair(func(options workspace.Options) error {
				releases, err := repair.Release(cmd.Context(), options, args[0])
				if err != nil {
					return err
				}
				return a.out.write(releases, func(w io.Writer) { printReleases(w, releases) })
			})
		},
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "confirm")
	return cmd
}

func listOtherCaptures(a *app, ctx context.Context, options workspace.Options) error {
	captures, err := repair.OtherCaptures(ctx, options)
	if err != nil {
		return err
	}
	return a.out.write(captures, func(w io.Writer) {
		for _, capture := range captures {
			fmt.Fprintf(w, "The store %s has %s.\n", capture.Store(), printable(capture.String()))
		}
		if len(captures) == 0 {
			fmt.Fprintln(w, "The sources have no captures of other stores.")
		}
	})
}
