package sqltarget

import (
	"context"
	"database/sql"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// Dialect is what sets one system's SQL apart. Every system takes names in double quotes.
type Dialect struct {
	// NameBytes is the length of the longest name, or 0.
	NameBytes int
	// Reserved are the names that no column can have.
	Reserved []string
	// Mark returns the place of a statement's n-th argument, from 1.
	Mark func(n int) string
	// Explain turns the driver's error into a fault.
	Explain func(context.Context, error) error
	Catalog Catalog

	// Declare returns the type of a new column. For a column of the key, keys is the number of columns in the key, and otherwise 0.
	Declare func(t change.Type, keys int) string
	// Capacity reads a type as Declare or Catalog.Columns gives it.
	Capacity func(declared string) Capacity
	// Exact returns a form of a column's value that is equal only for values that are
	// the same in every byte. It returns "" for a column whose values can't be compared.
	Exact func(value string, column Field) string

	Statements Statements
	// Stage returns a temporary table of the given column definitions, which can be looked up by key.
	Stage func(container, name, columns string, key []Field) Stage
	// Index returns a statement that makes an index of a name that the container doesn't have.
	Index func(table connector.Ref, index string, key []Field) string
	// Rename renames a table within its container.
	Rename func(table connector.Ref, to string) string
	// Retype returns statements that give a column its Declared type, and keep its values.
	Retype func(table string, column Field) []string
	// Insert adds rows to a table. It returns the errors of rows unchanged.
	Insert func(ctx context.Context, conn *sql.Conn, table string, columns []Field, rows Chunks) error

	// Prelude, unless nil, returns the statements that give one transaction weir's settings, for a connection whose session can't keep them.
	Prelude func(*sql.Conn) string

	// Durable is set if a commit survives a crash of the server, however that is set up.
	Durable bool
	// Source opens the same database for reading.
	Source func(context.Context) (connector.Source, error)
	// ReadsText is set if values are read back as text, because a column's type says little about them.
	ReadsText bool
}

// Catalog is the queries that describe a database. They give truth as 1 or 0.
type Catalog struct {
	// Default gives the default container, if there is one, and Containers all.
	Default, Containers string
	// Tables takes a container and a name. It gives each table or view that has the name in any
	// letter case, with what it is if it can't be written, such as "a view", or else an empty text.
	Tables string
	// Columns takes a container and a table. For each column it gives name, type with
	// collation, and whether it is NOT NULL, has a default, and can't be written.
	Columns string
	// Parents takes a container and a table, and gives container and name of those that its foreign keys refer to.
	Parents string
}

// Statements are formats for fmt. An empty one is left out.
type Statements struct {
	// CreateContainer takes a name; Create a table and its column definitions; AddColumn a table and one definition.
	CreateContainer, Create, AddColumn string
	// AddKey takes a table and columns. It is for a system that is faster if the key comes after the rows, in their transaction.
	AddKey string
	// DropStage takes a temporary table.
	DropStage string
	// Analyze takes a table and its key.
	Analyze string
	// Insert takes a table, its columns and a query.
	Insert string
	// Update takes a table, another with its alias, a condition, and a list of Assign, which takes a table, a column and a value.
	Update, Assign string
	// Delete takes a table, another with its alias, a condition, and the key's columns in the one and in the other.
	Delete string
	// Differ takes two values, which may be NULL.
	Differ string
	// First takes a list of values and a table, and gives one row if that has any.
	First string
	// Begin is run first in a transaction that applies changes.
	Begin string
}

// Standard returns the statements of the SQL standard, as far as it has them.
func Standard() Statements {
	return Statements{
		CreateContainer: "create schema %s",
		Create:          "create table %s (%s)",
		AddColumn:       "alter table %s add %s",
		DropStage:       "drop table %s",
		Insert:          "insert into %s (%s) %s",
		Update:          "update %[1]s set %[4]s from %[2]s where %[3]s",
		Assign:          "%[2]s = %[3]s",
		Delete:          "delete from %[1]s where exists (select 1 from %[2]s where %[3]s)",
		Differ:          "(%[1]s <> %[2]s or %[1]s is null and %[2]s is not null or %[1]s is not null and %[2]s is null)",
		First:           "select %s from %s limit 1",
	}
}

// Stage is a temporary table.
type Stage struct {
	// Name is quoted. Ready, unless empty, is run once the table has its rows.
	Name, Create, Ready string
}

// Class is a family of column types.
type Class int

// The classes. A column of the class Other parses text itself, and one of Untyped takes any value as it is.
const (
	Unsupported Class = iota
	Untyped
	Other
	Boolean
	Number
	Float
	Double
	Text
	Binary
	Date
	Time
	Timestamp
)

// Capacity is the values that a column holds unchanged. A limit of 0 is none.
type Capacity struct {
	Class Class
	// Bits is the size of a Number that is an integer.
	Bits     int
	Unsigned bool
	// Precision and Scale are the digits of another Number. Floating is set if it is kept as a double, unless it is an integer.
	Precision, Scale int
	Floating         bool
	// Length is the longest Text or Binary, in Unit. Padded is set if a Binary is filled up to it.
	Length int
	Unit   Unit
	Padded bool
	// NoNumbers is set if a Text that looks like a number would become one.
	NoNumbers, OnlyASCII bool
	// Labels, if any, are the only texts.
	Labels []string
	// FirstDay and LastDay bound a Date or Timestamp, in days since 1970.
	FirstDay, LastDay int64
	// Step is how many microseconds lie between two times.
	Step int64
	// NoEndOfDay is set if a Time can't be 24:00:00.
	NoEndOfDay               bool
	NoNUL, NoNaN, NoInfinity bool
}

// Unit is what a length counts.
type Unit int

// The units.
const (
	Characters Unit = iota
	Bytes
	UTF16
)

// The days of the years 1 to 9999.
const (
	FirstDayOfYear1   = -719162
	LastDayOfYear9999 = 2932896
)
