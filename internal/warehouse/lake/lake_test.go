package lake

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/files/iceberg"
	"weir/internal/files/storage"
	"weir/internal/project"
	"weir/internal/testkit/servertest"
	"weir/internal/testkit/storagetest"
)

var (
	orders = ident.Name{Space: "LAKE", Name: "Orders"}
	schema = change.Schema{Columns: []change.Column{{Name: "id", Type: change.BigInt}, {Name: "note", Type: change.Varchar}}, Key: []string{"id"}}
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func inFolder(t *testing.T) (*Lake, string) {
	dir := t.TempDir()
	return must(Open(t.Context(), storage.Config{URL: dir})), dir
}

// everywhere runs a test on a folder, in each kind of bucket, and on S3 with a REST catalog.
func everywhere(t *testing.T, test func(*testing.T, *Lake, ident.Name)) {
	t.Run("folder", func(t *testing.T) { l, _ := inFolder(t); test(t, l, orders) })
	for _, kind := range []string{"s3", "azure with directories", "gcs"} {
		t.Run(kind, func(t *testing.T) { test(t, must(Open(t.Context(), storagetest.Kinds[kind](t).Config)), orders) })
	}
	t.Run("rest", func(t *testing.T) {
		address, bucket := storagetest.Catalog(t)
		config := bucket.Config
		config.Catalog = address
		test(t, must(Open(t.Context(), config)), ident.Name{Space: fmt.Sprint("S", rand.Uint32()), Name: orders.Name})
	})
}

// byID stands for a table's rows. NULL is "-".
type byID = map[int64]string

func rowsOf(rows byID) connector.Rows {
	return func(emit connector.Emit) error {
		for ids := range slices.Chunk(slices.Sorted(maps.Keys(rows)), 50) {
			batch := change.NewBatch(schema.Columns)
			for _, id := range ids {
				batch.Vectors[0].AppendInt64(id)
				if rows[id] == "-" {
					batch.Vectors[1].AppendNull()
				} else {
					batch.Vectors[1].AppendBytes([]byte(rows[id]))
				}
			}
			if err := emit(batch); err != nil {
				return err
			}
		}
		return nil
	}
}

// read returns the rows of a scan, and their row ids.
func read(t *testing.T, c *Contents, s Scan) (byID, map[int64]int64) {
	var mu sync.Mutex
	rows, ids := byID{}, map[int64]int64{}
	s.Columns = []int{1, RowID, 0}
	check(c.Read(t.Context(), s, func(batch *change.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		for row := range batch.Len() {
			id := batch.Vectors[2].Int64(row)
			if _, twice := rows[id]; twice {
				t.Errorf("the row %d comes twice", id)
			}
			rows[id], ids[id] = string(batch.Vectors[0].Bytes(row)), batch.Vectors[1].Int64(row)
			if batch.Vectors[0].Null(row) {
				rows[id] = "-"
			}
		}
		return nil
	}))
	return rows, ids
}

// write upserts some rows and deletes others, without a commit.
func write(t *testing.T, table *Table, upserts byID, deletes ...int64) {
	if len(table.Contents.Columns) == 0 {
		table.Reshape(table.Contents.With(schema))
	}
	_, ids := read(t, table.Contents, Scan{})
	maps.DeleteFunc(ids, func(id, _ int64) bool { _, written := upserts[id]; return !written && !slices.Contains(deletes, id) })
	check(table.Delete(t.Context(), slices.Collect(maps.Values(ids))))
	must(table.Append(t.Context(), rowsOf(upserts)))
	table.Version = max(table.Version+1, time.Now().UnixMicro())
}

func commit(t *testing.T, l *Lake, name ident.Name, upserts byID, deletes ...int64) *Table {
	table := must(l.Load(t.Context(), name))
	write(t, table, upserts, deletes...)
	check(table.Commit(t.Context()))
	return table
}

func expect(t *testing.T, l *Lake, name ident.Name, want byID) *Table {
	t.Helper()
	table := must(l.Load(t.Context(), name))
	if got, _ := read(t, table.Contents, Scan{}); !maps.Equal(got, want) || table.Contents.Rows != int64(len(want)) {
		t.Fatalf("the table counts %d rows and has %v, not %v", table.Contents.Rows, got, want)
	}
	return table
}

func TestATableIsWhatAnyHistoryMakesOfIt(t *testing.T) {
	everywhere(t, func(t *testing.T, l *Lake, name ident.Name) {
		random, model := rand.New(rand.NewPCG(11, 1)), byID{}
		var marked int64
		var then byID
		steps := 27
		if l.folder.Remote() {
			steps = 9
		}
		for step := range steps {
			upserts, deletes := byID{}, []int64{}
			for range random.IntN(120) {
				if id := random.Int64N(200); random.IntN(3) == 0 {
					deletes = append(deletes, id)
					delete(upserts, id)
					delete(model, id)
				} else {
					upserts[id] = []string{"", "-", "a", fmt.Sprint("note ", step), strings.Repeat("z", 100)}[random.IntN(5)]
					model[id] = upserts[id]
				}
			}
			table := commit(t, l, name, upserts, deletes...)
			if version := table.Version; step%9 == 8 {
				must(table.Optimize(t.Context(), Retention{Versions: []int64{marked}}))
				table = expect(t, l, name, model)
				if table.Version != version || len(table.Contents.deletes) > 0 || len(table.Contents.data) != 1 || len(table.meta.Snapshots) > 2 {
					t.Fatalf("after optimize: version %d of %d, %d files, %d snapshots", table.Version, version, len(table.Contents.Files()), len(table.meta.Snapshots))
				}
			}
			table = expect(t, l, name, model)
			if !l.folder.Remote() || step%4 == 0 {
				checkChanges(t, table, marked, then, model)
				checkConditions(t, table, model, random.Int64N(200))
			}
			if step%4 == 0 {
				marked, then = table.Version, maps.Clone(model)
			}
		}
	})
}

// checkChanges holds the rows that were kept, removed and added since a version against the table then and now.
func checkChanges(t *testing.T, table *Table, version int64, then, now byID) {
	old := must(table.At(version)(t.Context()))
	kept, _ := read(t, table.Contents, Scan{Other: old, InBoth: true})
	added, _ := read(t, table.Contents, Scan{Other: old})
	removed, _ := read(t, old, Scan{Other: table.Contents})
	for _, c := range []struct{ more, want byID }{{added, now}, {removed, then}} {
		whole := maps.Clone(kept)
		maps.Copy(whole, c.more)
		if !maps.Equal(whole, c.want) || len(whole) != len(kept)+len(c.more) {
			t.Fatalf("kept %v and %v are not %v", kept, c.more, c.want)
		}
	}
}

func checkConditions(t *testing.T, table *Table, model byID, id int64) {
	test := func(column int, operator connector.Operator, values ...string) connector.Condition {
		return connector.Condition{Operator: operator, Column: connector.Column{Column: schema.Columns[column]}, Values: values}
	}
	for _, c := range []struct {
		where connector.Condition
		meets func(int64, string) bool
	}{
		{test(0, connector.In, fmt.Sprint(id)), func(own int64, _ string) bool { return own == id }},
		{test(0, connector.LessOrEqual, fmt.Sprint(id)), func(own int64, _ string) bool { return own <= id }},
		{test(0, connector.Greater, fmt.Sprint(id)), func(own int64, _ string) bool { return own > id }},
		{test(1, connector.In, ""), func(_ int64, note string) bool { return note == "" }},
		{connector.Any(test(1, connector.IsNull), test(1, connector.In, strings.Repeat("z", 100))), func(_ int64, note string) bool { return note == "-" || len(note) == 100 }},
	} {
		got, _ := read(t, table.Contents, Scan{Where: c.where})
		for own, note := range model {
			if _, has := got[own]; !has && c.meets(own, note) {
				t.Fatalf("where %s, the row %d is missing", c.where, own)
			}
		}
	}
	if got, _ := read(t, table.Contents, Scan{Where: test(0, connector.Greater, "200")}); len(got) > 0 {
		t.Fatalf("%d rows were read that the bounds rule out", len(got))
	}
}

func TestOfTwoWritersOnlyTheFirstCommits(t *testing.T) {
	everywhere(t, func(t *testing.T, l *Lake, name ident.Name) {
		for round, want := range []byID{{1: "first"}, {1: "again"}} {
			late := must(l.Load(t.Context(), name))
			write(t, late, byID{1: "late", 2: "late"})
			commit(t, l, name, want)
			if err := late.Commit(t.Context()); !errors.Is(err, iceberg.ErrConflict) {
				t.Fatalf("round %d: the second commit gave %v", round, err)
			}
			late.Discard()
			expect(t, l, name, want)
		}
		check(l.Drop(t.Context(), name, ""))
		if must(l.Load(t.Context(), name)).Exists() {
			t.Error("the table is still there")
		}
	})
}

func TestOnlyOneOfManyCreatesAFile(t *testing.T) {
	everywhere(t, func(t *testing.T, l *Lake, name ident.Name) {
		commit(t, l, name, byID{})
		var all sync.WaitGroup
		errs := make([]error, 8)
		for i := range errs {
			all.Go(func() {
				errs[i] = l.folder.Create(t.Context(), l.tableFolder(name).file("metadata/v900.metadata.json"), []byte{byte(i)})
			})
		}
		all.Wait()
		errs = slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, os.ErrExist) })
		if len(errs) != 1 || errs[0] != nil {
			t.Errorf("beside those that came too late: %v", errs)
		}
	})
}

