package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"weir/internal/api"
	"weir/internal/data/ident"
)

func statusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show how everything stands, or one object or table in detail",
		Long: `Show each runnable object's state, last and next run, and lag.

With a name, show a replication flow's objects and partitions, its bottleneck and the log that
the source retains for it; a transformation's watermarks; or a chain's tasks. For a table or a view,
show up to when it has the changes of the source systems, and what holds it up.`,
		Args: argCount(0, 1), ValidArgsFunction: a.complete.anything(),
		RunE: func(cmd *cobra.Command, args []string) error {
			statuses, err := call(cmd.Context(), a, api.Service.Status, api.StatusRequest{Name: optional(args, 0)})
			if err != nil {
				return err
			}
			if optional(args, 0) != "" {
				return a.out.write(statuses[0], func(w io.Writer) { describeStatus(w, &statuses[0]) })
			}
			return a.out.write(statuses, func(w io.Writer) { listStatuses(w, statuses) })
		},
	}
}

func listStatuses(w io.Writer, statuses []api.ObjectStatus) {
	list := newTable(w, "NAME", "KIND", "STATUS", "LAST RUN", "TOOK", "CHANGED", "LAG", "RETAINED", "NEXT RUN")
	for _, s := range statuses {
		status := words(s.Status)
		var started, took, changed, retained string
		if run := s.LastRun; run != nil {
			started, took, changed = localTime(run.StartedAt), elapsed(run.DurationMS), number(run.Rows.Total())
			if s.Status == run.Status {
				status = statusText(run)
			}
		}
		if r := s.ReplicationStatus; r != nil {
			retained = maybe(r.RetainedBytes, size)
		}
		list.row(s.Name, words(s.Kind), status, started, took, changed, lagText(s.Freshness), retained, maybe(s.NextRun, zonedTime))
	}
	list.flush()
	for _, s := range statuses {
		if s.ReplicationStatus != nil && s.LogWarning != "" {
			fmt.Fprintf(w, "warning: %s: %s\n", s.Name, s.LogWarning)
		}
		if s.HeldUp != "" {
			fmt.Fprintf(w, "held up: %s: %s\n", s.Name, printable(s.HeldUp))
		}
		for _, wait := range waitsOf(&s) {
			fmt.Fprintf(w, "waiting: %s: %s\n", s.Name, printable(wait))
		}
		for _, problem := range problemsOf(&s) {
			fmt.Fprintf(w, "error: %s: %s\n", s.Name, printable(strings.ReplaceAll(problem, "\n", "\n  ")))
		}
		if s.ReplicationStatus != nil && s.LastRun != nil && !s.LastRun.Ended() {
			describeObjectErrors(w, s.Objects)
		}
	}
}

func lagText(f api.Freshness) string {
	if f.Late {
		return maybe(f.LagMS, elapsed) + " (late)"
	}
	return maybe(f.LagMS, elapsed)
}

// zonedTime is for a time that the reader will hold against a schedule, which may have another zone.
func zonedTime(t time.Time) string { return localTime(t) + t.Local().Format(" MST") }

func maybe[T any](value *T, format func(T) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}

// waitsOf returns what holds up the run that is under way.
func waitsOf(s *api.ObjectStatus) (waits []string) {
	if s.LastRun == nil {
		return nil
	}
	for _, wait := range s.LastRun.Waits {
		waits = append(waits, fmt.Sprintf("since %s for %s", localTime(wait.Since), wait.For))
	}
	return waits
}

// problemsOf returns why the last run failed, and what else is wrong now.
func problemsOf(s *api.ObjectStatus) (problems []string) {
	if s.LastRun != nil && s.LastRun.Error != nil {
		problems = append(problems, *s.LastRun.Error)
	}
	if r := s.ReplicationStatus; r != nil && r.Error != "" {
		problems = append(problems, r.Error)
	}
	return slices.Compact(problems)
}

func describeStatus(w io.Writer, s *api.ObjectStatus) {
	fmt.Fprintln(w, strings.TrimSuffix(fmt.Sprintf("%s (%s): %s", s.Name, words(s.Kind), words(s.Status)), ": "))
	facts := newTable(w)
	fact := func(name, value string) {
		if value != "" {
			facts.row("", name, value)
		}
	}
	fact("written by", maybe(s.Writer, ident.Name.String))
	if s.LastRun != nil {
		fact("last run", headline(s.LastRun))
		fact("started", localTime(s.LastRun.StartedAt))
	}
	fact("next run", maybe(s.NextRun, zonedTime))
	fact("freshness", s.Promised)
	fact("lag", lagText(s.Freshness))
	fact("complete as of", maybe(s.FreshAsOf, localTime))
	fact("held up", s.HeldUp)
	if r := s.ReplicationStatus; r != nil {
		fact("last change", maybe(r.AppliedAt, localTime))
		fact("bottleneck", r.Bottleneck)
		fact("retained log", maybe(r.RetainedBytes, size))
		fact("warning", r.LogWarning)
	}
	for _, wait := range waitsOf(s) {
		fact("waiting", wait)
	}
	for _, problem := range problemsOf(s) {
		name := "error"
		for line := range strings.SplitSeq(problem, "\n") {
			fact(name, line)
			name = ""
		}
	}
	facts.flush()
	switch {
	case s.ReplicationStatus != nil:
		describeObjects(w, s.Objects)
	case s.TransformationStatus != nil:
		describeWatermarks(w, s)
	case s.LastRun != nil && s.Writer == nil:
		describeParts(w, s.LastRun)
	}
}

func describeObjects(w io.Writer, objects []api.ObjectRun) {
	if len(objects) == 0 {
		return
	}
	fmt.Fprintln(w)
	list := newTable(w, "OBJECT", "TARGET", "STATUS", "LAG", "LOAD", "NEXT", "READ", "INSERTED", "UPDATED", "DELETED", "BYTES", "IN SOURCE", "IN TARGET")
	for _, o := range objects {
		list.row(o.Name, o.Target, words(o.Status), maybe(o.LagMS, elapsed), o.Load, o.NextLoad, number(o.Rows.Read),
			number(o.Rows.Inserted), number(o.Rows.Updated), number(o.Rows.Deleted), size(o.Bytes), elapsed(o.SourceMS), elapsed(o.TargetMS))
		for _, p := range o.Partitions {
			list.row(fmt.Sprint("  partition ", p.Number), "", words(p.Status), "", api.InitialLoad, "", number(p.Rows),
				"", "", "", size(p.Bytes), elapsed(p.SourceMS), elapsed(p.TargetMS))
		}
	}
	list.flush()
	describeObjectErrors(w, objects)
}

func describeObjectErrors(w io.Writer, objects []api.ObjectRun) {
	for _, o := range objects {
		if o.Error != "" {
			fmt.Fprintf(w, "error: %s: %s\n", printable(o.Name), printable(o.Error))
		}
	}
}
