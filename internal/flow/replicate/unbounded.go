package replicate

import (
	"context"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/flow/replicate/state"
	"weir/internal/warehouse/shape"
	"weir/internal/warehouse/store"
)

// measure widens the object's unbounded columns to what their values need.
func (r *run) measure(p *plan, l *load) error {
	if l.resume || l.verification != nil && !l.verification.repair {
		return nil
	}
	defer r.warnOfText(l)
	measurer, ok := p.source.(connector.Measurer)
	if !ok || !slices.ContainsFunc(l.shape.Source.Columns, func(c connector.Column) bool { return c.Unbounded }) {
		return nil
	}
	// Changes arrive also to rows outside the filter.
	whole := l.shape.Source
	whole.Where = connector.Condition{}
	measured, err := connector.Measure(l.ctx, measurer, whole)
	if err != nil {
		return err
	}
	l.spec.Table.Columns = slices.Clone(l.spec.Table.Columns)
	for _, c := range measured {
		if !c.Unbounded {
			continue
		}
		own := state.FindColumn(l.spec.Table.Columns, c.Name)
		found := unboundedColumn{had: own.Type, measured: c.Type, filled: l.live.record != nil && l.live.table.Rows > 0, pinned: l.pinsType(c.Name)}
		if found.outgrown, err = r.historyOutgrows(l, c); err != nil {
			return err
		}
		own.Type = found.next()
		if err := l.shape.CheckType(*own); err != nil {
			return err
		}
		if own.Type == change.Varchar && found.had != change.Varchar {
			r.monitor.warnOnce(arrivesAsText, l.source.table.Ref, c.Name)
		}
	}
	session, err := r.store.Connect(l.ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	widened, err := shape.New(l.ctx, session.Conn, l.spec)
	if err != nil {
		return err
	}
	l.shape = widened
	return nil
}

// unboundedColumn is what decides the type in which an unbounded column is loaded.
type unboundedColumn struct {
	had, measured change.Type
	// filled is set if the table has rows, and outgrown if the measured type can't hold all that it has to go on keeping.
	filled, outgrown bool
	// pinned is set if the column can't become text.
	pinned bool
}

// next returns the type to load. If that is too narrow, the load fails and names the value.
func (c unboundedColumn) next() change.Type {
	_, _, decimal := c.had.Digits()
	// With fewer places, the rows that another system keeps might be rounded.
	needsText := c.measured == change.Varchar || c.outgrown || c.filled && decimal && !morePlaces(c.measured, c.had)
	switch {
	case !needsText:
		return c.measured
	case c.filled && !decimal, c.filled && c.pinned:
		return c.had
	}
	return change.Varchar
}

// pinsType reports whether a column is in the key of rows that a load leaves alone. As text, 1.50 would no longer be the key 1.5.
func (o *object) pinsType(column string) bool {
	return o.keepsRows() && !o.allowsDataLoss() && slices.Contains(o.source.table.Key, column)
}

// canWiden reports whether the table can go on with a wider type for one of the source's columns.
func (o *object) canWiden(wider connector.Column) bool {
	return wider.Type != change.Varchar || !o.pinsType(wider.Name) && o.shape.CheckType(wider) == nil
}

// restoreWidenedTypes gives each unbounded column the widest type that it has been found to need.
func (o *object) restoreWidenedTypes(records ...*state.Record) {
	o.source.table.Columns = slices.Clone(o.source.table.Columns)
	for _, r := range records {
		if r == nil {
			continue
		}
		// A reload lets text become a number again, but not in a table that takes changes meanwhile.
		reset := r.Request < o.controls.Reload && !o.keepsRows()
		for i := range o.source.table.Columns {
			c := &o.source.table.Columns[i]
			was := r.ColumnNamed(c.Name)
			if !c.Unbounded || was == nil || !was.Unbounded || was.SourceType != c.SourceType {
				continue
			}
			_, _, decimal := c.Type.Digits()
			if morePlaces(was.Type, c.Type) && !(reset && decimal && was.Type == change.Varchar) {
				c.Type = was.Type
			}
		}
	}
}

// morePlaces is false only for a decimal that has fewer decimal places than another.
func morePlaces(t, than change.Type) bool {
	_, scale, decimal := t.Digits()
	_, other, _ := than.Digits()
	return !decimal || scale >= other
}

// historyOutgrows reports whether a local table has values from earlier times that a column's new decimal can't hold.
func (r *run) historyOutgrows(l *load, c connector.Column) (outgrows bool, err error) {
	name, stored := l.shape.Stored(c.Name)
	if _, _, decimal := c.Type.Digits(); !decimal || !stored || l.live.record == nil || !l.destination.can().editRows || l.allowsDataLoss() {
		return false, nil
	}
	err = r.store.View(l.ctx, func(tx *store.Tx) error {
		outgrows, err = storedValuesOverflow(l.ctx, tx, l, change.Column{Name: name, Type: c.Type})
		return err
	})
	return outgrows, err
}

func storedValuesOverflow(ctx context.Context, tx *store.Tx, l *load, column change.Column) (bool, error) {
	table := tx.Records.Get(l.Target)
	if table == nil || !l.keepsRows() && !tx.Settings(table.Name).History {
		return false, nil
	}
	fits, err := store.ValuesFit(ctx, tx, table, column)
	return !fits, err
}

const arrivesAsText = "%s: column %s arrives as text, since no other type holds all its values; queries sort and compare it as text"

// warnOfText names the columns that were decimals at the last load, and are text in this one.
func (r *run) warnOfText(l *load) {
	if l.live.record == nil {
		return
	}
	for _, c := range l.shape.Source.Columns {
		name, stored := l.shape.Stored(c.Name)
		if !stored || c.Type != change.Varchar || l.live.table.Index(name) < 0 {
			continue
		}
		precision, _, _ := l.live.table.Columns[l.live.table.Index(name)].Type.Digits()
		// A type that the user has set under columns: needs no warning.
		if precision == change.MaxPrecision && state.FindColumn(l.spec.Table.Columns, c.Name).Type == change.Varchar {
			r.monitor.warnOnce(arrivesAsText, l.source.table.Ref, c.Name)
		}
	}
}
