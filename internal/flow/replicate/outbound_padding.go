package replicate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/flow/replicate/state"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/store"
)

// rewritable reports whether a table can be read back, is as the flow left it, and is not known to hold others' rows.
func (d *outbound) rewritable(o *object) bool {
	return d.can().readBack && o.target.lost == "" && !o.target.foreign && !o.target.shared
}

// checkPaddedKey fails an object whose keys in the target have padding that can't be taken off.
func (d *outbound) checkPaddedKey(ctx context.Context, o *object) error {
	if o.err != nil || !o.target.filled || !o.keepsByKey() {
		return nil
	}
	staying := o.storedPadding(o.live.record)
	if d.rewritable(o) {
		staying = staying.Except(staying.Removable())
	}
	stays, err := mayHavePaddedKey(ctx, d.target, d.table(o, 0), staying)
	if concernsFlow(err) {
		return d.nameInError(err)
	}
	o.err = cmp.Or(err, o.checkPaddedKey(d.flow.Name, stays))
	return nil
}

func (d *outbound) unpad(ctx context.Context, r *run, p *plan) (result error) {
	for _, o := range p.objects {
		if o.err != nil || o.controls.Paused || !d.rewritable(o) || !o.keepsByKey() || o.target.dropsPaddedKeys || len(o.storedPadding(o.live.record).Removable()) == 0 {
			continue
		}
		err := d.unpadTable(ctx, r, p, o)
		if concernsFlow(err) {
			return d.nameInError(err)
		}
		o.err = err
		if err == nil {
			result = errRestartPass
		}
	}
	return result
}

// unpadTable makes one write, whose intent the next pass resolves.
func (d *outbound) unpadTable(ctx context.Context, r *run, p *plan, o *object) error {
	session, err := r.store.Connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	delivery := connector.Delivery{TargetTable: targetTable(d.flow.Target.Output, d.flowID, o.Target, o.live.table.Schema)}
	delivery.Written, delivery.Filled = o.target.written, o.live.table.Rows > 0
	if delivery.Count, err = d.packUnpadding(ctx, session.Conn, o, delivery.TargetTable); err != nil {
		return err
	}
	in := o.unpadded(p)
	if delivery.Count == 0 {
		return r.store.Update(ctx, []ident.Name{o.Target}, func(tx *store.Tx) error { return in.Record.Save(tx, tx.Records.Get(o.Target)) })
	}
	delivery.Sequence = d.nextSequence(o)
	delivery.Changes = func(emit connector.Emit) error {
		return session.Batches(ctx, "from "+unpadding, withOp(delivery.Columns), emit)
	}
	in.Record.Written, in.Record.Unused = delivery.Sequence, delivery.Sequence+delivery.Count
	if err := d.saveIntents(ctx, r.store, in); err != nil {
		return err
	}
	return d.target.Apply(ctx, []connector.Delivery{delivery})
}

// unpadding is the temporary table with the changes of that write.
const unpadding = "_weir_unpadding"

// packUnpadding reads the target's padded rows, and returns how many changes they take.
func (d *outbound) packUnpadding(ctx context.Context, conn *duck.Conn, o *object, table connector.TargetTable) (int64, error) {
	var trimmed, differs []string
	padding := o.storedPadding(o.live.record).Removable()
	for _, name := range padding.Columns() {
		stored := cmp.Or(o.columns.renamed[name], name)
		if i := table.Index(stored); i >= 0 && table.Columns[i].Type == change.Varchar {
			column := ident.Quote(stored)
			trimmed, differs = append(trimmed, padding[name].TrimSQL(column)+" as "+column), append(differs, padding[name].TrimSQL(column)+" <> "+column)
		}
	}
	if len(trimmed) == 0 || len(table.Key) == 0 {
		return 0, nil
	}
	fed, rows, err := d.target.(connector.Reader).Read(ctx, table)
	if err != nil {
		return 0, err
	}
	if err := spoolRows(ctx, conn, "_weir_padded", fmt.Sprintf("from (%s) where %s", converted(table.Columns, fed, false), strings.Join(differs, " or ")), fed, rows); err != nil {
		return 0, err
	}
	// A column that was widened in the source has left a key in two widths, of which the wider is the later.
	key := ident.QuoteList(table.Key)
	return conn.Exec(ctx, fmt.Sprintf(`create temp table %[1]s as with trimmed as (
			select * exclude (_weir_width) from (select length(concat(%[2]s)) as _weir_width, * replace (%[3]s) from _weir_padded)
			qualify row_number() over (partition by %[2]s order by _weir_width desc) = 1)
		select *, %[5]d::smallint as %[4]s from trimmed
		union all by name select distinct %[2]s, %[6]d::smallint as %[4]s from _weir_padded p anti join trimmed m on %[7]s`,
		unpadding, key, strings.Join(trimmed, ", "), change.OpColumn, change.Update, change.Delete, diff.Match("p", "m", table.Key)))
}

// unpadded returns what is true of an outbound table once its rows have no padding. It is as far in the log as before.
func (o *object) unpadded(p *plan) *state.Intent {
	in := &state.Intent{Target: o.Target, Schema: o.live.table.Schema, Record: *o.live.record, Rows: o.live.table.Rows, Before: o.target.written}
	in.Record.Columns = slices.Clone(o.live.record.Columns)
	for _, c := range o.shape.Source.Columns {
		if o.hadPadding(o.live.record, c) {
			in.Record.ColumnNamed(cmp.Or(o.columns.renamed[c.Name], c.Name)).Padding = c.Padding
		}
	}
	if o.live.position != 0 {
		in.Position, in.Proof = &o.live.position, p.proofs[o.live.position]
	}
	return in
}
