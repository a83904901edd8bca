package sqlite

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/ident"
)

// feed is one subscription of a stream.
type feed struct {
	*decoder
	watch  watch
	number int
	after  change.Position
	failed bool
}

// query returns a row for each key logged after a position: the table's
// columns, then an entry's number and whether the row exists. Of a row that
// is gone, only the key is filled.
func (f *feed) query() string {
	x, _ := f.watch.indexWithin(f.table.Key)
	list, order := f.values(), ""
	var logged, match []string
	for i, name := range f.table.Key {
		logged, list[f.key[i]] = append(logged, keyColumn(i)), "l."+keyColumn(i)
		match = append(match, fmt.Sprintf("t.%s is l.%s collate binary", ident.Quote(name), keyColumn(i)))
		if manySpellings(f.table.Columns[f.key[i]]) {
			order = fmt.Sprintf("order by %d, l.seq", len(list)+2)
		}
	}
	for _, t := range x.terms {
		if !strings.EqualFold(t.collation, binary) {
			match = append(match, fmt.Sprintf("t.%s is l.%s collate %s",
				ident.Quote(t.column), keyColumn(ident.Index(f.table.Key, t.column)), ident.Quote(t.collation)))
		}
	}
	return fmt.Sprintf(`select %[1]s, l.seq, t.%[2]s is not null
		from (select %[3]s, max(seq) as seq from %[4]s where tbl = ? and seq > ? group by %[3]s) l left join %[5]s t on %[6]s %[7]s`,
		strings.Join(list, ", "), ident.Quote(f.watch.neverNull()), strings.Join(logged, ", "),
		f.watch.log.table(), ident.Quote(f.watch.name), strings.Join(match, " and "), order)
}

// manySpellings reports whether values that differ in SQLite can arrive as one,
// as 10:00 and 10:00:00 do. Then the delete of one must not follow the other's update.
func manySpellings(c connector.Column) bool {
	declared, known := declaredType(strings.ToUpper(c.SourceType))
	return c.Type != change.BigInt && (!known || declared != change.Varchar)
}

// neverNull names a column that tells a row from a join's missing one.
func (d *definition) neverNull() string {
	if d.rowid != "" {
		return d.rowid
	}
	return d.unique[0].terms[0].column
}

// send returns a problem if only this table can't go on.
func (f *feed) send(ctx context.Context, c *conn, sink connector.Sink) (problem, err error) {
	columns := f.table.Schema().Columns
	changes, width := change.NewChanges(columns), len(columns)
	flush := func() error {
		full := changes
		changes = change.NewChanges(columns)
		return sink.Changes(f.number, full)
	}
	var previous int64
	err = c.each(ctx, func(r row) error {
		op := change.Delete
		if r.int(width+1) != 0 {
			op = change.Update
		}
		if r.int(width) == previous {
			problem = f.sharedKey(r)
			return problem
		}
		previous = r.int(width)
		if err := f.append(&changes.Batch, r); err != nil {
			if op == change.Update { // a key that does not fit never reached the target
				problem = err
			}
			return problem
		}
		if changes.End(op); changes.Full() {
			return flush()
		}
		return nil
	}, f.query(), f.watch.name, seq(f.after))
	if err != nil || changes.Len() == 0 {
		return problem, err
	}
	return nil, flush()
}
