package store_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/testkit/projecttest"
	"weir/internal/warehouse/store"
)

var (
	orders = ident.Name{Space: "Sales", Name: "Orders"}
	report = ident.Name{Space: "Sales", Name: "Report"}
	flow   = ident.Name{Space: "Sales", Name: "RF"}
	keyed  = change.Schema{Columns: []change.Column{{Name: "id", Type: change.Integer}, {Name: "rowid", Type: change.Varchar}}, Key: []string{"id"}}
)

// fixture is a store, whose helpers work on the table orders unless they take a name.
type fixture struct {
	*testing.T
	*store.Store
}

func open(t *testing.T, dir string) fixture {
	t.Helper()
	s, err := store.Open(t.Context(), dir, store.Options{})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return fixture{t, s}
}

// openFileSpace returns a store in memory whose space Sales keeps its files in a folder.
func openFileSpace(t *testing.T, folder string) fixture {
	t.Helper()
	p, err := project.Parse(fmt.Sprintf("connections: {F: {type: files, url: %q}}\nspaces: {Sales: {storage: files, connection: F}}", folder), projecttest.Types...)
	require.NoError(t, err)
	f := open(t, "")
	f.UseLakes(func() (*project.Project, error) { return p, nil })
	return f
}

func (f fixture) try(work func(*store.Tx) error) error {
	return f.Update(f.Context(), []ident.Name{orders, report}, work)
}

func (f fixture) update(work func(*store.Tx) error) {
	f.Helper()
	require.NoError(f, f.try(work))
}

func (f fixture) drop(name ident.Name) {
	f.Helper()
	f.update(func(tx *store.Tx) error {
		if t := tx.Records.Get(name); t != nil {
			return tx.Drop(f.Context(), t)
		}
		return nil
	})
}

// create makes an empty table, in place of any of that name.
func (f fixture) create(name ident.Name, schema change.Schema) {
	f.Helper()
	f.drop(name)
	f.update(func(tx *store.Tx) error {
		_, err := tx.Create(f.Context(), name, flow, schema)
		return err
	})
}

func (f fixture) merge(w store.Write) (counts change.Counts, err error) {
	err = f.try(func(tx *store.Tx) error {
		counts, err = tx.Merge(f.Context(), tx.Records.Get(orders), w)
		return err
	})
	return counts, err
}

// write merges rows, and checks the counts.
func (f fixture) write(rows string, scope store.Scope, inserted, updated, deleted int64) {
	f.Helper()
	counts, err := f.merge(store.Write{Rows: rows, Scope: scope})
	require.NoError(f, err, rows)
	require.Equal(f, change.Counts{Inserted: inserted, Updated: updated, Deleted: deleted}, counts, rows)
}

func (f fixture) reshape(schema change.Schema, how store.Reshaping) error {
	return f.try(func(tx *store.Tx) error {
		_, err := tx.Reshape(f.Context(), tx.Records.Get(orders), schema, how)
		return err
	})
}

func (f fixture) fits(column string, t change.Type) (fits bool) {
	f.Helper()
	f.update(func(tx *store.Tx) (err error) {
		fits, err = store.ValuesFit(f.Context(), tx, tx.Records.Get(orders), change.Column{Name: column, Type: t})
		return err
	})
	return fits
}

// rowsIn returns a query's rows in order, as in "1:a 2:-", where - is NULL.
func (f fixture) rowsIn(tx *store.Tx, query string) string {
	f.Helper()
	texts, err := tx.Texts(f.Context(), "select concat_ws(':', *columns(*)) from (select coalesce(columns(*)::varchar, '-') from ("+query+")) order by 1")
	require.NoError(f, err, query)
	return strings.Join(texts, " ")
}

func (f fixture) rows(query string) (rows string) {
	f.Helper()
	f.update(func(tx *store.Tx) error { rows = f.rowsIn(tx, query); return nil })
	return rows
}

// rowsOf runs a query of the table in the transaction that has opened it.
func (f fixture) rowsOf(query func(*store.Table) string) (rows string) {
	f.Helper()
	f.update(func(tx *store.Tx) error {
		t, err := tx.Table(f.Context(), orders)
		if err == nil {
			rows = f.rowsIn(tx, query(t))
		}
		return err
	})
	return rows
}

func (f fixture) expect(query, want string) {
	f.Helper()
	assert.Equal(f, want, f.rows(query), query)
}

// holds checks the table's rows, and its count of them.
func (f fixture) holds(want string) {
	f.Helper()
	assert.Equal(f, want, f.rowsOf((*store.Table).Current))
	assert.Equal(f, fmt.Sprint(f.table().Rows), f.rowsOf(func(t *store.Table) string { return "select count(*) from (" + t.Current() + ")" }))
}

func (f fixture) table() (t *store.Table) {
	f.Helper()
	f.update(func(tx *store.Tx) (err error) { t, err = tx.Table(f.Context(), orders); return err })
	return t
}

// read makes report a reader that has seen the table as it is.
func (f fixture) read() store.Watermark {
	f.Helper()
	mark := f.table().Watermark()
	f.update(func(tx *store.Tx) error {
		tx.Records.Edit(tx.Records.Get(report)).Reads = []store.Watermark{mark}
		return nil
	})
	return mark
}
