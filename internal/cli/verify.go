package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/data/render"
	"weir/internal/project"
)

func verifyCommand(a *app) *cobra.Command {
	var request api.VerifyRequest
	cmd := &cobra.Command{
		Use:   "verify NAME",
		Short: "Prove that a flow's targets equal their sources or query",
		Long: `Compare a flow's targets with their sources or its query, and name the keys that differ.
The exit code is 1 if a difference was found and not repaired.`,
		Args:              argCount(1, 1),
		ValidArgsFunction: a.complete.runnable(project.KindReplication, project.KindRemoteTable, project.KindTransformation, project.KindDataFlow, project.KindView),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Name = args[0]
			result, err := call(cmd.Context(), a, api.Service.Verify, request)
			if err != nil {
				return err
			}
			if err := a.out.write(result, func(w io.Writer) { describeVerification(w, result) }); err != nil {
				return err
			}
			sound := result.Equal || result.Repaired
			for _, table := range result.Tables {
				if table.Error != "" {
					sound = false
					a.out.printError(table.Error)
				}
			}
			if !sound {
				return exit(Failed)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&request.Repair, "repair", false, "make the targets right where they differ")
	return cmd
}

func describeVerification(w io.Writer, result api.Verification) {
	differs := false
	for _, table := range result.Tables {
		wrong := table.Missing + table.Extra + table.Different
		switch {
		case table.Error != "":
			fmt.Fprintf(w, "%s: could not be compared\n", table.Target)
		case wrong == 0 && table.Kept > 0:
			fmt.Fprintf(w, "%s: has the %s that it should\n", table.Target, render.Count(table.Rows, "row"))
		case wrong == 0:
			fmt.Fprintf(w, "%s: equal, %s\n", table.Target, render.Count(table.Rows, "row"))
		default:
			differs = true
			fmt.Fprintf(w, "%s: %s missing, %s extra and %s different, of %s\n",
				table.Target, number(table.Missing), number(table.Extra), number(table.Different), render.Count(table.Rows, "row"))
		}
		for _, key := range table.Keys {
			fmt.Fprintln(w, " ", printable(key))
		}
		if more := wrong - int64(len(table.Keys)); more > 0 && len(table.Keys) > 0 {
			fmt.Fprintf(w, "  and %s more\n", number(more))
		}
		if table.Kept > 0 {
			fmt.Fprintf(w, "  kept: %s that only the target has, which the flow is set to keep\n", render.Count(table.Kept, "row"))
		}
		if table.Note != "" {
			fmt.Fprintln(w, "  note:", printable(table.Note))
		}
	}
	if result.Repaired {
		fmt.Fprintln(w, "The differences are repaired.")
	} else if differs {
		fmt.Fprintf(w, "`weir verify %s --repair` makes them equal.\n", result.Name)
	}
}