func TestUnusedFilesGoOnlyAfterTheirGrace(t *testing.T) {
	l, dir := inFolder(t)
	data := filepath.Join(dir, "LAKE", "Orders", "data")
	commit(t, l, orders, byID{1: "a", 2: "b"})
	reader := commit(t, l, orders, byID{2: "c"})
	write(t, must(l.Load(t.Context(), orders)), byID{3: "never committed"})
	check(os.WriteFile(filepath.Join(data, "00000-0-spark.parquet"), nil, 0o600))
	waiting := Receipt{WriteID: WriteID{"flow", time.Now().UnixMicro()}, Write: project.Replace, Layout: reader.Contents.Layout}
	must(l.Buffer(orders).Write(t.Context(), waiting, 1, rowsOf(byID{4: "on its way"})))

	table := must(l.Load(t.Context(), orders))
	if done := must(table.Optimize(t.Context(), Retention{})); done.Removed > 0 || done.Expired != 2 || done.Rewritten != 3 || done.Written != 1 {
		t.Errorf("optimize: %+v", done)
	}
	if got, _ := read(t, reader.Contents, Scan{}); len(got) != 2 {
		t.Errorf("a reader that began earlier gets %v", got)
	}
	for _, c := range []struct {
		after time.Duration
		files int
	}{{orphanGrace / 2, 7}, {2 * orphanGrace, 3}, {2 * foreignOrphanGrace, 2}} {
		check(table.removeOrphans(t.Context(), time.Now().Add(c.after), &Optimized{}))
		if files := must(filepath.Glob(filepath.Join(data, "*.parquet"))); len(files) != c.files {
			t.Errorf("after %s there are %v", c.after, files)
		}
		expect(t, l, orders, byID{1: "a", 2: "c"})
	}
}

