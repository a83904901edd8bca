package remote

import (
	"context"
	"fmt"
	"slices"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/shape"
)

// liveTable is a connection's object in a transaction. Its scans take a copy, which keeps the types that they were made with.
type liveTable struct {
	Extraction
	label string
	spec  shape.Spec
	shape *shape.Shape
	scan  *Scan
	rows  Rows
	// measured identifies the rows and columns that were measured last.
	measured string
}

// offer makes a scan of the table as its spec is now.
func (t *liveTable) offer(ctx context.Context, r *Reader) error {
	s, err := shape.New(ctx, r.conn, t.spec)
	if err != nil {
		return err
	}
	t.shape, t.rows.Schema, t.rows.Unpadded = s, s.Target, s.Unpadded(func(connector.Column) bool { return true })
	if len(s.Masks) > 0 {
		t.scan = r.add(ctx, s.Target.Columns, t.stored(), s.Source.Rows, t.readMasked)
		t.rows.SQL = t.scan.SQL()
		return nil
	}
	t.scan, t.rows.SQL = t.shaped(ctx, r, connector.Condition{})
	return s.Prepare(ctx, r.conn)
}

func hasUnbounded(table connector.Table) bool {
	return slices.ContainsFunc(table.Columns, func(c connector.Column) bool { return c.Unbounded })
}

// measure widens the spec's types for what the scan is asked for.
func (t *liveTable) measure(ctx context.Context) (widened bool, err error) {
	if t.scan == nil {
		return false, nil
	}
	needed, wanted := t.scan.Needed(t.shape.Source)
	if len(t.shape.Masks) > 0 {
		needed.Columns = t.shape.Source.Columns
	}
	asked := fmt.Sprint(needed.Schema().Names(), needed.Where.String())
	if !wanted || !hasUnbounded(needed) || asked == t.measured {
		return false, nil
	}
	if needed, err = t.Measure(ctx, needed); err != nil {
		return false, err
	}
	t.measured, t.spec.Table.Columns = asked, slices.Clone(t.spec.Table.Columns)
	for _, c := range needed.Columns {
		if err := t.shape.CheckType(c); err != nil {
			return false, err
		}
		if own := &t.spec.Table.Columns[t.spec.Table.Schema().Index(c.Name)]; c.Unbounded && own.Type != c.Type {
			own.Type, widened = c.Type, true
		}
	}
	return widened, nil
}

// shaped returns the scan and the query of the table's rows, of which only those that meet a condition are needed.
func (t liveTable) shaped(ctx context.Context, r *Reader, needed connector.Condition) (*Scan, string) {
	source := t.shape.Source
	scan := r.add(ctx, source.Schema().Columns, t.testable(), source.Rows,
		func(ctx context.Context, places []int, where connector.Condition, emit connector.Emit) error {
			narrow := narrowed(source, places, connector.All(needed, where))
			order := make([]int, len(places))
			for i, place := range places {
				order[i] = narrow.Schema().Index(source.Columns[place].Name)
			}
			return fault.At(t.label, t.shape.Redact(t.Stream(ctx, narrow, connector.SelectColumns(order, emit))))
		})
	return scan, t.shape.Rows("(" + scan.SQL() + ")")
}

// testable returns, by place, the columns that are read. One that is read as text is no text in the source, and is left empty.
func (t liveTable) testable() []connector.Column {
	described := t.spec.Table
	columns := slices.Clone(t.shape.Source.Columns)
	for i, c := range columns {
		if c.Type != described.Columns[described.Schema().Index(c.Name)].Type {
			columns[i] = connector.Column{}
		}
	}
	return columns
}

// stored returns, for each column of the table, the source's that it holds unchanged, if any.
func (t liveTable) stored() []connector.Column {
	columns := make([]connector.Column, len(t.shape.Target.Columns))
	for _, c := range t.testable() {
		if name, ok := t.shape.Stored(c.Name); ok {
			columns[t.shape.Target.Index(name)] = c
		}
	}
	return columns
}

// readMasked shapes the rows in a database of its own, since the user's SQL and plans could show the mask's key and the plain values.
func (t liveTable) readMasked(ctx context.Context, places []int, where connector.Condition, emit connector.Emit) error {
	conn, err := duck.Scratch(ctx, duck.Options{TimeZone: t.spec.TimeZone})
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := t.shape.Prepare(ctx, conn); err != nil {
		return err
	}
	var wanted change.Schema
	for _, place := range places {
		wanted.Columns = append(wanted.Columns, t.shape.Target.Columns[place])
	}
	_, rows := t.shaped(ctx, NewReader(conn, nil), where)
	return conn.Batches(ctx, "select "+ident.QuoteList(wanted.Names())+" from ("+rows+")", change.Carriers(wanted.Columns), emit)
}

// narrowed returns a table with only the columns at some places, and those of its key, by which errors name a row.
func narrowed(table connector.Table, places []int, where connector.Condition) connector.Table {
	all := table.Columns
	table.Columns, table.Where = nil, connector.All(table.Where, where)
	for i, c := range all {
		if slices.Contains(places, i) || slices.Contains(table.Key, c.Name) {
			table.Columns = append(table.Columns, c)
		}
	}
	return table
}
