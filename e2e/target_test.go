package e2e

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/connector/conformance"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/testkit/consumer"
	"weir/internal/testkit/mysqltest"
	"weir/internal/testkit/pgtest"
	"weir/internal/testkit/storagetest"
)

// outlet is a target, and a way to read it.
type outlet struct {
	// connection is as a project declares it, and keys are the further ones of the flow's target.
	connection, keys string
	// db is nil for files, and place for a database.
	db    *sql.DB
	place *storagetest.Place
}

func postgresOutlet(t *testing.T, db *pgtest.Database) outlet {
	return outlet{connection: fmt.Sprintf("{type: postgres, url: %q}", db.URL), db: openDB(t, "pgx", db.URL+"&default_query_exec_mode=exec")}
}

func mysqlOutlet(t *testing.T, db *mysqltest.Database) outlet {
	handle, err := db.Server.Open(db.Name)
	require.NoError(t, err)
	t.Cleanup(func() { _ = handle.Close() })
	return outlet{connection: fmt.Sprintf("{type: mysql, url: %q}", db.URL), db: handle}
}

func sqliteOutlet(t *testing.T) outlet {
	path := t.TempDir() + "/out.db"
	return outlet{connection: fmt.Sprintf("{type: sqlite, path: %q}", path), db: openDB(t, "sqlite3", path+"?_busy_timeout=60000")}
}

func filesOutlet(place *storagetest.Place, keys string) outlet {
	return outlet{connection: place.YAML(), keys: keys, place: place}
}

var sqlOutlets = map[string]func(*testing.T) outlet{
	"postgres": func(t *testing.T) outlet { return postgresOutlet(t, pgtest.New(t)) },
	"mysql":    func(t *testing.T) outlet { return mysqlOutlet(t, mysqltest.New(t)) },
	"sqlite":   sqliteOutlet,
}

// export is a project whose flow RF passes a PostgreSQL database through to a target.
type export struct {
	*Project
	outlet
	t      *testing.T
	source *pgtest.Database
}

// exporting takes the flow's further keys, on one line. Further flows may follow on others.
func exporting(t *testing.T, to outlet, sql, flow string) export {
	source := pgtest.New(t)
	source.Exec(sql)
	flow, more, _ := strings.Cut(flow, "\n")
	return export{NewProject(t, fmt.Sprintf(`
connections:
  ERP: {type: postgres, url: %q}
  OUT: %s
replication_flows:
  RF: {source: {connection: ERP}, target: {connection: OUT%s}, %s}
%s`, source.URL, to.connection, to.keys, flow, more)), to, t, source}
}

func (e export) exec(statements ...string) {
	e.t.Helper()
	e.must(transact(e.t.Context(), e.db, 0, statements...))
}

// rows returns a table's columns as the target has them, with NULL as "NULL". Its key is id.
func (e export) rows(table string, columns ...string) (all [][]string, _ error) {
	if e.place != nil {
		for _, record := range conformance.Replay([]string{"id"}, consumer.Records(e.t, e.place, table, change.Schema{})) {
			var row []string
			for _, column := range columns {
				value, known := record[column]
				row = append(row, map[bool]string{true: value, false: "NULL"}[known])
			}
			all = append(all, row)
		}
		return all, nil
	}
	rows, err := e.db.QueryContext(e.t.Context(), "select "+strings.Join(columns, ", ")+" from "+table) //nolint:rowserrcheck // Texts does.
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	return sqldb.Texts(rows, "NULL")
}

// difference compares the target's table with a query in the source.
func (e export) difference(query, table string, columns ...string) string {
	want := e.source.Rows(query)
	got, err := e.rows(table, columns...)
	if err != nil {
		return err.Error()
	}
	slices.SortFunc(want, slices.Compare)
	if slices.EqualFunc(want, slices.SortedFunc(slices.Values(got), slices.Compare), slices.Equal) {
		return ""
	}
	return fmt.Sprintf("the source has %d rows, %.500s; the target %d, %.500s", len(want), fmt.Sprint(want), len(got), fmt.Sprint(got))
}

// holds expects the columns id and v of a table to have a query's rows.
func (e export) holds(table, query string) {
	e.t.Helper()
	if difference := e.difference(query, table, "id", "v"); difference != "" {
		e.t.Fatalf("%s: %s", table, difference)
	}
}

