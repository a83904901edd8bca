package filetarget

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/data/change"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/testkit/consumer"
	"weir/internal/testkit/servertest"
	"weir/internal/testkit/storagetest"
)

func TestConformance(t *testing.T) {
	for name, c := range map[string]struct {
		place  func(testing.TB) *storagetest.Place
		output project.Output
	}{
		"parquet":          {storagetest.Disk, project.Output{}},
		"parquet on S3":    {storagetest.S3, project.Output{Compression: "zstd", GroupDelta: "date"}},
		"parquet on Azure": {storagetest.HierarchicalAzure, project.Output{GroupDelta: "hour"}},
		"csv on GCS":       {storagetest.GCS, project.Output{Format: "csv"}},
		"csv":              {storagetest.Disk, project.Output{Format: "csv", Compression: "gzip"}},
		"json on SFTP":     {storagetest.SFTP, project.Output{Format: "json", GroupDelta: "hour"}},
		"jsonl":            {storagetest.Disk, project.Output{Format: "jsonl", Compression: "zstd"}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.output.Format != "" { // The default format is enough for a short run.
				servertest.Slow(t)
			}
			t.Parallel()
			sink := conformance.Sink{Open: connector.Opener(Open), New: func(t *testing.T) conformance.Place {
				place := c.place(t)
				return conformance.Place{Config: place.Config, Container: "/out/sales/", Output: c.output, Rows: func(table connector.TargetTable) []conformance.Record {
					return conformance.Replay(table.Key, consumer.Records(t, place, "out/sales/"+folderName(table.Name), table.Schema))
				}}
			}}
			if c.output.Format == "" {
				sink.Refuses = []string{"infinite_date", "infinite_timestamp", "end_of_day"}
			}
			conformance.RunTarget(t, sink)
		})
	}
}

// folder is a target on disk, with one table.
type folder struct {
	*testing.T
	*storagetest.Place
	target connector.Target
	table  connector.TargetTable
}

func newFolder(t *testing.T, output project.Output, columns ...change.Column) *folder {
	f := &folder{T: t, Place: storagetest.Disk(t)}
	f.table = connector.TargetTable{Ref: connector.Ref{Name: "t"}, Writer: "flow", Output: output, Schema: change.Schema{
		Columns: append([]change.Column{{Name: "id", Type: change.Integer}}, columns...), Key: []string{"id"}}}
	var err error
	f.target, err = Open(t.Context(), f.Config)
	require.NoError(t, err)
	return f
}

func (f *folder) rows(columns []change.Column, query string) connector.Rows {
	return func(emit connector.Emit) error {
		db, err := duck.Open(f.Context(), "", duck.Options{})
		require.NoError(f, err)
		defer db.Close()
		conn, err := db.Connect(f.Context())
		require.NoError(f, err)
		defer conn.Close()
		return conn.Batches(f.Context(), query, columns, emit)
	}
}

func (f *folder) load(write project.Write, query string) error {
	f.table.Sequence, f.table.Write = f.table.Sequence+100, write
	err := f.target.Draft(f.Context(), f.table, false)
	if err == nil {
		err = f.target.Load(f.Context(), f.table, 1, f.rows(f.table.Columns, query))
	}
	if err == nil {
		_, err = f.target.Publish(f.Context(), f.table, write)
	}
	f.table.Written = f.inspect().Written
	return err
}

func (f *folder) apply(exact bool, query string) {
	f.table.Sequence += 100
	columns := append(slices.Clone(f.table.Columns), change.Column{Name: change.OpColumn, Type: change.SmallInt})
	require.NoError(f, f.target.Apply(f.Context(), []connector.Delivery{{TargetTable: f.table, Changes: f.rows(columns, query), Exact: exact}}))
	f.table.Written = f.table.Sequence
}

func (f *folder) inspect() connector.TargetState {
	states, err := f.target.Inspect(f.Context(), []connector.TargetTable{f.table})
	require.NoError(f, err)
	return states[0]
}

var (
	timestamps = regexp.MustCompile(`\d{4}-\d\d-\d\d[ T][\d:.]+(\+00|Z)`)
	hours      = regexp.MustCompile(`/\d{8}/\d\d/`)
)

// holds compares all files but weir's state, as names and contents.
func (f *folder) holds(want map[string]string) {
	f.Helper()
	got := map[string]string{}
	for _, name := range f.Names() {
		if name != "t/"+stateFile {
			got[hours.ReplaceAllString(strings.Replace(name, "0000000000000000", "", 1), "/DAY/HOUR/")] = timestamps.ReplaceAllString(f.Get(name), "NOW")
		}
	}
	if difference := cmp.Diff(want, got); difference != "" {
		f.Errorf("the files (-want +got):\n%s", difference)
	}
}

