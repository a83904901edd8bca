package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/fault"
)

var system = conformance.System{
	Kind: Kind,
	New: func(t *testing.T) conformance.Database {
		path := filepath.Join(t.TempDir(), "erp #1 100%.db")
		exec := func(statements string) {
			t.Helper()
			db := openDirectly(t, path)
			defer db.Close()
			if _, err := db.Exec(statements); err != nil {
				t.Fatalf("%.300s: %v", statements, err)
			}
		}
		exec("pragma journal_mode = wal")
		return conformance.Database{Config: Config{Path: path}, Exec: exec}
	},
	Values: []conformance.Value{
		value("unsigned big int", "-9223372036854775808", change.BigInt, "-9223372036854775808"),
		value("nvarchar(5)", "'007 Größe 🙂'", change.Varchar, "007 Größe 🙂"),
		value("text", "''", change.Varchar, ""),
		value("text", "'a' || char(0) || 'b'", change.Varchar, "a\x00b"),
		value("blob", "x'00ff'", change.Blob, `\x00\xFF`),
		value("blob", "x''", change.Blob, ""),
		value("real", "0.1 + 0.2", change.Double, "0.30000000000000004"),
		value("double precision", "-9e999", change.Double, "-inf"),
		value("NUMERIC(10,2)", "0.99", "DECIMAL(10,2)", "0.99"),
		value("numeric(10, 2)", "0.1 + 0.2", "DECIMAL(10,2)", "0.30"),
		value("decimal(20,1)", "9223372036854775807", "DECIMAL(20,1)", "9223372036854775807.0"),
		value("decimal(18,3)", "-1234567890123.456", "DECIMAL(18,3)", "-1234567890123.456"),
		value("decimal(5)", "12", "DECIMAL(5,0)", "12"),
		value("boolean", "true", change.Boolean, "true"),
		value("boolean", "'f'", change.Boolean, "false"),
		value("date", "'1969-12-31'", change.Date, "1969-12-31"),
		value("date", "'9999-12-31 00:00:00'", change.Date, "9999-12-31"),
		value("time", "'23:59'", change.Time, "23:59:00"),
		value("datetime", "'1962-02-18 00:00:00'", change.Timestamp, "1962-02-18 00:00:00"),
		value("timestamp", "'2026-01-01T00:30:00.123456000+01:00'", change.Timestamp, "2025-12-31 23:30:00.123456"),
		value("datetime", "'2026-01-01 00:30:00.250 +01:00'", change.Timestamp, "2025-12-31 23:30:00.25"),
		value("datetime", "1767225600123", change.Timestamp, "2026-01-01 00:00:00.123"),
		value("date", "2461041.5", change.Date, "2026-01-01"),
		value("", "7", change.BigInt, "7"),
		value("numeric", "2.5", change.Double, "2.5"),
		value("money", "'n/a'", change.Varchar, "n/a"),
		value("", "x'41'", change.Blob, "A"),
	},
}

var value = conformance.NewValue

func openDirectly(t testing.TB, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite3", path+"?_sync=off")
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxOpenConns(1)
	return db
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestConformance(t *testing.T) { conformance.Run(t, system) }

func TestAValueThatDoesNotFitIsNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"integer", "'n/a'", "'n/a'"},
		{"integer", "1.5", "1.5"},
		{"real", "'x'", "'x'"},
		{"numeric(10,2)", "1.005", "1.005"},
		{"numeric(10,2)", "1e-20", "1e-20"},
		{"numeric(4,2)", "100", "100"},
		{"numeric(18,2)", "1234567890123.456", "1234567890123.456"},
		{"boolean", "2", "2"},
		{"date", "'2026-02-30'", "'2026-02-30'"},
		{"date", "'2026-01-01 10:00'", "'2026-01-01 10:00'"},
		{"datetime", "''", "''"},
		{"datetime", "20260131", "20260131, and the column's numbers do not show"},
		{"date", "1767222000000", "1767222000000"},
		{"datetime", "'2026-01-01 00:00:00.1234567891'", "'2026-01-01 00:00:00.1234567891'"},
		{"text", "cast(x'47f6' as text)", "x'47f6', which is not UTF-8"},
	} {
		create, insert := "create table t (id integer primary key, v "+c[0]+");", "insert into t values (7, "+c[1]+")"
		want := "t: column v of the row with id = 7 holds " + c[2]
		_, err := conformance.Read(t, system, create+insert, "t")
		wantError(t, err, want)
		flow := conformance.Follow(t, system, create, "t")
		flow.Exec(insert)
		wantError(t, flow.CatchUp(), want)
	}
}

