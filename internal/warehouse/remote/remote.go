// Package remote lets a query read a source's tables as they are now.
//
// A remote table is a view on a scan, which pulls the source's rows while the
// query runs. Which columns and rows the query needs is read from DuckDB's own
// plan, so a filter reaches the source through views, joins and parameters.
// That only saves work: the query still applies every filter itself.
package remote

import (
	"context"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/shape"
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
	tables  map[ident.Name]*liveTable
}

// Rows is a query, with the columns and key of its result.
type Rows struct {
	SQL    string
	Schema change.Schema
	// Unpadded has the columns whose values arrive without the source's padding.
	Unpadded connector.Paddings
}

// NewReader returns the reader of a connection's transaction. Without sources it reads no remote table.
func NewReader(conn *duck.Conn, sources Sources) *Reader {
	return &Reader{conn: conn, sources: sources, tables: map[ident.Name]*liveTable{}}
}

// Connected reports whether the reader can reach sources.
func (r *Reader) Connected() bool { return r.sources != nil }

// Close ends the scans, once no query is running.
func (r *Reader) Close() {
	r.conn.Withdraw()
	for _, t := range r.tables {
		t.Close()
	}
}

// Object returns the rows of a connection's object. Label is its name in errors. They can be read until ctx ends. Measure may change them.
func (r *Reader) Object(ctx context.Context, p *project.Project, label, connection string, object project.ReplicationObject) (*Rows, error) {
	t := r.tables[object.Target.Key()]
	if t == nil {
		x, err := r.sources.Extract(ctx, p, connection, object)
		if err != nil {
			return nil, fault.At(label, err)
		}
		t = &liveTable{Extraction: x, label: label, spec: x.Spec()}
		r.tables[object.Target.Key()] = t
	}
	return &t.rows, fault.At(label, t.offer(ctx, r))
}

// Guessing reports whether some object has a column whose type depends on its values.
func (r *Reader) Guessing() bool {
	for _, t := range r.tables {
		if t.scan != nil && hasUnbounded(t.shape.Source) {
			return true
		}
	}
	return false
}

// Measure finds such types for the rows and columns that the last call of Narrow has asked for, and reports whether any has changed.
func (r *Reader) Measure(ctx context.Context) (changed bool, err error) {
	for _, t := range r.tables {
		widened, err := t.measure(ctx)
		if widened {
			changed, err = true, t.offer(ctx, r)
		}
		if err != nil {
			return false, fault.At(t.label, err)
		}
	}
	return changed, nil
}
