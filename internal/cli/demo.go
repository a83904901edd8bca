package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/cli/demo"
	"weir/internal/fault"
)

// tour is one `weir demo`. Its JSON form is the command's.
type tour struct {
	app *app
	// out takes the narration, which --json leaves out.
	out io.Writer

	Dir     string    `json:"dir"`
	Created bool      `json:"created"`
	Changes []string  `json:"changes"`
	Runs    []api.Run `json:"runs"`
}

func demoCommand(a *app) *cobra.Command {
	var serve bool
	var address string
	cmd := &cobra.Command{
		Use:   "demo [DIR]",
		Short: "Make a sales pipeline on a generated ERP, and run it",
		Long: `Make a project in DIR, or else in ./weir-demo: a sales pipeline on a generated ERP in a SQLite file.
Load it, change the ERP, and watch the changes arrive in a report. It needs no server.

DIR must be new or empty. In a demo made earlier, it changes the ERP once more and leaves the
project's files as they are.

With --serve, it adds flows/live.yaml, keeps changing the ERP, and opens the web app on it.`,
		Args:              argCount(0, 1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := optional(args, 0)
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(a.dir, cmp.Or(dir, "weir-demo"))
			}
			t := &tour{app: a, out: a.Stdout, Dir: dir}
			a.dir = dir
			if a.out.json {
				t.out = io.Discard
			}
			if serve || address != "" {
				return t.serve(cmd.Context(), address)
			}
			if err := t.take(cmd.Context()); err != nil {
				return err
			}
			return a.out.write(t, t.printNextSteps)
		},
	}
	cmd.Flags().BoolVar(&serve, "serve", false, "open the web app, on an ERP that keeps changing")
	cmd.Flags().StringVar(&address, "listen", "", "serve on `ADDR`, as weir serve does")
	return cmd
}

func (t *tour) take(ctx context.Context) (err error) {
	if err := t.prepare(ctx); err != nil {
		return err
	}
	if err := t.runChains(ctx); err != nil {
		return err
	}
	if t.Changes, err = demo.ChangeERP(ctx, t.Dir); err != nil {
		return err
	}
	t.say("Meanwhile, in the ERP:")
	for _, change := range t.Changes {
		fmt.Fprintln(t.out, " ", printable(change))
	}
	t.say("The same chains again. Of the documents, they now read and recompute only what changed.")
	if err := t.runChains(ctx); err != nil || t.app.out.json {
		return err
	}
	t.say("These changes arrived in " + demo.Report + " (I inserted, U updated, D deleted):")
	fmt.Fprintf(t.out, "\n$ weir sql \"%s\"\n", demo.Latest)
	return (&sqlSession{app: t.app, format: "table"}).run(ctx, demo.Latest)
}

func (t *tour) say(text string) { fmt.Fprintf(t.out, "\n%s\n", text) }

func (t *tour) prepare(ctx context.Context) error {
	making, cancel := api.UntilDrain(ctx)
	defer cancel()
	exists, err := demo.Exists(making, t.Dir)
	if err != nil {
		return err
	}
	t.Created = !exists
	if exists {
		fmt.Fprintf(t.out, "Going on with the demo in %s. First, its chains catch up.\n", t.Dir)
	} else {
		fmt.Fprintf(t.out, "Making a project in %s, with an ERP in a SQLite file:\n  %s\n", t.Dir, demo.Size)
		if err := demo.Make(making, t.Dir); err != nil {
			return err
		}
		t.say("Two task chains copy the ERP into local tables, and build two reports on them.")
	}
	// Running deploys, which must not undo another project that WEIR_DATA_DIR leads to.
	plan, err := call(ctx, t.app, api.Service.Plan, api.PlanRequest{})
	if at := slices.IndexFunc(plan.Changes, func(c api.Change) bool { return c.Action == api.Remove }); at >= 0 {
		return fault.Invalidf("running the demo would remove %s, which is deployed in its data folder", plan.Changes[at].Name.Name).
			Fix("unset WEIR_DATA_DIR or, if you took that out of the demo yourself, run `weir deploy` first")
	}
	return err
}

func (t *tour) runChains(ctx context.Context) error {
	for _, chain := range []string{demo.Nightly, demo.Intraday} {
		fmt.Fprintf(t.out, "\n$ weir run %s\n", chain)
		run, err := watch(ctx, t.app, runQuietly, api.RunRequest{Name: chain})
		if err != nil {
			return err
		}
		t.Runs = append(t.Runs, run)
		describeRun(t.out, &run)
		if err := t.app.out.exitFor(&run); err != nil {
			return err
		}
	}
	return nil
}

// runQuietly is Service.Run with only bars, warnings and errors for progress, as the chain's summary follows at once.
func runQuietly(service api.Service, ctx context.Context, request api.RunRequest, show api.Watch) (api.Run, error) {
	return service.Run(ctx, request, func(news api.Progress) error {
		if news.Line != nil && news.Line.Level == api.Info {
			return nil
		}
		if news.Run != nil {
			alone := *news.Run
			alone.Parent, news.Run = nil, &alone // so that its end gets no line
		}
		return show(news)
	})
}

var plainPath = regexp.MustCompile(`^[\w./][\w./-]*$`)

func (t *tour) printNextSteps(w io.Writer) {
	dir := t.Dir
	if !plainPath.MatchString(dir) {
		dir = "-- '" + strings.ReplaceAll(dir, "'", `'\''`) + "'"
	}
	fmt.Fprintf(w, "\nThe project is yours to go on with, and all of it is in weir.yaml:\n\n  cd %s\n", dir)
	next := newTable(w)
	next.row("", "weir status", "# every flow and chain")
	next.row("", "weir sql", "# a prompt; try: show tables;")
	next.row("", "weir explain TF_SD_ORDERS", "# how a change is worked into the report")
	next.row("", "weir verify TF_SD_ORDERS", "# prove that the report equals its query")
	next.row("", "weir serve", "# run the chains on their schedules")
	next.flush()
	if _, err := exec.LookPath("weir"); err != nil {
		fmt.Fprintln(w, "\nweir is not on your PATH yet. From its source, `go install ./cmd/weir` puts it in Go's bin folder.")
	}
}