func TestAnUntypedColumnHoldsAllItsValues(t *testing.T) {
	for values, want := range map[string]string{
		"(1), (2.5)":                "1.0 2.5",
		"(9007199254740993), (2.5)": "2.5 9007199254740993",
		"(1), (2.0), ('007')":       "007 1 2.0",
	} {
		if rows, err := conformance.Read(t, system, "create table t (v); insert into t values "+values, "t"); strings.Join(rows, " ") != want {
			t.Errorf("%s: got %q, %v", values, rows, err)
		}
	}
}

func TestPartitionsReachTheEndsOfTheRowids(t *testing.T) {
	rows, err := conformance.Read(t, system, "create table t (id integer primary key); insert into t values (-9223372036854775808), (0), (9223372036854775807)", "t")
	if len(rows) != 3 {
		t.Errorf("got %q, %v", rows, err)
	}
}

// Random writes of every kind, whose REPLACE removes rows through each sort of unique index.
func TestTheTargetEqualsTheSourceAfterAnyWrites(t *testing.T) {
	rounds := 40
	if testing.Short() {
		rounds = 5
	}
	for _, schema := range []string{
		"create table t (a integer primary key, b text unique, c int)",
		"create table t (a int, b text collate nocase primary key, c int)",
		"create table t (a int, b text, c int unique on conflict replace, primary key (b collate nocase desc, a)) without rowid",
		"create table t (a int not null, b text, c int not null default 1); create unique index k on t (a); create unique index x on t (c)",
		`create table t (a integer primary key, b text, "c" int); create unique index "x(" on t (lower([b]) /* , */ desc, "c" % 2) where t.c > 0 -- )`,
		"create table t (a integer primary key, b text, c int, g text as (b || c) unique)",
	} {
		flow := conformance.Follow(t, system, schema, "t")
		random := rand.New(rand.NewPCG(1, 2))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		number := func() string { return pick("0", "1", "2", "3", "4") }
		text := func() string { return pick("'x'", "'X'", "'y'", "'Y'", "''") }
		rowid := "rowid"
		if strings.Contains(schema, "without rowid") {
			rowid = "a"
		}
		for range rounds {
			var statements []string
			for range 1 + random.IntN(3) {
				insert := fmt.Sprintf("insert or %s into t (a, b, c) values (%s, %s, %s)", pick("replace", "replace", "ignore"), number(), text(), pick(number(), "null"))
				statements = append(statements, pick(insert, insert, insert,
					"update or replace t set "+pick("a = "+number(), "b = "+text(), "c = "+number(), rowid+" = "+number())+" where a = "+number(),
					"update or replace t set "+pick("b = "+text(), "c = "+number())+" where c = "+number(),
					"delete from t where a = "+number()))
			}
			flow.Exec(strings.Join(statements, ";"))
			if err := flow.CatchUp(); err != nil || t.Failed() {
				t.Fatalf("%s\nafter %q: %v", schema, statements, err)
			}
		}
	}
}

func TestOneNullKeyIsAKeyAndTwoAreRefused(t *testing.T) {
	const create = "create table t (code text primary key, n int); insert into t values (null, 1);"
	flow := conformance.Follow(t, system, create, "t")
	for _, statement := range []string{"update t set n = 2", "delete from t", "insert into t values (null, 3)"} {
		flow.Exec(statement)
		if flow.CatchUp() != nil {
			t.Errorf("%s failed the flow", statement)
		}
	}
	flow.Exec("insert into t values (null, 4)")
	wantError(t, flow.CatchUp(), "several rows with code = NULL")
	_, err := conformance.Read(t, system, create+"insert into t values (null, 2)", "t")
	wantError(t, err, "several rows with code = NULL")
}

func TestAKeyThatIsSpelledAnewStays(t *testing.T) {
	flow := conformance.Follow(t, system, "create table t (at datetime primary key); insert into t values ('2026-01-01 10:00:00')", "t")
	flow.Exec("update t set at = '2026-01-01 10:00'")
	if err := flow.CatchUp(); err != nil {
		t.Error(err)
	}
}

const items = "create table t (id integer primary key, code text); insert into t values (1, 'a'), (2, 'b');"

func query(t *testing.T, flow conformance.Flow, sql string) (text string) {
	t.Helper()
	db := openDirectly(t, flow.Config.(Config).Path)
	defer db.Close()
	if err := db.QueryRow(sql).Scan(&text); err != nil {
		t.Fatal(err)
	}
	return text
}

