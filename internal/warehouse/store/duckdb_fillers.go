package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/data/change"
	"weir/internal/sql/duck"
)

// DuckDB holds 2,048 rows in memory whenever it reads or checkpoints one, however large they are. So a
// large row is followed by fillers, a row of NULLs for each change.FillerBytes of it, which no reader sees.
// A filler's _weir_version is minus its distance from its row.
const notFiller = "_weir_version > 0"

// mayHaveFillers is true of every draft, since those who add to one don't write its record.
func (t duckTable) mayHaveFillers() bool { return t.HasFillers || t.Draft }

// withoutFillers returns the real rows of a physical table.
func (t duckTable) withoutFillers(physical string) string {
	if t.mayHaveFillers() {
		return "(from " + physical + " where " + notFiller + ")"
	}
	return physical
}

// withFillers adds fillers to a query for the columns, _weir_version, and more, which the fillers repeat.
func withFillers(query string, columns []change.Column, more ...string) string {
	names, values, sizes := make([]string, len(columns)), make([]string, len(columns)), []string{"0"}
	for i, column := range columns {
		names[i], values[i] = fmt.Sprint("c", i), fmt.Sprintf("if(k = 0, c%d, null)", i)
		if size := sizeFunctions[column.Type]; size != "" {
			sizes = append(sizes, fmt.Sprintf("%s(c%d)", size, i))
		}
	}
	return fmt.Sprintf("select %s from (select *, unnest(range(1 + list_sum([%s])::bigint // %d)) as k from (%s\n) r(%s))",
		strings.Join(slices.Concat(values, []string{"if(k = 0, v, -k)"}, more), ", "), strings.Join(sizes, ", "), change.FillerBytes,
		query, strings.Join(slices.Concat(names, []string{"v"}, more), ", "))
}

var sizeFunctions = map[change.Type]string{change.Varchar: "strlen", change.JSON: "strlen", change.Blob: "octet_length"}

// LargeRows is about how many bytes a table's large rows have: together, and the largest of them.
type LargeRows struct{ Total, Largest int64 }

// MeasureLargeRows measures a table or a draft by its fillers.
func MeasureLargeRows(ctx context.Context, tx *Tx, table Ref) (LargeRows, error) {
	t := duckTable{tx.Records.latest(table)}
	if !t.mayHaveFillers() {
		return LargeRows{}, nil
	}
	return t.measureFillers(ctx, tx.Conn)
}

func (t duckTable) measureFillers(ctx context.Context, conn *duck.Conn) (large LargeRows, err error) {
	err = conn.Each(ctx, "select count(*), -min(_weir_version) from "+t.live()+" where _weir_version < 0", func(row *duck.Rows) error {
		large = LargeRows{row.Int(0) * change.FillerBytes, row.Int(1) * change.FillerBytes}
		return nil
	})
	return large, err
}

// hideNewFillers changes a table's record and views if a write has given it its first fillers.
func (s duckStorage) hideNewFillers(ctx context.Context, t duckTable) error {
	if t.HasFillers {
		return nil
	}
	large, err := t.measureFillers(ctx, s.tx.Conn)
	if large.Total == 0 {
		return err
	}
	t.HasFillers = true
	return s.tx.Script(ctx, dropViews(s.tx, t.Record)+createViews(s.tx, t.Record))
}
