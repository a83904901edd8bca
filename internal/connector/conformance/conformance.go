// Package conformance is the suite that every connector passes, on its real
// system. It checks the promises of package connector, and reads each batch
// back through DuckDB, as the store would.
package conformance

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/sql/duck"
	"weir/internal/testkit/servertest"
)

// System is a connector and a way to set up what it reads.
type System struct {
	Kind connector.Kind
	// New returns an empty database, in which an open snapshot does not block writers.
	New func(t *testing.T) Database
	// Values are checked by snapshot and by stream, and Keys as the keys of changed rows.
	Values, Keys []Value
	// Method is that of the capture under test.
	Method connector.Method
	// Passive is set if the system keeps its log whether or not there is a capture.
	Passive bool
}

// Database is one source.
type Database struct {
	Config    any
	Container string
	// Exec runs statements of standard SQL, or fails the test.
	Exec func(sql string)
	// Session, for a system with many writers, returns an Exec that keeps its connection and transaction.
	Session func() func(sql string)
}

// Value is a constant of the source's, and how it must arrive.
type Value struct {
	SourceType, Literal string
	Type                change.Type
	// Text is the value as DuckDB casts it to text.
	Text string
}

// NewValue returns the Value with these fields.
func NewValue(sourceType, literal string, arrives change.Type, text string) Value {
	return Value{sourceType, literal, arrives, text}
}

