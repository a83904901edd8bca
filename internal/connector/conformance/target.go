package conformance

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/project"
	"weir/internal/sql/duck"
)

// Sink is a target and a way to see what it wrote.
type Sink struct {
	Open func(context.Context, any) (connector.Target, error)
	// New returns an empty place.
	New func(t *testing.T) Place
	// Refuses names the Samples that the target can't hold. It has to say so.
	Refuses []string
	// Caseless is a type of text in whose collation a and A are equal, or empty.
	Caseless string
	// Columns are types of the system's own, for tables made beforehand.
	Columns []ColumnCase
	// Streams is set if readers see a load while it runs, and the target can't take back what an earlier load wrote.
	Streams bool
}

// Buffered is a target whose writes wait for a merge.
type Buffered interface {
	Merge(ctx context.Context, table connector.Ref) error
}

// ColumnCase is a column's type, and two constants of DuckDB's: one that it holds, and one that it doesn't, if any.
type ColumnCase struct {
	Declared     string
	From         change.Type
	Fits, Misfit string
}

// Place is where one test writes.
type Place struct {
	Config    any
	Container string
	Output    project.Output
	// Rows returns a table's rows as a consumer would have them: see Replay. It is nil for a connector.Reader.
	Rows func(table connector.TargetTable) []Record
	// Exec runs a statement of standard SQL, or fails the test. It is nil unless the target is a SQL database.
	Exec func(sql string)
}

