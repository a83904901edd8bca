package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/data/render"
	"weir/internal/project"
)

func explainCommand(a *app) *cobra.Command {
	var request api.ExplainRequest
	var parameters []string
	var file string
	cmd := &cobra.Command{
		Use:   "explain NAME",
		Short: "Say how a transformation would run now, and why",
		Long: `Say whether a transformation flow or persisted view would run incrementally or in full
if it ran now, and why. Show its key, its hidden stages, the SQL that would run, and DuckDB's plan. For a data flow,
also show which columns and rows each source is asked for. Nothing is written.`,
		Example: `weir explain TF_SD_ORDERS
weir explain TF_SD_ORDERS --analyze -o plan.txt`,
		Args: argCount(1, 1), ValidArgsFunction: a.complete.runnable(project.KindTransformation, project.KindDataFlow, project.KindView),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if request.Parameters, err = pairs(parameters, "--param NAME=VALUE"); err != nil {
				return err
			}
			request.Name = args[0]
			explanation, err := call(cmd.Context(), a, api.Service.Explain, request)
			if err != nil {
				return err
			}
			text := func(w io.Writer) { describeExplanation(w, explanation, request.Analyze) }
			if file == "" {
				return a.out.write(explanation, text)
			}
			var content bytes.Buffer
			if err := a.out.printTo(&content, explanation, text); err != nil {
				return err
			}
			return os.WriteFile(file, content.Bytes(), 0o666) //nolint:gosec // The user's umask decides, as with a shell's >.
		},
	}
	cmd.Flags().BoolVar(&request.Analyze, "analyze", false, "run the query, and show the time and rows of each part")
	cmd.Flags().StringArrayVar(&parameters, "param", nil, "set a parameter, as `NAME=VALUE`; may be repeated")
	cmd.Flags().StringVarP(&file, "output", "o", "", "write to `FILE` instead of stdout")
	return cmd
}

func describeExplanation(w io.Writer, e api.Explanation, analyzed bool) {
	key := strings.Join(e.Key, ", ")
	if e.KeyInferred {
		key += " (follows from the query)"
	} else if key == "" {
		key = "none; rows are compared as a whole"
	}
	fmt.Fprintf(w, "%s -> %s\n", printable(e.Name), printable(e.Target))
	facts := newTable(w)
	facts.row("  strategy", e.Strategy)
	facts.row("  reason", e.Reason)
	facts.row("  method", e.Method)
	facts.row("  key", key)
	facts.row("  sources", strings.Join(e.Sources, ", "))
	for _, stage := range e.HiddenStages {
		facts.row("  stage", describeHiddenStage(stage))
	}
	facts.flush()
	for _, stage := range e.Stages {
		fmt.Fprintf(w, "\n-- Step %s %s\n", printable(stage.Step), printable(stage.Does))
		if stage.SQL != "" {
			fmt.Fprintf(w, "%s;\n", printable(stage.SQL))
		}
	}
	for i, step := range e.Steps {
		took := ""
		if analyzed {
			took = " in " + elapsed(step.DurationMS)
		}
		fmt.Fprintf(w, "\n-- Step %d: %s%s\n%s;\n", i+1, render.Count(step.Rows, "row"), took, printable(step.SQL))
	}
	fmt.Fprintf(w, "\n-- SQL\n%s;\n\n-- DuckDB's plan\n%s\n", printable(e.SQL), printable(strings.Trim(e.Plan, "\n")))
}

func describeHiddenStage(stage api.HiddenStage) string {
	text := stage.Holds + ": " + render.Count(stage.Rows, "row")
	if stage.Bytes > 0 {
		text += ", " + size(stage.Bytes) + " on disk"
	}
	return text
}

// describeTransformation prints what a transformation adds to the headline of its run.
func describeTransformation(w io.Writer, run *api.Run) {
	if run.Strategy != "" {
		fmt.Fprintf(w, "  %s: %s\n", run.Strategy, printable(run.Reason))
	}
	if run.Sample == nil || len(run.Sample.Rows) == 0 {
		return
	}
	fmt.Fprintln(w, "\nSome of the rows that it would write:")
	header := make([]any, len(run.Sample.Columns))
	for i, name := range run.Sample.Columns {
		header[i] = name
	}
	sample := newTable(w, header...)
	for _, values := range run.Sample.Rows {
		cells := make([]any, len(values))
		for i, value := range values {
			cells[i] = "NULL"
			if value != nil {
				cells[i] = *value
			}
		}
		sample.row(cells...)
	}
	sample.flush()
}

// describeWatermarks prints what a transformation adds to `weir status NAME`.
func describeWatermarks(w io.Writer, status *api.ObjectStatus) {
	t := status.TransformationStatus
	if !t.Loaded {
		fmt.Fprintf(w, "\n%s has never been loaded.\n", printable(t.Target))
		return
	}
	fmt.Fprintf(w, "\n%s has %s.\n", printable(t.Target), render.Count(t.TargetRows, "row"))
	if t.ReloadPending {
		fmt.Fprintln(w, "The next run reloads it.")
	}
	if len(t.Watermarks) == 0 {
		return
	}
	marks := newTable(w, "SOURCE", "WATERMARK", "CHANGED SINCE")
	for _, mark := range t.Watermarks {
		changed := "no"
		if mark.Pending {
			changed = "yes"
		}
		marks.row(mark.Source, localTime(mark.At), changed)
	}
	marks.flush()
}
