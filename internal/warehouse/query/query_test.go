package query_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/testkit/projecttest"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

const definitions = `space: SALES
spaces: {FINANCE: {}}
connections:
  ERP: {type: sqlite, path: erp.db}
replication_flows:
  RF:
    source: {connection: ERP}
    objects: [orders, customers, stock_*]
tables:
  WORK:
    open: true
    key: [id]
    columns: [{name: id, type: integer}, {name: amount, type: "decimal(9,2)"}, {name: note, type: varchar}]
views:
  V_BIG:
    sql: select * from orders where amount > 15
  V_TWICE:
    sql: select id, amount * 2 as twice from V_BIG
  V_BROKEN:
    sql: |
      select id,
        amuont
      from orders
  V_A: {sql: from V_B}
  V_B: {sql: from V_A}
`

type warehouse struct {
	t       *testing.T
	project *project.Project
	store   *store.Store
}

// open returns a warehouse in which orders has been loaded, and customers has not.
func open(t *testing.T) *warehouse {
	t.Helper()
	w := &warehouse{t: t}
	w.define(definitions)
	var err error
	if w.store, err = store.Open(t.Context(), "", store.Options{}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.store.Close)
	orders := ident.Name{Space: "SALES", Name: "orders"}
	w.update(orders, func(tx *store.Tx) error {
		schema := change.Schema{Columns: []change.Column{{Name: "id", Type: change.Integer}, {Name: "amount", Type: change.Integer}}, Key: []string{"id"}}
		table, err := tx.Create(t.Context(), orders, ident.Name{Space: "SALES", Name: "RF"}, schema)
		if err == nil {
			_, err = tx.Merge(t.Context(), table, store.Write{Rows: "from (values (1, 10), (2, 20), (3, 30)) t(id, amount)"})
		}
		return err
	})
	return w
}

func (w *warehouse) define(yaml string) {
	w.t.Helper()
	var err error
	if w.project, err = project.Parse(yaml, projecttest.Types...); err != nil {
		w.t.Fatal(err)
	}
}

func (w *warehouse) update(name ident.Name, work func(*store.Tx) error) {
	w.t.Helper()
	if err := w.store.Update(w.t.Context(), []ident.Name{name}, work); err != nil {
		w.t.Fatal(err)
	}
}

func (w *warehouse) parse(sql string) (script *query.Script, err error) {
	err = w.store.View(w.t.Context(), func(tx *store.Tx) error {
		script, err = query.ParseScript(w.t.Context(), tx.Conn, w.project, "SALES", project.SQL{Text: sql})
		return err
	})
	return script, err
}

// run returns the header and the rows, as in "a,b|1,2".
func (w *warehouse) run(mode query.Mode, sql string) (string, error) {
	script, err := w.parse(sql)
	if err != nil {
		return "", err
	}
	var lines []string
	_, err = script.Run(w.t.Context(), w.store, query.Options{
		Mode: mode, Interactive: true, Parameters: project.Parameters{"LEAST": "20", "RATE": "1.075", "DAY": "2026-01-31", "NOON": "2026-01-31 12:00", "TEXT": "'); drop table WORK; --"},
		Receive: func(columns []change.Column, rows *duck.Rows) error {
			lines = append(lines, strings.Join(change.Schema{Columns: columns}.Names(), ","))
			for rows != nil && rows.Next() {
				values := make([]string, len(columns))
				for i := range values {
					values[i] = rows.Text(i)
				}
				lines = append(lines, strings.Join(values, ","))
			}
			return nil
		},
	})
	return strings.Join(lines, "|"), err
}

func (w *warehouse) gives(mode query.Mode, sql, want string) {
	w.t.Helper()
	if got, err := w.run(mode, sql); got != want || err != nil {
		w.t.Errorf("%s\n got %q, %v\nwant %q", sql, got, err, want)
	}
}

