package store

import (
	"context"
	"slices"
	"time"

	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/warehouse/lake"
)

// icebergStorage keeps one table's rows in a file space. Where Iceberg and the record
// disagree, Iceberg is right: it commits first, and other programs may write it too.
type icebergStorage struct {
	tx *Tx
	// table is the pinned snapshot, with the transaction's writes. It is nil until open or create.
	table *lake.Table
	// ctx is that of the last call which has opened the table, and ends its scans.
	ctx context.Context
}

// Iceberg returns the Iceberg table that has the rows, or nil if the table is not in a file space.
func (t *Table) Iceberg() *lake.Table {
	if s, ok := t.storage.(*icebergStorage); ok {
		return s.table
	}
	return nil
}

// open refuses a table that the transaction may write, unless it is this store's own or empty.
func (s *icebergStorage) open(ctx context.Context, r *Record) (t *Table, err error) {
	s.ctx = ctx
	if s.table == nil {
		if r, err = s.pinSnapshot(ctx, r); err != nil {
			return nil, err
		}
	}
	writing := slices.ContainsFunc(s.tx.writes, r.Name.Is) || s.tx.Records.edited[r.key()] != nil
	foreign := s.table.Creator != s.tx.store.CreatorID(r.Name) && (s.table.Creator != "" || r.Rows > 0)
	if writing && foreign {
		return nil, fault.New("%s holds a table that another program or environment has made", s.table.Address()).
			Fix("choose another name than %s, give each environment a folder of its own, or remove that table", r.Name.Name)
	}
	return s.tx.table(r, s), nil
}

// pinSnapshot loads the table as it is now, and returns its corrected record.
func (s *icebergStorage) pinSnapshot(ctx context.Context, r *Record) (*Record, error) {
	table, err := s.tx.store.loadIceberg(ctx, r.Name)
	if err != nil {
		return nil, err
	}
	if !table.Exists() {
		table.Creator = s.tx.store.CreatorID(r.Name)
		table.Reshape(lake.Layout{}.With(r.Schema))
	}
	return s.pin(ctx, table, *r)
}

func (s *icebergStorage) pin(ctx context.Context, table *lake.Table, r Record) (*Record, error) {
	r.copyFrom(table)
	if _, err := validSchema(r.Name, r.Schema); err != nil {
		return nil, err
	}
	s.table, s.ctx = table, ctx
	s.tx.FileSpaces.pinned[r.key()] = s
	s.tx.Records.correct(&r)
	return &r, nil
}

// copyFrom makes a record say what its Iceberg table does. It keeps the types that Iceberg holds as others, such as a list as JSON.
func (r *Record) copyFrom(table *lake.Table) {
	was := r.Schema
	r.Columns, r.Key = slices.Clone(table.Contents.Columns), table.Contents.Key
	for i, c := range r.Columns {
		if at := was.Index(c.Name); at >= 0 && change.Carrier(was.Columns[at].Type) == c.Type {
			r.Columns[i].Type = was.Columns[at].Type
		}
	}
	r.Version, r.Rows = table.Version, table.Contents.Rows
	if table.Exists() {
		r.Epoch = table.Epoch()
	}
}

func (s *icebergStorage) checkExists(t *Table) error {
	if s.table.Exists() || s.table.Version != 0 {
		return nil
	}
	return fault.New("%s is gone from %s", t.Name, s.table.Address()).Fix("check the url of the space's connection, or run %s", t.Owner.Name)
}

// create takes over an empty Iceberg table of another program's, or one that a crash has kept the store from recording.
func (s *icebergStorage) create(ctx context.Context, r *Record) (*Table, error) {
	r.InLake = true
	s.tx.Records.put(r)
	t, err := s.open(ctx, r)
	if err != nil {
		return nil, err
	}
	t.Schema, s.table.Creator = r.Schema, s.tx.store.CreatorID(r.Name)
	s.table.Replace(s.table.Contents.With(r.Schema), nil)
	return s.newVersion(t), nil
}

// publish copies the draft's rows.
func (s *icebergStorage) publish(ctx context.Context, draft *Table) (*Table, error) {
	schema, err := validSchema(draft.Name, draft.Schema)
	if err != nil {
		return nil, err
	}
	t, err := s.create(ctx, &Record{Name: draft.Name, Owner: draft.Owner, Schema: schema, State: draft.State})
	if err != nil {
		return nil, err
	}
	if _, err := s.appendRows(ctx, t, draft.Current()); err != nil {
		return nil, err
	}
	return t, s.tx.Drop(ctx, draft)
}

func (*icebergStorage) checkRename(r *Record) error {
	return fault.Invalidf("%s can't be renamed, because a table of a file space is stored under its name", r.Name).Fix("fill a new table, and `weir drop` this one")
}

// drop has Commit remove the files. It leaves those of a space that is no longer a file space, since there is no telling where they are.
func (s *icebergStorage) drop(ctx context.Context, r *Record) error {
	known, err := s.tx.store.isFileSpace(r.Name.Space)
	if err != nil {
		return err
	}
	if known {
		s.tx.FileSpaces.dropped = append(s.tx.FileSpaces.dropped, r.Name)
	}
	return s.tx.Script(ctx, dropViews(s.tx, r))
}

// purgeDeleted finds nothing, since such a table has no T_Delta. Old rows go with their snapshots: see FileSpaces.Optimize.
func (*icebergStorage) purgeDeleted(context.Context, *Record, time.Duration) (int64, error) {
	return 0, nil
}

func (*icebergStorage) preload(context.Context, *Record) error { return nil }
