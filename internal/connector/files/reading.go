package files

import (
	"context"
	"fmt"
	"os"
	"slices"

	"weir/internal/connector"
	"weir/internal/connector/files/grid"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/data/render"
	"weir/internal/fault"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
)

// reading is the second pass over some of an object's files, which converts their rows.
type reading struct {
	*object
	layout layout
	parts  []part
}

// part is a piece of a file.
type part struct {
	file *file
	piece
	// replaced has a bit for each row whose key a later file has too, or is nil.
	replaced []uint64
}

// newReading refuses files in which one of the table's columns can't be read.
func (o *object) newReading(table connector.Table, files []*file, l layout) (*reading, error) {
	r := &reading{object: o, layout: l}
	for _, f := range files {
		if err := r.check(table, f); err != nil {
			return nil, fault.At(f.Name, err)
		}
		for _, p := range f.pieces {
			if p.rows > 0 {
				r.parts = append(r.parts, part{file: f, piece: p})
			}
		}
	}
	return r, nil
}

func (r *reading) check(table connector.Table, f *file) error {
	fields := r.layout.fieldsOf(f)
	if len(fields) < len(f.fields) {
		return fault.New("one of its columns has the name that weir gave to another, to tell two apart that differ only in letter case").Fix("rename the column")
	}
	for _, name := range table.Key {
		if f.rows > 0 && fields[ident.Fold(name)] == nil {
			return fault.New("it has no column %s, which is in the key", name).Fix("correct the file, or leave it out")
		}
	}
	for _, column := range table.Columns {
		field := fields[ident.Fold(column.Name)]
		if field != nil && field.wide && field.nested {
			return fault.New("column %s has decimals of more than %d digits inside a list or struct, which weir can't read exactly", column.Name, change.MaxPrecision).
				Fix("write them as text or with fewer digits, or read the file in a flow that has the column under exclude:")
		}
		if field != nil && field.nestedDurations && r.input.Stated(column.Name) == "" {
			return unitless(column.Name)
		}
		if field == nil || column.Type == change.Varchar || column.Type == change.JSON {
			continue
		}
		if v := r.layout.inferType(f, field); v.Ambiguity != nil {
			return r.ambiguityError(column.Name, v)
		} else if v.Mismatch {
			return r.valueError(column.Column, v.Value)
		}
	}
	return nil
}

// scan reads a part into a batch, and calls emit each time that is full, and at the end.
func (r *reading) scan(ctx context.Context, p part, columns []change.Column, batch *change.Batch, emit func() error) error {
	var rows int64
	counted := func() error {
		defer batch.Reset()
		rows += int64(batch.Len())
		if batch.Len() == 0 || rows > p.rows {
			return nil
		} else if err := emit(); err != nil {
			return emitError{err}
		}
		return nil
	}
	return r.with(ctx, p.file, func(local *os.File) (err error) {
		if p.file.format == parquetFormat {
			err = r.readParquet(ctx, p, local, columns, batch, counted)
		} else {
			err = r.readText(ctx, p, local, columns, batch, counted)
		}
		if err == nil && rows != p.rows {
			return fault.New("it has %s now, but had %d when it was scanned", render.Count(rows, "row"), p.rows)
		}
		return err
	})
}

// read emits the rows of some parts, except for those that are replaced.
func (r *reading) read(ctx context.Context, parts []part, columns []change.Column, emit connector.Emit) error {
	batch, localCopy := change.NewBatch(columns), change.NewBatch(columns)
	for _, p := range parts {
		row := 0
		err := r.scan(ctx, p, columns, batch, func() error {
			if p.replaced == nil {
				return emit(batch)
			}
			localCopy.Reset()
			for i := range batch.Len() {
				if p.replaced[row/64]&(1<<(row%64)) == 0 {
					localCopy.AppendRow(batch, i)
				}
				row++
			}
			if localCopy.Len() == 0 {
				return nil
			}
			return emit(localCopy)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// markReplaced finds the rows whose key a later file has too, and refuses a key that one file has twice.
// DuckDB sorts the keys, since they need not fit in memory.
func (r *reading) markReplaced(ctx context.Context, key []change.Column) error {
	conn, err := r.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := r.stageKeys(ctx, conn, key); err != nil {
		return err
	}
	names := change.Schema{Columns: key}.Names()
	rows, err := conn.Query(ctx, fmt.Sprintf(`select _weir_part, _weir_row, _weir_line, lead(_weir_part) over w as _weir_later, lead(_weir_line) over w, %s
		from keys window w as (partition by %s order by _weir_part, _weir_row) qualify _weir_later is not null`, diff.Label(names), ident.QuoteList(names)))
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		p, row := &r.parts[rows.Int(0)], rows.Int(1)
		if p.file == r.parts[rows.Int(3)].file {
			return r.duplicateKeyError(p.file, names, rows.Text(5), rows.Int(2), rows.Int(4))
		}
		if p.replaced == nil {
			p.replaced = make([]uint64, p.rows/64+1)
		}
		p.replaced[row/64] |= 1 << (row % 64)
	}
	return rows.Err()
}

func (r *reading) duplicateKeyError(f *file, key []string, label string, first, second int64) error {
	if slices.ContainsFunc(key, r.secret) {
		label = "of the row"
	}
	return fault.At(f.Name, fault.At(grid.Place(int(second), key[0]), fault.New("the key %s is also on line %d", label, first).Fix("make the rows unique, or set a key: that tells them apart")))
}

func (r *reading) stageKeys(ctx context.Context, conn *duck.Conn, key []change.Column) error {
	lined := append(slices.Clone(key), change.Column{Name: "_weir_line", Type: change.BigInt})
	added := []change.Column{{Name: "_weir_part", Type: change.BigInt}, {Name: "_weir_row", Type: change.BigInt}}
	columns := slices.Concat(lined, added)
	if _, err := conn.Exec(ctx, "create temp table keys ("+duck.Definitions(columns)+")"); err != nil {
		return err
	}
	batch, indexes := change.NewBatch(lined), change.NewBatch(added)
	return conn.Feed(ctx, "insert into keys from "+duck.Appended, columns, func(emit func(*change.Batch) error) error {
		for i, p := range r.parts {
			var row int64
			err := r.scan(ctx, p, key, batch, func() error {
				for indexes.Reset(); indexes.Len() < batch.Len(); row++ {
					indexes.Vectors[0].AppendInt64(int64(i))
					indexes.Vectors[1].AppendInt64(row)
				}
				return emit(&change.Batch{Vectors: slices.Concat(batch.Vectors, indexes.Vectors)})
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}
