package store

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
)

// duckStorage keeps rows in the store's own file, where they commit with their record.
type duckStorage struct{ tx *Tx }

// duckTable writes the SQL for a table's two physical ones: the live rows, each with the version
// that wrote it, and the retired images, with the version that replaced or deleted them as well.
type duckTable struct{ *Record }

func (t duckTable) live() string {
	if t.present != nil {
		return t.pastLive("null")
	}
	return fmt.Sprintf("%s.live_%d", Internal, t.Epoch)
}

func (t duckTable) retired() string {
	if t.present != nil {
		return t.pastRetired()
	}
	return fmt.Sprintf("%s.retired_%d", Internal, t.Epoch)
}

// current returns a query for the user's columns of the live rows.
func (t duckTable) current() string { return t.selectColumns("", t.withoutFillers(t.live())) }

func (t duckTable) definitions() string {
	columns := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		columns[i] = fmt.Sprintf("c%d %s", i, column.Type)
	}
	return strings.Join(columns, ", ")
}

func (t duckTable) createLive() string {
	return fmt.Sprintf("create table %s (%s, _weir_version bigint, _weir_inserted boolean);", t.live(), t.definitions())
}

func (t duckTable) createRetired() string {
	return fmt.Sprintf("create table %s (%s, _weir_version bigint, _weir_retired bigint, _weir_deleted boolean);", t.retired(), t.definitions())
}

func (t duckTable) dropBoth() string {
	return fmt.Sprintf("drop table %s; drop table if exists %s;", t.live(), t.retired())
}

// open has nothing to do: the transaction's snapshot has the rows that the record describes.
func (s duckStorage) open(_ context.Context, r *Record) (*Table, error) { return s.tx.table(r, s), nil }

func (duckStorage) checkExists(*Table) error { return nil }

func (s duckStorage) create(ctx context.Context, r *Record) (*Table, error) {
	t := s.newEpoch(r)
	script := t.createLive()
	if !r.Draft {
		script += t.createRetired() + createViews(s.tx, r)
	}
	return s.tx.table(r, s), s.tx.Script(ctx, script)
}

// newEpoch saves a record with an epoch, and so with physical tables, of its own.
func (s duckStorage) newEpoch(r *Record) duckTable {
	r.Epoch = s.tx.store.nextVersion()
	r.Version, r.Purged = r.Epoch, r.Epoch
	s.tx.Records.put(r)
	return duckTable{r}
}

// publish copies no row.
func (s duckStorage) publish(ctx context.Context, draft *Table) (*Table, error) {
	r := *draft.Record
	r.Draft = false
	s.tx.Records.remove(draft.Record)
	s.tx.Records.put(&r)

	t := duckTable{&r}
	err := s.tx.Each(ctx, "select count(*), coalesce(min(_weir_version) < 0, false) from "+t.live(), func(row *duck.Rows) error {
		r.Rows, r.HasFillers = row.Int(0), row.Bool(1)
		return nil
	})
	if err == nil && r.HasFillers {
		r.Rows, err = s.tx.Int(ctx, "select count(*) from "+t.withoutFillers(t.live()))
	}
	if err != nil {
		return nil, err
	}
	return s.tx.table(&r, s), s.tx.Script(ctx, t.createRetired()+createViews(s.tx, &r))
}

// checkRename allows it, since the physical tables are named by their epoch.
func (duckStorage) checkRename(*Record) error { return nil }

func (s duckStorage) drop(ctx context.Context, r *Record) error {
	return s.tx.Script(ctx, dropViews(s.tx, r)+duckTable{r}.dropBoth())
}

// scan adds _weir_version with diff.Row, since a retired image keeps it.
func (duckStorage) scan(table *Table, rowIDs bool) string {
	t := duckTable{table.Record}
	if !rowIDs {
		return t.current()
	}
	query := t.selectColumns(", _weir_version, rowid as "+diff.Row, t.live())
	if t.mayHaveFillers() {
		query += " where " + notFiller
	}
	return query
}

func (duckStorage) view(_ context.Context, t *Table) (ident.Name, error) { return t.Name, nil }

func (duckStorage) knows(t *Table, version int64) bool {
	return t.Purged <= version && version <= t.Version
}

func (duckStorage) changes(table *Table, since int64, which rowChange) string {
	t := duckTable{table.Record}
	switch which {
	case added:
		return fmt.Sprintf("%s where _weir_version > %d", t.current(), since)
	case kept:
		return fmt.Sprintf("%s where _weir_version <= %d", t.current(), since)
	default:
		return fmt.Sprintf("%s where _weir_version <= %d and _weir_retired > %[2]d", t.selectColumns("", t.withoutFillers(t.retired())), since)
	}
}

func (s duckStorage) preload(ctx context.Context, r *Record) error {
	return readEveryValue(ctx, s.tx.Conn, duckTable{r}.live())
}

func readEveryValue(ctx context.Context, conn *duck.Conn, table string) error {
	return conn.Script(ctx, "select max(hash(columns(*))) from "+table)
}