// Unreachable expects each url to fail with its kind of fault, and without showing the word "secret".
// PORT in a url stands for one on which nobody listens.
func Unreachable(t *testing.T, kind connector.Kind, urls map[string]fault.Kind) {
	port, err := servertest.FreePort(t.Context())
	require.NoError(t, err)
	for address, want := range urls {
		_, err := kind.Open(t.Context(), kind.Type.At(strings.Replace(address, "PORT", strconv.Itoa(port), 1)))
		if err == nil || fault.KindOf(err) != want || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

// Run runs the suite. The tests of capture are for a connector.Capturer only.
func Run(t *testing.T, system System) {
	for name, test := range map[string]func(*fixture){
		"lists and describes":            listsAndDescribes,
		"partitions hold each row":       partitionsHoldEachRowOnce,
		"a snapshot stands still":        snapshotStandsStill,
		"reads the columns asked for":    readsNarrowedColumns,
		"finds the rows asked for":       func(f *fixture) { findsRowsAskedFor(f, system.Values) },
		"looks a key up in one read":     looksKeyUp,
		"a read can be stopped":          readCanBeStopped,
		"values arrive exact":            func(f *fixture) { valuesArriveExact(f, system.Values) },
		"follows every kind of change":   followsChanges,
		"repeats until acknowledged":     repeatsUntilAcknowledged,
		"commits whole transactions":     commitsWholeTransactions,
		"keeps late commits":             keepsLateCommits,
		"follows odd names":              followsOddNames,
		"keys arrive exact":              func(f *fixture) { keysArriveExact(f, system.Keys) },
		"notices new columns":            noticesNewColumns,
		"notices gaps":                   noticesGaps,
		"captures are independent":       capturesAreIndependent,
		"a stream yields its connection": streamYieldsItsConnection,
		"a check can be cancelled":       checkCanBeCancelled,
	} {
		t.Run(name, func(t *testing.T) { test(newFixture(t, system)) })
	}
}

// fixture is one test's source, and a DuckDB to read its batches with.
type fixture struct {
	*testing.T
	Database
	system System
	source connector.Source
	duck   *duck.DB
}

func newFixture(t *testing.T, system System) *fixture {
	f := &fixture{T: t, Database: system.New(t), system: system}
	f.open()
	var err error
	f.duck, err = duck.Open(t.Context(), "", duck.Options{})
	f.must(err)
	t.Cleanup(f.duck.Close)
	return f
}

// open gives the fixture a source by its Config.
func (f *fixture) open() {
	source, err := f.system.Kind.Open(f.Context(), f.Config)
	f.must(err)
	f.Cleanup(func() { f.must(source.Close()) })
	f.source = source
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		f.Errorf("%s (-want +got):\n%.2000s", what, difference)
	}
}

func (f *fixture) ref(name string) connector.Ref {
	return connector.Ref{Container: f.Container, Name: name}
}

func (f *fixture) describe(name string) connector.Table {
	f.Helper()
	tables, err := f.source.Describe(f.Context(), []connector.Ref{f.ref(name)})
	f.must(err)
	table := tables[0]
	f.must(table.Problem)
	if measurer, ok := f.source.(connector.Measurer); ok {
		table.Columns, err = measurer.Measure(f.Context(), table)
		f.must(err)
	}
	return table
}

// items makes a table of the rows 1 to n.
func (f *fixture) items(name string, n int) connector.Table {
	f.Helper()
	f.Exec("create table " + name + " (id integer primary key, label varchar(40), amount integer)")
	var values []string
	for id := 1; id <= n; id++ {
		values = append(values, fmt.Sprintf("(%d, 'the label of item %[1]d', %[1]d)", id))
	}
	if n > 0 {
		f.Exec("insert into " + name + " values " + strings.Join(values, ", "))
	}
	return f.describe(name)
}

// null is how a row shows NULL.
const null = "<null>"

// decode returns a batch's rows as DuckDB casts them to text.
func (f *fixture) decode(columns []change.Column, batch *change.Batch) (rows [][]string, err error) {
	conn, err := f.duck.Connect(f.Context())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.Script(f.Context(), "create temp table decoded (list varchar[])"); err != nil {
		return nil, err
	}
	appender, err := conn.Appender("insert into decoded select list_value(*columns(*)) from (select columns(*)::varchar from "+duck.Appended+")", columns)
	if err != nil {
		return nil, err
	}
	defer appender.Close()
	if err := appender.Append(f.Context(), batch); err != nil {
		return nil, err
	}
	if err := appender.Flush(f.Context()); err != nil {
		return nil, err
	}
	values, err := conn.Texts(f.Context(), "select coalesce(unnest(list), ?) from decoded", null)
	return slices.Collect(slices.Chunk(values, len(columns))), err
}

func (f *fixture) snapshot() connector.Snapshot {
	f.Helper()
	snapshot, err := f.source.Snapshot(f.Context())
	f.must(err)
	return snapshot
}

// current returns a table's rows as they are now.
func (f *fixture) current(table connector.Table) []string {
	f.Helper()
	snapshot := f.snapshot()
	defer snapshot.Close()
	return lines(f.read(snapshot, table))
}

func (f *fixture) read(snapshot connector.Snapshot, table connector.Table) (rows [][]string) {
	f.Helper()
	split, err := snapshot.Split(f.Context(), table, 1)
	f.must(err)
	for _, partition := range split.Partitions {
		more, err := f.readPartition(snapshot, table, partition)
		f.must(err)
		rows = append(rows, more...)
	}
	return rows
}

func (f *fixture) readPartition(snapshot connector.Snapshot, table connector.Table, partition string) (rows [][]string, err error) {
	err = snapshot.Read(f.Context(), table, partition, func(batch *change.Batch) error {
		more, err := f.decode(table.Schema().Columns, batch)
		rows = append(rows, more...)
		return err
	})
	return rows, err
}

// lines returns rows in order, each as its values with bars between.
func lines(rows [][]string) []string {
	var joined []string
	for _, row := range rows {
		joined = append(joined, strings.Join(row, "|"))
	}
	slices.Sort(joined)
	return joined
}

// withField returns a copy of a connection's keys with one field set, if they have it.
func withField(keys any, name string, value any) any {
	changed := reflect.New(reflect.TypeOf(keys)).Elem()
	changed.Set(reflect.ValueOf(keys))
	if field := changed.FieldByName(name); field.IsValid() {
		field.Set(reflect.ValueOf(value))
	}
	return changed.Interface()
}
