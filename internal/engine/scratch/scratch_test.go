package scratch

import (
	"errors"
	"testing"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/testkit/workspacetest"
	"weir/internal/warehouse/store"
)

func TestDeclaredTablesOutlastAFailedCheck(t *testing.T) {
	ws := workspacetest.Open(t, "space: A\nviews: {V: {sql: select id from T}}\n")
	p, err := ws.Current()
	workspacetest.Must(t, err)
	c, err := Open(t.Context(), ws, p, true)
	workspacetest.Must(t, err)
	defer c.Close()
	table := ident.Name{Space: "A", Name: "T"}
	workspacetest.Must(t, c.Declare(t.Context(), table, table, change.Schema{Columns: []change.Column{{Name: "id", Type: "INTEGER"}}}))
	workspacetest.Refused(t, c.InTx(t.Context(), func(*store.Tx) error { return errors.New("a mistake") }), "a mistake")
	workspacetest.Must(t, c.InTx(t.Context(), func(tx *store.Tx) error {
		if tx.Records.Get(table) == nil || !c.Known[table.Key()] {
			t.Error("the table is gone")
		}
		return nil
	}))
}