func TestLayoutAndTechnicalColumns(t *testing.T) {
	const header = "id;name;__operation_type;__sequence_number;__timestamp\n"
	f := newFolder(t, project.Output{Format: "csv", Delimiter: "semicolon", GroupDelta: "hour"}, change.Column{Name: "name", Type: change.Varchar})
	require.NoError(t, f.load(project.Replace, `values (1, 'a,b'), (2, 'a;"b'), (3, ''), (4, null)`))
	f.apply(true, "values (5, 'x', 0), (1, 'y', 1), (2, null, 2)")
	f.apply(false, "values (6, 'z', 0)")
	require.NoError(t, f.load(project.Upsert, "values (1, 'again')"))
	f.holds(map[string]string{
		"t/initial/_SUCCESS":                       "",
		"t/initial/part-100-00001-0000.csv":        header + "1;a,b;L;;NOW\n2;\"a;\"\"b\";L;;NOW\n3;\"\";L;;NOW\n4;;L;;NOW\n",
		"t/delta/DAY/HOUR/part-200-00000-0000.csv": header + "5;x;I;200;NOW\n1;y;U;201;NOW\n2;;X;202;NOW\n",
		"t/delta/DAY/HOUR/part-300-00000-0000.csv": header + "6;z;A;300;NOW\n",
		"t/delta/DAY/HOUR/part-400-00001-0000.csv": header + "1;again;A;400;NOW\n",
	})
}

const csvHeader = "id,__operation_type,__sequence_number,__timestamp\n"

func TestOthersFilesAreSafe(t *testing.T) {
	f := newFolder(t, project.Output{Format: "csv"})
	f.Put("t/initial/notes.txt", "mine")
	require.NoError(t, f.load(project.Replace, "values (1)"))
	require.NoError(t, f.load(project.Replace, "values (2)"))
	f.Put("t/delta/part-theirs.csv", "theirs")
	if err := f.load(project.Replace, "values (3)"); err == nil || !strings.Contains(err.Error(), "part-theirs.csv") {
		t.Errorf("got %v", err)
	}
	f.holds(map[string]string{"t/initial/_SUCCESS": "", "t/initial/notes.txt": "mine", "t/delta/part-theirs.csv": "theirs", "t/initial/part-200-00001-0000.csv": csvHeader + "2,L,,NOW\n"})
}

func TestCrashesLeaveNoDuplicate(t *testing.T) {
	f := newFolder(t, project.Output{Format: "csv"})
	require.NoError(t, f.load(project.Append, "values (1)"))

	// The load's file is in place, but _SUCCESS can't be written.
	obstacle := filepath.Join(f.Config.Path(), "t/initial/._SUCCESS.part")
	require.NoError(t, os.Mkdir(obstacle, 0o700))
	if f.load(project.Append, "values (2)") == nil || f.table.Written != connector.NeedsReload {
		t.Fatalf("the last write is %d", f.table.Written)
	}
	require.NoError(t, os.Remove(obstacle))
	require.NoError(t, f.load(project.Append, "values (2)"))

	// One file of changes is not noted, and the next is left half written.
	state := f.Get("t/" + stateFile)
	f.apply(true, "values (3, 0)")
	f.Put("t/"+stateFile, state)
	f.table.Sequence += 100
	f.Put("t/delta/.part-0000000000000000500-00000-0000.csv.part", "id,__op")
	if written := f.inspect().Written; written != 400 {
		t.Fatalf("the last write is %d", written)
	}
	f.apply(true, "values (4, 0)")
	f.holds(map[string]string{
		"t/initial/_SUCCESS":                "",
		"t/initial/part-100-00001-0000.csv": csvHeader + "1,L,,NOW\n",
		"t/initial/part-300-00001-0000.csv": csvHeader + "2,L,,NOW\n",
		"t/delta/part-400-00000-0000.csv":   csvHeader + "3,I,400,NOW\n",
		"t/delta/part-600-00000-0000.csv":   csvHeader + "4,I,600,NOW\n",
	})
}