// Executor returns a Place.Exec, which works in a cleanup too.
func Executor(t *testing.T, db *sql.DB) func(string) {
	return func(statement string) {
		t.Helper()
		if _, err := db.ExecContext(context.WithoutCancel(t.Context()), statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

// RunTarget runs the suite for targets.
func RunTarget(t *testing.T, sink Sink) {
	for name, test := range map[string]func(*writer){
		"loads partitions at once":        loadsPartitions,
		"loads an empty table":            loadsEmptyTable,
		"takes every kind of change":      takesChanges,
		"values arrive exact or not":      valuesArriveOrAreRefused,
		"takes a new column":              takesNewColumn,
		"keeps the columns of others":     keepsOthersColumns,
		"takes a table without a key":     takesKeylessTable,
		"a failed write leaves nothing":   failedWriteLeavesNothing,
		"a reload replaces":               reloadReplaces,
		"odd names stay apart":            oddNamesStayApart,
		"write modes":                     writeModes,
		"a write is taken once":           writeIsTakenOnce,
		"two writers don't share a table": writersDoNotShare,
		"widens its own columns":          widensOwnColumns,
		"fits a table made beforehand":    fitsPremadeTable,
		"refuses what would be changed":   refusesWhatWouldChange,
		"keeps keys apart":                keepsKeysApart,
		"fits the system's own types":     fitsOwnTypes,
		"notices damage":                  noticesDamage,
		"follows foreign keys":            followsForeignKeys,
		"an inspection can be cancelled":  inspectionCanBeCancelled,
	} {
		t.Run(name, func(t *testing.T) { test(newWriter(t, sink)) })
	}
}

// writer drives a target as the replication loop does, with rows from DuckDB.
type writer struct {
	*fixture
	Place
	sink     Sink
	target   connector.Target
	sequence int64
}

func newWriter(t *testing.T, sink Sink) *writer {
	w := &writer{fixture: &fixture{T: t}, Place: sink.New(t), sink: sink, sequence: 1_700_000_000_000_000}
	var err error
	w.target, err = sink.Open(t.Context(), w.Config)
	w.must(err)
	t.Cleanup(func() { w.must(w.target.Close()) })
	w.duck, err = duck.Open(t.Context(), "", duck.Options{})
	w.must(err)
	t.Cleanup(w.duck.Close)
	return w
}

// table takes columns as "name TYPE". The key is id, if there is such a column.
func (w *writer) table(name string, columns ...string) *connector.TargetTable {
	table := &connector.TargetTable{Ref: connector.Ref{Container: w.Container, Name: name}, Writer: "flow_1", Output: w.Output}
	for _, column := range columns {
		name, t, _ := strings.Cut(column, " ")
		table.Columns = append(table.Columns, change.Column{Name: name, Type: change.Type(t)})
		if name == "id" {
			table.Key = []string{name}
		}
	}
	return table
}

func (w *writer) items() *connector.TargetTable {
	return w.table("items", "id INTEGER", "label VARCHAR")
}

func (w *writer) emits(columns []change.Column, query string) connector.Rows {
	return func(emit connector.Emit) error {
		conn, err := w.duck.Connect(w.Context())
		if err != nil {
			return err
		}
		defer conn.Close()
		return conn.Batches(w.Context(), query, columns, emit)
	}
}

func (w *writer) number(table *connector.TargetTable) {
	w.sequence += 1_000_000
	table.Sequence = w.sequence
}

// draft loads each query as a partition, all at once.
func (w *writer) draft(table *connector.TargetTable, queries ...string) error {
	w.number(table)
	if err := w.target.Draft(w.Context(), *table, false); err != nil {
		return err
	}
	results := make(chan error)
	for i, query := range queries {
		go func() { results <- w.target.Load(w.Context(), *table, i+1, w.emits(table.Columns, query)) }()
	}
	var err error
	for range queries {
		err = errors.Join(err, <-results)
	}
	return err
}

func (w *writer) tryLoad(table *connector.TargetTable, write project.Write, queries ...string) (change.Counts, error) {
	table.Write = write
	if err := w.draft(table, queries...); err != nil {
		return change.Counts{}, err
	}
	counts, err := w.target.Publish(w.Context(), *table, write)
	if err == nil {
		table.Written = table.Sequence
	}
	return counts, err
}

func (w *writer) load(table *connector.TargetTable, write project.Write, queries ...string) change.Counts {
	w.Helper()
	counts, err := w.tryLoad(table, write, queries...)
	w.must(err)
	return counts
}

// delivery takes a query whose last column is I, U or D.
func (w *writer) delivery(table *connector.TargetTable, query string) connector.Delivery {
	w.number(table)
	columns := append(slices.Clone(table.Columns), change.Column{Name: change.OpColumn, Type: change.SmallInt})
	names := make([]string, len(columns))
	for i := range names {
		names[i] = "c" + strings.Repeat("_", i)
	}
	names[len(names)-1] = "op"
	query = "select * replace (strpos('IUD', op) - 1 as op) from (" + query + ") t(" + strings.Join(names, ", ") + ")"
	return connector.Delivery{TargetTable: *table, Changes: w.emits(columns, query), Count: int64(len(w.texts(columns, query))), Exact: true}
}

func (w *writer) tryApply(table *connector.TargetTable, query string) error {
	err := w.target.Apply(w.Context(), []connector.Delivery{w.delivery(table, query)})
	if err == nil {
		table.Written = table.Sequence
	}
	return err
}

func (w *writer) apply(table *connector.TargetTable, query string) {
	w.Helper()
	w.must(w.tryApply(table, query))
}

func (w *writer) inspect(table *connector.TargetTable) connector.TargetState {
	w.Helper()
	states, err := w.target.Inspect(w.Context(), []connector.TargetTable{*table})
	w.must(err)
	return states[0]
}

// holds checks that a table has just a query's rows.
func (w *writer) holds(table *connector.TargetTable, query string) {
	w.Helper()
	w.equal("the rows of "+table.Name, w.stored(table), w.texts(table.Columns, query))
}

func (w *writer) stored(table *connector.TargetTable) []string {
	w.Helper()
	if w.Rows != nil {
		return w.cast(table.Columns, asTexts(table.Columns), recordRows(table.Columns, w.Rows(*table)))
	}
	columns, rows, err := w.target.(connector.Reader).Read(w.Context(), *table)
	w.must(err)
	return w.cast(table.Columns, columns, rows)
}

func (w *writer) texts(columns []change.Column, query string) []string {
	w.Helper()
	return w.cast(columns, columns, w.emits(columns, query))
}

// cast returns rows as lines of text, after DuckDB has cast them to the wanted types.
func (w *writer) cast(wanted, given []change.Column, rows connector.Rows) []string {
	w.Helper()
	conn, err := w.duck.Connect(w.Context())
	w.must(err)
	defer conn.Close()
	values, columns := make([]string, len(wanted)), slices.Clone(given)
	for i, column := range wanted {
		columns[i].Name = "c" + strings.Repeat("_", i)
		values[i] = "coalesce(" + columns[i].Name + "::" + string(column.Type) + "::varchar, '" + null + "')"
	}
	w.must(conn.Script(w.Context(), "create temp table lines (line varchar)"))
	w.must(conn.Feed(w.Context(), "insert into lines select concat_ws('|', "+strings.Join(values, ", ")+") from "+duck.Appended, columns,
		rows))
	texts, err := conn.Texts(w.Context(), "from lines")
	w.must(err)
	slices.Sort(texts)
	return texts
}

// names checks that there is an error, and that it has all the words.
func (w *writer) names(err error, words ...string) {
	w.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			w.Errorf("got the error %v, want one with %q", err, word)
		}
	}
}

// needsSQL skips a test of what only a SQL target does.
func (w *writer) needsSQL() {
	if w.Exec == nil {
		w.Skip("not a SQL target")
	}
}
