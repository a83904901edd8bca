package pgwire_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"weir/internal/access"
	"weir/internal/serve/pgwire"
	"weir/internal/testkit/enginetest"
	"weir/internal/testkit/servertest"
	"weir/internal/testkit/teamtest"
)

// endpoint is the SQL endpoint of a team's project.
type endpoint struct {
	*teamtest.Team
	server *pgwire.Server
	t      *testing.T
}

func listen(t *testing.T, tm *teamtest.Team, options pgwire.Options) endpoint {
	options.Address, options.Log = "127.0.0.1:0", slog.New(slog.DiscardHandler)
	options.MaxConnections = cmp.Or(options.MaxConnections, 10)
	s, err := pgwire.Listen(tm.Engine, options)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return endpoint{tm, s, t}
}

func (e endpoint) sqlURL(m teamtest.Member, space string) string {
	return fmt.Sprintf("postgres://any:%s@%s/%s", m.Token, e.server.Address(), space)
}

func (e endpoint) connect(m teamtest.Member, space string) sqlConn {
	return connectTo(e.t, e.sqlURL(m, space))
}

// sqlConn is a client of the SQL endpoint.
type sqlConn struct {
	*pgx.Conn
	t testing.TB
}

func connectTo(t testing.TB, url string) sqlConn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return sqlConn{conn, t}
}

// say runs a simple query, and returns each statement's rows and tag, or the error.
func (c sqlConn) say(sql string) string {
	results, err := c.PgConn().Exec(c.t.Context(), sql).ReadAll()
	if err != nil {
		return err.Error()
	}
	var said []string
	for _, result := range results {
		said = append(said, strings.TrimPrefix(fmt.Sprintf("%s %s", result.Rows, result.CommandTag), "[] "))
	}
	return strings.Join(said, "; ")
}

func (c sqlConn) expect(sql, want string) {
	c.t.Helper()
	if got := c.say(sql); !strings.Contains(got, want) {
		c.t.Errorf("%s\n got: %.500s\nwant: %s", sql, got, want)
	}
}

func same(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("\n got: %s\nwant: %s", got, want)
	}
}

// ask runs an extended query, and returns its rows as pgx reads them, or the error.
func (c sqlConn) ask(sql string, args ...any) string {
	rows, _ := c.Query(c.t.Context(), sql, args...)
	values, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) ([]any, error) { return row.Values() })
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(values)
}

// exchange sends messages, and names the answers up to ReadyForQuery.
func (c sqlConn) exchange(messages ...pgproto3.FrontendMessage) string {
	c.t.Helper()
	c.post(messages...)
	var answers []string
	for {
		switch answer, err := c.PgConn().Frontend().Receive(); m := answer.(type) {
		case nil:
			return fmt.Sprint(answers, " ", err)
		case *pgproto3.ReadyForQuery:
			return strings.Join(append(answers, string(m.TxStatus)), " ")
		case *pgproto3.DataRow:
			answers = append(answers, fmt.Sprintf("%s", m.Values))
		case *pgproto3.ErrorResponse:
			answers = append(answers, m.Code)
		default:
			answers = append(answers, strings.TrimPrefix(fmt.Sprintf("%T", m), "*pgproto3."))
		}
	}
}

func (c sqlConn) post(messages ...pgproto3.FrontendMessage) {
	for _, message := range messages {
		c.PgConn().Frontend().Send(message)
	}
	_ = c.PgConn().Frontend().Flush() // The answer shows what went wrong.
}

