package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/project"
)

func browseCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "browse CONNECTION [CONTAINER]",
		Short: "List a source's schemas, or a schema's tables with their keys and delta methods",
		Args:  argCount(1, 2),
		ValidArgsFunction: a.complete.firstArg(func(p *project.Project, _ string) (offered []cobra.Completion) {
			for _, connection := range p.Connections {
				if p.TypeOf(connection.Name).Has(project.AsSource) {
					offered = append(offered, cobra.CompletionWithDesc(connection.Name, connection.Type))
				}
			}
			return offered
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			listing, err := call(cmd.Context(), a, api.Service.Browse, api.BrowseRequest{Connection: args[0], Container: optional(args, 1)})
			if err != nil {
				return err
			}
			return a.out.write(listing, func(w io.Writer) { describeListing(w, listing) })
		},
	}
}

func describeListing(w io.Writer, listing api.Listing) {
	for _, container := range listing.Containers {
		fmt.Fprintln(w, printable(container))
	}
	if listing.Objects == nil {
		return
	}
	objects := newTable(w, "NAME", "KIND", "KEY", "DELTA METHODS", "ROWS (ABOUT)", "")
	for _, o := range listing.Objects {
		rows := "" // A source that has no estimate gives 0.
		if o.Rows > 0 {
			rows = number(o.Rows)
		}
		objects.row(o.Name, o.Kind, strings.Join(o.Key, ", "), strings.Join(o.Methods, ", "), rows, o.Problem)
	}
	objects.flush()
}