func TestWhatMayHideChangesIsAGap(t *testing.T) {
	const triggers = "from sqlite_master where type = 'trigger' and tbl_name = 't'"
	for name, harm := range map[string]func(conformance.Flow) string{
		"a trigger dropped": func(f conformance.Flow) string {
			return query(t, f, `select 'drop trigger "' || name || '"' `+triggers)
		},
		"triggers dropped and put back": func(f conformance.Flow) string {
			return query(t, f, `select group_concat('drop trigger "' || name || '"', ';') || '; delete from t;' || group_concat(sql, ';') `+triggers)
		},
		"the log emptied": func(f conformance.Flow) string {
			return query(t, f, "select 'delete from t; delete from ' || name from sqlite_master where type = 'table' and name glob '_weir*'")
		},
		"the table swapped": func(conformance.Flow) string { return "alter table t rename to old;" + items },
		"a new unique index": func(conformance.Flow) string {
			return "create unique index x on t (code); replace into t values (3, 'a')"
		},
	} {
		flow := conformance.Follow(t, system, items, "t")
		flow.Exec(harm(flow))
		if _, isGap := errors.AsType[connector.Gap](flow.CatchUp()); !isGap {
			t.Errorf("%s went unnoticed", name)
		}
	}
}

func TestAnOlderCopyOfTheFileIsAGap(t *testing.T) {
	for _, since := range []string{"select 1", "update t set code = 'x' where id = 2", "update t set code = 'x'; update t set code = 'y'"} {
		flow := conformance.Follow(t, system, items, "t")
		older, err := os.ReadFile(flow.Config.(Config).Path)
		if err != nil {
			t.Fatal(err)
		}
		flow.Exec("delete from t where id = 1")
		if err := errors.Join(flow.CatchUp(), os.WriteFile(flow.Config.(Config).Path, older, 0o600)); err != nil {
			t.Fatal(err)
		}
		flow.Exec(since)
		if err := flow.CatchUp(); !errors.Is(err, sqldb.LostPosition) {
			t.Errorf("after %s: %v", since, err)
		}
	}
}

// Triggers that differ from those in users' files are made anew, and their tables loaded again.
func TestTriggersAreAsEarlierVersionsMadeThem(t *testing.T) {
	db := system.New(t)
	db.Exec(items)
	s := &source{db.Config.(Config)}
	tables, err := s.Describe(t.Context(), []connector.Ref{{Name: "t"}})
	if err = errors.Join(err, s.Capture(connector.CaptureConfig{ID: "f"}).Start(t.Context(), tables, nil)); err != nil {
		t.Fatal(err)
	}
	const want = `CREATE TRIGGER "_weir_f$update$t" after update on "t" begin
  insert into "_weir_f" (tbl, k1) select 't', old."id" where not (old."id" is new."id" collate binary);
  insert into "_weir_f" (tbl, k1) values ('t', new."id");
end`
	if got := query(t, conformance.Flow{Database: db}, "select sql from sqlite_master where name glob '*update*'"); got != want {
		t.Errorf("got %s", got)
	}
}

func TestTheLogIsTrimmedAndSurvivesVacuum(t *testing.T) {
	flow := conformance.Follow(t, system, items, "t")
	flow.Exec("update t set code = 'x'; create table unrelated (n int); vacuum")
	if err := flow.CatchUp(); err != nil {
		t.Fatal(err)
	}
	log := query(t, flow, "select name from sqlite_master where type = 'table' and name glob '_weir*'")
	if entries := query(t, flow, "select count(*) from "+log); entries != "1" {
		t.Errorf("the log has %s entries", entries)
	}
}

func TestTriggersNeedAUniqueIndexAndLeaveNothingBehind(t *testing.T) {
	db := system.New(t)
	db.Exec(items + "create view v as select * from t; create table keyless (n int); create view broken as select * from gone")
	s := &source{db.Config.(Config)}
	tables, err := s.Describe(t.Context(), []connector.Ref{{Name: "T"}, {Name: "t"}, {Name: "v"}, {Name: "keyless"}, {Name: "broken"}})
	if err != nil {
		t.Fatal(err)
	}
	wantError(t, tables[4].Problem, "broken can't be read")
	tables[1].Key = []string{"code"}
	capture := s.Capture(connector.CaptureConfig{ID: "flow"})
	for i, want := range []string{"no unique index on (code)", "is a view", "has no primary key"} {
		coverage, err := capture.Check(t.Context(), tables[i+1:i+2], nil)
		if err != nil {
			t.Fatal(err)
		}
		wantError(t, coverage[0].Problem, want)
	}
	if err := errors.Join(capture.Start(t.Context(), tables[:1], nil), capture.Remove(t.Context())); err != nil {
		t.Fatal(err)
	}
	if names := query(t, conformance.Flow{Database: db}, "select group_concat(name) from sqlite_master"); names != "t,v,keyless,broken" {
		t.Errorf("the file holds %s", names)
	}
}