func (w *warehouse) refuses(mode query.Mode, sql, want string) {
	w.t.Helper()
	if got, err := w.run(mode, sql); err == nil || !strings.Contains(err.Error(), want) {
		w.t.Errorf("%s\n got %q, %v\nwant an error with %q", sql, got, err, want)
	}
}

func TestQueries(t *testing.T) {
	w := open(t)
	for _, c := range [][2]string{
		{"from ORDERS order by id desc;", "id,amount|3,30|2,20|1,10"},
		{"select sum(twice) as s from v_twice", "s|100"},
		{"select min(sales.v_big.id) as a, min(x) as b from sales.V_BIG, V_BIG as v(x)", "a,b|2,2"},
		{"with orders as (select 0 as id) select min(v.id) as v, min(o.id) as o from V_BIG v, orders o", "v,o|2,0"},
		{"with recursive n(i) as (select 1 union all select i + 1 from n where i < 3) select max(i) as m from n", "m|3"},
		{"select 1 as a, 2 as a, null as b", "a,a,b|1,2,"},
		{"select Change_Type from orders_delta limit 1", "Change_Type|I"},
		{"select count(*) as n from orders where amount >= $least", "n|2"},
		{"select TO_VARCHAR(add_days($DAY, 1), 'YYYY/MM/DD') from dummy", "to_varchar(add_days($DAY, 1), 'YYYY/MM/DD')|2026/02/01"},
		{"select to_decimal(amount, 5, 1) as d, count(*) as n from orders group by to_decimal(amount, 5, 1) order by 1 limit 1", "d,n|10.0,1"},
		{"select column_name, column_type from (describe V_TWICE)", "column_name,column_type|id,INTEGER|twice,INTEGER"},
		{"from (show tables) where name in ('orders', 'V_BIG')", "space,name,kind,written_by|SALES,orders,table,SALES.RF|SALES,V_BIG,view,"},
		{"select table_name from information_schema.tables order by 1", "table_name|orders|orders_Delta"},
		{"select count(*) as n from duckdb_tables()", "n|0"},
		{"select $$a;b$$ as d, e'\\';' as e /* ; /* ; */ */ -- ;", "d,e|a;b,';"},
		{"\uFEFFselect\u00A01 as größe;\r\n", "größe|1"},
		{"select id + $LEAST as a, 10.00 * $RATE as b, $DAY - 1 as c, -$LEAST as d, $LEAST || '!' as e from orders where id = 1", "a,b,c,d,e|21,10.75000,2026-01-30,-20,20!"},
		{"select id * $RATE, id < $RATE, id = $RATE, $RATE <= id from orders where id = 1", "(id * $RATE),(id < $RATE),(id = $RATE),($RATE <= id)|1.075,true,false,false"},
		{"select 1.08 > $RATE as a, 1 between $RATE and 2 as b, 1 in ($RATE, 5) as c, $DAY::date >= $NOON as d", "a,b,c,d|true,false,false,false"},
		{"select v = $RATE as a, v < $NOON as b, v::enum('1.0750') = $RATE as c from (select '1.0750' as v)", "a,b,c|false,true,false"},
		{"select id from orders group by id having count(*) < $RATE and min(id::varchar) < $RATE qualify rank() over (order by id) < $RATE", "id|1"},
		{"select id from orders o where exists (from orders where o.id < $RATE and (select min(id) from orders) < $RATE)", "id|1"},
		{"select list_filter([1, 2], lambda v: v < $RATE) as l, 1 as one, one < $RATE as b", "l,one,b|[1],1,true"},
		{"select id < $RATE as low, count(*) as n from orders group by id < $RATE order by 1", "low,n|false,2|true,1"},
		{"pivot orders on id in (1, 2) using sum(amount)", "1,2|10,20"},
	} {
		w.gives(query.Read, c[0], c[1])
	}
	for sql, want := range map[string]string{"explain from V_BIG": "estimated rows", "explain analyze from V_BIG": "2 rows in"} {
		plan, err := w.run(query.Read, sql)
		for _, part := range []string{want, "Table: SALES.orders", "amount > 15"} {
			if err != nil || !strings.Contains(plan, part) || strings.Contains(plan, "_weir") {
				t.Errorf("%s lacks %q: %s, %v", sql, part, plan, err)
			}
		}
	}
}

