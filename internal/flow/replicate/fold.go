package replicate

import (
	"context"
	"fmt"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/diff"
	"weir/internal/warehouse/store"
)

var (
	adds    = fmt.Sprintf("%s <= %d", change.OpColumn, change.Update)
	removes = fmt.Sprintf("%s >= %d", change.OpColumn, change.Delete)
	deletes = fmt.Sprintf("%s = %d", change.OpColumn, change.Delete)
)

// fold returns the write that has the effect of all staged changes.
func (t *follower) fold(ctx context.Context, tx *store.Tx, table *store.Table) (store.Write, error) {
	switch {
	case t.rows == 0 && t.gone > 0:
		return store.Write{Scope: store.Matching(t.goneKeys(), table.Key)}, nil
	case t.rows == 0:
		return store.Write{Scope: store.All()}, nil
	case len(table.Key) == 0:
		return store.Write{Rows: t.shape.Rows(t.staged()), Large: t.largest > 0}, nil
	}
	final, err := t.folded(ctx, tx, table)
	where := func(condition string) string { return "(from " + final + " where " + condition + ")" }
	write := store.Write{
		Rows:   t.shape.Rows(where(adds)),
		Scope:  store.Matching(t.touched(final), table.Key),
		Unique: !t.source.coverage.LooseKey,
		Large:  t.largest > 0,
		Blind:  t.blind(),
	}
	switch {
	case t.truncated:
		write.Scope, write.Blind = store.All(), false
	case t.source.coverage.LooseKey && !t.ignoresDeletes():
		// Only a row that went makes room under its key: any other that is there is a duplicate.
		write.Scope = store.Among("("+t.shape.Rows(where(removes))+")", table.Key)
	}
	return write, err
}

// blind reports whether each change counts as one, without a look at the stored row.
// A log has only rows that were written, but a part of their columns or the triggers' rows may be as they were.
func (t *follower) blind() bool {
	return t.source.method == connector.Log && !t.polled() && t.rechecks == nil && t.shape.Plain() && len(t.shape.Source.Columns) == len(t.object.source.table.Columns)
}

// folded returns a relation with the changes that count, and all their values.
func (t *follower) folded(ctx context.Context, tx *store.Tx, table *store.Table) (final string, err error) {
	t.skipped = ""
	if t.source.coverage.LooseKey {
		final, _, err = tx.Temp.Create(ctx, t.net())
	} else {
		final, err = t.latest(ctx, tx)
	}
	if err == nil && len(t.unsent) > 0 {
		final, err = t.fillUnsent(ctx, tx, table, final)
	}
	if err == nil && t.rechecks != nil {
		final, err = t.applyRechecks(ctx, tx, table, final)
	}
	return final, err
}

// touched returns the target's keys that the folded changes concern, as a relation.
func (t *follower) touched(final string) string {
	if t.gone > 0 {
		return "(" + t.shape.Keys(final) + " union all from " + t.goneKeys() + ")"
	}
	return "(" + t.shape.Keys(final) + ")"
}

// counted returns the condition on the staged changes that have an effect.
func (t *follower) counted() string {
	if t.ignoresDeletes() {
		return "not " + deletes
	}
	return "true"
}

// latest returns a relation with the last change under each key. Where few keys
// have changed twice, leaving their earlier changes out is cheaper than a copy of the rest,
// and a copy of large rows would lack their fillers.
func (t *follower) latest(ctx context.Context, tx *store.Tx) (string, error) {
	key := t.shape.Source.Key
	repeated, n, err := tx.Temp.Create(ctx, fmt.Sprintf("select %[1]s, max(%[2]s) as %[2]s from %[3]s where %[4]s group by %[1]s having count(*) > 1",
		ident.QuoteList(key), sequence, t.staged(), t.counted()))
	from := t.staged() + " c"
	if n > 0 {
		from += fmt.Sprintf(" anti join %s r on %s and c.%s < r.%[3]s", repeated, diff.Match("c", "r", key), sequence)
	}
	query := fmt.Sprintf("select c.* exclude (%s) from %s where %s", sequence, from, t.counted())
	if err != nil || n < t.rows/16 || n == 0 || t.largest > 0 {
		return "(" + query + ")", err
	}
	final, _, err := tx.Temp.Create(ctx, query)
	return final, err
}

// net returns a query for the rows that came and those that went, for a key
// under which the last change need not be the one that counts.
func (t *follower) net() string {
	columns := change.WithOps(t.shape.Source.Schema().Columns)
	columns = columns[:len(columns)-1]
	net := diff.Net("(from "+t.staged()+" where "+removes+")", "(from "+t.staged()+" where "+adds+")", columns)
	query := fmt.Sprintf(`with net as (%[1]s), came as (%[2]s)
		select *, %[5]d::smallint as %[4]s from came union all select * exclude (%[3]s), %[6]d from net where %[3]s < 0`,
		net, diff.Surplus("net"), diff.Count, change.OpColumn, change.Insert, change.Vacate)
	if !t.ignoresDeletes() {
		return query
	}
	// A delete carries the whole row, which is the one to keep.
	key := t.shape.Source.Key
	return query + fmt.Sprintf(` union all (select d.* exclude (%[1]s, %[2]s), %[3]d from %[4]s d anti join came on %[5]s
		where %[6]s qualify row_number() over (partition by %[7]s order by %[2]s desc) = 1)`,
		change.OpColumn, sequence, change.Insert, t.staged(), diff.Match("d", "came", key), deletes, ident.QuoteList(key))
}
