package lake

import (
	"cmp"
	"context"
	"path"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/files/iceberg"
	"weir/internal/files/parquetfile"
)

// Contents is a table's rows at one time. It never changes, and is safe for concurrent use.
type Contents struct {
	Layout
	// Rows is how many there are, or -1 if that is not known.
	Rows        int64
	tableFolder tableFolder
	// data is in the order of the files' names, since their paths change when the folder is moved.
	data, deletes []iceberg.File

	mu sync.Mutex
	// deleted has by a data file's path the positions of its deleted rows, in order, once they have been read.
	deleted map[string][]int64
}

func (p tableFolder) contents(layout Layout, files []iceberg.File, rows int64) *Contents {
	c := &Contents{Layout: layout, Rows: rows, tableFolder: p}
	for _, file := range files {
		if file.Content == iceberg.Data {
			c.data = append(c.data, file)
		} else {
			c.deletes = append(c.deletes, file)
		}
	}
	slices.SortFunc(c.data, func(a, b iceberg.File) int {
		return cmp.Or(cmp.Compare(path.Base(a.Path), path.Base(b.Path)), cmp.Compare(a.Path, b.Path))
	})
	return c
}

// Files returns the data files, and then the delete files.
func (c *Contents) Files() []iceberg.File { return slices.Concat(c.data, c.deletes) }

// deleteColumns are those of a delete file, by Iceberg's specification.
var deleteColumns = []parquetfile.Column{
	{Column: change.Column{Name: "file_path", Type: change.Varchar}, Stored: change.Varchar, ID: 2147483546, Required: true},
	{Column: change.Column{Name: "pos", Type: change.BigInt}, Stored: change.BigInt, ID: 2147483545, Required: true},
}

// deletedPositions returns the positions of the deleted rows, by the path of their data file.
func (c *Contents) deletedPositions(ctx context.Context) (map[string][]int64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.deleted != nil {
		return c.deleted, nil
	}
	deleted := make(map[string]*[]int64, len(c.data))
	for _, file := range c.data {
		deleted[file.Path] = new([]int64)
	}
	var adding sync.Mutex
	whole := func(int) (parquetfile.Reading, bool) { return parquetfile.Reading{Columns: deleteColumns}, true }
	err := c.tableFolder.scan(ctx, c.deletes, parallelRequests, whole, nil, func(batch *change.Batch) error {
		adding.Lock()
		defer adding.Unlock()
		for row := range batch.Len() {
			if list := deleted[string(batch.Vectors[0].Bytes(row))]; list != nil {
				*list = append(*list, batch.Vectors[1].Int64(row))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.deleted = make(map[string][]int64, len(deleted))
	for file, list := range deleted {
		slices.Sort(*list)
		c.deleted[file] = slices.Compact(*list)
	}
	return c.deleted, nil
}

func (c *Contents) count(ctx context.Context) (rows int64, err error) {
	deleted, err := c.deletedPositions(ctx)
	for _, file := range c.data {
		rows += file.Rows - int64(len(deleted[file.Path]))
	}
	return rows, err
}

// A row's id is the index of its data file, followed by positionBits bits for its position in that file.
const positionBits = 40

// RowID stands in Scan.Columns for a BIGINT that identifies each row of the contents. Rows of later files have higher ids.
const RowID = -1

// Scan says what to read of Contents.
type Scan struct {
	// Columns are the indexes of the columns to read, which arrive in their Stored types.
	Columns []int
	// Where may spare the reading of rows that don't meet it. It names the columns as the layout does.
	Where connector.Condition
	// Other, unless nil, is the table at another time. The scan then reads only the rows that Other lacks or, with InBoth, only those that it has too.
	Other  *Contents
	InBoth bool
}

// Read emits rows, from several goroutines at once.
func (c *Contents) Read(ctx context.Context, s Scan, emit connector.Emit) error {
	all, columns := c.columns(), make([]parquetfile.Column, len(s.Columns))
	for i, index := range s.Columns {
		columns[i] = parquetfile.Column{Stored: change.BigInt, ID: parquetfile.Position}
		if index != RowID {
			columns[i] = all[index]
		}
	}
	deleted, err := c.deletedPositions(ctx)
	var others map[string][]int64
	if s.Other != nil && err == nil {
		others, err = s.Other.deletedPositions(ctx)
	}
	if err != nil {
		return err
	}
	reading := func(i int) (r parquetfile.Reading, some bool) {
		file := c.data[i]
		r = parquetfile.Reading{Columns: columns, Base: int64(i) << positionBits, Positions: deleted[file.Path]}
		switch missing, has := others[file.Path]; {
		case s.InBoth:
			r.Positions, some = union(r.Positions, missing), has
		case has:
			r.Positions, r.Only = without(missing, r.Positions), true
			some = len(r.Positions) > 0
		default:
			some = true
		}
		return r, some && parquetfile.MayMatch(s.Where, func(name string) parquetfile.Stats { return statsIn(file, c.IDs[c.Index(name)]) })
	}
	wanted := func(f *parquetfile.File, g parquetfile.Group) bool {
		return parquetfile.MayMatch(s.Where, func(name string) parquetfile.Stats { return f.Stats(g, all[c.Index(name)]) })
	}
	return c.tableFolder.scan(ctx, c.data, runtime.GOMAXPROCS(0)+1, reading, wanted, emit)
}

func union(a, b []int64) []int64 {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

func without(all, some []int64) []int64 {
	return slices.DeleteFunc(slices.Clone(all), func(position int64) bool {
		_, found := slices.BinarySearch(some, position)
		return found
	})
}

// statsIn returns what a manifest tells of a file's column.
func statsIn(file iceberg.File, id int) parquetfile.Stats {
	return parquetfile.Stats{Nulls: statOf(file.NullCounts, id, -1), Min: statOf(file.LowerBounds, id, nil), Max: statOf(file.UpperBounds, id, nil)}
}

func statOf[T any](stats *[]iceberg.Stat[T], id int, unknown T) T {
	for i := 0; stats != nil && i < len(*stats); i++ {
		if (*stats)[i].Field == id {
			return (*stats)[i].Value
		}
	}
	return unknown
}

// scan reads up to workers row groups at once. Reading says what to read of the
// file with an index, if anything, and wanted, unless nil, picks among its groups.
func (p tableFolder) scan(ctx context.Context, files []iceberg.File, workers int, reading func(int) (parquetfile.Reading, bool),
	wanted func(*parquetfile.File, parquetfile.Group) bool, emit connector.Emit,
) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	slots := make(chan struct{}, workers)
	for i, file := range files {
		if r, some := reading(i); some {
			group.Go(func() error { return p.scanFile(ctx, file, r, slots, wanted, emit) })
		}
	}
	return group.Wait()
}

func (p tableFolder) scanFile(ctx context.Context, file iceberg.File, r parquetfile.Reading, slots chan struct{},
	wanted func(*parquetfile.File, parquetfile.Group) bool, emit connector.Emit,
) error {
	group, ctx := errgroup.WithContext(ctx)
	f, err := p.open(ctx, file)
	if err != nil {
		return err
	}
	for _, g := range f.Groups {
		if wanted != nil && !wanted(f, g) {
			continue
		}
		slots <- struct{}{}
		group.Go(func() error {
			defer func() { <-slots }()
			return f.Read(ctx, g, r, emit)
		})
	}
	return group.Wait()
}

func (p tableFolder) open(ctx context.Context, file iceberg.File) (*parquetfile.File, error) {
	name, err := p.resolve(file.Path)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	return parquetfile.Open(p.folder.Address(name), p.folder.ReaderAt(ctx, name), file.Size)
}
