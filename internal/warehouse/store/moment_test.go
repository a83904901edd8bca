package store_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/warehouse/store"
)

func (f fixture) moment() *store.Moment {
	m := f.NewMoment()
	f.Cleanup(m.Close)
	require.NoError(f, m.Fix(f.Context(), []ident.Name{orders}))
	return m
}

// rowsAt runs a query of the table as a moment has it.
func (f fixture) rowsAt(m *store.Moment, query func(*store.Table) string) (rows string, err error) {
	err = f.View(store.WithMoment(f.Context(), m), func(tx *store.Tx) error {
		t, err := tx.Table(f.Context(), orders)
		if err == nil {
			rows = f.rowsIn(tx, query(t))
		}
		return err
	})
	return rows, err
}

func (f fixture) holdsAt(m *store.Moment, query func(*store.Table) string, want string) {
	f.Helper()
	rows, err := f.rowsAt(m, query)
	require.NoError(f, err)
	assert.Equal(f, want, rows)
}

func aMomentKeepsAVersion(f fixture) {
	f.write("values (1, 'a'), (2, 'b'), (3, 'c')", store.All(), 3, 0, 0)
	since := f.read().Version
	f.write("values (1, 'a'), (2, 'B'), (4, 'd')", store.All(), 1, 1, 1)
	m := f.moment()
	f.holdsAt(m, (*store.Table).Current, "1:a 2:B 4:d")
	f.write("values (2, 'later'), (4, 'd'), (5, 'e')", store.All(), 1, 1, 1)

	f.holdsAt(m, (*store.Table).Current, "1:a 2:B 4:d")
	f.holdsAt(m, func(t *store.Table) string { return t.Added(since) }, "2:B 4:d")
	f.holdsAt(m, func(t *store.Table) string { return t.Removed(since) }, "2:b 3:c")
	f.holdsAt(m, func(t *store.Table) string { return t.Kept(since) }, "1:a")
	m.Forget(orders)
	f.holdsAt(m, (*store.Table).Current, "2:later 4:d 5:e")
}

func filled(t *testing.T) fixture {
	f := open(t, "")
	f.create(orders, keyed)
	f.create(report, keyed)
	f.write("values (1, 'a'), (2, 'b')", store.All(), 2, 0, 0)
	return f
}

func TestAMomentWaitsForAWriteThatKeepsNoOldRows(t *testing.T) {
	f := filled(t)
	tx, err := f.Begin(t.Context(), orders)
	require.NoError(t, err)
	_, err = tx.Merge(t.Context(), tx.Records.Get(orders), store.Write{Rows: "values (1, 'A')", Scope: store.Upsert()})
	require.NoError(t, err)
	var committing sync.WaitGroup
	committing.Go(func() { assert.NoError(t, tx.Commit(t.Context())) })
	m := f.moment()
	committing.Wait()
	f.write("values (2, 'B')", store.Upsert(), 0, 1, 0)
	f.holdsAt(m, (*store.Table).Current, "1:A 2:b")
}

func TestAMomentHasItsOwnWritesAndPassesWithItsTablesColumns(t *testing.T) {
	f := filled(t)
	m := f.moment()
	require.NoError(t, f.Update(store.WithMoment(t.Context(), m), []ident.Name{orders}, func(tx *store.Tx) error {
		_, err := tx.Merge(t.Context(), tx.Records.Get(orders), store.Write{Rows: "values (1, 'own')", Scope: store.Upsert()})
		return err
	}))
	f.write("values (1, 'other')", store.Upsert(), 0, 1, 0)
	f.holdsAt(m, (*store.Table).Current, "1:own 2:b")
	require.NoError(t, f.reshape(change.Schema{Columns: keyed.Columns[:1], Key: keyed.Key}, store.Reshaping{Lossy: true}))
	_, err := f.rowsAt(m, (*store.Table).Current)
	assert.ErrorIs(t, err, store.ErrMomentPassed)
}

func TestAMomentHasPassedForATableThatWasNotThere(t *testing.T) {
	f := open(t, "")
	m := f.moment()
	f.create(orders, keyed)
	_, err := f.rowsAt(m, (*store.Table).Current)
	assert.ErrorIs(t, err, store.ErrMomentPassed)
}

func TestAMomentShowsTheDeltaOfItsTime(t *testing.T) {
	f := filled(t)
	f.read()
	f.write("values (2, 'B'), (3, 'c')", store.All(), 1, 1, 1)
	m := f.moment()
	f.write("values (1, 'back'), (2, 'later')", store.All(), 1, 1, 1)
	require.NoError(t, f.View(store.WithMoment(t.Context(), m), func(tx *store.Tx) error {
		table, err := tx.Table(t.Context(), orders)
		require.NoError(t, err)
		view, err := table.PastView(t.Context(), project.DeltaSuffix)
		assert.Equal(t, "1:a:D 2:B:U 3:c:I", f.rowsIn(tx, "select * exclude (Change_Date) from "+view.SQL()))
		return err
	}))
}

func TestAnOpenTablesVersionOutlastsWritersThatOverlap(t *testing.T) {
	dir, name := t.TempDir(), ident.Name{Space: "Sales", Name: "open"}
	f := open(t, dir)
	touch := func(tx *store.Tx) error { tx.Touch(name); return nil }
	f.update(touch)
	early, err := f.Begin(t.Context())
	require.NoError(t, err)
	f.update(touch)
	before := f.Peek().Version(name)
	early.Touch(name)
	require.NoError(t, early.Commit(t.Context()))
	after := f.Peek().Version(name)
	assert.Greater(t, after, before)
	f.Close()
	assert.Equal(t, after, open(t, dir).Peek().Version(name))
}
