package lakebuffer

import (
	"fmt"
	"slices"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/sql/diff"
	"weir/internal/warehouse/lake"
	"weir/internal/warehouse/store"
)

// foreignColumns returns the table's columns that the flow does not write, and has not given up: another program has added them.
func (m *merge) foreignColumns(receipts []lake.Receipt) []change.Column {
	return slices.DeleteFunc(slices.Clone(m.table.Columns), func(c change.Column) bool {
		return slices.ContainsFunc(receipts, func(r lake.Receipt) bool { return r.Layout.Index(c.Name) >= 0 || ident.Index(r.Former, c.Name) >= 0 })
	})
}

// checkForeignColumns refuses a write that would lose their values.
func (m *merge) checkForeignColumns(schema change.Schema, replaces bool) error {
	layout := m.table.Iceberg().Contents.Layout
	for _, c := range m.foreign {
		var why string
		switch {
		case !layout.Keeps(layout.With(change.Schema{Columns: []change.Column{c}})):
			why = "weir can't write its type"
		case replaces && len(schema.Key) == 0:
			why = "without a key weir can't tell which row is to keep which value"
		default:
			continue
		}
		return fault.New("another program has added the column %s to %s, and %s", c.Name, m.table.Name, why).Fix("move the column to a table of its own, and merge again")
	}
	return nil
}

// withForeignColumns gives a write's rows the values that are stored under their keys.
func (m *merge) withForeignColumns(table *store.Table, write store.Write) store.Write {
	values, sameKey := "w.*", "false"
	for _, c := range m.foreign {
		values += ", s." + ident.Quote(c.Name)
	}
	stored := "(" + table.Current() + ")"
	if len(table.Key) > 0 {
		sameKey = diff.Match("w", "s", table.Key)
		// That program may also have given two rows one key.
		stored = fmt.Sprintf("(select distinct on (%s) * from %s)", ident.QuoteList(table.Key), stored)
	}
	write.Rows = fmt.Sprintf("select %s from (%s) w left join %s s on %s", values, write.Rows, stored, sameKey)
	write.Staged, write.Blind = false, false
	return write
}
