package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/data/render"
	"weir/internal/definitions/scaffold"
)

func initCommand(a *app) *cobra.Command {
	var from string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Start a project in this folder",
		Long: `Start a project in this folder, or in the one given with -C. It overwrites nothing.

With --from, the source's tables are listed in a first flow. A server's URL goes into .env,
which git ignores, and never into weir.yaml.`,
		Example: `weir init --from postgres://weir:secret@localhost/erp
weir init --from ./erp.sqlite`,
		Args: argCount(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := api.UntilDrain(cmd.Context())
			defer cancel()
			made, err := scaffold.Create(ctx, a.dir, from, a.Connectors)
			if err != nil {
				return err
			}
			return a.out.write(made, func(w io.Writer) {
				fmt.Fprintf(w, "Started a project in %s:\n", made.Dir)
				for _, file := range made.Files {
					fmt.Fprintln(w, " ", file)
				}
				if made.Flow == "" {
					fmt.Fprintln(w, "Next, add a connection and a flow to weir.yaml, and run `weir check`.")
					return
				}
				fmt.Fprintf(w, "%s lists %s. Next, run `weir check` and `weir run %s`.\n", made.Flow, render.Count(len(made.Objects), "table"), made.Flow)
			})
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "a source: a database's `URL`, such as postgres://host/erp, or the path of a SQLite file")
	return cmd
}
