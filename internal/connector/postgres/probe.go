package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/stall"
)

// expectation is what weir knows of how long an answer may take.
type expectation int32

const (
	// expectNothing is a statement that may compute for hours.
	expectNothing expectation = iota
	// expectRows is a read of all that a table has, which only the disk or a lock can hold up.
	expectRows
	// expectBacklog is a walsender that catches up. It answers each report unless it is decoding.
	expectBacklog
	// expectHeartbeats is a walsender that has caught up. It answers even while it decodes, except in rare cases, such as skipping a
	// table's rewrite before PostgreSQL 16. If the connection is cut for that, the next stream treats the work as backlog.
	expectHeartbeats
)

// backend tells a watchdog about a session.
type backend struct {
	session
	expected atomic.Int32
}

func (b *backend) expect(e expectation) { b.expected.Store(int32(e)) }

// expectationOf returns the expectation for a load's query.
func expectationOf(table connector.Table, condition string) expectation {
	if table.View || condition != "" || slices.ContainsFunc(relationOf(table).Parts, func(p part) bool { return p.Kind == "f" }) {
		return expectNothing
	}
	return expectRows
}

func (s *source) probeSession(b *backend) stall.Session {
	prober := sqldb.Prober{System: stdlib.GetConnector(*s.config), Refused: func(err error) bool { return errors.As(err, new(*pgconn.PgError)) }}
	return prober.Session(b.inspect, b.end)
}

// activity is what a server says of a session.
type activity struct {
	// elsewhere is set if a balancer may have led the question to another server than the session's.
	elsewhere bool
	// pid is empty if the session is gone.
	pid, waitType, wait string
	table, blockers     string
}

// activitySQL leaves out the blockers' statements, which may hold secrets.
const activitySQL = `select (%s)::int, a.pid, a.wait_event_type, a.wait_event,
		(select min(relation::regclass::text) from pg_locks l where a.wait_event_type = 'Lock' and l.pid = a.pid and (not granted or locktype = 'tuple')),
		(select string_agg(name, ', ') from (
			select distinct case blocker when 0 then 'a prepared transaction' else
				concat('process ', blocker, ' (user ' || b.usename || coalesce(', application ' || nullif(b.application_name, ''), '') || ')') end
			from unnest(case a.wait_event_type when 'Lock' then pg_blocking_pids(a.pid) end) blocker left join pg_stat_activity b on b.pid = blocker
			order by 1 limit 5) blockers (name))
	from (select) one left join (select * from pg_stat_activity where %s) a on true`

func (b *backend) inspect(ctx context.Context, q sqldb.Queryer) (stall.Finding, error) {
	if b.pooled {
		var cancel func()
		ctx, cancel = stall.ProbeContext(ctx)
		defer cancel()
	}
	elsewhere := fmt.Sprintf("%s <> %s and (%t or pg_is_in_recovery())", serverStart, b.started, b.standby)
	rows, err := sqldb.Ask(ctx, q, fmt.Sprintf(activitySQL, elsewhere, b.own))
	switch {
	case err != nil && b.pooled && ctx.Err() != nil:
		return stall.Finding{State: stall.Unknown, Detail: "the pooler has no free connection, or its server does not answer"}, nil
	case err != nil:
		return stall.Finding{}, err
	}
	row := rows[0]
	return activity{row[0] == "1", row[1], row[2], row[3], row[4], row[5]}.finding(expectation(b.expected.Load())), nil
}

func (a activity) finding(expected expectation) stall.Finding {
	process := "process " + a.pid
	switch {
	case a.elsewhere:
		return stall.Finding{State: stall.Unknown, Detail: "it has not answered, and a new connection leads to another server"}
	case a.pid == "":
		return stall.Finding{State: stall.Idle, Detail: "no process has weir's request"}
	case a.blockers != "" && a.table != "":
		return stall.Finding{State: stall.Blocked, Detail: "blocked on " + a.table + " by " + a.blockers}
	case a.blockers != "":
		return stall.Finding{State: stall.Blocked, Detail: "blocked by " + a.blockers}
	case a.wait == "SyncRep":
		return stall.Finding{State: stall.Blocked, Detail: "a commit waits for a synchronous standby"}
	case a.waitType == "Lock":
		return stall.Finding{State: stall.Idle, Detail: process + " does not take a lock that is free"}
	case strings.EqualFold(a.wait, "WalSenderWaitForWAL") && expected == expectNothing: // as when a standby makes a slot
		return stall.Finding{State: stall.Working, Detail: process + " waits for more of the log"}
	case a.waitType == "Client", a.waitType == "Activity":
		return stall.Finding{State: stall.Idle, Detail: process + " is idle, and yet does not answer"}
	case expected == expectHeartbeats:
		return stall.Finding{State: stall.Idle, Detail: process + " has stopped answering in the middle of the log"}
	case a.waitType == "" && expected == expectRows:
		return stall.Finding{State: stall.Idle, Detail: process + " neither sends rows nor reads any"}
	}
	return stall.Finding{State: stall.Working, Detail: process + " is at work, as far as the server can tell"}
}

// end frees the session's locks and its slot. A process that is stopped ends when it is continued.
func (b *backend) end(ctx context.Context, q sqldb.Queryer) (done bool, err error) {
	_, err = sqldb.Ask(ctx, q, "select pg_terminate_backend(pid) from pg_stat_activity where backend_start is not null and usename = session_user and "+b.own)
	return true, err
}

// ping finds out whether an idle connection still answers, and closes it if not.
func ping(ctx context.Context, c *pgconn.PgConn) bool {
	ctx, cancel := stall.ProbeContext(ctx)
	defer cancel()
	if c.Ping(ctx) == nil {
		return true
	}
	_ = c.Close(ctx) // It is of no use either way.
	return false
}
