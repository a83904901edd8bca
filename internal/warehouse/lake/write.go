package lake

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/files/iceberg"
	"weir/internal/files/parquetfile"
)

const (
	parquet = "PARQUET"
	// fileBytes is the size at which a data file is ended.
	fileBytes = 256 << 20
	// maxBoundBytes keeps long texts out of the manifests.
	maxBoundBytes = 64
)

// newName returns one that sorts after all earlier ones, so that rows are read in about the order in which they came.
func newName(kind string) string {
	return fmt.Sprintf("%d-%s-%.8s", time.Now().UnixMicro(), kind, rand.Text())
}

// countingWriter counts what is written through it.
type countingWriter struct {
	io.Writer
	size int64
}

func (c *countingWriter) Write(data []byte) (int, error) {
	c.size += int64(len(data))
	return c.Writer.Write(data)
}

var errStopped = errors.New("no more rows are wanted")

// writeFiles writes rows to files whose names begin alike. It returns those that it has made, also with an error.
func (p tableFolder) writeFiles(ctx context.Context, prefix string, content int, format parquetfile.Format, rows connector.Rows) (files []iceberg.File, err error) {
	var rowsErr error
	next, stop := iter.Pull(func(yield func(*change.Batch) bool) {
		rowsErr = rows(func(batch *change.Batch) error {
			if batch.Len() > 0 && !yield(batch) {
				return errStopped
			}
			return nil
		})
	})
	defer stop()
	for batch, more := next(); more; {
		name := p.file(fmt.Sprintf("%s-%04d.parquet", prefix, len(files)+1))
		var summary parquetfile.Summary
		err := p.folder.Write(ctx, name, func(w io.Writer) (err error) {
			file := &countingWriter{Writer: w}
			summary, err = parquetfile.Write(file, format, func(emit connector.Emit) error {
				for ; more && file.size < fileBytes; batch, more = next() {
					if err := emit(batch); err != nil {
						return err
					}
				}
				return rowsErr
			})
			return err
		})
		if err != nil {
			return files, err
		}
		files = append(files, describe(p.address(name), content, format.Columns, summary))
	}
	return files, rowsErr
}

func describe(address string, content int, columns []parquetfile.Column, s parquetfile.Summary) iceberg.File {
	var values, nulls []iceberg.Stat[int64]
	var lower, upper []iceberg.Stat[[]byte]
	for i, r := range s.Columns {
		id := columns[i].ID
		values = append(values, iceberg.Stat[int64]{Field: id, Value: s.Rows})
		if r.Nulls >= 0 {
			nulls = append(nulls, iceberg.Stat[int64]{Field: id, Value: r.Nulls})
		}
		// By its paths, a reader tells which data files a delete file is for.
		if r.Min != nil && (content != iceberg.Data || max(len(r.Min), len(r.Max)) <= maxBoundBytes) {
			lower, upper = append(lower, iceberg.Stat[[]byte]{Field: id, Value: r.Min}), append(upper, iceberg.Stat[[]byte]{Field: id, Value: r.Max})
		}
	}
	return iceberg.File{Content: content, Path: address, Format: parquet, Rows: s.Rows, Size: s.Size, ValueCounts: &values, NullCounts: &nulls, LowerBounds: &lower, UpperBounds: &upper}
}

func (l Layout) format() parquetfile.Format {
	return parquetfile.Format{Columns: l.columns(), Key: l.Key}
}

func rowsIn(files []iceberg.File) (rows int64) {
	for _, file := range files {
		rows += file.Rows
	}
	return rows
}

// write makes files of the table, which Discard removes unless they are committed.
func (t *Table) write(ctx context.Context, kind string, content int, format parquetfile.Format, rows connector.Rows) ([]iceberg.File, error) {
	if err := t.Create(ctx); err != nil {
		return nil, err
	}
	files, err := t.writeFiles(ctx, "data/"+newName(kind), content, format, rows)
	for _, file := range files {
		t.written = append(t.written, file.Path)
	}
	return files, err
}