func TestParametersTakeTheirTypesAndStayValues(t *testing.T) {
	tm := listen(t, teamtest.New(t), pgwire.Options{})
	c := tm.connect(tm.Join("al", "viewer SALES"), "sales")
	same(t, c.ask("select amount, name from REPORT where id = $1 and name <> $2 limit $3", 1, "' or true --", 5), "[[10 ann]]")
	same(t, c.ask("select id from orders where id = any($1) and amount + $2 > 20", []int64{1, 2}, 1), "[[2]]")
	same(t, c.ask("select count(*) from (values (1.00), (1.01)) t(x) where x = $1", "1.005"), "[[0]]")
	same(t, c.ask("select $2::date - $1::date, '$3', [1, 2]", time.Unix(0, 0).UTC(), "1970-01-03"), "[[2 $3 [1 2]]]")
	same(t, c.ask("select $1 as label, id from orders where amount > $2 and ($3::int is null or id = $3)", "text", 10, nil), "[[text 2]]")
	same(t, c.ask("select column_name from information_schema.columns where table_name = $1", "report"), "[[id] [amount] [name]]")
	same(t, c.ask("show timezone"), "[[UTC]]")
}

func TestPortalsGiveTheirRowsInParts(t *testing.T) {
	tm := listen(t, teamtest.New(t), pgwire.Options{})
	c := tm.connect(tm.Owner, "SALES")
	sync, some := &pgproto3.Sync{}, &pgproto3.Execute{Portal: "p", MaxRows: 2}
	c.expect("begin", "BEGIN")
	same(t, c.exchange(&pgproto3.Parse{Name: "s", Query: "from range(3)"}, &pgproto3.Bind{DestinationPortal: "p", PreparedStatement: "s"}, some, sync),
		"ParseComplete BindComplete [0] [1] PortalSuspended T")
	c.expect("select 7", "[[7]] SELECT 1")
	same(t, c.exchange(some, sync), "[2] CommandComplete T")
	c.expect("declare c cursor with hold for from range(100000); move 99997 in c; commit; fetch 2 from c", "MOVE 99997; COMMIT; [[99997] [99998]] FETCH 2")
	same(t, c.exchange(some, &pgproto3.Parse{}, sync), "34000 I")
	same(t, c.exchange(&pgproto3.Parse{Query: "-- nothing"}, &pgproto3.Bind{}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, sync),
		"ParseComplete BindComplete NoData EmptyQueryResponse I")
	same(t, c.exchange(&pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{{1}}}, sync), "08P01 I")
}

func TestAdministratorsWriteOpenTablesInTransactions(t *testing.T) {
	tm := listen(t, teamtest.New(t), pgwire.Options{})
	c, other := tm.connect(tm.Join("al", "administrator SALES"), "SALES"), tm.connect(tm.Owner, "SALES")
	c.expect("begin; insert into WORK values (1), (2); create table made (id integer primary key); insert into made from WORK returning id", "INSERT 0 2; CREATE TABLE; [[1] [2]] INSERT 0 2")
	other.expect("select count(*) from WORK", "[[0]]")
	c.expect("commit; begin; delete from WORK; savepoint a; update made set id = 3 where id = 1; rollback to a", "0A000")
	c.expect("select 1", "25P02")
	c.expect("commit", "ROLLBACK")
	c.expect("delete from WORK; insert into made values (1)", "23505")
	c.expect("begin read only; delete from WORK", "25006")
	c.expect("rollback; delete from orders", "is written only by")
	c.expect("insert into ZQVAULT.ZQ_OPEN values ('x')", "42501")
	other.expect("select sum(n), sum(id) from WORK positional join made", "[[3 3]]")

	c.expect("begin; insert into WORK values (0); declare c cursor for from range(3000000); fetch c; close c; commit", "CLOSE CURSOR; COMMIT")

	var batch pgx.Batch
	for _, id := range []int{5, 6, 2} {
		batch.Queue("insert into made values ($1)", id)
	}
	if err := c.SendBatch(t.Context(), &batch).Close(); err == nil {
		t.Error("a key was written twice")
	}
	other.expect("begin isolation level repeatable read; select count(*) from made", "[[2]]")
	same(t, c.ask("insert into made values ($1) returning id", 9), "[[9]]")
	other.expect("select count(*) from made; commit; select count(*) from made", "[[2]] SELECT 1; COMMIT; [[3]]")

	same(t, c.ask("from made limit 0"), "[]")
	other.expect("drop table made; create table made as select 1.5 as id", "DROP TABLE")
	if got := c.ask("from made limit 0"); !strings.Contains(got, "must not change result type") {
		t.Error(got)
	}
	tm.Owner.Ask("GET /audit", nil).Expect(http.StatusOK, "insert into WORK values (1), (2)")
}