func TestAFileThatCannotBeReadIsExplained(t *testing.T) {
	dir := t.TempDir()
	opening := func(name string) error {
		_, err := Kind.Open(t.Context(), Config{Path: filepath.Join(dir, name)})
		return err
	}
	wantError(t, opening("missing.db"), "does not exist")
	if _, err := os.Stat(filepath.Join(dir, "missing.db")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the missing file: %v", err)
	}
	wantError(t, opening("."), "is not a file")
	if err := os.WriteFile(filepath.Join(dir, "a.csv"), []byte(strings.Repeat("a,b\n", 100)), 0o600); err != nil {
		t.Fatal(err)
	}
	wantError(t, opening("a.csv"), "not a database")

	writer := openDirectly(t, filepath.Join(dir, "busy.db"))
	defer writer.Close()
	if _, err := writer.Exec(items + "begin exclusive"); err != nil {
		t.Fatal(err)
	}
	defer func(usual time.Duration) { lockTimeout = usual }(lockTimeout)
	lockTimeout = 0
	if err := opening("busy.db"); err == nil || fault.KindOf(err) != fault.Transient {
		t.Errorf("a locked file gives %v", err)
	}
}

// A timestamp that is accepted is the one that SQLite reads in the same text.
func FuzzTimestamp(f *testing.F) {
	for _, text := range []string{"2026-01-31", "2026-01-31T10:00Z", "2026-01-31 10:00:00.5-08:00", "2026-01-31 1:00:00", "0001-01-01 24:00", "2026-01-31 10:00 +01:00"} {
		f.Add(text)
	}
	db := openDirectly(f, ":memory:")
	defer db.Close()
	f.Fuzz(func(t *testing.T, text string) {
		at, ok := parseTimestamp(text)
		micros := at.UnixMicro()
		var seconds sql.NullFloat64
		if err := db.QueryRow("select unixepoch(?, 'subsec')", text).Scan(&seconds); err != nil {
			t.Fatal(err)
		}
		if off := seconds.Float64 - float64(micros)/1e6; ok && seconds.Valid && (off > 0.002 || off < -0.002) {
			t.Errorf("%q is %d µs, and to SQLite %f s", text, micros, seconds.Float64)
		}
	})
}

func FuzzSplitIndex(f *testing.F) {
	f.Add("lower(a), b || ')'")
	f.Fuzz(func(t *testing.T, text string) {
		splitIndex(text)
		quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
		terms, where := splitIndex("create unique index i on t (a || " + quoted + " desc, b) where c = " + quoted)
		if !slices.Equal(terms, []string{"a || " + quoted, "b"}) || where != "c = "+quoted {
			t.Errorf("got %q and %q", terms, where)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	const rows = 200_000
	path := filepath.Join(b.TempDir(), "erp.db")
	db := openDirectly(b, path)
	defer db.Close()
	_, err := db.Exec(`create table t (id integer primary key, document text, day date, at datetime, amount numeric(13,2), quantity int, note text);
		with recursive n(i) as (select 1 union all select i + 1 from n where i < ?)
		insert into t select i, printf('%010d', i), date(2460000 + i % 999), datetime(2460000 + i / 1000.0), i / 100.0, i % 50, 'a note of some length ' || i from n`, rows)
	s := &source{Config{Path: path}}
	tables, failed := s.Describe(b.Context(), []connector.Ref{{Name: "t"}})
	snapshot, unopened := s.Snapshot(b.Context())
	if err := errors.Join(err, failed, unopened); err != nil {
		b.Fatal(err)
	}
	defer snapshot.Close()
	for b.Loop() {
		if err := snapshot.Read(b.Context(), tables[0], fmt.Sprintf(partitionFormat, 1, rows), func(*change.Batch) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
}

// A load asks while it holds the file, and so while the application's commit may wait for it and keep new readers out.
func TestAComparisonDoesNotWaitForTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "erp.db")
	application := openDirectly(t, path)
	defer application.Close()
	application.SetMaxOpenConns(1)
	if _, err := application.Exec("create table t (c text collate nocase)"); err != nil {
		t.Fatal(err)
	}
	source, err := Kind.Open(t.Context(), Config{Path: path})
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	tables, err := source.Describe(t.Context(), []connector.Ref{{Name: "t"}})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := application.Exec("begin exclusive"); err != nil {
		t.Fatal(err)
	}
	c := connector.Operand{Column: "c"}
	places, err := tables[0].Collator.Compare(t.Context(), tables[0], connector.Comparison{Operator: connector.In, Left: c, Right: c}, [][2]string{{"a", "b"}, {"a", "A"}})
	if err != nil || !slices.Equal(places, []int{1}) {
		t.Errorf("got %v and %v", places, err)
	}
}
