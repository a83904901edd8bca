package transform

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/files/iceberg"
	"weir/internal/flow/transform/sparksql"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

// sparkWrite says what the rows in a scope of a table should be.
type sparkWrite struct {
	name   ident.Name
	schema change.Schema
	// rows is their query, and scope narrows that of the stored rows.
	rows  string
	scope func(stored string) string

	// The rest is set by compare. Table is nil if there is none yet.
	table *store.Table
	// difference is the relation of what has to be written.
	difference string
	change.Counts
}

// writesFor returns the write of the target, and then that of its rejected rows if it has such.
func (w *sparkFlow) writesFor(ctx context.Context, d sparkDecision, rows string) ([]*sparkWrite, error) {
	names := sparksql.List(w.schema.Names())
	scope := func(stored string) string { return stored }
	if d.keys != "" {
		scope = func(stored string) string { return sparksql.Matching(stored, d.keys, d.scope, true) }
	} else if w.accumulates() && w.Write == project.Append {
		scope = func(stored string) string { return stored + " limit 0" }
	}
	target := &sparkWrite{name: w.Target, schema: w.schema, scope: scope, rows: "select " + names + " from " + rows + " where not (" + w.checker().rejection() + ")"}
	if w.accumulates() && w.Write == project.Upsert {
		target.scope = func(stored string) string { return sparksql.Matching(stored, "("+target.rows+")", w.schema.Key, false) }
	}
	writes := []*sparkWrite{target}
	if w.Rejects() {
		schema := w.checker().rejectedSchema()
		writes = append(writes, &sparkWrite{name: w.rejected(), schema: schema, scope: scope, rows: fmt.Sprintf("select %s, %s as %s from %s where %s",
			names, w.checker().rejectedByExpression(sparksql.Literal), sparksql.Quote(schema.Columns[len(w.schema.Columns)].Name), rows, w.checker().rejection())})
	}
	for _, write := range writes {
		if err := w.compare(ctx, write); err != nil {
			return nil, w.explainDuplicate(err)
		}
	}
	return writes, nil
}

// stored returns a query of a table's rows, as they would be under the columns of a write.
func (w *sparkFlow) stored(table sparksql.Table, s *iceberg.Snapshot, write *sparkWrite) string {
	if table.Metadata == nil {
		table.Columns = write.schema.Columns
	}
	return sparksql.Stored(table.Rows(s), change.Schema{Columns: table.Columns}, write.schema.Columns)
}

// compare has Spark work out and keep the difference, and refuses two rows with one key.
func (w *sparkFlow) compare(ctx context.Context, write *sparkWrite) (err error) {
	if write.table, err = w.tx.Target(ctx, write.name); err != nil {
		return err
	}
	table, err := w.session.table(ctx, write.table)
	if err != nil {
		return err
	}
	all := w.stored(table, table.Now(), write)
	stored, wanted := write.scope(all), write.rows
	if first, last := w.unrecordedSnapshots(table); last != nil {
		rows := func(s *iceberg.Snapshot) string {
			return "select " + sparksql.List(write.schema.Names()) + " from (" + w.stored(table, s, write) + ")"
		}
		stored, wanted = all, fmt.Sprintf("(%s except all (%s except all %s)) union all (%s)", rows(table.Now()), rows(last), rows(table.Snapshot(first.Parent)), wanted)
	}
	if write.difference, err = w.session.materialize(ctx, sparksql.Difference(stored, wanted, write.schema)); err != nil {
		return err
	}
	duplicate := "cast(null as string)"
	if key := write.schema.Key; len(key) > 0 {
		duplicate = fmt.Sprintf("min(if(%s = '%s', %s, null))", sparksql.Action, sparksql.Duplicate, sparksql.Label(key))
	}
	row, err := w.session.row(ctx, fmt.Sprintf("select count_if(%[1]s = '%[2]s'), count_if(%[1]s = '%[3]s'), count_if(%[1]s = '%[4]s'), %[5]s from %[6]s",
		sparksql.Action, sparksql.Insert, sparksql.Update, sparksql.Delete, duplicate, write.difference))
	if err != nil {
		return err
	} else if row[3] != nil {
		return fault.At(write.name.String(), store.DuplicateKeyError(row.Text(3)))
	}
	write.Counts = change.Counts{Inserted: row.Int(0), Updated: row.Int(1), Deleted: row.Int(2)}
	if stored != all && table.Now() != nil {
		return w.refuseDuplicateOutsideScope(ctx, write, all)
	}
	return nil
}