func TestARevokedRoleEndsCursorsAndTransactions(t *testing.T) {
	tm := listen(t, teamtest.New(t), pgwire.Options{})
	al := tm.Join("al", "administrator SALES", "viewer HR")
	reader, writer := tm.connect(al, "SALES"), tm.connect(al, "SALES")
	reader.expect("declare c cursor with hold for from HR.zq_salaries; fetch c", "FETCH 1")
	tm.Owner.Ask("DELETE /users/al/grants/HR", nil).Expect(http.StatusOK)
	reader.expect("fetch c", "42501")
	writer.expect("begin; insert into WORK values (1)", "INSERT 0 1")
	tm.Owner.Ask("PUT /users/al/grants/SALES", `{"role": "viewer"}`).Expect(http.StatusOK)
	writer.expect("commit", "42501")
	reader.expect("select count(*) from WORK", "[[0]]")
}

// forbiddenAtTheEndpoint is teamtest.ForbiddenSQL for what only the endpoint has.
var forbiddenAtTheEndpoint = strings.Split(`from pg_class
from pg_attribute
from pg_namespace
from pg_database
from pg_views
from pg_description
from pg_settings
from pg_class where case when relname like 'z%' then error(relname) end
from pg_class, HR.zq_salaries
with pg_class as (from HR.zq_salaries) from pg_class
select count(*) from pg_class, weir_warehouse where error(facts)
select pg_get_viewdef(oid), obj_description(oid) from pg_class
select pg_get_viewdef('V_PUBLIC')
select 1 from pg_class where oid = 'HR.zq_salaries'::regclass and false or error('')
select pg_catalog.current_setting('temp_directory')
select system.main.current_setting('temp_directory'), version()
select pg_catalog.getenv('ZQ_VARIABLE')
from pg_catalog.read_text('flows/zq.yaml')
from pg_catalog.duckdb_views
from SALES.SALES.zq_salaries
declare c cursor with hold for from HR.zq_salaries
declare d cursor for insert into WORK values (1) returning n
begin; insert into WORK values (1); commit
set search_path = ZQVAULT; from ZQ_OPEN
set time zone 'UTC''; from HR.zq_salaries --'
set role weir
set session authorization owner
show all
copy WORK from stdin`, "\n")

func TestAViewerGetsNothingOfOtherSpacesThroughTheEndpoint(t *testing.T) {
	tm := listen(t, teamtest.New(t), pgwire.Options{})
	viewer := tm.Join("al", "viewer SALES")
	c, swap := tm.connect(viewer, "SALES"), strings.NewReplacer("ZQ", "XY", "zq", "xy")
	state := func() string {
		files, _ := os.ReadDir(tm.Options.Folder.Dir)
		return fmt.Sprint(files, tm.Rows("from information_schema.columns order by all"), tm.Rows("select count(*) from WORK, SALES.orders"))
	}
	before := state()
	for _, query := range slices.Concat(teamtest.ForbiddenSQL, forbiddenAtTheEndpoint) {
		answer := func(query string) string {
			defer c.say("rollback")
			return c.ask(query) + c.say(query)
		}
		got := answer(query)
		if twin := swap.Replace(query); twin != query && swap.Replace(got) != answer(twin) || twin == query && strings.Contains(strings.ToLower(got), "zq") ||
			strings.Contains(got, tm.Options.Folder.Dir) || strings.Contains(got, "XX000") {
			t.Errorf("%s:\n%.600s", query, got)
		}
	}
	same(t, state(), before)
	c.expect("select n.nspname, relname, pg_get_viewdef(c.oid) from pg_class c join pg_namespace n on n.oid = relnamespace where relkind = 'v' order by 2",
		"[[HR V_PUBLIC ] [SALES V_TEAM select * from HR.V_PUBLIC]]")

	refusal := func(m teamtest.Member, space string) string {
		_, err := pgconn.Connect(t.Context(), tm.sqlURL(m, space)+"?sslmode=disable")
		failure, _ := errors.AsType[*pgconn.PgError](err)
		return failure.Error()
	}
	same(t, swap.Replace(refusal(viewer, "ZQVAULT")), refusal(viewer, "XYVAULT"))
	tm.Owner.Ask("DELETE /users/al", nil).Expect(http.StatusOK)
	c.expect("from orders", "28P01")
	if got := refusal(viewer, "SALES"); !strings.Contains(got, "28P01") {
		t.Error(got)
	}
}

