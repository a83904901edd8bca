package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/data/render"
)

func checkCommand(a *app) *cobra.Command {
	var request api.CheckRequest
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Validate the files, their SQL, the connections and the sources",
		Long: `Validate the files, their SQL, the connections and what replication needs of each source.
SQL is held against the columns that the flows above it would create. Nothing is changed or created.

The exit code is 2 for a fault in the files, and 1 for one in a source.`,
		Args: argCount(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := call(cmd.Context(), a, api.Service.Check, request)
			if err != nil {
				return err
			}
			code := Done
			for _, problem := range result.Problems {
				a.out.printError(problem.Message)
				code = max(code, Failed)
				if problem.Invalid {
					code = Invalid
				}
			}
			if err := a.out.write(result, func(w io.Writer) { describeCheck(w, result) }); err != nil {
				return err
			}
			return exit(code)
		},
	}
	cmd.Flags().BoolVar(&request.Offline, "offline", false, "connect to nothing, and need no secrets")
	return cmd
}

func describeCheck(w io.Writer, result api.CheckResult) {
	if !result.OK {
		fmt.Fprintf(w, "Found %s.\n", render.Count(len(result.Problems), "problem"))
		return
	}
	fmt.Fprintf(w, "Checked %s: all is well.\n", render.Count(result.Objects, "object"))
	if names := result.Unbound; len(names) > 0 {
		const most = 5
		if len(names) > most {
			names = append(names[:most:most], fmt.Sprintf("%d more", len(names)-most))
		}
		fmt.Fprintf(w, "The columns that these read are not known yet, so their SQL was only parsed: %s.\n", strings.Join(names, ", "))
	}
}