func TestMistakesNameTheirPlaceAndRemedy(t *testing.T) {
	w := open(t)
	for sql, want := range map[string]string{
		"from customers":                           "SALES.customers has never been loaded; run SALES.RF first",
		"from customers_Delta":                     "run SALES.RF first",
		"from stock_items":                         "run SALES.RF first",
		"from ordrs":                               "did you mean orders?",
		"from SALE.orders":                         "did you mean SALES.orders?",
		"from orders_History":                      "set history: true",
		"from RF":                                  "read its target",
		"from V_A":                                 "SALES.V_A -> SALES.V_B -> SALES.V_A",
		"select 1 from V_BROKEN":                   `weir.yaml:22: Referenced column "amuont"`,
		"select id,\n\n  nope\nfrom V_TWICE":       `line 3: Referenced column "nope"`,
		"select 1\nfrom where\n":                   "line 2: syntax error",
		"select 1,\n to_date('1', 'Q')":            "line 2: Q can't be used",
		"select 1,\n $LAEST":                       "line 2: there is no parameter LAEST; did you mean LEAST?",
		"select 1,\n('x' || id)::int\nfrom orders": "line 2: Could not convert",
		"select\nerror('no stock')":                "line 1: no stock",
		"select o.amuont from orders o":            `Table "o" does not have a column named "amuont"`,
		"select amuont from orders":                `the nearest columns are "amount"`,
		"select to_date('2026-13', 'YYYY-MM')":     `"%Y-%m"; Month out of range`,
		"select 1; select 2":                       "more than one statement",
		"-- nothing":                               "no statement",
		"pivot orders on id using sum(amount)":     "ON column IN",
	} {
		w.refuses(query.Read, sql, want)
	}
}

func TestSQLReachesNeitherFilesNorInternals(t *testing.T) {
	w := open(t)
	file := filepath.Join(t.TempDir(), "out.csv")
	for sql, want := range map[string]string{
		"copy orders to '" + file + "'":                            "COPY is not available",
		"with c as (copy orders to '" + file + "') select 1":       "COPY can't be used inside a query",
		"select 1; copy orders to '" + file + "'":                  "COPY is not available",
		"explain analyze copy orders to '" + file + "'":            "not a query",
		"with c as (delete from WORK returning *) from c":          "DELETE can't be used inside a query",
		"from '" + file + "'":                                      "reads no files",
		"from read_csv('" + file + "')":                            "read_csv is not available",
		"from query('from _weir.documents')":                       "query is not available",
		"attach '" + file + "'":                                    "ATTACH is not available",
		"set memory_limit = '1MB'":                                 "SET is not available",
		"create macro m() as 1":                                    "CREATE MACRO is not available",
		"create view v as select 1":                                "under views:",
		"drop schema SALES cascade":                                "under spaces:",
		"from _weir.documents":                                     "internal to weir",
		"describe _weir.documents":                                 "internal to weir",
		"delete from _weir_store._weir.documents":                  "internal to weir",
		"drop table _weir.documents":                               "internal to weir",
		"create table t as from _weir.documents":                   "internal to weir",
		"update WORK set note = (select key from _weir.documents)": "internal to weir",
		"insert into WORK (id) values (1); commit; select 1":       "one transaction",
		"merge into WORK using orders on true when matched then update set note = (select key from _weir.documents)": "internal to weir",
	} {
		w.refuses(query.Read, sql, "")
		w.refuses(query.Write, sql, want)
	}
	if _, err := os.Stat(file); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the file: %v", err)
	}
}

