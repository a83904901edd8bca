package lake

import (
	"context"
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/files/iceberg"
	"weir/internal/files/parquetfile"
)

const (
	// Optimize leaves a file of this size alone, unless it has deleted rows.
	largeFile = fileBytes / 2
	// A table with more files below tinyFile than maxTinyFiles, or with more snapshots than maxSnapshots, is compacted, or has snapshots expired, by Maintain.
	tinyFile     = 4 << 20
	maxTinyFiles = 100
	maxSnapshots = 500
)

// Retention says which snapshots stay, beside the current one and those with a tag or on another branch.
type Retention struct {
	// Versions are those from which readers will go on.
	Versions []int64
	// Since keeps all that were current at that time or later.
	Since time.Time
}

// Optimized says what Optimize has done.
type Optimized struct {
	// Rewritten files have become Written ones.
	Rewritten, Written int
	Expired            int
	// Removed counts the orphaned files that are gone, and Waiting those that a later Optimize will remove.
	Removed, Waiting int
}

// Optimize rewrites the files that are small or have deleted rows, expires snapshots, and removes
// orphaned files after their grace period. The table has no uncommitted writes. Its rows and Version stay the same.
func (t *Table) Optimize(ctx context.Context, keep Retention) (done Optimized, err error) {
	defer t.Discard()
	deleted, err := t.Contents.deletedPositions(ctx)
	if err != nil {
		return done, err
	}
	before := t.Contents
	if err := t.compact(ctx, func(file iceberg.File) bool { return file.Size < largeFile || len(deleted[file.Path]) > 0 }); err != nil {
		return done, err
	}
	done.Rewritten, done.Written = len(addedFiles(t.Contents, before)), len(addedFiles(before, t.Contents))
	return done, t.expire(ctx, keep, &done)
}

// Maintain does as much of Optimize as keeps a table that is written all the time quick to read. Its work does not grow with the table.
func (t *Table) Maintain(ctx context.Context, versions []int64) error {
	defer t.Discard()
	tiny := func(file iceberg.File) bool { return file.Size < tinyFile }
	if files := t.Contents.Files(); len(files)-len(slices.DeleteFunc(files, tiny)) > maxTinyFiles && t.checkWritable() == nil {
		if err := t.compact(ctx, tiny); err != nil {
			return err
		}
	}
	if snapshots := t.meta.Snapshots; len(snapshots) > maxSnapshots {
		times := make([]int64, len(snapshots))
		for i, s := range snapshots {
			times[i] = s.Time
		}
		slices.Sort(times)
		return t.expire(ctx, Retention{versions, time.UnixMilli(times[len(times)-maxSnapshots/2])}, &Optimized{})
	}
	return nil
}

// compact writes the picked data files as few, and the deletions from the others as one.
func (t *Table) compact(ctx context.Context, picked func(iceberg.File) bool) error {
	c := t.Contents
	deleted, err := c.deletedPositions(ctx)
	if err != nil {
		return err
	}
	var kept, rewritten []iceberg.File
	remaining := map[string][]int64{}
	for _, file := range c.data {
		if picked(file) {
			rewritten = append(rewritten, file)
		} else {
			kept, remaining[file.Path] = append(kept, file), deleted[file.Path]
		}
	}
	if len(rewritten) <= 1 && len(c.deletes) == 0 {
		return nil
	} else if err := t.checkWritable(); err != nil {
		return err
	}
	format := c.format()
	for i := range format.Columns {
		format.Columns[i].Type = format.Columns[i].Stored
	}
	rows, err := t.write(ctx, "rows", iceberg.Data, format, func(emit connector.Emit) error {
		return readInOrder(ctx, t.tableFolder, rewritten, func(file iceberg.File) parquetfile.Reading {
			return parquetfile.Reading{Columns: format.Columns, Positions: deleted[file.Path]}
		}, emit)
	})
	if err != nil {
		return err
	}
	deletes, err := t.writeDeletes(ctx, remaining)
	if err != nil {
		return err
	}
	t.Contents = t.contents(c.Layout, slices.Concat(kept, rows, deletes), c.Rows)
	return t.Commit(ctx)
}

// readInOrder reads one row group after another, so that the bounds of the rewritten groups stay narrow.
func readInOrder(ctx context.Context, p tableFolder, files []iceberg.File, reading func(iceberg.File) parquetfile.Reading, emit connector.Emit) error {
	for _, file := range files {
		f, err := p.open(ctx, file)
		for i := 0; err == nil && i < len(f.Groups); i++ {
			err = f.Read(ctx, f.Groups[i], reading(file), emit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) expire(ctx context.Context, keep Retention, done *Optimized) error {
	retained := map[int64]bool{}
	for name, ref := range t.meta.Refs {
		retained[ref.Snapshot] = true
		for s := t.meta.Snapshot(&ref.Snapshot); s != nil && name != iceberg.Main && ref.Type == "branch"; s = t.meta.Parent(s) {
			retained[s.ID] = true
		}
	}
	for _, version := range keep.Versions {
		if s := t.Snapshot(version); s != nil {
			retained[s.ID] = true
		}
	}
	for _, s := range t.meta.Snapshots {
		if s.Time >= keep.Since.UnixMilli() && !keep.Since.IsZero() {
			retained[s.ID] = true
			if s.Parent != nil {
				retained[*s.Parent] = true
			}
		}
	}
	if current := t.meta.Current(); current != nil {
		retained[current.ID] = true
	}
	var expired []int64
	for _, s := range t.meta.Snapshots {
		if !retained[s.ID] {
			expired = append(expired, s.ID)
		}
	}
	done.Expired = len(expired)
	if len(expired) > 0 {
		meta, err := t.catalog.Commit(ctx, t.name, t.meta, iceberg.Change{Expire: expired})
		if err != nil {
			return err
		}
		t.meta = meta
	}
	return t.removeOrphans(ctx, time.Now(), done)
}
