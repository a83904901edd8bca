package e2e

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/testkit/pgtest"
)

const purchasing = `
create table orders (po int primary key, vendor int, amount numeric(13,3), changed_on date, note text);
insert into orders values (1, 10, 100.125, current_date - 9, 'old'), (2, 20, 7.5, current_date - 1, 'two'), (3, 30, null, current_date, null);
create table vendors (id int primary key, name text);
insert into vendors values (10, 'Alpha'), (20, 'Beta')`

// onERP returns a project with the connection ERP, to a PostgreSQL database that is made from SQL.
func onERP(t *testing.T, sql, yaml string) replica {
	t.Helper()
	t.Parallel()
	db := pgtest.New(t)
	db.Exec(sql)
	return replica{NewProject(t, "connections:\n  ERP: {type: postgres, url: \"${URL}\"}"+yaml, "URL="+db.URL), t, db}
}

// gives fails the test unless a query's rows are those of a text, in which commas part the values and spaces the rows.
func (p *Project) gives(query, want string) {
	p.t.Helper()
	var rows []string
	for _, row := range p.Rows(query) {
		rows = append(rows, strings.Join(row, ","))
	}
	if got := strings.Join(rows, " "); got != want {
		p.t.Errorf("%s\n got: %s\nwant: %s", query, got, want)
	}
}

func (p *Project) counts(run api.Run, read int64, want change.Counts) {
	p.t.Helper()
	if diff := cmp.Diff(api.Rows{Read: read, Counts: want}, run.Rows); diff != "" {
		p.t.Errorf("run %d of %s (-want +got):\n%s", run.ID, run.Name, diff)
	}
}

func TestANightlyPseudoDeltaReadsOnlyRecentRows(t *testing.T) {
	r := onERP(t, purchasing, `
data_flows:
  DF:
    target: PO
    write: upsert
    parameters: {DAYS: "1"}
    steps:
      po: {connection: ERP, object: public.orders}
      recent:
        input: po
        filter: changed_on >= current_date - $DAYS
      slim:
        input: recent
        select: [po, round(amount, 2) as amount]
task_chains:
  TC: {tasks: [DF]}
`)
	r.OK("check")
	r.Weir("explain", "DF").Expect(0, "with 3 of its 5 columns, where changed_on >= ", "po (follows from the query)")
	r.Weir("run", "DF", "--simulate").Expect(0, "2 inserted")
	r.counts(r.Run("DF"), 2, change.Counts{Inserted: 2})
	r.db.Exec("update orders set amount = 8 where po = 2; delete from orders where po = 3; insert into orders values (4, 10, 1, current_date)")
	r.counts(r.Run("TC"), 2, change.Counts{Inserted: 1, Updated: 1})
	r.counts(r.Run("DF", "--param", "DAYS=30"), 3, change.Counts{Inserted: 1})
	r.gives("from PO order by po", "1,100.13 2,8.00 3, 4,1.00")
	r.OK("verify", "DF")
	r.db.Exec("update orders set amount = 9 where po = 2")
	r.Weir("verify", "DF").Expect(1, "po = 2")
	r.Weir("lineage", "PO").Expect(0, "ERP:public.orders", "DF")
	r.Weir("status", "DF").Expect(0, "data flow", "main.PO has 4 rows")
}
