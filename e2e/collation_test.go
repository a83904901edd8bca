package e2e

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/ident"
	"weir/internal/testkit/mysqltest"
	"weir/internal/testkit/pgtest"
)

// nearTwins are texts that some collations take for equal, or order in their own way.
var nearTwins = []string{
	"DE", "de", "De ", " de", "dé", "DÉ", "d", "", " ", "FR", "Straße", "strasse", "Strase", "Øre", "ore", "Äb", "ab", "Zug", "_x", "a!b", "a%b", "a[b]", "it's", "1", "10", "null", `"<é>"`,
}

// textConditions mean the same in DuckDB's SQL and in each source's. Column c has the collation, and d is plain text.
var textConditions = []string{
	"c = 'de'", "c = 'DE   '", "'De' = c", "c <> 'DE'", "c = ''", "c = 'strasse'", "c in ('de', 'ØRE', 'AB', 'IT''S')", "c not in ('de', 'fr')", "c in ('de', null)", "c = upper('de')", "upper('de') = c",
	"c > 'de'", "'E' >= c", "c between 'A' and 'e'", "c not between 'de' and 'FR'", "c = d", "d < c", "c = 'fr' or id % 5 = 0", "not (c = 'de' and id > 2)",
	"coalesce(c, 'De') = 'de'", "lower(c) = 'DE'", "substr(c, 1, 1) = 'd'", "case c when 'de' then true else c is null end",
	"(c, id % 2) in (('de', 1), ('fr', 0))", "(c, id % 2) = ('de', 1)", "(id % 2, c) <> (1, 'de')", "nullif(c, 'de') is not null",
}

var likeConditions = []string{"c like 'de'", "c like 'd_'", "c like 'D%'", "c not like '%E'", "c like 'DE______'", "c like 'A!_'", "c like 'A[b]%'", "c like 'A#%B%' escape '#'", "c like d"}

// mixedConditions have both columns in one list or expression.
var mixedConditions = []string{
	"c in (d, 'de')", "'DE' in (c, d)", "d between c and 'E'", "case when d is null then 'x' else c end = 'DE'", "coalesce(d, c) = 'de'", "nullif(c, 'fr') = 'de'",
}

// filteredLikeItsSource loads the table t under each condition, changes it, and expects the rows of the source's own WHERE.
func filteredLikeItsSource(t *testing.T, connection, method string, conditions []string, env string, ask func(p *Project, sql string) [][]string) {
	t.Helper()
	yaml := "connections:\n  SRC: " + connection + "\nreplication_flows:\n  RF:\n    source: {connection: SRC}\n    objects:\n"
	var wanted, found []string
	for i, condition := range conditions {
		yaml += fmt.Sprintf("      - {name: t, target: t%d, filter: %q, delta: {method: %s}}\n", i, condition, method)
		wanted = append(wanted, fmt.Sprintf("select %s, id from t where %s", ident.Literal(condition), condition))
		found = append(found, fmt.Sprintf("select %s, id from t%d", ident.Literal(condition), i))
	}
	p := NewProject(t, yaml, env)
	insert := func(from int) {
		rows := []string{fmt.Sprintf("(%d, null, 'de')", from)}
		for i, text := range nearTwins {
			rows = append(rows, fmt.Sprintf("(%d, %s, %s)", from+1+i, ident.Literal(text), ident.Literal(nearTwins[(i+1)%len(nearTwins)])))
		}
		ask(p, "insert into t values "+strings.Join(rows, ", "))
	}
	agree := func(when string) {
		p.Run("RF")
		if diff := p.differenceFrom(ask(p, strings.Join(wanted, " union all ")), strings.Join(found, " union all ")); diff != "" {
			t.Fatalf("after the %s (-source +target):\n%.3000s", when, diff)
		}
	}
	insert(0)
	agree("load")
	insert(100)
	ask(p, "update t set c = d where id < 100")
	agree("changes")
	p.OK("verify", "RF")
}

