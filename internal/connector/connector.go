// Package connector says what weir asks of a source. Each system is a folder
// below this one, and passes the suite in conformance.
//
// Connectors return faults: fault.Transient for an outage, and otherwise a
// cause and a remedy. They never retry, and never put a secret in an error.
package connector

import (
	"context"
	"errors"

	"weir/internal/data/change"
	"weir/internal/project"
)

// Source is an open connection. Its methods may be called concurrently, and
// change nothing in the source.
type Source interface {
	// Containers lists the schemas, the default one first. A source that has
	// none returns one empty name.
	Containers(ctx context.Context) ([]string, error)
	// Objects lists the tables and views of a container, by name.
	Objects(ctx context.Context, container string) ([]Ref, error)
	// Describe returns a table for each ref, in order. One that does not
	// exist or can't be read has Problem set.
	Describe(ctx context.Context, refs []Ref) ([]Table, error)
	// Snapshot fixes a view of the source as it is now.
	Snapshot(ctx context.Context) (Snapshot, error)
	Close() error
}

// Ref names a table or view, spelled as in the source.
type Ref struct {
	Container string `json:"container,omitempty"`
	Name      string `json:"name"`
}

func (r Ref) String() string {
	if r.Container == "" {
		return r.Name
	}
	return r.Container + "." + r.Name
}

// Method is a way to learn what changed.
type Method string

// The values of `delta.method`.
const (
	Log     Method = "log"
	Trigger Method = "trigger"
	Cursor  Method = "cursor"
	Compare Method = "compare"
	// Files takes new and changed files. It is the only method beside Compare that such a source has.
	Files Method = "files"
)

// Table is a source's table or view. A flow narrows Columns to those that it
// reads, and may set another Key, before it hands the table back to the source.
type Table struct {
	Ref
	View    bool
	Columns []Column
	// Key is the primary key, or else a unique index on columns without NULL.
	Key []string
	// Methods are the delta methods that the source has for this table. List Cursor and Compare too, which need only a Snapshot.
	Methods []Method
	// Appends is set if a Poller can follow the table without a key, by sending each new row once.
	Appends bool
	// Forgets is set if the source has let go of old rows that nobody deleted, which a load does not bring back.
	Forgets bool
	// BeingWritten is set while a Poll holds back all its changes, because what it has read before is being written.
	BeingWritten bool
	// Method is the one that the flow uses, or empty.
	Method Method
	// Where may narrow what Snapshot.Read emits. It never applies to changes.
	Where Condition
	// Rows and Bytes are estimates, or 0.
	Rows, Bytes int64
	// Problem says why the table can't be read.
	Problem error
	// Notes are what the user should know of how it is read.
	Notes []string
	// Collator is nil only if no column has a Collation.
	Collator Collator
	// Private is the connector's own.
	Private any
	// numbered is set by NumberCaseClashes.
	numbered bool
}

// Column is a column of a source, with the type in which it arrives. A flow
// may change Type to change.Varchar, to get the source's own text for a value.
type Column struct {
	change.Column
	// Field, unless empty, is the source's name for it, which a table can't have.
	Field string `json:"field,omitempty"`
	// SourceType is the type as the source spells it.
	SourceType string `json:"source_type"`
	// ID, unless 0, stays with a column that is renamed.
	ID int `json:"id,omitempty"`
	// Unbounded marks a column whose source type does not bound its values, so
	// that Type is only a guess until a Measurer has seen them.
	Unbounded bool `json:"elastic,omitempty"`
	// Padding, unless empty, is what its values arrive without.
	Padding   Padding   `json:"padding,omitempty"`
	Collation Collation `json:"-"`
}

// Schema returns the table's columns and key as they arrive.
func (t Table) Schema() change.Schema {
	schema := change.Schema{Columns: make([]change.Column, len(t.Columns)), Key: t.Key}
	for i, c := range t.Columns {
		schema.Columns[i] = c.Column
	}
	return schema
}

// Emit takes a batch, which the caller may reuse once Emit has returned.
type Emit = func(*change.Batch) error

// SelectColumns returns an Emit that passes on only the columns at some places, in their order.
func SelectColumns(places []int, emit Emit) Emit {
	picked := &change.Batch{Vectors: make([]change.Vector, len(places))}
	return func(batch *change.Batch) error {
		for i, place := range places {
			picked.Vectors[i] = batch.Vectors[place]
		}
		return emit(picked)
	}
}

// Snapshot reads tables as they all were at one moment. Its methods may be
// called concurrently.
type Snapshot interface {
	// Split divides a table into about n partitions that hold each row once.
	Split(ctx context.Context, table Table, n int) (Split, error)
	// Read emits the rows of one partition. A value that its column's type
	// can't hold exactly is an error: see NewValueError.
	Read(ctx context.Context, table Table, partition string, emit Emit) error
	Close() error
}

// Split is a table's partitions, in a form that only their connector reads.
type Split struct {
	Partitions []string `json:"partitions"`
	// Layout, unless empty, is the same in two snapshots only if every row
	// that did not change between them lies in the same partition in both.
	// Then an interrupted load can go on in the later one.
	Layout string `json:"layout,omitempty"`
	// Token is where a Poller's changes to these rows begin. A Subscriber has none.
	Token string `json:"token,omitempty"`
}

// Interpreter is a Source whose objects' columns depend on how they are read, as those of files do.
type Interpreter interface {
	// Interpret takes the place of Describe in a flow. Known has for each object
	// the columns and token of the table that the flow has made of it, if any.
	Interpret(ctx context.Context, refs []Ref, inputs []project.Input, known []Known) ([]Table, error)
}

// ErrNoFile is in the Problem of an object that stands for no file.
var ErrNoFile = errors.New("there is no file")

// Known is what a flow remembers of an object.
type Known struct {
	Columns []Column
	Token   string
	// Keeps is set if the table keeps rows that the source no longer has.
	Keeps bool
	// Earlier is, in place of Token, that of a load from another object, whose rows the table keeps.
	Earlier string
}

// Measurer is a Source that has Unbounded columns.
type Measurer interface {
	// Measure widens the Type of each Unbounded column until it holds the
	// column's present values, as far as a type can. It may leave out rows by the table's Where.
	Measure(ctx context.Context, table Table) ([]Column, error)
}

// Fetcher is a Source whose log leaves values unsent.
type Fetcher interface {
	// Fetch emits the present rows that have the given keys, which are
	// written as DuckDB casts them to text, and blobs in hexadecimal.
	// Under a Coverage.LooseKey a value may be NullInKey.
	Fetch(ctx context.Context, table Table, keys [][]string, emit Emit) error
}

// NullInKey stands for NULL in the keys to fetch. It is no UTF-8, and so no value's text.
const NullInKey = "\xff"
