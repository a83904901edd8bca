package store

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/sql/diff"
	"weir/internal/warehouse/lake"
)

// catalogViews returns one that only shows the columns, and fails if it is read: a scan of files belongs to one transaction.
func (*icebergStorage) catalogViews(r *Record) []catalogView {
	columns := make([]string, len(r.Columns))
	for i, c := range r.Columns {
		columns[i] = fmt.Sprintf("null::%s as c%d", c.Type, i)
	}
	// The message has a column in it, or DuckDB would raise it while it plans.
	refusal := ident.Literal(r.Name.String()+" is in a file space, and this view has only its columns; code ") + " || range"
	return []catalogView{{"", r.selectColumns("", fmt.Sprintf("(select %s from range(1) where error(%s))", strings.Join(columns, ", "), refusal))}}
}

// view makes a temporary one.
func (s *icebergStorage) view(ctx context.Context, t *Table) (ident.Name, error) {
	name := ident.Name{Space: "temp", Name: Internal + "_lake " + t.Name.String()}
	_, err := s.tx.Exec(ctx, "create or replace temp view "+ident.Quote(name.Name)+" as "+t.Current())
	return name, err
}

func (*icebergStorage) pastView(context.Context, *Table, string) (ident.Name, error) {
	return ident.Name{}, nil
}

func (s *icebergStorage) scan(t *Table, rowIDs bool) string {
	if rowIDs {
		return t.selectColumns(", rowid as "+diff.Row, s.currentRows(t))
	}
	return t.selectColumns("", s.currentRows(t))
}

// currentRows returns a relation as scanFiles does.
func (s *icebergStorage) currentRows(t *Table) string {
	if t.present == nil {
		contents := s.table.Contents
		return s.offer(t, contents.Rows, contents.Read)
	}
	load := cacheContents(s.table.At(t.Version))
	return s.offer(t, t.Rows, func(ctx context.Context, scan lake.Scan, emit connector.Emit) error {
		contents, err := load(ctx)
		if err != nil {
			return err
		}
		return contents.Read(ctx, scan, emit)
	})
}

func (s *icebergStorage) knows(_ *Table, version int64) bool { return s.table.Knows(version) }

// changes compares two snapshots by file and position.
func (s *icebergStorage) changes(t *Table, since int64, which rowChange) string {
	from, other := cacheContents(s.table.At(t.Version)), cacheContents(s.table.At(since))
	if which == removed {
		from, other = other, from
	}
	var estimate int64
	if which == kept {
		estimate = s.table.Contents.Rows
	}
	return t.selectColumns("", s.offer(t, estimate, func(ctx context.Context, scan lake.Scan, emit connector.Emit) error {
		contents, err := from(ctx)
		if err != nil {
			return err
		}
		if scan.Other, err = other(ctx); err != nil {
			return err
		}
		scan.InBoth = which == kept
		return contents.Read(ctx, scan, emit)
	}))
}

// offer is scanFiles for a table, whose name it adds to errors.
func (s *icebergStorage) offer(t *Table, estimate int64, read readFiles) string {
	return scanFiles(s.ctx, s.tx, s.table.Contents.Layout, t.Columns, estimate, func(ctx context.Context, scan lake.Scan, emit connector.Emit) error {
		return fault.At(t.Name.String(), read(ctx, scan, emit))
	})
}

// cacheContents remembers the first success.
func cacheContents(load func(context.Context) (*lake.Contents, error)) func(context.Context) (*lake.Contents, error) {
	var mu sync.Mutex
	var loaded *lake.Contents
	return func(ctx context.Context) (*lake.Contents, error) {
		mu.Lock()
		defer mu.Unlock()
		if loaded == nil {
			contents, err := load(ctx)
			if err != nil {
				return nil, err
			}
			loaded = contents
		}
		return loaded, nil
	}
}

// readFiles is lake.Contents.Read.
type readFiles func(context.Context, lake.Scan, connector.Emit) error

// scanFiles returns a relation with rowid, and with a layout's columns as c0, c1 and so on, in the types of columns. It can be read until ctx ends.
func scanFiles(ctx context.Context, tx *Tx, layout lake.Layout, columns []change.Column, estimate int64, read readFiles) string {
	// DuckDB reads the first column if it needs none, and this one costs nothing.
	stored := append([]change.Column{{Name: diff.Row, Type: change.BigInt}}, layout.Stored()...)
	query := tx.Remote().Offer(ctx, stored, estimate, func(ctx context.Context, indexes []int, where connector.Condition, emit connector.Emit) error {
		scan := lake.Scan{Where: where}
		for _, index := range indexes {
			scan.Columns = append(scan.Columns, index+lake.RowID)
		}
		return read(ctx, scan, emit)
	})
	list := []string{"#1 as rowid"}
	for i, c := range columns {
		// The text of a list or a map is JSON, which DuckDB would read as a literal of its own.
		list = append(list, fmt.Sprintf("#%d::%s::%s as c%d", i+2, layout.Columns[i].Type, c.Type, i))
	}
	return "(select " + strings.Join(list, ", ") + " from (" + query + "))"
}