func TestATableThatIsWrittenAllTheTimeStaysSmall(t *testing.T) {
	servertest.Slow(t)
	l, dir := inFolder(t)
	want := byID{0: "stays"}
	table := commit(t, l, orders, want)
	for i := range int64(maxTinyFiles) {
		want[1], want[i+2] = fmt.Sprint(i), "new"
		write(t, table, byID{1: want[1], i + 2: "new"})
		check(errors.Join(table.Commit(t.Context()), table.Maintain(t.Context(), nil)))
	}
	table = expect(t, l, orders, want)
	versions := must(filepath.Glob(filepath.Join(dir, "LAKE", "Orders", "metadata", "v*.json")))
	if files := len(table.Contents.Files()); files > maxTinyFiles || len(table.manifests) > 2*maxManifests || len(versions) != keptVersions+1 {
		t.Errorf("%d files, %d manifests, %d versions", files, len(table.manifests), len(versions))
	}
}

const keptVersions = 20

func TestAFolderCanBeMovedAndItsHintLost(t *testing.T) {
	l, dir := inFolder(t)
	name := ident.Name{Space: "LAKE", Name: "/BIC/ä 100%"}
	commit(t, l, name, byID{1: "a", 2: "b"})
	moved := filepath.Join(t.TempDir(), "moved")
	check(os.Rename(dir, moved))
	l = must(Open(t.Context(), storage.Config{URL: moved}))
	hint := filepath.Join(moved, l.NameOf(name).Folder(), "metadata", "version-hint.text")
	for i, text := range []string{"1", "", "99", "x"} {
		check(os.WriteFile(hint, []byte(text), 0o600))
		commit(t, l, name, byID{2: fmt.Sprint(i)})
		expect(t, l, name, byID{1: "a", 2: fmt.Sprint(i)})
	}
}

