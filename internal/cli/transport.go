package cli

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/definitions/scaffold"
	"weir/internal/definitions/transport"
	"weir/internal/fault"
	"weir/internal/project"
)

func exportCommand(a *app) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "export NAME... -o FILE",
		Short: "Pack objects for another project",
		Long: `Pack objects with all that they read, write and run, as they are in this environment.

The package has their schedules and run settings, those from "weir set" too, and their
connections with a variable in place of each secret.`,
		Example: `weir export TC_NIGHTLY -o nightly.zip
weir export '*' --env test -o all.zip`,
		Args: argCount(1, math.MaxInt),
		RunE: func(cmd *cobra.Command, names []string) error {
			packed, err := call(cmd.Context(), a, api.Service.Export, api.ExportRequest{Names: names})
			if err != nil {
				return err
			}
			if err := os.WriteFile(output, packed.Content, 0o666); err != nil {
				return err
			}
			packed.Content = nil
			return a.out.write(packed, func(w io.Writer) {
				fmt.Fprintf(w, "Packed into %s:\n", output)
				for _, o := range packed.Objects {
					fmt.Fprintf(w, "  %s %s\n", project.Kind(o.Kind), o.Name)
				}
			})
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the package to `FILE`")
	_ = cmd.MarkFlagRequired("output") // the flag exists
	return cmd
}

func importCommand(a *app) *cobra.Command {
	var request api.ImportRequest
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Take objects from a package, or from Datasphere's JSON export",
		Long: `Write the objects of a package, or of Datasphere's JSON export, into new files under flows/.
It starts a project if there is none, and deploys nothing.

A package that would change what the project has is only shown, until you add --yes.
An export never changes it. The report names what could not be converted, and why.`,
		Example: `weir import SalesOrders_View.json
weir import nightly.zip --dry-run`,
		Args: argCount(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request.File = filepath.Base(args[0])
			if request.Content, err = readImport(args[0]); err != nil {
				return err
			}
			if _, err := a.folder(); errors.Is(err, project.ErrNoProject) && !request.DryRun && a.remote() == "" {
				if err := errors.Join(os.MkdirAll(a.dir, 0o777), scaffold.CreateWith(a.dir, "")); err != nil {
					return err
				}
			}
			imported, err := call(cmd.Context(), a, api.Service.Import, request)
			if err != nil {
				return err
			}
			if err := a.out.write(imported, func(w io.Writer) { printImported(w, imported, request.DryRun) }); err != nil || imported.Written || request.DryRun {
				return err
			}
			return exit(Failed)
		},
	}
	cmd.Flags().StringVar(&request.Space, "space", "", "put Datasphere's objects in this `SPACE`")
	cmd.Flags().BoolVar(&request.Replace, "yes", false, "let a package change objects that the project has")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "show what would change, and write nothing")
	return cmd
}

// readImport refuses a bad file before anything is written, and makes a good one small enough to send.
func readImport(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Invalidf("%w", err)
	}
	defer file.Close()
	content, err := transport.ReadBounded(file)
	if err != nil {
		return nil, fault.At(path, err)
	}
	if _, err := transport.Open(path, content); err != nil || strings.HasSuffix(path, ".gz") {
		return content, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(content)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

func printImported(w io.Writer, imported api.Imported, dryRun bool) {
	for _, note := range imported.Notes {
		fmt.Fprintf(w, "Note: %s.\n\n", note)
	}
	for _, group := range []struct {
		outcome api.ImportOutcome
		title   string
	}{{api.Added, "New"}, {api.Changed, "Changed"}, {api.Same, "Already there"}, {api.Kept, "Left as it is"}, {api.NotConverted, "Not converted"}} {
		objects := slices.DeleteFunc(slices.Clone(imported.Objects), func(o api.Transported) bool { return o.Outcome != group.outcome })
		if len(objects) == 0 {
			continue
		}
		fmt.Fprintf(w, "%s (%d):\n", group.title, len(objects))
		for _, o := range objects {
			fmt.Fprintf(w, "  %s %s\n", project.Kind(o.Kind), strings.TrimSuffix(o.Name+": "+o.Reason, ": "))
			for _, note := range o.Notes {
				fmt.Fprintf(w, "    - %s\n", note)
			}
		}
		fmt.Fprintln(w)
	}
	switch files := strings.Join(imported.Files, ", "); {
	case files == "":
		fmt.Fprintln(w, "There is nothing to write.")
	case imported.Written:
		fmt.Fprintf(w, "Wrote %s. Next, run `weir plan`.\n", files)
	case dryRun:
		fmt.Fprintf(w, "This would write %s.\n", files)
	default:
		fmt.Fprintf(w, "Nothing was written. Add --yes to make these changes in %s.\n", files)
	}
}
