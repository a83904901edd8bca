package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/warehouse/query"
)

// sqlSession is one `weir sql`.
type sqlSession struct {
	*app
	format string
	write  bool
}

func sqlCommand(a *app) *cobra.Command {
	s := &sqlSession{app: a}
	names := slices.Sorted(maps.Keys(formats))
	cmd := &cobra.Command{
		Use:   "sql [QUERY]",
		Short: "Query the warehouse, or write open tables",
		Long: `Query the warehouse in DuckDB's SQL, plus the common HANA functions. Without a query, it gives
a prompt, or reads the statements that are piped to it.

With --write, the statements may create and change open tables, and run as one transaction.
A flow's target is written only by its flow.`,
		Example: `weir sql "show tables"
weir sql --format csv "select * from SD_ORDERS_RPT" > orders.csv
weir sql --write "delete from PO_WORK where status = 'CLOSED'"
weir sql < report.sql`,
		Args: argCount(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case formats[s.format] == nil:
				return fault.Invalidf("there is no format %s", s.format).Fix("%s", ident.Suggest(s.format, names, "use table, csv or json"))
			case a.out.json && cmd.Flags().Changed("format") && s.format != "json":
				return fault.Invalidf("--json and --format %s contradict each other", s.format)
			case a.out.json:
				s.format = "json"
			}
			if len(args) == 1 {
				return s.run(cmd.Context(), args[0])
			}
			if isTerminal(a.Stdin) {
				return s.prompt(cmd.Context())
			}
			return s.runPiped(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&s.format, "format", "table", "print rows as a `FORMAT`: table, csv or json")
	cmd.Flags().BoolVar(&s.write, "write", false, "allow statements that write open tables")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

var sqlComment = regexp.MustCompile(`^--(\s|[^=\n]*\n)`)

// protectSQL keeps a query that begins with a comment from being taken for a flag.
func protectSQL(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if sqlComment.MatchString(arg) && slices.Contains(args[:i], "sql") {
			args[i] = " " + arg
		}
	}
	return args
}

func (s *sqlSession) runPiped(ctx context.Context) error {
	s.ReleaseSignals() // there is nothing to finish, and a read can't be interrupted
	text, err := io.ReadAll(io.LimitReader(s.Stdin, query.MaxBytes+1))
	if err != nil {
		return err
	}
	statements := query.Split(string(text))
	if s.write || len(statements) < 2 || len(text) > query.MaxBytes {
		return s.run(ctx, string(text))
	}
	for i, statement := range statements {
		if err := s.run(ctx, statement); err != nil {
			return fault.At(fmt.Sprintf("statement %d", i+1), err)
		}
	}
	return nil
}

// run prints the rows of the last statement, or else what the statements changed.
func (s *sqlSession) run(ctx context.Context, sql string) error {
	out := bufio.NewWriterSize(s.Stdout, 64<<10)
	var printer rowPrinter
	request := api.SQLRequest{SQL: sql, Write: s.write, NestedAsJSON: s.format == "json"}
	result, err := stream(ctx, s.app, api.Service.SQL, request, func(part api.SQLRows) error {
		if part.Notice != "" {
			fmt.Fprintln(s.Stderr, printable(part.Notice))
			return nil
		}
		if printer == nil {
			printer = formats[s.format](out, part.Columns)
		}
		printer.write(part.Rows)
		return out.Flush()
	})
	switch {
	case err != nil:
		return err
	case printer != nil:
		printer.end()
		return out.Flush()
	case s.format == "csv":
		out.Reset(s.Stderr) // stdout holds nothing but CSV
	case s.format == "json":
		s.out.json = true
		return s.out.write(result, nil)
	}
	_, err = fmt.Fprintln(out, strings.TrimSuffix("done: "+api.Rows{Counts: result.Counts}.String(), ": "))
	return errors.Join(err, out.Flush())
}
