package connector

import (
	"context"
	"errors"

	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/project"
)

// Target is an open connection that takes tables. Its methods may be called
// concurrently, but for one table only Load and Inspect are. Draft, Load and Publish
// of one load have the same number, with no Apply between them; after an error the load begins anew.
//
// Every write that readers can see has a sequence number, higher than any before
// it. weir notes the number before the write, and after a crash or an error asks
// Inspect whether the write took place. So a target that makes a write and its
// number visible together takes each change exactly once.
type Target interface {
	// Inspect says how each table stands, in order, and changes nothing.
	Inspect(ctx context.Context, tables []TargetTable) ([]TargetState, error)
	// Draft discards what an unfinished load of the table has left. Unless that
	// is all that is asked for, it then makes room for the load with that Sequence.
	Draft(ctx context.Context, table TargetTable, onlyDiscard bool) error
	// Load adds one partition's rows, numbered from 1, to the draft, out of readers' sight if it can.
	Load(ctx context.Context, table TargetTable, partition int, rows Rows) error
	// Publish brings the draft into the table, which it creates or alters as its
	// Schema needs, and discards the draft. A draft may have had no Load.
	Publish(ctx context.Context, table TargetTable, write project.Write) (change.Counts, error)
	// Apply takes changes to published tables, whose Schema may have gained
	// columns since. It takes all in one transaction if it can, and else each table's whole or not at all.
	Apply(ctx context.Context, deliveries []Delivery) error
	Close() error
}

// Rows emits rows when it is called, which is at most once. Emit holds the source back.
type Rows func(Emit) error

// TargetTable is a table of a target. An empty Container is the default one.
type TargetTable struct {
	Ref
	// Schema has only types that a Batch carries. It may have no key.
	change.Schema
	// Writer is unique to a flow and a store, and safe in any name: at most 48 of a-z, 0-9 and _.
	Writer string
	Output project.Output
	// Write is what Publish will be given, for Draft and Load. Empty is Replace.
	Write project.Write
	// Usual, unless empty, is what the writer's loads do, where this one has to replace for once.
	Usual project.Write
	// OwnRowsOnly has a Replace delete no row that this Writer has not written. Where
	// the target can't be sure of that, Publish deletes nothing and returns ErrForeignRows.
	OwnRowsOnly bool
	// Sequence is the number of the write at hand, and for Inspect that of one
	// which may or may not have taken place, or 0. Written is that of the last which did, or 0.
	Sequence, Written int64
	// Former names the columns that the write of Written had, and Schema has not.
	Former []string
	// Filled is set if the write of Written left rows.
	Filled bool
	// Proof is what a PartialWriter gave for the write of Written, or empty.
	Proof string
}

// ErrForeignRows refuses a load with TargetTable.OwnRowsOnly.
var ErrForeignRows = errors.New("the table may hold rows from elsewhere")

// TargetState is how a TargetTable stands.
type TargetState struct {
	// Problem says why the table can't be written.
	Problem error
	// Filled is set if it holds rows, other than those of this Writer's unfinished load. It need only be right where Written is 0.
	Filled bool
	// Shared is set if another Writer adds to it too.
	Shared bool
	// Edited is set if another program is known to have written its rows since a load last replaced them.
	Edited bool
	// Written is the number of this Writer's last write that the table holds, or
	// 0 if the table is gone. A target that can't tell repeats TargetTable.Written.
	// Any number but that and TargetTable.Sequence has the table loaded again.
	Written int64
}

// NeedsReload is the TargetState.Written of a table that has to be loaded again.
const NeedsReload = -1

// ChangedMeanwhile is the error of a write that finds its table or folder changed. It has the flow look at that again.
func ChangedMeanwhile(what string) error {
	return fault.Transientf("the %s was changed by someone else during the run", what).Fix("run again")
}

// Delivery is changes to one table, at most one for each key. The i-th, from 0, has the number Sequence + i.
type Delivery struct {
	TargetTable
	// Changes has the Schema's columns and then change.OpColumn: Insert, Update,
	// or Delete, which has only the key. A table without a key gets only Insert.
	// SQL targets take Insert and Update alike, as an upsert.
	Changes Rows
	// Count is how many there are, and never 0.
	Count int64
	// Exact is set if an Insert's key is known to be new, and an Update's to be there.
	Exact bool
	// KeysMayRepeat is set if nothing keeps the source's key unique. A target that can look then refuses an Insert of a key that it has.
	KeysMayRepeat bool
}

// Reader is a Target whose tables can be read back, which `verify` needs.
type Reader interface {
	// Read returns the rows of the columns in the table's Schema, in any types that DuckDB casts to the Schema's in UTC.
	Read(ctx context.Context, table TargetTable) ([]change.Column, Rows, error)
}

// Normalizer is a Reader whose columns may hold a value in a spelling of their own, as a char(3) holds 'a' with two blanks.
type Normalizer interface {
	// Normalizes reports whether any column in the table's Schema may.
	Normalizes(ctx context.Context, table TargetTable) (bool, error)
	// RoundTrip passes take what Read would return if the table had these rows, and leaves the table alone. The Schema may have more columns than it.
	RoundTrip(ctx context.Context, table TargetTable, rows Rows, take func([]change.Column, Rows) error) error
}

// PartialWriter is a Target whose readers see each change as it is written, so that an Apply may take
// place in part. Where a later one might not cover its changes, weir repeats it first.
type PartialWriter interface {
	// Prove follows an Apply or a Publish that has succeeded. It returns the next
	// TargetTable.Proof, by which Inspect tells if the table has lost a part of that write or an earlier one.
	Prove(ctx context.Context, table TargetTable) (string, error)
}