func TestOnlyItsFlowWritesATarget(t *testing.T) {
	w := open(t)
	for _, sql := range []string{
		"insert into orders values (9, 9)", "update sales.ORDERS set amount = 0", "delete from orders_Delta", "truncate orders",
		"with orders as (select 1) delete from orders", "drop table orders", "alter table orders add x int", "create or replace table orders (x int)",
		"create table customers (x int)", "merge into orders using V_BIG using (id) when matched then delete", "alter table WORK rename to customers",
	} {
		w.refuses(query.Write, sql, "is written only by the replication flow SALES.RF")
	}
	w.refuses(query.Write, "delete from V_BIG", "SALES.V_BIG is a view")
	w.refuses(query.Read, "delete from WORK", "--write")
	w.gives(query.Read, "select sum(amount) as s from orders", "s|60")
}

func TestWritingOpenTables(t *testing.T) {
	w := open(t)
	for _, c := range [][2]string{
		{"insert into work by name select id, twice as amount from V_TWICE; from WORK order by id", "id,amount,note|2,40.00,|3,60.00,"},
		{"update WORK w set note = $TEXT from V_BIG where V_BIG.id = w.id and w.id = 2 returning note", "note|'); drop table WORK; --"},
		{"insert into WORK values (3, 1, default) on conflict do update set amount = WORK.amount + excluded.amount returning amount", "amount|61.00"},
		{"begin; delete from WORK where id in (select id from orders where amount = 20) returning id; select count(*) as n from WORK; commit", "n|1"},
		{`merge into WORK as w using (from orders) o on w.id = o.id
			when matched and case when o.id > 0 then true end then update set note = to_varchar(o.id, '000'), amount = (select max(twice) from V_TWICE)
			when not matched and o.id = 1 then insert (id, note) values (to_integer(o.id), $DAY)
			when not matched then do nothing;
			from WORK order by id`, "id,amount,note|1,,2026-01-31|3,60.00,003"},
		{"merge into WORK using V_BIG using (id) when matched then delete when not matched then insert by name; select id from WORK order by id", "id|1|2"},
		{"create temp table orders as select 7 as id; insert into orders values (8); create table FINANCE.copy as from orders; from copy", "id|7|8"},
		{`create table "a b" (n int default 5, m int); create index i on "a b" (n); drop index i; insert into "a b" (m) values (1); from "a b"`, "n,m|5,1"},
		{`alter table "a b" rename to c; alter table c drop column m; drop table if exists "a b"; from C`, "n|5"},
		{"drop table c; create or replace table c as select to_date($DAY) as d; from c", "d|2026-01-31"},
	} {
		w.gives(query.Write, c[0], c[1])
	}
	w.refuses(query.Read, `from "a b"`, "there is no table")
	w.refuses(query.Write, "create table NOWHERE.t (x int)", "there is no space NOWHERE")
}

func TestAScriptIsOneTransaction(t *testing.T) {
	w := open(t)
	w.gives(query.Write, "insert into WORK (id) values (1)", "")
	w.refuses(query.Write, "create table t (x int);\ndelete from WORK;\ninsert into WORK (id) values (2), (2)", "line 3: PRIMARY KEY")
	w.refuses(query.Write, "delete from WORK;\nupdate WORK\nset note = nope", `line 3: Referenced column "nope"`)
	w.gives(query.Simulate, "delete from WORK; select count(*) as n from WORK", "n|0")
	w.gives(query.Check, "create temp table t as from orders; delete from WORK; select id from t", "id")
	w.refuses(query.Check, "create table t as from orders; update t set nope = 1", "nope")
	w.gives(query.Read, "select id from WORK", "id|1")
	w.refuses(query.Read, "from t", "there is no table")
}