func TestAFilterFollowsPostgreSQLsTypesAndCollations(t *testing.T) {
	for name, c := range map[string]struct {
		prepare, declared, method, limit string
		conditions                       []string
	}{
		"char":   {"", "char(8)", "log", "8", likeConditions},
		"domain": {"create domain code as char(8) check (value <> 'no')", "code", "trigger", "8", likeConditions},
		"citext": {"create extension citext", "citext", "log", "8", likeConditions},
		"citext off the search path, on one connection": {"create schema ext; create extension citext schema ext", "ext.citext", "compare", "1", likeConditions},
		"nondeterministic": {"create collation blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)", "text collate blind", "log", "8", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := pgtest.New(t)
			db.Exec(c.prepare + "; create table t (id int primary key, c " + c.declared + ", d varchar(9))")
			connection := `{type: postgres, url: "${URL}", max_connections: ` + c.limit + "}"
			filteredLikeItsSource(t, connection, c.method, slices.Concat(c.conditions, textConditions, mixedConditions, []string{"c is distinct from 'de'"}), "URL="+db.URL,
				func(_ *Project, sql string) [][]string { return db.Rows("set search_path = public, ext; " + sql) })
		})
	}
}

func TestAFilterFollowsMySQLsCollations(t *testing.T) {
	for columns, method := range map[string]string{
		"c varchar(8), d varchar(8)": "log",
		"c char(8) collate utf8mb4_unicode_ci, d varchar(8) collate utf8mb4_bin":    "trigger",
		"c text character set latin1, d varchar(8) character set utf8mb4":           "log",
		"c varchar(8) collate utf16_danish_ci, d char(8) character set latin1":      "compare",
		"c varchar(8) collate utf8mb4_bin, d varchar(8) collate utf8mb4_general_ci": "log",
		"c varchar(8), d varchar(8) collate utf8mb4_nopad_bin":                      "log",
	} {
		t.Run(columns, func(t *testing.T) {
			t.Parallel()
			db := mysqltest.New(t)
			if !db.Server.MariaDB {
				columns = strings.ReplaceAll(columns, "_nopad_bin", "_0900_bin")
			}
			db.Exec("create table t (id int primary key, " + columns + ") character set utf8mb4")
			connection := `{type: mysql, url: "${URL}", max_connections: 2}`
			if method == "compare" {
				connection = `{type: mysql, url: "${URL}", max_connections: 1}`
			}
			coerced := []string{"coalesce(c, d) = 'de'", "concat(c, '') = d", "coalesce(d, c) like 'D%'"}
			// MariaDB itself finds no row of UTF-16 text in a list of rows.
			conditions := slices.DeleteFunc(slices.Concat(likeConditions, textConditions, mixedConditions, coerced), func(condition string) bool {
				return strings.Contains(columns, "utf16") && strings.Contains(condition, "in ((")
			})
			filteredLikeItsSource(t, connection, method, conditions, "URL="+db.URL, func(_ *Project, sql string) [][]string { return db.Rows(sql) })
		})
	}
}

func TestAFilterFollowsSQLitesCollations(t *testing.T) {
	for _, collation := range []string{"nocase", "rtrim"} {
		t.Run(collation, func(t *testing.T) {
			t.Parallel()
			path := t.TempDir() + "/source.db"
			db, err := sql.Open("sqlite3", path)
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			filteredLikeItsSource(t, `{type: sqlite, path: "${FILE}"}`, "trigger", slices.Concat(likeConditions, textConditions), "FILE="+path, func(p *Project, query string) [][]string {
				p.must(execSQLite(path, "create table if not exists t (id integer primary key, c text collate "+collation+", d text)"))
				rows, err := sqldb.Ask(t.Context(), db, query)
				p.must(err)
				return rows
			})
		})
	}
}

func TestOneCollationOnTwoTypesIsOneRule(t *testing.T) {
	r := replicate(t, `create collation blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
		create table t (id int primary key, c text collate blind, d varchar(5) collate blind); insert into t values (1, null, 'DE'), (2, 'FR', 'DE')`,
		`objects: [{name: t, filter: "coalesce(c, d) = 'de'"}]`)
	r.Run("RF")
	r.expect("select id from t", "1")
}

func TestATestThatTheSourceRefusesNamesTheWayOut(t *testing.T) {
	t.Parallel()
	r := replicateMySQL(t, mysqltest.New(t), "create table t (id int primary key, c varchar(8) character set latin1, d text character set latin2); insert into t (id, c) values (1, '?'), (2, 'a'), (3, 'A')",
		`objects: [{name: t, filter: "c in ('北', 'a')"}]`)
	r.Weir("check").Expect(1, "weir.yaml:6", "can't compare column c", `c collate "C"`)
	r.Edit("'北'", "d")
	r.Weir("check").Expect(2, "weir.yaml:6", "mixes c and d", `d collate "C"`)
	r.Edit("(d,", `(d collate \"C\",`)
	r.Run("RF")
	r.gives("select id from t", "2")
}

