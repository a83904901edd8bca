package sqldb

import (
	"context"
	"encoding/json"

	"weir/internal/connector"
)

// Host is a server on which triggers run.
type Host interface {
	Describe(ctx context.Context, refs []connector.Ref) ([]connector.Table, error)
	// Snapshot may read each partition at a different moment, since replaying the log corrects that.
	Snapshot(ctx context.Context) (connector.Snapshot, error)
	// Definition returns a text that changes whenever a column is added, or anything changes that decoding the table's rows depends on.
	Definition(connector.Table) string
	// Query is for short queries. It is not called while a Session is open.
	Querier
	Connect(ctx context.Context) (Session, error)
}

// Querier runs one statement, and returns its rows as text, with "" for NULL.
type Querier interface {
	Query(ctx context.Context, sql string) ([][]string, error)
}

// Session is a connection. It is of no more use after an error.
type Session interface {
	Querier
	Scanner
	// Read runs work in a transaction that sees the server at one moment.
	Read(ctx context.Context, work func() error) error
	// Write commits all of work or nothing. Its first statement that follows a lock sees all that was committed.
	Write(ctx context.Context, work func() error) error
	Close()
}

// Triggers is how a server's SQL makes and reads triggers and their logs.
//
// Each table has a log with the key's columns, as KeyColumn names them, and:
//
//	batch   a big integer with an index, by default OpenBatch
//	millis  when the entry was made, since 1970, for whoever looks at the log
//	tally   unless TRUNCATE fires a trigger, by how many rows the table grew; it may be 0 for a delete
//	note    NULL in an entry for a key, and else at most 40 characters
type Triggers interface {
	Traits() Traits
	// Home returns the container for the logs of a container's tables, and statements that make it if it is missing.
	Home(container, capture string) (home string, create []string)
	// Parts lists the parts whose names start with a prefix, in the order in which to drop them.
	Parts(ctx context.Context, server Querier, prefix string) ([]Part, error)
	// Plan says how to watch each table, given the name for its log.
	Plan(ctx context.Context, server Querier, tables []connector.Table, logs []connector.Ref) ([]Plan, error)
	// Match returns the condition under which a column of t holds exactly a logged value.
	// If equal values may be spelled differently, it also returns what tells those apart.
	Match(table connector.Table, column, logged string) (condition, spelling string)
	// EditEntries edits committed entries, and neither waits for the application's writes nor holds them up.
	EditEntries(ctx context.Context, session Querier, edit Edit) error
}

// Traits are the small things in which servers differ.
type Traits struct {
	Quote func(name string) string
	// LockTimeout is a statement that makes DDL wait only about a second for a lock. IsLockTimeout recognizes the resulting error.
	LockTimeout   string
	IsLockTimeout func(error) bool
	// UndoesDDL is set if a rollback undoes DDL.
	UndoesDDL bool
	// SelectSome selects a column of up to %[2]d rows of the table %[1]s. It is empty if TRUNCATE fires a trigger.
	SelectSome string
	// Drift returns a cheap query that compares a table with its log's tallies. If it does not give 0, the table's rows
	// are counted. Any difference from the tallies then means that rows changed without a trigger.
	Drift func(table connector.Ref, log string) string
	// StorageIDs, unless nil, returns for each table up to 40 letters and digits, which change
	// when it gets other storage. It returns nil if the server does not tell this user.
	StorageIDs func(ctx context.Context, session Querier, tables []connector.Ref) ([]string, error)
	// Count is the function that counts the rows of a table of any size.
	Count string
	// Committed is a hint after a log's name, which makes a query skip uncommitted entries instead of waiting for them.
	Committed string
}

// Part is an object that weir has created in a server. The name of a part that belongs to a table starts with the name of that table's log.
type Part struct {
	connector.Ref
	Table bool
	// State changes if the part is altered, switched off, or recreated.
	State string
	// Drop is a statement, or empty for a part that goes with another.
	Drop string
}

// PartsOf reads rows of a container, a name, the kind as DROP spells it, and a state.
func PartsOf(rows [][]string, quote func(string) string) []Part {
	parts := make([]Part, len(rows))
	for i, row := range rows {
		ref := connector.Ref{Container: row[0], Name: row[1]}
		parts[i] = Part{ref, row[2] == "table", row[3], "drop " + row[2] + " " + Qualified(ref, quote)}
	}
	return parts
}

// Qualified returns a name with its container's.
func Qualified(ref connector.Ref, quote func(string) string) string {
	return quote(ref.Container) + "." + quote(ref.Name)
}

// Plan is how to watch a table.
type Plan struct {
	Problem error
	// Create makes the log, and then the triggers.
	Create []string
	// Lock, unless empty, is run before it, in the same transaction.
	Lock string
	// Facts is a text that changes when the table's rows may have changed without a trigger. Gap, unless
	// nil, says what happened since earlier facts, or returns "" if that was harmless.
	Facts string
	Gap   func(earlier string) string
}

// Retyped returns a table's Facts, and their Gap, for a server in which DDL changes values only along with their column's type.
func Retyped(table connector.Table) (facts string, gap func(earlier string) string) {
	types := map[string]string{}
	for _, column := range table.Columns {
		types[column.Name] = column.SourceType
	}
	text, _ := json.Marshal(types) // Strings always encode.
	return string(text), func(earlier string) string {
		var before map[string]string
		_ = json.Unmarshal([]byte(earlier), &before) // Another method's stamp is a gap anyway.
		for _, column := range table.Columns {
			if was, known := before[column.Name]; known && was != column.SourceType {
				return "ALTER TABLE changed the type of " + column.Name
			}
		}
		return ""
	}
}

// The notes that an entry has in place of a key. Of several, a reader goes by the one that sorts first.
const (
	// Truncated says that the table lost all its rows.
	Truncated = "truncated"
	// Lost says that rows changed whose keys are not known.
	Lost = "lost"
	// Replaced says that the table has other storage.
	Replaced = "replaced"
)

// OpenBatch is the batch of an entry that is not sealed. It lies after every position.
const OpenBatch = 1 << 62

// Edit sets columns of the entries that meet a condition, or deletes them if Set is empty.
type Edit struct{ Log, Set, Where string }

// SQL returns the edit in standard SQL.
func (e Edit) SQL() string {
	if e.Set == "" {
		return "delete from " + e.Log + " where " + e.Where
	}
	return "update " + e.Log + " set " + e.Set + " where " + e.Where
}
