package project

import (
	"slices"

	"weir/internal/data/ident"
)

// Script is the SQL of an object. SQL holds the text, whichever key gave it.
type Script struct {
	// The SQL, in DuckDB's dialect plus the common HANA functions.
	SQL SQL `json:"sql"`
	// A file that holds the SQL, relative to this file or to the project's folder.
	SQLFile string `json:"-" key:"sql_file"`
}

// TransformationFlow keeps a table equal to a query.
type TransformationFlow struct {
	Meta
	Policy
	Script
	// In place of sql: steps, by name. The one that no other reads is the output.
	Steps Steps `json:"steps,omitempty"`
	// The table that the flow creates and writes.
	Target ident.Name `json:"target" file:"required"`
	// How old the target may be, counted from the commit in the source system. `weir serve` runs all that lies upstream for it; with 0s, as changes arrive.
	Freshness *Duration `json:"freshness,omitempty"`
	// The columns that identify a row; inferred where they follow from the query.
	Key []string `json:"key,omitempty"`
	// With initial_only, every run takes the whole query and applies write.
	LoadType LoadType `json:"load_type" enum:"initial_and_delta,initial_only" default:"initial_and_delta"`
	// What an initial_only run does to the target.
	Write Write `json:"write,omitempty" enum:"replace,upsert,append"`
	// Lets an empty result replace a filled target.
	AllowEmpty bool `json:"allow_empty,omitempty"`
	// Values that the SQL reads as $NAME, with their defaults.
	Parameters Parameters `json:"parameters,omitempty"`
	// With memory, a large load is worked in batches.
	RunMode RunMode `json:"run_mode" enum:"performance,memory" default:"performance"`
	// Splits a large load by one column.
	Batch *Batch `json:"batch,omitempty"`
	// Conditions that every row of the result must meet.
	Checks []Check `json:"checks,omitempty"`
}

// Kind returns KindTransformation.
func (*TransformationFlow) Kind() Kind { return KindTransformation }

// Rejects reports whether the flow keeps rows in a table of rejected ones.
func (f *TransformationFlow) Rejects() bool {
	return slices.ContainsFunc(f.Checks, func(c Check) bool { return c.Action == Reject })
}

// RunMode trades speed for memory.
type RunMode string

// The values of RunMode.
const (
	ForPerformance RunMode = "performance"
	ForMemory      RunMode = "memory"
)

// Batch splits a load by the values of one column.
type Batch struct {
	// A column of the result.
	Column string `json:"column" file:"required"`
	// The size of a batch; without it, weir chooses.
	Size int `json:"size,omitempty" range:"1,2000000000"`
}

// Check is a condition on each row of a result.
type Check struct {
	// What messages call the check; without it, its condition.
	Name string `json:"name,omitempty"`
	// The condition, in SQL.
	Assert SQL `json:"assert" file:"required,short"`
	// What a row that fails it does. With reject, it is kept in T_Rejected.
	Action Action `json:"action" enum:"fail,warn,reject" default:"fail"`
}

// Action is what a row that fails a check does.
type Action string

// The values of Action.
const (
	Fail   Action = "fail"
	Warn   Action = "warn"
	Reject Action = "reject"
)

// View is a named query. Only a persisted one has a Policy, a Freshness, a Key or Partitions.
type View struct {
	Meta
	Policy
	Script
	// Stores the rows, which `weir run` or a chain refreshes.
	Persist bool `json:"persist,omitempty"`
	// How old the stored rows may be, counted from the commit in the source system. `weir serve` runs all that lies upstream for it; with 0s, as changes arrive.
	Freshness *Duration `json:"freshness,omitempty"`
	// The columns that identify a stored row; inferred where they follow from the query.
	Key []string `json:"key,omitempty"`
	// Divides the stored rows into ranges, which can be locked.
	Partitions *Partitions `json:"partitions,omitempty"`
}

// Kind returns KindView.
func (*View) Kind() Kind { return KindView }

// Partitions divides a persisted view by one column. Rows in no range, NULL
// among them, form one more partition, which is never locked.
type Partitions struct {
	// A column of the view.
	Column string `json:"column" file:"required"`
	// The ranges of its values.
	Ranges []Range `json:"ranges" file:"required"`
}

// Range is the values from From up to, but without, To. Both are text as typed.
type Range struct {
	At Pos `json:"-"`
	// What messages call the partition.
	Name string `json:"name,omitempty"`
	// The lowest value; without it, there is no lowest.
	From *string `json:"from,omitempty"`
	// The first value above the range; without it, there is no highest.
	To *string `json:"to,omitempty"`
	// Once loaded, a locked partition keeps its rows when the view is refreshed.
	Locked bool `json:"locked,omitempty"`
}

// Procedure is SQL statements, or Python that runs some, as one transaction.
type Procedure struct {
	Meta
	Policy
	Script
	// Values that the SQL reads as $NAME, with their defaults.
	Parameters Parameters `json:"parameters,omitempty"`
	// In place of sql: a .py file, or the code itself, with def run(db).
	Python Code `json:"python,omitzero"`
	// The tables that the Python reads, for lineage and selections.
	Reads []ident.Name `json:"reads,omitempty"`
	// The open tables that the Python writes; without them, it holds all open tables while it runs.
	Writes []ident.Name `json:"writes,omitempty"`
	// Columns of the last statement's single row, or keys of what run returns, which a chain can pass on.
	Outputs []string `json:"outputs,omitempty"`
}

// Kind returns KindProcedure.
func (*Procedure) Kind() Kind { return KindProcedure }