func (t *Table) checkWritable() error {
	for i, id := range t.Contents.IDs {
		if t.Contents.readOnly[id] {
			return fault.New("column %s has an Iceberg type that weir can read but not write", t.Contents.Columns[i].Name).Fix("write the table with Spark, or store the column as text")
		}
	}
	return nil
}

// Reshape gives the table a layout that comes from its present one's With. Unless Keeps holds for it, use Replace.
func (t *Table) Reshape(layout Layout) {
	t.Contents = t.contents(layout, t.Contents.Files(), t.Contents.Rows)
}

// Replace gives the table a layout, and just the rows of some files that have it.
func (t *Table) Replace(layout Layout, files []iceberg.File) {
	layout.LastID = max(layout.LastID, t.Contents.LastID)
	t.Contents = t.contents(layout, files, rowsIn(files))
}

// Append adds rows, which have the types of the table's layout, and returns how many.
func (t *Table) Append(ctx context.Context, rows connector.Rows) (int64, error) {
	if err := t.checkWritable(); err != nil {
		return 0, err
	}
	c := t.Contents
	files, err := t.write(ctx, "rows", iceberg.Data, c.format(), rows)
	if err == nil {
		t.Contents = t.contents(c.Layout, append(c.Files(), files...), c.Rows+rowsIn(files))
	}
	return rowsIn(files), err
}

// Delete removes the rows of the present Contents that have the given ids, each of which comes once.
func (t *Table) Delete(ctx context.Context, ids []int64) error {
	c := t.Contents
	deleted, err := c.deletedPositions(ctx)
	if err != nil {
		return err
	}
	slices.Sort(ids)
	deleting := map[string][]int64{}
	for _, id := range ids {
		path := c.data[id>>positionBits].Path
		deleting[path] = append(deleting[path], id&(1<<positionBits-1))
	}
	kept := slices.DeleteFunc(c.Files(), func(file iceberg.File) bool {
		emptied := file.Content == iceberg.Data && int64(len(deleting[file.Path])+len(deleted[file.Path])) == file.Rows
		if emptied {
			delete(deleting, file.Path)
		}
		return emptied || c.Rows == int64(len(ids))
	})
	files, err := t.writeDeletes(ctx, deleting)
	if err == nil {
		t.Contents = t.contents(c.Layout, append(kept, files...), c.Rows-int64(len(ids)))
	}
	return err
}

func (t *Table) writeDeletes(ctx context.Context, positions map[string][]int64) ([]iceberg.File, error) {
	batch := change.NewBatch([]change.Column{deleteColumns[0].Column, deleteColumns[1].Column})
	return t.write(ctx, "deletes", iceberg.PositionDeletes, parquetfile.Format{Columns: deleteColumns}, func(emit connector.Emit) error {
		for _, path := range slices.Sorted(maps.Keys(positions)) {
			for some := range slices.Chunk(positions[path], change.BatchRows) {
				batch.Reset()
				for _, position := range some {
					batch.Vectors[0].AppendBytes([]byte(path))
					batch.Vectors[1].AppendInt64(position)
				}
				if err := emit(batch); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// discardTimeout keeps an object store that is down from holding up the end of a run.
const discardTimeout = 5 * time.Second

// Discard removes the files of uncommitted writes. Any that it fails to remove are orphans, for a later Optimize.
func (t *Table) Discard() {
	ctx, cancel := context.WithTimeout(context.Background(), discardTimeout)
	defer cancel()
	_ = t.remove(ctx, t.written)
	if t.created {
		if now, _ := t.catalog.Load(ctx, t.name); now != nil && now.UUID == t.meta.UUID && now.Current() == nil {
			_ = t.catalog.Drop(ctx, t.name)
		}
	}
	t.written, t.created = nil, false
}

func (p tableFolder) remove(ctx context.Context, addresses []string) error {
	for _, address := range addresses {
		file, err := p.resolve(address)
		if err == nil {
			err = p.folder.Remove(ctx, file)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
