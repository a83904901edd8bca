package project

// Table sets something for a flow's target, or declares an open table.
type Table struct {
	Meta
	// Keeps every version of each row, in T_History.
	History bool `json:"history,omitempty"`
	// With memory, the table is kept warm in the cache, and is still durable.
	Storage Storage `json:"storage" default:"disk" enum:"disk,memory"`
	// How long a deleted key stays in T_Delta.
	KeepDeleted Duration `json:"keep_deleted" default:"7d"`
	// An open table is written by procedures and `weir sql --write`, and captures no changes.
	Open bool `json:"open,omitempty"`
	// The columns of an open table.
	Columns []TableColumn `json:"columns,omitempty"`
	// The primary key of an open table.
	Key []string `json:"key,omitempty"`
}

// Kind returns KindTable.
func (*Table) Kind() Kind { return KindTable }

const defaultKeepDeleted = Duration(7 * day)

// Storage is where a table's rows are kept ready.
type Storage string

// The values of Storage.
const (
	Disk   Storage = "disk"
	Memory Storage = "memory"
)

// TableColumn is a column of an open table.
type TableColumn struct {
	At Pos `json:"-"`
	// The column's name.
	Name string `json:"name" file:"required"`
	// A type of DuckDB's, such as varchar or decimal(13,3).
	Type string `json:"type" file:"required"`
	// What the column holds.
	Description string `json:"description,omitempty"`
}
