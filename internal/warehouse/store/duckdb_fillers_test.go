package store_test

import (
	"testing"

	"weir/internal/data/change"
	"weir/internal/warehouse/store"
)

func TestNoReaderSeesTheFillersOfLargeRows(t *testing.T) {
	f := open(t, "")
	f.create(report, keyed)
	f.create(orders, keyed)
	f.write("values (1, 'a'), (null, 'n')", store.All(), 2, 0, 0)
	f.update(func(tx *store.Tx) error { return tx.Configure(t.Context(), orders, store.Settings{History: true}) })
	f.update(func(tx *store.Tx) error {
		_, err := tx.Merge(t.Context(), tx.Records.Get(orders), store.Write{Rows: "select 2, repeat('b', 50000)", Scope: store.Upsert(), Large: true})
		return err
	})
	mark := f.read()
	f.write("values (2, repeat('b', 50000)), (3, repeat('c', 90000)), (null, 'n')", store.All(), 1, 0, 1)
	f.write("values (2, repeat('b', 49999) || 'B'), (null, 'n')", store.All(), 0, 1, 1)
	const sizes = "select id, length(rowid) "
	f.expect(sizes+"from ("+f.table().Removed(mark.Version)+")", "1:1 2:50000")

	f.update(func(tx *store.Tx) error {
		wider := change.Schema{Columns: append(keyed.Columns[:2:2], change.Column{Name: "n", Type: change.Integer}), Key: keyed.Key}
		table, err := tx.Reshape(t.Context(), tx.Records.Get(orders), wider, store.Reshaping{})
		if err != nil {
			return err
		}
		bulk, err := store.MeasureLargeRows(t.Context(), tx, table)
		if one := int64(50000 / change.FillerBytes * change.FillerBytes); bulk.Total != one || table.Rows != 2 {
			t.Errorf("%d rows have the bulk %+v, want %d bytes", table.Rows, bulk, one)
		}
		return err
	})
	f.expect(sizes+"from sales.orders", "-:1 2:50000")
	f.expect(sizes+", Change_Type from sales.orders_Delta", "-:1:I 1:1:D 2:50000:U 3:90000:D")
	f.expect(sizes+"from sales.orders_History", "-:1 1:1 2:50000 2:50000 3:90000")
}
