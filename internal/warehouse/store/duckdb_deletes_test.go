package store_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/testkit/servertest"
	"weir/internal/warehouse/store"
)

func TestMoreTablesChangeThanTheMemoryHasBlocksFor(t *testing.T) {
	servertest.Slow(t)
	dir := t.TempDir()
	f := open(t, dir)
	schema := change.Schema{Columns: []change.Column{{Name: "id", Type: change.Integer}, {Name: "doc", Type: change.JSON}}, Key: []string{"id"}}
	names := make([]ident.Name, 160)
	for i := range names {
		names[i] = ident.Name{Space: "Sales", Name: fmt.Sprint("t", i)}
	}
	write := func(tx *store.Tx, name ident.Name, rows string) {
		_, err := tx.Merge(t.Context(), tx.Records.Get(name), store.Write{Rows: rows, Scope: store.All(), Unique: true})
		require.NoError(t, err)
	}
	require.NoError(t, f.Update(t.Context(), names, func(tx *store.Tx) error {
		for _, name := range names {
			_, err := tx.Create(t.Context(), name, flow, schema)
			require.NoError(t, err)
			write(tx, name, "values (1, '1'), (2, '2'), (3, '3')")
		}
		return nil
	}))
	require.NoError(t, f.Checkpoint(t.Context()))
	require.NoError(t, f.SetOptions(t.Context(), store.Options{MemoryLimit: "36MB"}))

	// While another writes there is no checkpoint, so the crash leaves all in the log.
	other, err := f.Begin(t.Context())
	require.NoError(t, err)
	require.NoError(t, other.Script(t.Context(), "create table Sales.other (n int)"))
	require.NoError(t, f.Update(t.Context(), names, func(tx *store.Tx) error {
		for _, name := range names {
			write(tx, name, "values (1, '1'), (2, '[]'), (4, '4')")
		}
		return nil
	}))
	crashed := imageOf(t, dir)
	other.Close()
	for _, name := range names {
		require.NoError(t, f.Update(t.Context(), []ident.Name{name}, func(tx *store.Tx) error { write(tx, name, "values (4, '4')"); return nil }))
	}
	f.expect("from Sales.t159", "4:4")

	f = open(t, crashed.folder(t))
	f.expect("select id, doc, typeof(doc), Change_Type from Sales.t159_Delta", "1:1:JSON:I 2:[]:JSON:U 3:3:JSON:D 4:4:JSON:I")
}