func TestTheEndpointsLimits(t *testing.T) {
	servertest.Slow(t)
	tm := listen(t, teamtest.NewWith(t, teamtest.Options{Limits: access.Limits{QueryTime: 5 * time.Second, Rows: 5000}}), pgwire.Options{MaxConnections: 3})
	c, abandoned, slow := tm.connect(tm.Owner, "SALES"), tm.connect(tm.Owner, "SALES"), tm.connect(tm.Owner, "SALES")
	if _, err := pgconn.Connect(t.Context(), tm.sqlURL(tm.Owner, "SALES")); err == nil || !strings.Contains(err.Error(), "limit of 3 SQL connections") {
		t.Error(err)
	}
	c.expect("from range(5001)", "limit of 5,000 rows")
	c.expect("set statement_timeout = 50; "+enginetest.Endless, "statement timeout")
	c.expect("select '"+strings.Repeat("x", 3<<20)+"'", "longer than 2 MB")

	// A procedure that writes the table waits only until the transaction is ended.
	abandoned.expect("begin; insert into WORK values (1)", "INSERT 0 1")
	slow.post(&pgproto3.Query{String: enginetest.Endless})
	tm.MustRun("PICKY", "N=5")
	c.expect("from WORK", "[[7]] SELECT 1")
	if got := abandoned.exchange(); !strings.Contains(got, "25P03") {
		t.Error(got)
	}
	same(t, slow.exchange(), "RowDescription 57014 I")
}

func TestCancelAndClientsThatDoNotRead(t *testing.T) {
	tm := listen(t, teamtest.New(t), pgwire.Options{})
	c, stalled := tm.connect(tm.Owner, "SALES"), tm.connect(tm.Owner, "SALES")
	ended := make(chan string, 1)
	go func() { ended <- c.say(enginetest.Endless) }()
	tm.Eventually("the query is cancelled", func() bool { return c.PgConn().CancelRequest(t.Context()) == nil && len(ended) > 0 })
	if got := <-ended; !strings.Contains(got, "57014") {
		t.Error(got)
	}

	// The result is far larger than the socket's buffers and the spool's memory.
	const rows = 200_000
	unread := stalled.PgConn().ExecParams(t.Context(), fmt.Sprintf("select range, repeat('x', 100) from range(%d), orders where id = 1", rows), nil, nil, nil, nil)
	tm.SQLite("erp.db", "delete from orders where id = 1")
	tm.MustRun("RF")
	tm.connect(tm.Owner, "SALES").expect("select count(*) from orders", "[[1]]")
	n := 0
	for ; unread.NextRow() && string(unread.Values()[0]) == fmt.Sprint(n); n++ {
	}
	if _, err := unread.Close(); err != nil || n != rows {
		t.Errorf("%d rows in order; %v", n, err)
	}

	stalled.post(&pgproto3.Query{String: "select repeat('x', 100) from range(1000000)"})
	c.post(&pgproto3.Query{String: enginetest.Endless})
	tm.server.Close() // It must not wait for either.
}
