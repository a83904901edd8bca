package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"weir/internal/data/ident"
)

// The view stock fails if the source is asked for a row or a column that no query below needs.
const guardedStock = `
create table base (id int primary key, day date, plant text);
insert into base select n, date '2026-01-01' + n, 'P' || n from generate_series(1, 20) n;
create view stock as select id, day, plant, 1 / (id - 20) as not_row_20, 1 / (id - id) as never from base`

func TestALiveTableFetchesOnlyWhatAQueryNeeds(t *testing.T) {
	r := onERP(t, guardedStock, `
tables:
  PICKED: {open: true, columns: [{name: id, type: integer}, {name: n, type: integer}]}
remote_tables:
  STOCK: {connection: ERP, object: stock}
views:
  V: {sql: "select id as number, plant as id, day, not_row_20 as n, never from STOCK"}
procedures:
  SP: {parameters: {ID: "19"}, sql: "insert into PICKED select number, n from V where number = $ID"}
transformation_flows:
  TF: {target: T, parameters: {PLANT: P19}, sql: "select n from V where id = $PLANT"}
`)
	r.Run("SP")
	r.Run("TF")
	for query, want := range map[string]string{
		"select count(*) from STOCK":                                                                                 "20",
		"select n from V where number = 19":                                                                          "-1",
		"select count(n) from V where day < date '2026-01-01' + 3":                                                   "2",
		"select count(n) from V where number in (1, 2, 3, 4, 5, 6, 7, 19) or id = 'P9'":                              "9",
		"select count(n) from V where number < 9 and lower(id) not in ('a', 'b', 'c', 'd', 'e', 'f', 'p1')":          "7",
		"select V.n from PICKED p join V on V.number = p.id where p.id = 19":                                         "-1",
		"select count(n) from (from V where number = 1 union all from V where number = 2)":                           "2",
		"select count(*) from V a join V b on a.number = b.number + 1 where a.id = 'P3'":                             "1",
		"select count(*) from PICKED left join V on number = PICKED.id and V.id = 'P1' where V.n is null":            "1",
		"select count(n) from V where day in ('2026-01-02', '2026-01-03', '2026-01-04', '2026-01-05', '2026-01-06')": "5",
		"select id from STOCK order by id desc limit 1":                                                              "20",
	} {
		r.gives(query, want)
	}
	r.Weir("sql", "select never from V where number = 1").Expect(1, "main.STOCK", "division by zero")
}

// drawCondition returns a condition that a source can test in whole, in part or not at all.
func drawCondition(random *rand.Rand, depth int) string {
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	if depth > 0 && random.IntN(3) > 0 {
		return pick("", "", "not ") + "(" + drawCondition(random, depth-1) + pick(" and ", " or ") + drawCondition(random, depth-1) + ")"
	}
	kinds := [][]string{
		{"n", "3", "-1", "2.5", "'4'", "7", "null", "9999999999", "1 + 1"},
		{"amount", "1.5", "1.50001", "3", "0", "-1.5", "4.5::double"},
		{"word", "'a'", "'A'", "'a '", "''", "'it''s'", "'IN (...)'", "'ä'"},
		{"day", "'2026-03-29'", "date '2026-03-27' + 1", "timestamp '2026-03-28 12:00'", "timestamptz '2026-03-28 23:00+00'"},
		{"moment", "'2026-03-29 03:00'", "date '2026-03-29'", "timestamptz '2026-03-29 01:00+00'"},
	}
	kind := kinds[random.IntN(len(kinds))]
	column, value := kind[0], func() string { return pick(kind[1:]...) }
	switch random.IntN(5) {
	case 0:
		return column + pick(" is null", " is not null")
	case 1:
		return column + " between " + value() + " and " + value()
	case 2:
		list := value()
		for range random.IntN(9) {
			list += ", " + value()
		}
		return column + pick(" in (", " in (", " not in (") + list + ")"
	}
	return column + pick(" = ", " < ", " >= ", " <> ", " is not distinct from ") + value()
}

func TestPushedFiltersLoseNoRow(t *testing.T) {
	r := onERP(t, `create table t as select i as id, nullif(i % 9 - 1, 5) as n, nullif(i % 7 * 1.5 - 1.5, 6)::numeric(9,2) as amount,
		(array['a', 'A', 'a ', '', 'it''s', 'IN (...)', 'ä', null])[i % 8 + 1] as word, date '2026-03-26' + nullif(i % 6, 5) as day,
		timestamptz '2026-03-28 22:00+00' + nullif(i % 11, 10) * interval '30 min' as moment from generate_series(1, 200) i`, `
settings: {time_zone: Europe/Madrid}
remote_tables:
  LIVE: {connection: ERP, object: t}
  SNAP: {connection: ERP, object: t, access: snapshot}
`)
	r.Run("SNAP")
	random := rand.New(rand.NewPCG(8, 8))
	var script strings.Builder
	for i := range 60 {
		from := []string{"%s", "(select * from %s qualify row_number() over (partition by n order by id) < 9)", "range(220) r(id) left join %s using (id)"}[i%3]
		query := "select sum(id) from " + from + " where " + drawCondition(random, 2)
		fmt.Fprintf(&script, "select error(%s) where (%s) is distinct from (%s);\n",
			ident.Literal(query), strings.Replace(query, "%s", "LIVE", 1), strings.Replace(query, "%s", "SNAP", 1))
	}
	command := r.Command("sql")
	command.Stdin = strings.NewReader(script.String())
	if output, err := command.CombinedOutput(); err != nil || strings.Count(string(output), "(0 rows)") != 60 {
		t.Errorf("%v:\n%s", err, output)
	}
}

func TestDecimalsWithoutAScaleArriveWhole(t *testing.T) {
	r := onERP(t, "create table prices (id int primary key, price numeric); insert into prices values (1, 0.125), (2, 7.5), (3, 9)", `
remote_tables:
  LIVE: {connection: ERP, object: prices}
  SNAP: {connection: ERP, object: prices, access: snapshot}
transformation_flows:
  TF: {target: DEAR, sql: from LIVE where price > 7.25}
data_flows:
  DF: {target: PRICES, write: upsert, parameters: {ID: "1"}, steps: {one: {connection: ERP, object: prices, filter: id = $ID}}}
`)
	r.Run("*")
	r.Run("DF", "--param", "ID=2")
	r.Run("DF", "--param", "ID=4")
	r.gives("from LIVE order by id", "1,0.125 2,7.500 3,9.000")
	r.gives("from SNAP order by id", "1,0.125 2,7.500 3,9.000")
	r.gives("from LIVE where id = 2", "2,7.5")
	r.gives("select id from DEAR order by id", "2 3")
	r.gives("from PRICES order by id", "1,0.125 2,7.500")
}

func TestALimitEndsALiveRead(t *testing.T) {
	r := onERP(t, "create view endless as select generate_series(1, 1000000000000) as n", `
remote_tables:
  ENDLESS: {connection: ERP, object: endless}
  MISSPELT: {connection: ERP, object: endles}
`)
	r.gives("from ENDLESS limit 2", "1 2")
	r.Weir("sql", "from MISSPELT").Expect(1, "did you mean endless?")
	r.Weir("sql", "--write", "delete from ENDLESS").Expect(2, "is a remote table")
}
