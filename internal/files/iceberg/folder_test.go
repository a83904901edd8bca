package iceberg_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/files/iceberg"
	"weir/internal/files/storage"
)

var (
	orders = iceberg.Name{Namespace: "sales", Table: "orders"}
	fields = []iceberg.Field{{ID: 1, Name: "id", Type: "long"}}
	wider  = iceberg.Schema{Type: "struct", ID: 1, Fields: []iceberg.Field{fields[0], {ID: 2, Name: "note", Type: "string"}}}
)

// inFolder returns a catalog with the empty table orders, and the folder of that table's metadata.
func inFolder(t *testing.T) (catalog iceberg.Folder, table *iceberg.Metadata, metadata string) {
	t.Helper()
	dir := t.TempDir()
	folder, err := storage.Open(t.Context(), storage.Config{URL: dir})
	require.NoError(t, err)
	catalog = iceberg.Folder{Folder: folder, Root: "file://" + dir}
	require.NoError(t, catalog.Check(t.Context()))
	table, err = catalog.Create(t.Context(), orders, catalog.Root+"/sales/orders", fields, map[string]string{"owner": "ana"})
	require.NoError(t, err)
	return catalog, table, filepath.Join(dir, "sales", "orders", "metadata")
}

// nextSnapshot returns the change that adds one, whose id is its sequence number.
func nextSnapshot(base *iceberg.Metadata) iceberg.Change {
	return iceberg.Change{Snapshot: &iceberg.Snapshot{ID: base.LastSequence + 1, Sequence: base.LastSequence + 1, Parent: base.SnapshotID}}
}

func TestACommitIsWhatTheNextLoadFinds(t *testing.T) {
	catalog, table, _ := inFolder(t)
	assert.Nil(t, table.Current())
	var err error
	for range 3 {
		table, err = catalog.Commit(t.Context(), orders, table, nextSnapshot(table))
		require.NoError(t, err)
	}
	_, err = catalog.Commit(t.Context(), orders, table, iceberg.Change{Schema: &wider, Properties: map[string]string{"more": "yes"}, Expire: []int64{1}})
	require.NoError(t, err)

	table, err = catalog.Load(t.Context(), orders)
	require.NoError(t, err)
	assert.Equal(t, wider, table.Schema())
	assert.Equal(t, 2, table.LastColumn)
	assert.Equal(t, map[string]string{"owner": "ana", "more": "yes"}, table.Properties)
	assert.EqualValues(t, 3, table.Refs[iceberg.Main].Snapshot)
	assert.Nil(t, table.Parent(table.Parent(table.Current())), "the first has expired")
	assert.Len(t, table.SnapshotLog, 2)
	assert.False(t, table.Partitioned())
}

func TestACommitOnAnOutdatedTableIsAConflict(t *testing.T) {
	for _, first := range []iceberg.Change{nextSnapshot(&iceberg.Metadata{}), {Schema: &wider}} {
		catalog, table, _ := inFolder(t)
		_, err := catalog.Commit(t.Context(), orders, table, first)
		require.NoError(t, err)
		_, err = catalog.Commit(t.Context(), orders, table, nextSnapshot(table))
		require.ErrorIs(t, err, iceberg.ErrConflict)
		_, err = catalog.Create(t.Context(), orders, "", fields, nil)
		assert.ErrorIs(t, err, iceberg.ErrConflict)
	}
}

func TestNoEarlierVersionComesBackAfterADrop(t *testing.T) {
	catalog, table, _ := inFolder(t)
	var err error
	for range 25 {
		table, err = catalog.Commit(t.Context(), orders, table, nextSnapshot(table))
		require.NoError(t, err)
	}
	require.NoError(t, catalog.Drop(t.Context(), orders))

	gone, err := catalog.Load(t.Context(), orders)
	require.NoError(t, err)
	assert.Nil(t, gone)
	_, err = catalog.Commit(t.Context(), orders, table, nextSnapshot(table))
	assert.ErrorIs(t, err, iceberg.ErrConflict)
}

func TestMetadataThatCannotBeUsedIsNamed(t *testing.T) {
	for says, text := range map[string]string{
		"not valid Iceberg metadata": `{"format-version": `,
		"has Iceberg's format 3":     `{"format-version": 3}`,
		"has no columns":             `{"format-version": 2}`,
		"lacks its current snapshot": `{"format-version": 2, "schemas": [{"fields": [{"id": 1}]}], "current-snapshot-id": 7}`,
	} {
		catalog, _, metadata := inFolder(t)
		require.NoError(t, os.WriteFile(filepath.Join(metadata, "v2.metadata.json"), []byte(text), 0o600))
		_, err := catalog.Load(t.Context(), orders)
		require.ErrorContains(t, err, says)
		assert.ErrorContains(t, err, "v2.metadata.json")
	}
}

func TestAnotherCatalogsTableIsNotTakenForMissing(t *testing.T) {
	catalog, _, metadata := inFolder(t)
	require.NoError(t, os.Rename(filepath.Join(metadata, "v1.metadata.json"), filepath.Join(metadata, "00001-abc.metadata.json")))
	_, err := catalog.Load(t.Context(), orders)
	assert.ErrorContains(t, err, "set catalog: on the connection")
}