func TestARemoteTablesFilterFollowsItsColumn(t *testing.T) {
	r := replicate(t, `create extension citext; create table t (id int primary key, c citext, k char(3)); insert into t values (1, 'DE', 'x'), (2, 'de', 'y'), (3, 'FR', 'x')`, objectT+`
--
settings: {mask_key: secret}
remote_tables:
  plain: {connection: ERP, object: t, filter: "c <> 'fr'"}
  masked: {connection: ERP, object: t, filter: "c <> 'fr'", columns: [id, k, {name: c, mask: hash}]}`)
	r.expect("select id, k || '.' from plain where k = 'x'", "1:x.")
	r.expect("select id from masked order by id", "1 2")
	r.Weir("sql", "select _weir_predicate(1, 'a', 'b')").Expect(2, "not available")
}

func TestCharArrivesWithoutItsPadding(t *testing.T) {
	r := replicate(t, `create domain code as char(5); create domain codes as code[];
		create table t (k char(5) primary key, v varchar(5), d code, open bpchar, list char(5)[], more codes, big text, at int, g char(7) generated always as (v) stored);
		alter table t alter big set storage external;
		insert into t values ('DE', 'DE', ' a b', 'x  ', '{{DE,NULL},{"null","a b"}}', '{"","\""}', repeat('x', 9000), 1), ('', 'x ', '', ' ', '{}', null, '', 1)`, `
objects:
  - t
  - {name: t, target: triggered, delta: {method: trigger}}
  - {name: t, target: cursored, delta: {method: cursor, column: at}}
  - {name: t, target: listed, filter: "list = '{{DE,NULL},{\"null\",\"a b\"}}'"}`)
	for _, change := range []string{"select", "update t set k = k || '2', at = 2"} {
		r.db.Exec(change)
		r.Run("RF")
		for _, table := range []string{"t", "triggered", "cursored"} {
			r.agree("select k::text, v, d::text, open::text, list::text[], more::text[], length(big), g::text from t", "select k, v, d, open, list, more, length(big), g from "+table)
		}
		r.expect("select v from listed", "DE")
		r.OK("verify", "RF")
	}
	r.expect("select a.k from t a join t b on a.g = b.v", "DE2")
}

func TestMySQLsCharHasNoPaddingUnderAnyMode(t *testing.T) {
	t.Parallel()
	const mode = "set sql_mode = 'PAD_CHAR_TO_FULL_LENGTH'; "
	db := mysqltest.New(t)
	r := replicateMySQL(t, db, mode+"create table t (k char(5) primary key, wide char(5) character set utf16); insert into t values ('a ', 'b ')",
		"objects: [t, {name: t, target: triggered, delta: {method: trigger}}]")
	r.Run("RF")
	db.Exec(mode + "insert into t select concat('c', substr(k, 2)), wide from t")
	r.Run("RF")
	r.gives("select string_agg(k || wide || '.', '' order by k) from (from t union all from triggered)", "ab.ab.cb.cb.")
}

func TestColumnsOfOneNameEachKeepTheirOwnRule(t *testing.T) {
	r := replicate(t, `create extension citext; create table t (id int primary key, c text, "C" citext); insert into t values (1, 'a', 'A'), (2, 'A', 'A'), (3, 'a', 'b')`,
		`objects: [{name: t, filter: "c = 'a' and \"C\" <> 'B'"}]`)
	r.Run("RF")
	r.expect("select id from t", "1")
}

func TestAFilterIsRefusedWhereTheSourcesRuleCannotBeFollowed(t *testing.T) {
	r := replicate(t, "create extension citext; create table t (id int primary key, c citext); insert into t values (1, 'a'), (2, 'B')", `objects: [{name: t, filter: "greatest(c, 'a') = 'a'"}]`)
	r.Weir("run", "RF").Expect(1, "collation of c in greatest", `collate "C"`)
	r.Edit("greatest(c, 'a') = 'a'", "(c, id) < ('a', 1)")
	r.Weir("run", "RF").Expect(1, "comparison of rows")
	r.Edit("(c, id)", `(c collate \"C\", id)`)
	r.Run("RF")
	r.expect("select id from t", "2")
}
