package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"weir/internal/api"
	"weir/internal/data/render"
	"weir/internal/fault"
	"weir/internal/project"
)

func loadCommand(a *app) *cobra.Command {
	var request api.LoadRequest
	cmd := &cobra.Command{
		Use:   "load FILE TABLE",
		Short: "Load a CSV, Excel, JSON or Parquet file into a table",
		Long: `Load a CSV, Excel, JSON, JSON Lines or Parquet file into a table, which is made if it is not there.
FILE may also be a folder, or a pattern in quotes. Types are decided by all rows. If a row is bad,
nothing is loaded. A table that has rows needs --write.`,
		Example: `  weir load customers.csv CUSTOMERS --key id
  weir load 'orders_*.csv.gz' ORDERS --write append --date-format DD/MM/YYYY --type zip=varchar`,
		Args: argCount(2, 2),
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&request.Key, "key", nil, "the `COLUMNS` that identify a row; without it, the table's key")
	flags.StringVar((*string)(&request.Write), "write", "", "replace, upsert or append: the `MODE` for a table that has rows")
	flags.BoolVar(&request.AllowEmpty, "allow-empty", false, "let a file without rows replace a table's")
	flags.StringVar(&request.Connection, "connection", "", "find FILE in the files connection `NAME`")
	input := inputFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		request.File, request.Table = args[0], args[1]
		if request.Input, err = input(); err != nil {
			return err
		}
		if request.Connection == "" {
			if request.File, err = a.localFile(request.File); err != nil {
				return err
			}
		}
		loaded, err := watch(cmd.Context(), a, api.Service.Load, request)
		if err != nil {
			return err
		}
		return a.out.write(loaded, func(w io.Writer) {
			rows := loaded.Rows
			fmt.Fprintf(w, "Loaded %s into %s: %d inserted, %d updated, %d deleted.\n", render.Count(rows.Read, "row"), loaded.Table, rows.Inserted, rows.Updated, rows.Deleted)
			types := make([]string, len(loaded.Columns))
			for i, column := range loaded.Columns {
				types[i] = column.Name + " " + strings.ToLower(string(column.Type))
			}
			fmt.Fprintf(w, "Columns: %s\n", strings.Join(types, ", "))
		})
	}
	return cmd
}

// localFile looks for a relative path in the working directory, and then in that of -C.
func (l *location) localFile(name string) (string, error) {
	switch {
	case strings.Contains(name, "://"):
		return "", fault.Invalidf("FILE is an address").Fix("declare a files connection, and name it with --connection")
	case l.remote() != "":
		return "", fault.Invalidf("the server at %s can't read this machine's files", l.remote()).Fix("put the file where a files connection finds it, and name that with --connection")
	}
	exists := func(path string) bool {
		matches, _ := filepath.Glob(path) // a name that is no pattern matches nothing
		_, err := os.Stat(path)
		return err == nil || len(matches) > 0
	}
	if inProject := filepath.Join(l.dir, name); !filepath.IsAbs(name) && !exists(name) && exists(inProject) {
		name = inProject
	}
	return filepath.Abs(name)
}

// inputFlags adds a flag for each key of project.Input, and returns what reads them.
func inputFlags(cmd *cobra.Command) func() (project.Input, error) {
	var in project.Input
	flags := cmd.Flags()
	flags.StringVar(&in.Format, "format", "", "csv, excel, json, jsonl or parquet, if the extension does not say the `FORMAT`")
	flags.StringVar(&in.Encoding, "encoding", "", "the `NAME` of an encoding other than UTF-8, such as windows-1252")
	flags.StringVar(&in.Separator, "separator", "", "the `CHARACTER` between a CSV file's fields, or tab")
	flags.StringVar(&in.Quote, "quote", "", "the `CHARACTER` around a CSV file's fields, or none")
	flags.StringVar(&in.Escape, "escape", "", "the `CHARACTER` before a quote inside a quoted field: \" or \\")
	header := flags.Bool("header", true, "whether the first row has the columns' names")
	skip := flags.Int("skip-rows", 0, "pass over `N` lines above the header")
	flags.StringVar(&in.Sheet, "sheet", "", "the `NAME` of an Excel sheet")
	flags.StringVar(&in.Records, "records", "", "the `KEY` under which a JSON file has its rows")
	flags.StringVar(&in.DecimalSeparator, "decimal-separator", "", "the `MARK` before decimal places: . or ,")
	flags.StringVar(&in.DateFormat, "date-format", "", "the `FORMAT` of dates, such as DD/MM/YYYY")
	flags.StringArrayVar(&in.NullValues, "null-values", nil, "a `TEXT` that stands for NULL; repeat it for more")
	types := flags.StringArray("type", nil, "state `COLUMN=TYPE`; repeat it for more")
	settle := flags.String("settle", "", "the `TIME` for which a file must have been unchanged; without it, 1s")
	// Messages name the keys of a flow, which are thus taken as flags too.
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(cmp.Or(map[string]string{"types": "type", "delimiter": "separator"}[name], strings.ReplaceAll(name, "_", "-")))
	})
	return func() (project.Input, error) {
		if flags.Changed("header") {
			in.Header = header
		}
		if flags.Changed("skip-rows") {
			in.SkipRows = skip
		}
		for _, pair := range *types {
			at := strings.LastIndexAny(pair, "=:")
			if at < 1 {
				return in, fault.Invalidf("--type can't be %q", pair).Fix("write it like zip=varchar")
			} else if in.Types == nil {
				in.Types = map[string]string{}
			}
			in.Types[pair[:at]] = pair[at+1:]
		}
		if *settle != "" {
			length, err := project.ParseDuration(*settle)
			in.Settle = &length
			return in, err
		}
		return in, nil
	}
}