func TestWritesKeepTheirOrderWhenTheFolderIsMoved(t *testing.T) {
	dir, receipts := t.TempDir(), []Receipt{}
	check(os.Mkdir(filepath.Join(dir, "z"), 0o700))
	var buffer Buffer
	for i, folder := range []string{"z", "a"} {
		if i > 0 {
			check(os.Rename(filepath.Join(dir, "z"), filepath.Join(dir, folder)))
		}
		buffer = must(Open(t.Context(), storage.Config{URL: filepath.Join(dir, folder)})).Buffer(orders)
		r := Receipt{WriteID: WriteID{"flow", int64(i + 1)}, Layout: Layout{}.With(schema)}
		r.Files = must(buffer.Write(t.Context(), r, 1, rowsOf(byID{r.Sequence: ""})))
		receipts = append(receipts, r)
	}
	if _, ids := read(t, buffer.Contents(receipts...), Scan{}); ids[1] >= ids[2] {
		t.Errorf("the rows have the ids %v", ids)
	}
}

func TestATextTooLongToBeABoundHidesNoRow(t *testing.T) {
	for _, long := range []string{"a", "z"} {
		l, _ := inFolder(t)
		table := commit(t, l, orders, byID{1: "b", 2: "m", 3: strings.Repeat(long, 5000)})
		where := connector.Condition{Operator: connector.In, Column: connector.Column{Column: schema.Columns[1]}, Values: []string{"m"}}
		if got, _ := read(t, table.Contents, Scan{Where: where}); got[2] != "m" {
			t.Errorf("beside a long text of %s, the row is missing", long)
		}
		if r := statsIn(table.Contents.data[0], 2); r.Max != nil && string(r.Max) < "m" {
			t.Errorf("other programs are told that no text is above %q", r.Max)
		}
	}
}

func TestUnsoundMetadataNeitherHangsNorPanics(t *testing.T) {
	l, _ := inFolder(t)
	table := commit(t, l, orders, byID{1: "a"})
	(*table.Contents.data[0].LowerBounds)[0].Value = []byte{1}
	where := connector.Condition{Operator: connector.In, Column: connector.Column{Column: schema.Columns[0]}, Values: []string{"1"}}
	if got, _ := read(t, table.Contents, Scan{Where: where}); len(got) != 1 {
		t.Errorf("under a bound of one byte, the table has %v", got)
	}
	s := table.meta.Current()
	s.Parent, s.Summary = &s.ID, map[string]string{operationKey: "replace"}
	table.useMetadata(table.meta)
	if table.Version == 0 {
		t.Errorf("a snapshot that is its own parent has the version %d", table.Version)
	}
}

func TestADamagedFileIsNamed(t *testing.T) {
	for _, pattern := range []string{"data/*rows*", "data/*deletes*", "metadata/*-m0.avro", "metadata/snap-*", "metadata/v3*"} {
		for _, damage := range []func([]byte) []byte{
			func(whole []byte) []byte { return whole[:len(whole)/2] },
			func(whole []byte) []byte { return slices.Repeat([]byte{0xff}, len(whole)) },
		} {
			l, dir := inFolder(t)
			commit(t, l, orders, byID{1: "a", 2: "b"})
			commit(t, l, orders, byID{2: "c"})
			files := must(filepath.Glob(filepath.Join(dir, "LAKE", "Orders", pattern)))
			for _, file := range files {
				check(os.WriteFile(file, damage(must(os.ReadFile(file))), 0o600))
			}
			table, err := l.Load(t.Context(), orders)
			if err == nil {
				err = table.Contents.Read(t.Context(), Scan{Columns: []int{0, 1}}, func(*change.Batch) error { return nil })
			}
			if err == nil || !slices.ContainsFunc(files, func(file string) bool { return strings.Contains(err.Error(), file) }) {
				t.Errorf("%s: %v", pattern, err)
			}
		}
	}
}
