// Package remote lets a query read a source's tables as they are now.
//
// A remote table is a view on a scan, which pulls the source's rows while the
// query runs. Which columns and rows the query needs is read from DuckDB's own
// plan, so a filter reaches the source through views, joins and parameters.
// That only saves work: the query still applies every filter itself.
package remote

import (
	"context"
	"slices"

	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/duck"
	"weir/internal/fault"
	"weir/internal/ident"
	"weir/internal/project"
	"weir/internal/shape"
)

// Sources opens the objects of a project's connections.
type Sources interface {
	Extract(ctx context.Context, p *project.Project, connection string, object project.ReplicationObject) (Extraction, error)
}

// Extraction is an object of a connection, ready to be read.
type Extraction interface {
	// Spec describes it.
	Spec() shape.Spec
	// Measure returns a table with types that hold all its present values.
	Measure(ctx context.Context, table connector.Table) (connector.Table, error)
	// Stream emits the rows of a table, which is the Spec's or narrower.
	Stream(ctx context.Context, table connector.Table, emit connector.Emit) error
	// Copy reads such a table in parts, from one snapshot, and calls take for several at once.
	Copy(ctx context.Context, table connector.Table, take func(context.Context, connector.Rows) error) error
	Close()
}

// Reader is what one transaction reads from outside the store.
type Reader struct {
	conn    *duck.Conn
	sources Sources
	scans   []*Scan
	tables  map[ident.Name]Rows
	open    []Extraction
}

// Rows is a query, with the columns and key of its result.
type Rows struct {
	SQL    string
	Schema change.Schema
}

// NewReader returns the reader of a connection's transaction. Without sources it reads no remote table.
func NewReader(conn *duck.Conn, sources Sources) *Reader {
	return &Reader{conn: conn, sources: sources, tables: map[ident.Name]Rows{}}
}

// Connected reports whether the reader can reach sources.
func (r *Reader) Connected() bool { return r.sources != nil }

// Close ends the scans, once no query is running.
func (r *Reader) Close() {
	r.conn.Withdraw()
	for _, x := range r.open {
		x.Close()
	}
}

// Object returns the rows of a connection's object, which errors call by a label. They can be read until ctx ends.
func (r *Reader) Object(ctx context.Context, p *project.Project, label, connection string, object project.ReplicationObject) (rows Rows, err error) {
	if known, ok := r.tables[object.Target.Key()]; ok {
		return known, nil
	}
	defer func() { err = fault.At(label, err) }()
	x, err := r.sources.Extract(ctx, p, connection, object)
	if err != nil {
		return rows, err
	}
	r.open = append(r.open, x)
	s, err := shape.New(ctx, r.conn, x.Spec())
	if err != nil {
		return rows, err
	}
	live := liveTable{x, s, label}
	if rows.Schema = s.Target; len(s.Masks) > 0 {
		rows.SQL = r.add(ctx, s.Target.Columns, live.stored(), s.Source.Rows, live.readMasked).SQL()
	} else if err = s.Prepare(ctx, r.conn); err == nil {
		rows.SQL = live.shaped(ctx, r, connector.Condition{})
	}
	r.tables[object.Target.Key()] = rows
	return rows, err
}

// liveTable is a remote table in a transaction.
type liveTable struct {
	Extraction
	shape *shape.Shape
	label string
}

// shaped returns the query of the table's rows, of which only those that meet a condition are needed.
func (t liveTable) shaped(ctx context.Context, r *Reader, needed connector.Condition) string {
	source := t.shape.Source
	scan := r.add(ctx, source.Schema().Columns, t.testable(), source.Rows,
		func(ctx context.Context, places []int, where connector.Condition, emit connector.Emit) error {
			narrow := narrowed(source, places, connector.All(needed, where))
			order := make([]int, len(places))
			for i, place := range places {
				order[i] = narrow.Schema().Index(source.Columns[place].Name)
			}
			picked := &change.Batch{Vectors: make([]change.Vector, len(places))}
			return fault.At(t.label, t.shape.Redact(t.Stream(ctx, narrow, func(batch *change.Batch) error {
				for i, from := range order {
					picked.Vectors[i] = batch.Vectors[from]
				}
				return emit(picked)
			})))
		})
	return t.shape.Rows("(" + scan.SQL() + ")")
}

// testable returns, by place, the columns that are read. One that is read as text is no text in the source, and is left empty.
func (t liveTable) testable() []connector.Column {
	described := t.Spec().Table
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
	db, err := duck.Open(ctx, "", duck.Options{TimeZone: t.Spec().TimeZone})
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Connect(ctx)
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
	rows := t.shaped(ctx, NewReader(conn, nil), where)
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