func TestNamesStayInsideTheirFolder(t *testing.T) {
	seen := map[string]bool{}
	for _, name := range []string{".", "..", "../x", "%2E.", "a/b", "a%2Fb", `a\b`, "a\nb", ".weir", strings.Repeat("ä", 300), strings.Repeat("ä", 301)} {
		folder := folderName(name)
		if seen[folder] || path.Base(folder) != folder || folder[0] == '.' || len(folder) > 255 {
			t.Errorf("%q has the folder %q", name, folder)
		}
		seen[folder] = true
	}
	f := newFolder(t, project.Output{})
	f.table.Container = "a/../../b"
	if f.inspect().Problem == nil {
		t.Error("a container leads outside")
	}
}

func TestLargePartitionsAreSplit(t *testing.T) {
	batch := change.NewBatch([]change.Column{{Name: "id", Type: change.Blob}})
	batch.Vectors[0].AppendBytes(make([]byte, 1<<20))
	var pieces []int
	err := inPieces(func(emit connector.Emit) (err error) {
		for range 1500 {
			err = errors.Join(err, emit(batch))
		}
		return err
	}, func(piece int, rows connector.Rows) error {
		pieces = append(pieces, 0)
		return rows(func(*change.Batch) error { pieces[piece]++; return nil })
	})
	if err != nil || !slices.Equal(pieces, []int{1024, 476}) {
		t.Errorf("got pieces of %v batches, %v", pieces, err)
	}
}

// The statistics are checked too, since readers skip rows by them.
const describeParquet = `
import sys, pyarrow.parquet as pq
file = pq.ParquetFile(sys.argv[1])
for i, field in enumerate(file.schema_arrow):
    values = [v for v in file.read([field.name])[0].to_pylist() if v is not None]
    known = file.metadata.row_group(0).column(i).statistics
    assert not values or (known.min, known.max) == (min(values), max(values)), (field.name, known)
    print(field.type, "" if field.name.startswith("__") else values[0], sep="|")
`

func TestPyarrowReadsTheRightTypes(t *testing.T) {
	servertest.NeedPython(t, "pyarrow")
	var columns []change.Column
	query, want := "select i", "int32|0\n"
	for i, c := range [][3]string{
		{"BOOLEAN", "i % 2 = 0", "bool|True"},
		{"SMALLINT", "-7 + i", "int16|-7"},
		{"BIGINT", "-1 - i", "int64|-1"},
		{"FLOAT", "0.5 + i", "float|0.5"},
		{"DOUBLE", "0.1", "double|0.1"},
		{"DECIMAL(4,2)", "-0.05", "decimal128(4, 2)|-0.05"},
		{"DECIMAL(15,2)", "i - 12.5", "decimal128(15, 2)|-12.50"},
		{"DECIMAL(38,10)", "i - 100.5", "decimal128(38, 10)|-100.5000000000"},
		{"VARCHAR", "if(i % 7 = 1, null, 'Größe ' || md5(i::varchar)[:2 + i % 20])", "string|Größe cf"},
		{"VARCHAR", "chr(65 + (i // 100)::int)", "string|A"},
		{"JSON", "'[1]'", "string|[1]"},
		{"BLOB", `'\xFF'`, `binary|b'\xff'`},
		{"UUID", "'f1234567-89ab-cdef-0123-456789abcdef'", "string|f1234567-89ab-cdef-0123-456789abcdef"},
		{"DATE", "date '1969-12-31' + i::int", "date32[day]|1969-12-31"},
		{"TIME", "'01:02:03.000004'", "time64[us]|01:02:03.000004"},
		{"TIMESTAMP", "'2026-01-31 01:02:03.000004'", "timestamp[us]|2026-01-31 01:02:03.000004"},
		{string(change.TimestampTZ), "'2026-01-31 01:02:03+01'", "timestamp[us, tz=UTC]|2026-01-31 00:02:03+00:00"},
	} {
		columns = append(columns, change.Column{Name: fmt.Sprint("c", i), Type: change.Type(c[0])})
		query, want = query+", "+c[1], want+c[2]+"\n"
	}
	f := newFolder(t, project.Output{}, columns...)
	require.NoError(t, f.load(project.Replace, query+" from range(5000) t(i)"))
	got, err := exec.CommandContext(t.Context(), "python3", "-c", describeParquet, filepath.Join(f.Config.Path(), "t/initial", "part-0000000000000000100-00001-0000.parquet")).CombinedOutput()
	if difference := cmp.Diff(want+"string|\nint64|\ntimestamp[us, tz=UTC]|\n", string(got)); err != nil || difference != "" {
		t.Errorf("%v (-want +got):\n%s", err, difference)
	}
}