func TestAChangedDeclarationSaysWhatItLoses(t *testing.T) {
	w := open(t)
	w.gives(query.Write, "insert into WORK values (1, 1.25, 'kept')", "")
	deploy := func(old, replacement string) string {
		w.define(strings.Replace(definitions, old, replacement, 1))
		table := w.project.Tables[0]
		var losses []string
		w.update(table.Name, func(tx *store.Tx) (err error) {
			losses, err = query.OpenLosses(t.Context(), tx, table.Name, table)
			return errors.Join(err, query.DeployOpen(t.Context(), tx, table))
		})
		return strings.Join(losses, "; ")
	}
	if lost := deploy(`"decimal(9,2)"}`, `"decimal(12,3)"}, {name: extra, type: date}`); lost != "" {
		t.Errorf("widening loses %s", lost)
	}
	w.gives(query.Read, "from WORK", "id,amount,extra,note|1,1.250,,kept")
	if lost := deploy(`"decimal(9,2)"}, {name: note, type: varchar}`, "integer}"); lost != "the values of column amount that INTEGER can't hold; the values of column note" {
		t.Errorf("narrowing loses %s", lost)
	}
}

func TestWhatIsPastALimitIsRefusedAtOnce(t *testing.T) {
	w := open(t)
	yaml := definitions + "  D0: {sql: from orders}\n"
	for i := 1; i <= 40; i++ {
		yaml += fmt.Sprintf("  D%d: {sql: from D%d union all from D%[2]d}\n", i, i-1)
	}
	w.define(yaml)
	w.refuses(query.Read, "from D40", "set persist: true")
	w.refuses(query.Read, "select "+strings.Repeat("(", 100_000)+"1", "more than 500 deep")
	w.refuses(query.Read, "select 1"+strings.Repeat(", 1", 1<<20), "longer than 2 MB")
}

func TestWhatAScriptReadsAndWrites(t *testing.T) {
	script, err := open(t).parse("create temp table t as from orders_Delta, V_BIG; insert into FINANCE.x from t, dummy; delete from WORK; from WORK")
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(script.Reads(), script.Writes()); got != "[SALES.orders SALES.V_BIG] [FINANCE.x SALES.WORK]" {
		t.Error(got)
	}
}

// Where DuckDB sees one query, so does Split, and nothing that it parses makes ParseScript panic.
func FuzzScript(f *testing.F) {
	for _, sql := range []string{
		"select ';' -- ;\n", `select $a$;$a$, "a"";" /* /* */ ; */`, "select e'\\';'", "create table a.b (x int); drop table a.b",
		"merge into t using s on a when matched and b then update set c = 1 when not matched then insert values (1) when matched then error 'x'",
	} {
		f.Add(sql)
	}
	db, err := duck.Open(f.Context(), "", duck.Options{})
	if err != nil {
		f.Fatal(err)
	}
	defer db.Close()
	conn, err := db.Connect(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	defer conn.Close()
	f.Fuzz(func(t *testing.T, sql string) {
		_, _ = query.ParseScript(t.Context(), conn, &project.Project{}, "main", project.SQL{Text: sql})
		if _, err := query.Reads(t.Context(), conn, &project.Project{}, "main", project.SQL{Text: sql}); err == nil && len(query.Split(sql)) != 1 {
			t.Errorf("%q splits into %q", sql, query.Split(sql))
		}
	})
}

func TestAnOpenTableKeepsItsConstraintsInAnotherSpace(t *testing.T) {
	w := open(t)
	if _, err := w.run(query.Write, `create table "a(b" (id integer primary key, note varchar default 'none', twice as (2 * id)); insert into "a(b" (id) values (1)`); err != nil {
		t.Fatal(err)
	}
	to := ident.Name{Space: "FINANCE", Name: "MOVED"}
	w.update(to, func(tx *store.Tx) error {
		return query.RenameOpen(t.Context(), tx, ident.Name{Space: "sales", Name: "A(B"}, to)
	})
	if got, err := w.run(query.Write, "insert into MOVED (id) values (2); from MOVED order by id"); got != "id,note,twice|1,none,2|2,none,4" {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := w.run(query.Write, "insert into MOVED (id) values (1)"); err == nil {
		t.Error("the key is gone")
	}
}