func eachOutlet(t *testing.T, outlets map[string]func(*testing.T) outlet, test func(*testing.T, outlet)) {
	t.Parallel()
	for name, open := range outlets {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

const threeRows = "create table t (id int primary key, v text); insert into t values (1, 'a'), (2, 'b'), (3, null)"

func TestTargetsFollowTheirSource(t *testing.T) {
	outlets := maps.Clone(sqlOutlets)
	outlets["parquet"] = func(t *testing.T) outlet { return filesOutlet(storagetest.Disk(t), "") }
	outlets["csv on S3"] = func(t *testing.T) outlet {
		return filesOutlet(storagetest.S3(t), ", format: csv, compression: gzip, group_delta: date")
	}
	eachOutlet(t, outlets, func(t *testing.T, to outlet) {
		e := exporting(t, to, threeRows, `objects: [t]
  RF_IN: {source: {connection: ERP}, objects: [{name: t, target: kept}]}
  RF_OUT: {target: {connection: OUT`+to.keys+`}, objects: [kept]}`)
		for _, statements := range []string{
			"select",
			"insert into t values (4, ''); update t set v = 'B' where id = 2; delete from t where id = 3; update t set id = 10 where id = 1",
			"alter table t add w int default 7; insert into t values (5, 'e', 8)",
			"alter table t alter id type bigint; insert into t values (1e10, 'wide')",
			"truncate t; insert into t values (6, 'f')",
		} {
			e.source.Exec(statements)
			e.Run("RF")
			e.Run("+RF_OUT")
			for _, table := range []string{"t", "kept"} {
				e.holds(table, "select id, v from t")
				if strings.HasPrefix(statements, "alter") {
					if difference := e.difference("select id, w from t", table, "id", "w"); difference != "" {
						t.Fatalf("%s: %s", table, difference)
					}
				}
			}
		}
		e.source.Exec("delete from t; insert into t values (7, 'g')")
		e.OK("reload", "RF")
		e.holds("t", "select id, v from t")
	})
}

func TestVerifyFindsAndRepairsChangesByHand(t *testing.T) {
	eachOutlet(t, sqlOutlets, func(t *testing.T, to outlet) {
		e := exporting(t, to, threeRows+"; alter table t add at timestamptz default now(), add n numeric(20,2) default 1.5, add ok bool default true", "objects: [t]")
		e.Run("RF")
		e.OK("verify", "RF")
		e.exec("update t set v = 'A' where id = 1", "delete from t where id = 2", "insert into t (id) values (9)")
		e.Weir("verify", "RF").Expect(1)
		e.Weir("verify", "RF", "--repair")
		e.holds("t", "select id, v from t")
		e.OK("verify", "RF")
		e.exec("drop table t")
		e.Run("RF")
		e.holds("t", "select id, v from t")
	})
}

func TestRowsFromElsewhereNeedAWriteMode(t *testing.T) {
	eachOutlet(t, sqlOutlets, func(t *testing.T, to outlet) {
		e := exporting(t, to, threeRows, "objects: [t]")
		e.exec("create table t (v varchar(5), id integer primary key)", "insert into t values ('old', 1), ('mine', 9)")
		e.Weir("run", "RF").Expect(1, "write")
		e.holds("t", "values (1, 'old'), (9, 'mine')")

		e.Edit("objects:", "write: upsert, objects:")
		e.Run("RF")
		e.source.Exec("delete from t where id = 2; insert into t values (4, 'too long')")
		e.Weir("run", "RF").Expect(1, "t: column v of the row with id = 4", "too long")
		e.source.Exec("update t set v = 'fits' where id = 4")
		e.Run("RF")
		e.OK("verify", "RF", "--repair")
		e.holds("t", "select id, v from t union all values (9, 'mine')")

		e.Edit("write: upsert", "write: replace")
		e.OK("reload", "RF")
		e.holds("t", "select id, v from t")
	})
}

func TestReplaceKeepsGrantsAndIndexesAndCountsDifferences(t *testing.T) {
	t.Parallel()
	target := pgtest.New(t)
	e := exporting(t, postgresOutlet(t, target), threeRows, "load_type: initial_only, objects: [t]")
	e.Run("RF")
	target.Exec("grant select on t to public; create index by_v on t (v); create view seen as select * from t")
	e.source.Exec("update t set v = 'A' where id = 1; delete from t where id = 2; insert into t values (4, 'd'), (5, 'e')")
	if rows := e.Run("RF").Rows; rows.Inserted != 2 || rows.Updated != 1 || rows.Deleted != 1 {
		t.Errorf("counted %+v", rows)
	}
	e.holds("seen", "select id, v from t")
	if got := target.Value(`select concat_ws(' ', has_table_privilege('public', 't', 'select'), to_regclass('by_v'),
		(select string_agg(tablename, ' ' order by tablename) from pg_tables where schemaname = 'public'))`); got != "t by_v _weir_targets t" {
		t.Errorf("got %s", got)
	}
	e.source.Exec("delete from t")
	e.Weir("run", "RF").Expect(1, "allow_empty")
}

func TestATargetThatIsDownIsTriedAgain(t *testing.T) {
	t.Parallel()
	target := pgtest.Private(t, nil)
	e := exporting(t, postgresOutlet(t, target), threeRows, "objects: [t], delta: {interval: 0s}")
	flow := e.Start("run", "RF")
	flow.Await("active")
	e.must(target.Server.Stop(t.Context()))
	e.source.Exec("insert into t values (4, 'meanwhile'); delete from t where id = 1")
	e.Eventually("the flow retries", func() bool { return strings.Contains(e.OK("status", "RF"), "retrying") })
	e.must(target.Server.Resume(t.Context()))
	e.Eventually("the changes arrive", func() bool { return e.difference("select id, v from t", "t", "id", "v") == "" })
	flow.Stop()
}

func TestAFileTargetsKeysAreChecked(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		"format: avro":                     "a files target has no format avro",
		"format: csv, compression: snappy": "snappy is not for csv files",
		"delimiter: tab":                   "delimiter is for CSV files",
		"format: csv, delimiter: ';;'":     `";;" can't be a delimiter`,
	} {
		NewProject(t, "connections: {OUT: {type: files, url: out}}\ntables: {t: {open: true, columns: [{name: id, type: int}]}}\n"+
			"replication_flows: {RF: {objects: [t], target: {connection: OUT, "+keys+"}}}").Weir("check", "--offline").Expect(2, "weir.yaml:3: "+want)
	}
}
