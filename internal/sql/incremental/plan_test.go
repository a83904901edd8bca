package incremental_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/duck"
	"weir/internal/sql/incremental"
	"weir/internal/sql/sqlast"
	"weir/internal/testkit/ducktest"
)

// shop is two tables as they are after a change: order 11 has moved from customer 1 to customer 2.
type shop struct {
	t         *testing.T
	conn      *duck.Conn
	tables    map[ident.Name]change.Schema
	functions incremental.FunctionCache
}

var (
	orders    = ident.Name{Space: "s", Name: "orders"}
	customers = ident.Name{Space: "s", Name: "customers"}

	moved = map[ident.Name]incremental.Source{
		orders.Key():    {Rows: 4, Old: "select 11 as id, 1 as customer, 7 as amount", New: "from s.orders where id = 11", Kept: "from s.orders where id <> 11"},
		customers.Key(): {Rows: 4},
	}
)

func newShop(t *testing.T) *shop {
	s := &shop{t: t, conn: ducktest.Connect(t), tables: map[ident.Name]change.Schema{}}
	require.NoError(t, s.conn.Script(t.Context(), `create schema s;
		create table s.orders as from (values (10, 1, 5), (11, 2, 7), (12, 2, 1), (13, 3, 9)) t(id, customer, amount);
		create table s.customers as from (values (1, 'north'), (2, 'south'), (3, 'west'), (4, 'west')) t(customer, region)`))
	for table, key := range map[ident.Name]string{orders: "id", customers: "customer"} {
		columns, err := s.conn.Describe(t.Context(), "from "+table.SQL())
		require.NoError(t, err)
		s.tables[table.Key()] = change.Schema{Columns: columns, Key: []string{key}}
	}
	return s
}

func (s *shop) query(sql string) (q incremental.Query) {
	s.t.Helper()
	tree, err := sqlast.Parse(s.t.Context(), s.conn, sql)
	require.NoError(s.t, err)
	q = incremental.Query{Tree: tree.Clone(), Tables: s.tables}
	q.Columns, err = s.conn.Describe(s.t.Context(), sql)
	require.NoError(s.t, err)
	q.Functions, err = s.functions.Lookup(s.t.Context(), s.conn, tree)
	require.NoError(s.t, err)
	return q
}

// affected follows the change through a plan that has no stages.
func (s *shop) affected(plan *incremental.Plan, scope []string, budget int64) (*incremental.Affected, error) {
	s.t.Helper()
	update, err := plan.Start(s.t.Context(), s.conn, incremental.Inputs{Sources: moved, Budget: budget, Sizes: incremental.DefaultSizes})
	require.NoError(s.t, err)
	return update.Affected(scope)
}

// rows returns a query's rows in order, as in "1,a 2,b".
func (s *shop) rows(sql string) string {
	s.t.Helper()
	rows, err := s.conn.Texts(s.t.Context(), "select concat_ws(',', *columns(*)) from (select coalesce(columns(*)::varchar, '-') from ("+sql+")) order by 1")
	require.NoError(s.t, err, sql)
	return strings.Join(rows, " ")
}

func TestAChangeRecomputesOnlyTheRowsInItsScope(t *testing.T) {
	s := newShop(t)
	for _, c := range []struct{ sql, key, scope, affected, recomputed string }{
		{"select id, customer from s.orders", "id", "id", "11", "11,2"},
		{"select id, amount from s.orders", "id", "id", "", ""},
		{"select id, region from s.orders join s.customers using (customer)", "id", "id", "11", "11,south"},
		{"select region, sum(amount) as total from s.orders o, s.customers c where o.customer = c.customer group by all", "region", "region", "north south", "north,5 south,8"},
		{"select c.customer, count(id) as n from s.customers c left join s.orders o on o.customer = c.customer group by 1", "customer", "customer", "1 2", "1,1 2,2"},
		{"select customer, id from s.orders full join s.customers using (customer)", "", "customer id", "1,- 1,11 2,- 2,11", "2,11"},
		{"select id, customer, rank() over (partition by customer order by amount) as r from s.orders", "id", "customer", "1 2", "10,1,1 11,2,2 12,2,1"},
		{"select distinct on (customer) customer, id from s.orders order by customer, amount desc", "customer", "customer", "1 2", "1,10 2,11"},
		{"select customer from s.customers c where exists (from s.orders o where o.customer = c.customer and amount > 6)", "customer", "customer", "1 2", "2"},
		{"select * from s.customers where customer not in (select customer from s.orders where amount > 6)", "customer", "customer", "1 2", "1,north"},
		{"select * from s.customers anti join (from s.orders where amount > 6) using (customer)", "customer", "customer", "1 2", "1,north"},
		{"select customer from s.customers except select customer from s.orders where amount > 6", "customer", "customer", "1 2", "1"},
		{"select 'o' as kind, id, customer from s.orders union all select 'c', customer, null from s.customers", "kind id", "kind id", "o,11", "o,11,2"},
		{"with big as (select * exclude (amount) from s.orders where amount > 6) select customer as c, count(*) as n from big group by c having n > 0", "c", "c", "1 2", "2,1"},
		{"select id, customer, i from s.orders join range(3) r(i) on i = customer", "", "id", "11", "11,2,2"},
	} {
		q := s.query(c.sql)
		plan, err := incremental.Analyze(t.Context(), s.conn, q)
		require.NoError(t, err, c.sql)
		assert.Equal(t, s.rows(c.sql), s.rows(plan.SQL()), c.sql)

		names := change.Schema{Columns: q.Columns}.Names()
		key := plan.Key(names)
		scope := plan.Scope(names, key)
		assert.Equal(t, c.key, strings.Join(key, " "), "the key of %s", c.sql)
		assert.Equal(t, c.scope, strings.Join(scope, " "), "the scope of %s", c.sql)

		affected, err := s.affected(plan, scope, 1000)
		require.NoError(t, err, c.sql)
		if c.affected == "" {
			assert.Zero(t, affected.Count, c.sql)
			continue
		}
		assert.Equal(t, c.affected, s.rows(affected.Keys), "the affected values of %s", c.sql)
		recomputed, err := affected.Rows()
		require.NoError(t, err, c.sql)
		assert.Equal(t, c.recomputed, s.rows(recomputed), "the recomputed rows of %s", c.sql)
	}
}

