package project

import (
	"slices"
	"strings"

	"weir/internal/data/ident"
)

// ReplicationFlow copies tables, and then their changes: from a connection, to one, or both.
//
// Its Loading and Delta.Method are already copied into each of its Objects
// that does not set its own.
type ReplicationFlow struct {
	Meta
	Policy
	// Where the objects are read; without it, they are local tables.
	Source Source `json:"source,omitzero"`
	// Where they are written; without it, to local tables.
	Target ReplicationTarget `json:"target,omitzero"`
	Loading
	// How changes are found, and how often.
	Delta FlowDelta `json:"delta,omitzero"`
	// How old the targets may be, counted from the commit in the source system. `weir serve` runs all that lies upstream for it; with 0s, as changes arrive.
	Freshness *Duration `json:"freshness,omitempty"`
	// How much is done at once.
	Threads Threads `json:"threads,omitzero"`
	// The tables and views to copy: names, patterns such as sales_*, or objects with keys of their own.
	Objects []ReplicationObject `json:"objects" file:"required"`
	// Names or patterns that the patterns in objects leave out.
	ExcludeObjects []string `json:"exclude_objects,omitempty"`
	// Files is set if the source's objects are files, whose tables are named without their extensions.
	Files bool `json:"files,omitempty" file:"-"`
	// Topics is set if they are topics, whose names may have dots.
	Topics bool `json:"topics,omitempty" file:"-"`
}

// Kind returns KindReplication.
func (*ReplicationFlow) Kind() Kind { return KindReplication }

// Continuous reports whether the flow stays active.
func (f *ReplicationFlow) Continuous() bool { return f.Delta.Interval != nil }

// Expand returns the objects that a pattern stands for, given the names in its
// container. It leaves out those that the flow excludes, lists by name, or has
// from an earlier pattern. A file may also be named as its table is.
func (f *ReplicationFlow) Expand(pattern ReplicationObject, names []string) []ReplicationObject {
	taken := slices.Clone(f.ExcludeObjects)
	earlier := true
	for _, o := range f.Objects {
		if o.Container == pattern.Container {
			earlier = earlier && o.Name != pattern.Name
			if earlier || !o.IsPattern() {
				taken = append(taken, o.Name)
			}
		}
	}
	exact := map[string]bool{}
	for _, name := range names {
		exact[name] = true
	}
	var objects []ReplicationObject
	for _, name := range names {
		fits := func(pattern string) bool {
			return Match(pattern, name) || Match(f.TableName(pattern), f.Target.Prefix+name)
		}
		// Of names that differ only in letter case, an exact spelling means only its own.
		takes := func(other string) bool { return other == name || !exact[other] && fits(other) }
		if fits(pattern.Name) && !slices.ContainsFunc(taken, takes) {
			o := pattern
			o.Name, o.Target = name, f.targetNamed(f.TableName(name))
			objects = append(objects, o)
		}
	}
	return objects
}

// Source is the system that a replication flow reads.
type Source struct {
	// The name of a connection; without it, local tables.
	Connection string `json:"connection,omitempty"`
	// The schema, service, folder, topic prefix or space; without it, the source's default one.
	Container string `json:"container,omitempty"`
	// A replication slot that an administrator made; without it, weir makes its own.
	Slot string `json:"slot,omitempty"`
	// A publication that an administrator made; without it, weir makes its own.
	Publication string `json:"publication,omitempty"`
	Input
}

// ReplicationTarget is where a replication flow writes.
type ReplicationTarget struct {
	// The name of a connection; without it, local tables.
	Connection string `json:"connection,omitempty"`
	// The schema, folder or topic prefix; without it, the connection's default one.
	Container string `json:"container,omitempty"`
	Output
	// Goes in front of the name of each table whose object has no target.
	Prefix string `json:"prefix,omitempty"`
	// Buffers is set in place of Connection in a flow that Project.Buffering returns.
	Buffers bool `json:"-"`
}

// Loading is the keys that a replication flow sets for all its objects, or an object for itself.
type Loading struct {
	// With initial_only every run loads in full; delta_only takes changes without a first load.
	LoadType LoadType `json:"load_type" enum:"initial_and_delta,initial_only,delta_only" default:"initial_and_delta"`
	// What a full load does to the target. Without it: replace, in a table that the flow created.
	Write Write `json:"write,omitempty" enum:"replace,upsert,append"`
	// Lets an empty source replace a filled target.
	AllowEmpty bool `json:"allow_empty,omitempty"`
	// With ignore, rows that the source deleted stay.
	Deletes Deletes `json:"deletes" enum:"apply,ignore" default:"apply"`
	// What a new column in the source does.
	SchemaChange SchemaChange `json:"schema_change" enum:"add,ignore,fail" default:"add"`
	// Into how many parts an initial load is split; without it, weir chooses.
	Partitions int `json:"partitions,omitempty" range:"1,10000"`
	// The most rows in a batch; without it, weir chooses.
	BatchSize int `json:"batch_size,omitempty" range:"1,100000000"`
}

