package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/files/iceberg"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/warehouse/lake"
)

// UseLakes lets the store keep the tables of file spaces, which it learns from the definitions in force. Without it, all tables are local.
func (s *Store) UseLakes(definitions func() (*project.Project, error)) { s.definitions = definitions }

// Lake returns where a file space lies.
func (s *Store) Lake(ctx context.Context, space string) (*lake.Lake, error) {
	p, err := s.definitions()
	if err != nil {
		return nil, err
	}
	return s.lakes.Open(ctx, p, space)
}

// CreatorID is the lake.Table.Creator of the store's own table, which tells it from those of others in the same folder.
func (s *Store) CreatorID(name ident.Name) string { return s.id + " " + name.Key().String() }

func (s *Store) isFileSpace(space string) (bool, error) {
	if s.definitions == nil {
		return false, nil
	}
	p, err := s.definitions()
	return err == nil && p.Lake(space) != nil, err
}

func (s *Store) loadIceberg(ctx context.Context, name ident.Name) (*lake.Table, error) {
	l, err := s.Lake(ctx, name.Space)
	if err != nil {
		return nil, fault.At(name.String(), err)
	}
	table, err := l.Load(ctx, name)
	return table, fault.At(name.String(), err)
}

// commitAttempts is how often a write is tried while other programs commit to its table first.
const commitAttempts = 4

// RetryOnConflict calls a whole write again if another program has committed to its table first.
func RetryOnConflict(write func() error) (err error) {
	for range commitAttempts {
		if err = write(); !errors.Is(err, iceberg.ErrConflict) {
			break
		}
	}
	return err
}

// FileSpaces is a transaction's part in the file spaces, which commits ahead of the store. Its
// methods are for the features that only file spaces have: the buffer's merge, Spark and optimize.
type FileSpaces struct {
	tx *Tx
	// pinned are the tables that the transaction has opened, by their records' keys.
	pinned  map[string]*icebergStorage
	dropped []ident.Name
	// committed are the tables that have got a new snapshot.
	committed []*Table
}

// Refresh takes a table as it is now, whoever has written it, into a record of an owner's that
// Commit saves. It discards the transaction's own writes, and returns nil if the lake has no such table.
func (fs *FileSpaces) Refresh(ctx context.Context, name, owner ident.Name) (*Table, error) {
	r := Record{Name: name, InLake: true}
	if known := fs.tx.Records.Get(name); known != nil {
		r = *known
	}
	if !r.InLake {
		return nil, fault.New("%s is a local table, from before its space kept files", name).Fix("discard it with `weir drop`")
	}
	fs.unpin(r.key())
	table, err := fs.tx.store.loadIceberg(ctx, r.Name)
	if err != nil || !table.Exists() {
		return nil, err
	}
	r.Owner = owner
	s := &icebergStorage{tx: fs.tx}
	refreshed, err := s.pin(ctx, table, r)
	if err != nil {
		return nil, err
	}
	fs.tx.Records.put(refreshed)
	return fs.tx.table(refreshed, s), nil
}

// ReplaceFiles gives a table a layout, and just the rows of some files in its lake.
func (fs *FileSpaces) ReplaceFiles(t *Table, layout lake.Layout, files []iceberg.File) {
	s := fs.pinned[t.key()]
	s.table.Replace(layout, files)
	s.newVersion(t)
}

// Scan returns a relation of rows in a lake that are no table's, with diff.Row. It can be read until ctx ends.
func (fs *FileSpaces) Scan(ctx context.Context, contents *lake.Contents) string {
	r := &Record{Schema: contents.Schema}
	return "(" + r.selectColumns(", rowid as "+diff.Row, scanFiles(ctx, fs.tx, contents.Layout, r.Columns, contents.Rows, contents.Read)) + ")"
}

// Optimize compacts a table, and expires the snapshots that are older than keep and that no flow needs.
func (fs *FileSpaces) Optimize(ctx context.Context, t *Table, keep time.Duration) (lake.Optimized, error) {
	retention := lake.Retention{Versions: fs.readersVersions(t.Record)}
	if keep > 0 {
		retention.Since = time.Now().Add(-keep)
	}
	// A run may have committed to Iceberg and crashed before the store recorded that. Its flow then needs the recorded version, to undo the commit.
	recorded := fs.tx.Records.committed.records[t.key()].Watermark()
	if recorded.Version != t.Version && (keep == 0 || recorded.Time().Before(retention.Since)) {
		retention.Since = recorded.Time()
	}
	done, err := t.Iceberg().Optimize(ctx, retention)
	return done, fault.At(t.Name.String(), err)
}

// readersVersions returns those from which the readers of a table will go on.
func (fs *FileSpaces) readersVersions(r *Record) (versions []int64) {
	for reader := range fs.tx.Records.readers {
		for _, w := range reader.Reads {
			if w.Epoch == r.Epoch {
				versions = append(versions, w.Version)
			}
		}
	}
	return versions
}

func (fs *FileSpaces) storageOf(r *Record) *icebergStorage {
	if s := fs.pinned[r.key()]; s != nil {
		return s
	}
	return &icebergStorage{tx: fs.tx}
}

// unpin discards the transaction's writes to a table, and forgets its snapshot.
func (fs *FileSpaces) unpin(key string) {
	if s := fs.pinned[key]; s != nil {
		s.table.Discard()
	}
	delete(fs.pinned, key)
	delete(fs.tx.Records.corrected, key)
}

func (fs *FileSpaces) used() bool { return len(fs.pinned)+len(fs.dropped) > 0 }

// commit drops tables, and commits those whose records the transaction has edited. A flow's target, which has
// the shorter name, goes before its rejected rows, since its version then tells of a crash in between.
func (fs *FileSpaces) commit(ctx context.Context) error {
	for _, name := range fs.dropped {
		l, err := fs.tx.store.Lake(ctx, name.Space)
		if err == nil {
			err = l.Drop(ctx, name, fs.tx.store.CreatorID(name))
		}
		if err != nil {
			return fault.At(name.String(), err)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(fs.pinned), func(a, b string) int { return len(a) - len(b) }) {
		if edited := fs.tx.Records.edited[key]; edited != nil {
			if err := fs.commitTable(ctx, fs.pinned[key], *edited); err != nil {
				return err
			}
		}
	}
	return nil
}

// commitTable commits to Iceberg, and then brings the table's record and view up to date.
func (fs *FileSpaces) commitTable(ctx context.Context, s *icebergStorage, r Record) error {
	if s.table.Changed() {
		if err := s.table.Commit(ctx); err != nil {
			return fault.At(r.Name.String(), err)
		}
		fs.committed = append(fs.committed, &Table{&r, s})
	}
	r.copyFrom(s.table)
	fs.tx.Records.put(&r)
	if was := fs.tx.Records.committed.records[r.key()]; was != nil && was.Schema.Equal(r.Schema) {
		return nil
	}
	return fs.tx.Script(context.WithoutCancel(ctx), dropViews(fs.tx, &r)+createViews(fs.tx, &r))
}

// maintain follows the store's commit. What it fails to do, it tries again after the next.
func (fs *FileSpaces) maintain(ctx context.Context) {
	for _, t := range fs.committed {
		_ = t.Iceberg().Maintain(ctx, fs.readersVersions(t.Record))
	}
}

// discard removes the files of the writes that were not committed.
func (fs *FileSpaces) discard() {
	for _, s := range fs.pinned {
		s.table.Discard()
	}
}