func TestAChangeThatExceedsItsBudgetIsRefused(t *testing.T) {
	s := newShop(t)
	plan, err := incremental.Analyze(t.Context(), s.conn, s.query("select customer, count(*) from s.orders group by 1"))
	require.NoError(t, err)
	_, err = s.affected(plan, []string{"customer"}, 1)
	assert.ErrorIs(t, err, incremental.ErrTooMuch)
}

func TestAPartThatIsNotFollowedSaysWhy(t *testing.T) {
	s := newShop(t)
	for sql, want := range map[string]string{
		"with recursive n(i) as (select 1 union all select i + 1 from n where i < 3) from n": "is recursive",
		"select amount.abs() from s.orders":                                                  "calls abs as a method",
		"select max(columns('id|amount')) from s.orders":                                     "uses COLUMNS",
		"select row_number() over () from (from s.orders order by amount)":                   "may rely on the order of a subquery",
	} {
		plan, err := incremental.Analyze(t.Context(), s.conn, s.query(sql))
		require.NoError(t, err, sql)
		assert.Contains(t, plan.WhyOpaque(), want)
		assert.Equal(t, s.rows(sql), s.rows(plan.SQL()), sql)
	}
}

func TestTiesAreBrokenWhereTheyDecideOtherRows(t *testing.T) {
	s := newShop(t)
	for sql, want := range map[string]bool{
		"select id, row_number() over (order by amount) from s.orders":                                          true,
		"select id, row_number() over (order by amount, id) from s.orders":                                      false,
		"select id, rank() over (order by amount) from s.orders":                                                false,
		"select customer, first(id) from s.orders group by 1":                                                   false,
		"from s.orders where id in (select first(id) from s.orders group by customer)":                          true,
		"from s.customers where customer in (select customer from s.orders group by 1 having sum(amount) > 6)":  false,
		"from s.customers where customer in (select customer from s.orders group by 1 having fsum(amount) > 6)": true,
	} {
		plan, err := incremental.Analyze(t.Context(), s.conn, s.query(sql))
		require.NoError(t, err, sql)
		assert.Equal(t, want, plan.BreaksTies(), sql)
	}
}

func TestVolatileFunctionsAreFound(t *testing.T) {
	s := newShop(t)
	for sql, want := range map[string]string{
		"select abs(amount), age(date '2026-01-02', date '2026-01-01') from s.orders": "",
		"select random()":               "random",
		"select current_date":           "current_date",
		"select ago(interval 1 day)":    "ago",
		"select age(date '2026-01-01')": "age",
		"from s.orders using sample 2":  "a sample",
	} {
		q := s.query(sql)
		assert.Equal(t, want, q.Functions.FindVolatile(q.Tree), sql)
	}
}

func TestDerivationsLeadToTheTablesColumns(t *testing.T) {
	s := newShop(t)
	got, err := incremental.Derivations(t.Context(), s.conn, s.query("select region, id + amount from s.orders join s.customers using (customer) limit 1"))
	require.NoError(t, err)
	assert.Equal(t, []incremental.Derivation{
		{From: []incremental.Origin{{Table: customers.Key(), Column: "region"}}},
		{From: []incremental.Origin{{Table: orders.Key(), Column: "id"}, {Table: orders.Key(), Column: "amount"}}, Computed: true},
	}, got)
}

// Customers 3 and 4 are tied by their region.
func TestVariantsDecideTiesInOppositeWays(t *testing.T) {
	s := newShop(t)
	for sql, want := range map[string][]string{
		"select customer from s.customers order by customer":                                        nil,
		"select customer from s.customers order by customer limit 2":                                {"1 2", "1 2"},
		"select customer from s.customers order by region limit 3":                                  {"1 2 3 4", "1 2"},
		"select distinct on (region) customer from s.customers":                                     {"1 2 3 4", "1 2"},
		"select first(customer) from s.customers where region = 'west'":                             {"3", "4"},
		"select (select customer from s.customers order by region desc limit 1)":                    {"3", "4"},
		"select row_number() over (order by region) from s.customers":                               {"1 2 3 3", "1 2 4 4"},
		"select lag(customer) over (order by region) from (from s.customers where region = 'west')": {"3 3", "4 4", "- -", "3 4"},
	} {
		variants, err := incremental.FindVariants(t.Context(), s.conn, sql, s.query(sql).Functions)
		require.NoError(t, err, sql)
		var got []string
		for _, variant := range variants.Ties {
			got = append(got, s.rows(variant))
		}
		assert.Equal(t, want, got, sql)
	}
}
