package store_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
	"weir/internal/warehouse/store"
)

// inFileSpace returns a store whose table orders has two rows, and that table's folder.
func inFileSpace(t *testing.T) (f fixture, tableFolder string) {
	t.Helper()
	folder := t.TempDir()
	f = openFileSpace(t, folder)
	f.create(orders, keyed)
	f.write("values (1, 'a'), (2, 'b')", store.All(), 2, 0, 0)
	return f, filepath.Join(folder, "Sales", "Orders")
}

// deleteFirstRowInIceberg commits without the store, as another program does, or a run that crashes just afterwards.
func (f fixture) deleteFirstRowInIceberg() {
	f.Helper()
	l, err := f.Lake(f.Context(), orders.Space)
	require.NoError(f, err)
	table, err := l.Load(f.Context(), orders)
	require.NoError(f, err)
	require.NoError(f, table.Delete(f.Context(), []int64{0}))
	table.Version++
	require.NoError(f, table.Commit(f.Context()))
}

func TestIcebergIsRightWhereTheRecordIsStale(t *testing.T) {
	f, _ := inFileSpace(t)
	recorded := f.table().Version
	f.deleteFirstRowInIceberg()

	f.holds("2:b")
	assert.NotEqual(t, recorded, f.table().Version)
	assert.Equal(t, "1:a", f.rowsOf(func(t *store.Table) string { return t.Removed(recorded) }))
	f.update(func(tx *store.Tx) error {
		_, err := tx.FileSpaces.Refresh(t.Context(), orders, flow)
		return err
	})
	f.update(func(tx *store.Tx) error {
		assert.EqualValues(t, 1, tx.Records.Get(orders).Rows)
		return nil
	})
}

func TestAWriteThatAnotherCommitOvertakesIsDoneAgain(t *testing.T) {
	f, _ := inFileSpace(t)
	attempts := 0
	require.NoError(t, store.RetryOnConflict(func() error {
		return f.try(func(tx *store.Tx) error {
			_, err := tx.Merge(t.Context(), tx.Records.Get(orders), store.Write{Rows: "values (1, 'a'), (2, 'B')", Scope: store.All()})
			attempts++
			if attempts == 1 {
				f.deleteFirstRowInIceberg()
			}
			return err
		})
	}))
	assert.Equal(t, 2, attempts)
	f.holds("1:a 2:B")
}

func TestATableWhoseFilesAreGoneCanBeWrittenButNotRead(t *testing.T) {
	f, folder := inFileSpace(t)
	require.NoError(t, os.RemoveAll(folder))
	require.ErrorContains(t, f.try(func(tx *store.Tx) error {
		_, err := tx.Table(t.Context(), orders)
		return err
	}), "Sales.Orders is gone from")

	f.write("values (1, 'a')", store.All(), 1, 0, 0)
	f.holds("1:a")
}

func TestAnotherStoresTableIsLeftAlone(t *testing.T) {
	f, folder := inFileSpace(t)
	other := openFileSpace(t, filepath.Dir(filepath.Dir(folder)))
	require.ErrorContains(t, other.try(func(tx *store.Tx) error {
		_, err := tx.Create(t.Context(), orders, flow, keyed)
		return err
	}), "another program or environment has made")
	f.holds("1:a 2:b")

	f.drop(orders)
	assert.NoDirExists(t, folder)
}

func TestOptimizeKeepsTheVersionThatAReaderNeeds(t *testing.T) {
	f, _ := inFileSpace(t)
	f.create(report, keyed)
	read := f.read()
	f.write("values (1, 'A')", store.Upsert(), 0, 1, 0)
	unread := f.table().Watermark()
	f.write("values (3, 'c')", store.Upsert(), 1, 0, 0)
	f.update(func(tx *store.Tx) error {
		table, err := tx.Table(t.Context(), orders)
		require.NoError(t, err)
		_, err = tx.FileSpaces.Optimize(t.Context(), table, 0)
		return err
	})

	f.holds("1:A 2:b 3:c")
	assert.True(t, f.table().Knows(read))
	assert.False(t, f.table().Knows(unread))
}

func TestWhatAFileSpaceCannotDoIsAnError(t *testing.T) {
	f, _ := inFileSpace(t)
	require.ErrorContains(t, f.try(func(tx *store.Tx) error { return tx.Rename(t.Context(), tx.Records.Get(orders), report) }), "can't be renamed")
	require.ErrorContains(t, f.try(func(tx *store.Tx) error { return tx.Script(t.Context(), "from sales.orders") }), "has only its columns")

	f.create(orders, change.Schema{Columns: []change.Column{{Name: "blobs", Type: "BLOB[]"}}})
	_, err := f.merge(store.Write{Rows: `select ['\xff'::blob]`})
	assert.ErrorContains(t, err, "keeps column blobs as JSON, which can't hold one of its values")
}