// LoadType says whether a flow loads everything, changes, or both.
type LoadType string

// The values of LoadType.
const (
	InitialAndDelta LoadType = "initial_and_delta"
	InitialOnly     LoadType = "initial_only"
	DeltaOnly       LoadType = "delta_only"
)

// Write is what a full load does to its target. It is empty where the files don't say.
type Write string

// The values of Write.
const (
	Replace Write = "replace"
	Upsert  Write = "upsert"
	Append  Write = "append"
)

// Deletes is what becomes of a row that the source deleted.
type Deletes string

// The values of Deletes.
const (
	ApplyDeletes  Deletes = "apply"
	IgnoreDeletes Deletes = "ignore"
)

// SchemaChange is what a new source column does.
type SchemaChange string

// The values of SchemaChange.
const (
	AddColumns    SchemaChange = "add"
	IgnoreColumns SchemaChange = "ignore"
	FailOnChange  SchemaChange = "fail"
)

// Delta is how changes are found.
type Delta struct {
	// Without it: cursor if a column is named; else log or files where the source has that; else compare.
	Method string `json:"method,omitempty" enum:"log,trigger,cursor,compare,files"`
	// For a cursor: the column that says when a row last changed, or a number that grows with each change.
	Column string `json:"column,omitempty"`
	// For a cursor: how far before the last value a delta starts; without it 5m, or a day for a date.
	Lookback *Duration `json:"lookback,omitempty"`
	// For a cursor: the least time between two comparisons of all keys, which find deleted and late rows; without it, every run makes one.
	CompareKeys *Duration `json:"compare_keys,omitempty"`
	// A condition on the source's columns that marks a row as deleted.
	DeletedWhen SQL `json:"deleted_when,omitzero"`
}

// FlowDelta is how a flow finds changes, and how often.
type FlowDelta struct {
	Delta
	// Keeps the flow active, with this pause between deltas; 0s takes changes as they arrive.
	Interval *Duration `json:"interval,omitempty"`
}

// Threads limits how much a flow does at once. A limit of 0 is weir's to choose.
type Threads struct {
	// Partitions read at once in an initial load.
	Source int `json:"source,omitempty" range:"1,1000"`
	// Partitions written at once in an initial load.
	Target int `json:"target,omitempty" range:"1,1000"`
	// Objects whose changes are worked on at once.
	Delta int `json:"delta,omitempty" range:"1,1000"`
}

// ReplicationObject is a table or view of the source, or a pattern for several.
type ReplicationObject struct {
	At Pos `json:"-"`
	// Its name in the source, in which * stands for any text. A folder, or a pattern of files that has a target, is one table of all its files.
	Name string `json:"name" file:"required,short"`
	// What the object holds.
	Description string `json:"description,omitempty"`
	// Its schema, if not the flow's.
	Container string `json:"container,omitempty"`
	// The table that is written; without it, one of the object's name.
	Target ident.Name `json:"target,omitzero"`
	// The name that the local table had before. It keeps its rows and position.
	RenamedFrom ident.Name `json:"renamed_from,omitzero"`
	Loading
	// How changes are found.
	Delta Delta `json:"delta,omitzero"`
	Input
	// The columns that identify a row; without it, the source's primary key.
	Key []string `json:"key,omitempty"`
	// A condition on the source's columns. A row that stops meeting it is deleted.
	Filter SQL `json:"filter,omitzero"`
	// Columns to leave out.
	Exclude []string `json:"exclude,omitempty"`
	// Exactly the target's columns, in order.
	Columns []Column `json:"columns,omitempty"`
}

// IsPattern reports whether the object stands for several: see Expand. With a Target, a pattern of files is one object.
func (o ReplicationObject) IsPattern() bool {
	return strings.Contains(o.Name, "*") && o.Target.Name == ""
}

// Column is a column of a replication target. It has exactly one of
// SourceColumn, Constant and Expression.
type Column struct {
	At Pos `json:"-"`
	// Its name in the target.
	Name string `json:"name" file:"required,short"`
	// Its name in the source, if that differs.
	SourceColumn string `json:"source_column,omitempty"`
	// The type to convert to, such as decimal(18,2).
	Type string `json:"type,omitempty"`
	// Stores the HMAC-SHA-256 of the value, under settings.mask_key.
	Mask Mask `json:"mask,omitempty" enum:"hash"`
	// One value for every row, as typed.
	Constant *string `json:"constant,omitempty"`
	// SQL on the source's columns.
	Expression SQL `json:"expression,omitzero"`
}

// Mask is how a column's values are hidden.
type Mask string

// Hash is the one Mask.
const Hash Mask = "hash"
