package replicate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// readable reports whether the rows of the plan's tables can be looked at.
func (p *plan) readable() bool {
	_, reads := p.target.(connector.Reader)
	return reads || !p.Outbound()
}

// narrowed returns an outbound table with only some columns.
func (p *plan) narrowed(o *object, columns []change.Column) connector.TargetTable {
	d := p.destination(o, 0)
	d.Columns = change.Carriers(columns)
	return d
}

// readBack asks the target for some of an outbound table's columns. It returns
// a query on duck.Appended that gives them their own types, and what to feed it.
func (p *plan) readBack(ctx context.Context, o *object, columns []change.Column) (query string, fed []change.Column, rows connector.Rows, err error) {
	if fed, rows, err = p.target.(connector.Reader).Read(ctx, p.narrowed(o, columns)); err != nil {
		return "", nil, nil, err
	}
	return converted(columns, fed, false), fed, rows, nil
}

// converted returns a query on duck.Appended that gives the target's columns the flow's types.
// If strict, it fails on a value that would be rounded, and so pass for another.
func converted(columns, fed []change.Column, strict bool) string {
	values := make([]string, len(columns))
	for i, c := range columns {
		value := castable(ident.Quote(fed[i].Name), fed[i].Type, c.Type)
		cast := fmt.Sprintf("%s::%s", value, c.Type)
		_, _, number := digits(c.Type)
		if strict && (number || c.Type == change.Date) && fed[i].Type != c.Type && fed[i].Type != change.Boolean {
			cast = fmt.Sprintf("if(%s, %s, error(%s || %s::varchar || %s))", diff.Fits(value+"::varchar", change.Varchar, c.Type), cast,
				ident.Literal("the target's column "+c.Name+" holds "), value, ident.Literal(fmt.Sprintf(", which is no value of the source's %s; `weir reload` puts it right", c.Type)))
		}
		values[i] = cast + " as " + ident.Quote(c.Name)
	}
	return "select " + strings.Join(values, ", ") + " from " + duck.Appended
}

// castable returns a value in a form that a cast takes back to what was written: targets have their times in UTC, and numbers by their digits.
func castable(value string, from, to change.Type) string {
	floats := func(t change.Type) bool { return t == change.Float || t == change.Double }
	_, _, fromDecimal := from.Digits()
	_, _, toDecimal := to.Digits()
	switch {
	case from == to:
	case from == change.TimestampTZ:
		return "timezone('UTC', " + value + ")"
	case to == change.TimestampTZ:
		return "timezone('UTC', " + value + "::timestamp)"
	case fromDecimal && floats(to), floats(from) && toDecimal:
		return value + "::varchar"
	}
	return value
}

// temporaryOf keeps the result of a query on duck.Appended in a temporary table.
func temporaryOf(ctx context.Context, tx *store.Tx, query string, fed []change.Column, rows connector.Rows) (string, error) {
	table, _, err := tx.Temp.Create(ctx, fmt.Sprintf("with %s as (%s) %s", duck.Appended, duck.NoRows(fed), query))
	if err != nil {
		return "", err
	}
	return table, tx.Feed(ctx, "insert into "+table+" "+query, fed, rows)
}

// compareOutbound finds how a table in another system differs from its draft, and for a repair sends it the difference.
func (a *applier) compareOutbound(ctx context.Context, tx *store.Tx, p *publication, draft *store.Table) error {
	copied, err := a.copyTarget(ctx, tx, p, draft.Schema)
	if err != nil {
		return err
	}
	wanted, err := a.respellDraft(ctx, tx, p.object, draft, copied)
	if err != nil {
		return err
	}
	write, err := a.compareWith(ctx, tx, p, copied, wanted)
	if err != nil {
		return err
	}
	if c := p.comparison; p.verification.repair && c.Missing+c.Extra+c.Different > 0 {
		if err := a.repair(ctx, tx, p, copied, write); err != nil {
			return err
		}
	}
	if wanted != draft {
		if err := tx.Drop(ctx, wanted); err != nil {
			return err
		}
	}
	return cmp.Or(tx.Temp.DropAll(ctx), tx.Drop(ctx, copied))
}

// copyTarget reads a table in another system into a draft.
func (a *applier) copyTarget(ctx context.Context, tx *store.Tx, p *publication, schema change.Schema) (*store.Table, error) {
	copied, err := tx.Drafts.Create(ctx, p.Target.Suffixed(" as it is"), a.plan.Name, schema)
	if err != nil {
		return nil, err
	}
	_, fed, rows, err := a.plan.readBack(ctx, p.object, schema.Columns)
	if err != nil {
		return nil, err
	}
	// Rows from elsewhere may hold any value, and share a key.
	onlyOwnRows := !keepsDeletedRows(p.ReplicationObject)
	if err := tx.Drafts.Load(ctx, copied, converted(schema.Columns, fed, onlyOwnRows), fed, rows); err != nil || !onlyOwnRows {
		return copied, err
	}
	err = tx.CheckKey(ctx, copied)
	if twice, ok := errors.AsType[*store.DuplicateKey](err); ok {
		return nil, fault.New("%s has two rows with the key %s", p.Target, twice.Key).Fix("`weir reload %s %s` puts it right", a.plan.Name.Name, p.objectFlag())
	}
	return copied, err
}

// repair needs no intent: if its number is lost, the table is loaded again.
func (a *applier) repair(ctx context.Context, tx *store.Tx, p *publication, stored *store.Table, write store.Write) error {
	key := stored.Key
	if len(key) == 0 {
		return fault.New("%s has no key by which to mend its rows", p.Target).Fix("run %s, which loads it again", a.plan.Name.Name)
	}
	changes := fmt.Sprintf("select w.*, %d::smallint as %s from (%s) w anti join (%s) s on %s",
		change.Update, change.OpColumn, write.Rows, stored.Current(), diff.Same("w", "s", stored.Columns))
	if p.comparison.Extra > 0 {
		changes += fmt.Sprintf(" union all by name select %s, %d::smallint as %s from (%s) s anti join (%s) w on %s",
			ident.QuoteList(key), change.Delete, change.OpColumn, stored.Current(), write.Rows, diff.Match("w", "s", key))
	}
	packed, count, err := tx.Temp.Create(ctx, changes)
	if err != nil || count == 0 {
		return err
	}
	live := tx.Records.Get(p.Target)
	now := state.RecordOf(live, live.Owner)
	p.target.written, p.target.unused = now.Written, now.Unused
	d := connector.Delivery{TargetTable: a.plan.destination(p.object, p.sequence()), Count: count}
	d.Changes = a.changesOf(ctx, d.TargetTable, "from "+packed)
	if err := a.plan.target.Apply(ctx, []connector.Delivery{d}); err != nil {
		return err
	}
	p.counts = change.Counts{Inserted: p.comparison.Missing, Updated: p.comparison.Different, Deleted: p.comparison.Extra}
	return state.UpdateRecord(tx, live, func(r *state.Record) { r.Written, r.Unused = d.Sequence, d.Sequence+count })
}
