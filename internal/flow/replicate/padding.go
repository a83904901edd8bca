package replicate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/flow/replicate/state"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/warehouse/store"
)

// A record whose column lacks the Padding that the source's has is that of rows which were stored with their padding.
// The Recipe differs too, so the table is loaded again. That mends neither its history nor the rows that it keeps,
// and a padded key would stay beside the one without. So the stored values lose their padding first.

// hadPadding reports whether a source's column was padded in the rows of a record.
func (o *object) hadPadding(was *state.Record, c connector.Column) bool {
	if was == nil || c.Padding == "" {
		return false
	}
	then := was.ColumnNamed(cmp.Or(o.columns.renamed[c.Name], c.Name))
	return then != nil && then.Padding == ""
}

// storedPadding returns the padding that each of the target's columns still has in the rows of a record.
func (o *object) storedPadding(was *state.Record) connector.Paddings {
	return o.shape.Unpadded(func(c connector.Column) bool { return o.hadPadding(was, c) })
}

// keepsByKey reports whether the table holds rows that a load leaves alone, and that their key tells apart.
func (o *object) keepsByKey() bool {
	return o.keepsRows() && len(o.shape.Target.Key) > 0 && (o.Write != project.Append || o.source.method != "")
}

// rewritable reports whether an outbound table can be read back, is as the flow left it, and is not known to hold others' rows.
func (p *plan) rewritable(o *object) bool {
	return p.readable() && o.target.lost == "" && !o.target.foreign && !o.target.shared
}

// checkPaddedKey refuses to write rows beside the same ones under a padded key: one that is masked, or any if the padding stays.
func (o *object) checkPaddedKey(flow ident.Name, stays bool) error {
	if o.live.record == nil || !o.keepsByKey() {
		return nil
	}
	for i, name := range o.shape.Source.Key {
		masked := o.live.record.Masks[o.shape.Target.Key[i]] != ""
		if !o.hadPadding(o.live.record, *state.FindColumn(o.shape.Source.Columns, name)) || !stays && !masked {
			continue
		}
		o.target.dropsPaddedKeys = o.allowsDataLoss()
		if o.reloading() {
			continue
		}
		safe := "once no key there has it"
		if masked {
			safe = "only if every key fills its column, so that no hash changes"
		}
		return fault.New("the key %s of %s now arrives without its padding, which weir can't take off the rows that %s keeps", name, o.source.table.Ref, o.Target).
			Fix("`weir reload %s %s --allow-data-loss` keeps only the source's rows; leave that flag out %s", flow.Name, o.objectFlag(), safe)
	}
	return nil
}

// checkOutboundKey is checkPaddedKey for a table in another system.
func (p *plan) checkOutboundKey(ctx context.Context, o *object) error {
	if o.err != nil || !o.target.filled || !o.keepsByKey() {
		return nil
	}
	staying := o.storedPadding(o.live.record)
	if p.rewritable(o) {
		staying = staying.Except(staying.Removable())
	}
	stays, err := mayHavePaddedKey(ctx, p.target, p.destination(o, 0), staying)
	if concernsFlow(err) {
		return p.atTarget(err)
	}
	o.err = cmp.Or(err, o.checkPaddedKey(p.Name, stays))
	return nil
}

// MayHavePaddedKey reports whether the table of a shipment may have rows whose keys still have some padding.
func (r *Runner) MayHavePaddedKey(ctx context.Context, p *project.Project, s Shipment, padding connector.Paddings) (padded bool, err error) {
	err = r.inspectReadOnly(ctx, p, s, func(target connector.Target, d connector.TargetTable, standing connector.TargetState) (err error) {
		if standing.Filled || standing.Written > 0 {
			padded, err = mayHavePaddedKey(ctx, target, d, padding)
		}
		return err
	})
	return padded, err
}

// mayHavePaddedKey reads a filled table's keys, if the target allows that.
func mayHavePaddedKey(ctx context.Context, target connector.Target, d connector.TargetTable, padding connector.Paddings) (bool, error) {
	d.Columns = d.KeyColumns()
	if len(padding.Of(d.Key)) == 0 {
		return false, nil
	}
	reader, ok := target.(connector.Reader)
	if !ok {
		return true, nil
	}
	columns, rows, err := reader.Read(ctx, d)
	if err != nil {
		return false, err
	}
	found := errors.New("a key has padding")
	err = rows(func(batch *change.Batch) error {
		for i, c := range columns {
			if padding[c.Name] != "" && c.Type == change.Varchar && padding[c.Name].In(&batch.Vectors[i]) {
				return found
			}
		}
		return nil
	})
	if errors.Is(err, found) {
		return true, nil
	}
	return false, err
}

