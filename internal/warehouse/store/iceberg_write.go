package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
)

func (s *icebergStorage) fill(ctx context.Context, t *Table, w Write) (int64, error) {
	return s.appendRows(ctx, t, w.Rows, w.Args...)
}

func (s *icebergStorage) apply(ctx context.Context, t *Table, d difference) error {
	var ids []int64
	err := s.tx.Each(ctx, "select "+diff.Row+" from ("+d.removed+")", func(row *duck.Rows) error {
		ids = append(ids, row.Int(0))
		return nil
	})
	if err == nil && len(ids) > 0 {
		err = s.table.Delete(ctx, ids)
	}
	t = s.newVersion(t)
	if err == nil && d.Inserted+d.Updated > 0 {
		_, err = s.appendRows(ctx, t, "select * exclude (_weir_inserted) from ("+d.added+")")
	}
	return err
}

// copiesOldRows is false, because they stay in the files of earlier snapshots.
func (*icebergStorage) copiesOldRows(*Table) bool { return false }

// reshape writes the rows again only if a column's values change.
func (s *icebergStorage) reshape(ctx context.Context, old *Table, schema change.Schema, how Reshaping) (*Table, error) {
	layout := s.table.Contents.With(schema)
	retyped := slices.ContainsFunc(schema.Columns, func(c change.Column) bool {
		at := old.Index(c.Name)
		return at >= 0 && old.Columns[at].Type != c.Type
	})
	if !retyped && len(how.Convert)+len(how.Unpad)+len(how.Renamed) == 0 && s.table.Contents.Keeps(layout) {
		s.tx.Records.Edit(old).Schema = schema
		s.table.Reshape(layout)
		return s.newVersion(old), nil
	}
	rows := "select " + how.values(old.Schema, schema, !how.Lossy && !how.Replacing) + " from " + s.currentRows(old)
	s.tx.Records.Edit(old).Schema = schema
	s.table.Replace(layout, nil)
	t := s.newVersion(old)
	_, err := s.appendRows(ctx, t, rows)
	return t, fault.At(t.Name.String(), err)
}

// newVersion follows each write to the Iceberg table, and returns the table with its edited record.
func (s *icebergStorage) newVersion(t *Table) *Table {
	r := s.tx.Records.Edit(t)
	s.table.Version = s.tx.store.nextVersion()
	r.copyFrom(s.table)
	return s.tx.table(r, s)
}

// appendRows writes a query's rows to new files, and returns how many there were.
func (s *icebergStorage) appendRows(ctx context.Context, t *Table, rows string, args ...any) (int64, error) {
	// The cast to the table's own types comes first, so that a value is what a local table would hold.
	typed := nestedAsJSON(duck.Cast(rows, t.Columns), t.Columns)
	n, err := s.table.Append(ctx, func(emit connector.Emit) error {
		return s.tx.Batches(ctx, typed, s.table.Contents.Columns, emit, args...)
	})
	if n > 0 {
		s.newVersion(t)
	}
	return n, err
}

// nestedAsJSON returns a query that fails on a nested value which would not come back from its JSON, such as a list of blobs.
func nestedAsJSON(rows string, columns []change.Column) string {
	values := make([]string, len(columns))
	for i, c := range columns {
		values[i] = fmt.Sprint("#", i+1)
		if c.Type != change.JSON && change.Carrier(c.Type) == change.JSON {
			values[i] = fmt.Sprintf("if(try(%[1]s::json::%[2]s) is not distinct from %[1]s, %[1]s::json, error(%[3]s))", values[i], c.Type,
				ident.Literal("a file space keeps column "+c.Name+" as JSON, which can't hold one of its values; cast it to varchar"))
		}
	}
	return "select " + strings.Join(values, ", ") + " from (" + rows + ")"
}