// refuseDuplicateOutsideScope looks for a new row's key among the stored rows outside the scope.
func (w *sparkFlow) refuseDuplicateOutsideScope(ctx context.Context, write *sparkWrite, stored string) error {
	key := write.schema.Key
	withinKey := w.delta() && w.route != nil && !slices.ContainsFunc(w.route.Scope, func(name string) bool { return !slices.Contains(key, name) })
	if len(key) == 0 || write.Inserted == 0 || withinKey || w.accumulates() && w.Write == project.Upsert {
		return nil
	}
	inserted := fmt.Sprintf("(select * from %s where %s = '%s')", write.difference, sparksql.Action, sparksql.Insert)
	rows, err := w.session.query(ctx, "select "+sparksql.Label(key)+" from ("+sparksql.Matching(stored, inserted, key, false)+") limit 1")
	if err == nil && len(rows) > 0 {
		return fault.At(write.name.String(), store.DuplicateKeyError(rows[0].Text(0)))
	}
	return err
}

// runKey is where a snapshot's summary says which run has committed it.
const runKey = "weir.run"

// runID is the same until a run has saved its state.
func (w *sparkFlow) runID() string {
	return fmt.Sprint(w.identity(), " after ", w.last.Version, " ", w.last.Rejected)
}

// unrecordedSnapshots returns the first and the last snapshot that runs of an appending flow have committed, and then failed
// or were killed. The next run takes their rows out again. Other flows need no such care: their next run corrects whatever is there.
func (w *sparkFlow) unrecordedSnapshots(table sparksql.Table) (first, last *iceberg.Snapshot) {
	if !w.accumulates() || w.Write != project.Append {
		return nil, nil
	}
	for s := table.Now(); s != nil; s = table.Snapshot(s.Parent) {
		if s.Summary[runKey] == w.runID() && (s.Parent == nil || table.Snapshot(s.Parent) != nil) {
			first = s
			if last == nil {
				last = s
			}
		}
	}
	return first, last
}

// applyChecks applies the checks to the rows in a relation, and counts those.
func (w *sparkFlow) applyChecks(ctx context.Context, rows string, report api.Reporter) (counts api.Rows, err error) {
	row, err := w.session.row(ctx, "select "+w.checker().failureCounts(sparksql.Label)+", count(*) from "+rows)
	if err != nil {
		return counts, err
	}
	counts.Read = row.Int(len(row) - 1)
	counts.Rejected, err = w.checker().actOnFailures(row, report)
	return counts, err
}

// sample returns some of the rows that a write would leave.
func (w *sparkFlow) sample(ctx context.Context, write *sparkWrite) (*api.Sample, error) {
	sample := &api.Sample{Columns: w.schema.Names(), Rows: [][]*string{}}
	if write == nil {
		return sample, nil
	}
	var list []string
	for i, name := range sample.Columns {
		list = append(list, fmt.Sprintf("cast(%s as string) as _weir_%d", sparksql.Quote(name), i))
	}
	order := ""
	if len(w.schema.Key) > 0 {
		order = "order by " + sparksql.List(w.schema.Key)
	}
	rows, err := w.session.query(ctx, fmt.Sprintf("select %s from %s where %s <> '%s' %s limit %d", strings.Join(list, ", "), write.difference, sparksql.Action, sparksql.Delete, order, sampleRows))
	for _, row := range rows {
		sample.Rows = append(sample.Rows, row)
	}
	return sample, err
}