// unpadTargets takes the padding off the rows that other systems keep, and then ends the pass.
func (r *run) unpadTargets(ctx context.Context, p *plan) (result error) {
	for _, o := range p.objects {
		if o.err != nil || o.controls.Paused || !o.outbound() || !p.rewritable(o) || !o.keepsByKey() || o.target.dropsPaddedKeys || len(o.storedPadding(o.live.record).Removable()) == 0 {
			continue
		}
		err := r.unpadTarget(ctx, p, o)
		if concernsFlow(err) {
			return p.atTarget(err)
		}
		o.err = err
		if err == nil {
			result = errRestartPass
		}
	}
	return result
}

// unpadTarget is one write, whose intent the next pass settles.
func (r *run) unpadTarget(ctx context.Context, p *plan, o *object) error {
	session, err := r.store.Connect(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	a := &applier{run: r, plan: p, session: session}
	d := connector.Delivery{TargetTable: destination(p.Target.Output, p.controls, o.Target, o.live.table.Schema)}
	d.Written, d.Filled = o.target.written, o.live.table.Rows > 0
	if d.Count, err = a.packUnpadding(ctx, o, d.TargetTable); err != nil {
		return err
	}
	in := o.unpadded(p)
	if d.Count == 0 {
		return r.store.Update(ctx, []ident.Name{o.Target}, func(tx *store.Tx) error { return in.Record.Save(tx, tx.Records.Get(o.Target)) })
	}
	d.Sequence, d.Changes = o.sequence(), a.changesOf(ctx, d.TargetTable, "from "+unpadding)
	in.Record.Written, in.Record.Unused = d.Sequence, d.Sequence+d.Count
	if err := r.saveIntents(ctx, p.controls, in); err != nil {
		return err
	}
	return p.target.Apply(ctx, []connector.Delivery{d})
}

// unpadding is the temporary table with the changes of that write.
const unpadding = "_weir_unpadding"

// packUnpadding reads the target's padded rows, and returns how many changes they take.
func (a *applier) packUnpadding(ctx context.Context, o *object, d connector.TargetTable) (int64, error) {
	var trimmed, differs []string
	padding := o.storedPadding(o.live.record).Removable()
	for _, name := range padding.Columns() {
		stored := cmp.Or(o.columns.renamed[name], name)
		if i := d.Index(stored); i >= 0 && d.Columns[i].Type == change.Varchar {
			column := ident.Quote(stored)
			trimmed, differs = append(trimmed, padding[name].TrimSQL(column)+" as "+column), append(differs, padding[name].TrimSQL(column)+" <> "+column)
		}
	}
	if len(trimmed) == 0 || len(d.Key) == 0 {
		return 0, nil
	}
	fed, rows, err := a.plan.target.(connector.Reader).Read(ctx, d)
	if err != nil {
		return 0, err
	}
	if err := a.stageRows(ctx, "_weir_padded", fmt.Sprintf("from (%s) where %s", converted(d.Columns, fed, false), strings.Join(differs, " or ")), fed, rows); err != nil {
		return 0, err
	}
	// A column that was widened in the source has left a key in two widths, of which the wider is the later.
	key := ident.QuoteList(d.Key)
	return a.session.Exec(ctx, fmt.Sprintf(`create temp table %[1]s as with mended as (
			select * exclude (_weir_width) from (select length(concat(%[2]s)) as _weir_width, * replace (%[3]s) from _weir_padded)
			qualify row_number() over (partition by %[2]s order by _weir_width desc) = 1)
		select *, %[5]d::smallint as %[4]s from mended
		union all by name select distinct %[2]s, %[6]d::smallint as %[4]s from _weir_padded p anti join mended m on %[7]s`,
		unpadding, key, strings.Join(trimmed, ", "), change.OpColumn, change.Update, change.Delete, diff.Match("p", "m", d.Key)))
}

// unpadded returns what is true of an outbound table once its rows have no padding. It is as far in the log as before.
func (o *object) unpadded(p *plan) *intent {
	in := &intent{Target: o.Target, Schema: o.live.table.Schema, Record: *o.live.record, Rows: o.live.table.Rows, Before: o.target.written}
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
