package mysql

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/stall"
)

const serverName = "concat(@@hostname, ':', @@port, ':', @@server_id)"

// openPool returns connections that are watched for silence.
func openPool(settings *driver.Config, config connector.Config) *sql.DB {
	prober := sqldb.Prober{System: dialer{settings}, Refused: func(err error) bool { return errors.As(err, new(*driver.MySQLError)) }}
	identify := func(ctx context.Context, conn sqldriver.Conn) (stall.Session, error) {
		own, err := sqldb.Identify(ctx, conn, "select "+serverName+", connection_id()")
		if err != nil || own.ID != strconv.FormatUint(conn.(*driverConn).socket.greeting.connectionID, 10) {
			return prober.Unidentified(err)
		}
		return prober.Session(thread(own).inspect, thread(own).end), nil
	}
	return sqldb.Open(dialer{settings}, config, sqldb.Server{Server: nameOf(settings), Init: identify})
}

func nameOf(settings *driver.Config) string { return "MySQL at " + settings.Addr }

// thread is the server's side of one of weir's connections.
type thread sqldb.Identity

// activity is what a server says of a thread.
type activity struct {
	// restarted is set if the server started after the thread did, and elsewhere if another server has answered.
	restarted, elsewhere bool
	// command is empty if the thread is gone.
	command, state string
	blockers       string
}

func (t thread) activity(ctx context.Context, q sqldb.Queryer) (a activity, err error) {
	age := time.Since(t.Began)
	status, err := sqldb.Ask(ctx, q, "show global status like 'Uptime'")
	if err != nil {
		return a, err
	}
	for _, row := range status {
		seconds, _ := strconv.Atoi(row[1]) // It is a number.
		// The server counts whole seconds, by a clock of its own.
		a.restarted = time.Duration(seconds+2)*time.Second < age-age/100
	}
	rows, err := sqldb.Ask(ctx, q, fmt.Sprintf(`select %s, p.command, p.state from (select 1) one
		left join information_schema.processlist p on p.id = %s
			and p.user = (select user from information_schema.processlist where id = connection_id())`, serverName, t.ID))
	if err != nil {
		return a, err
	}
	a.elsewhere, a.command, a.state = rows[0][0] != t.Server, rows[0][1], rows[0][2]
	return a, nil
}

func (t thread) inspect(ctx context.Context, q sqldb.Queryer) (stall.Finding, error) {
	a, err := t.activity(ctx, q)
	state := a.finding(t.ID).State
	if state == stall.Working || state == stall.Blocked {
		a.blockers = t.blockers(ctx, q, a.state)
	}
	return a.finding(t.ID), err
}

// onNetwork are the states of a thread that waits for its client.
var onNetwork = []string{"Writing to net", "Sending to client", "Reading from net", "Receiving from client"}

func (a activity) finding(id string) stall.Finding {
	switch {
	case a.restarted || a.command == "" && !a.elsewhere:
		return stall.Finding{State: stall.Idle, Detail: "thread " + id + " is gone"}
	case a.elsewhere:
		return stall.Finding{State: stall.Unknown, Detail: "thread " + id + " has not answered, and a new connection leads to another server"}
	case a.command == "Sleep" || strings.HasPrefix(a.command, "Binlog Dump") || slices.Contains(onNetwork, a.state):
		return stall.Finding{State: stall.Idle, Detail: "thread " + id + " is idle, and yet does not answer"}
	case a.blockers != "":
		return stall.Finding{State: stall.Blocked, Detail: "blocked by " + a.blockers}
	case strings.HasPrefix(a.state, "Waiting for"):
		return stall.Finding{State: stall.Blocked, Detail: "thread " + id + " is in the state \"" + a.state + "\"; show processlist lists the other sessions"}
	}
	return stall.Finding{State: stall.Working, Detail: "thread " + id + " is at work"}
}

// These give the ids of the threads that hold up the thread %s. Which of them a server has depends on its make, version and settings.
var (
	rowLockHolders = []string{
		`select holder.trx_mysql_thread_id from information_schema.innodb_lock_waits w
			join information_schema.innodb_trx holder on holder.trx_id = w.blocking_trx_id
			join information_schema.innodb_trx own on own.trx_id = w.requesting_trx_id where own.trx_mysql_thread_id = %s`,
		`select holder.processlist_id from performance_schema.data_lock_waits w
			join performance_schema.threads holder on holder.thread_id = w.blocking_thread_id
			join performance_schema.threads own on own.thread_id = w.requesting_thread_id where own.processlist_id = %s`,
	}
	tableLockHolders = []string{
		`select holder.processlist_id from performance_schema.metadata_locks wanted
			join performance_schema.metadata_locks held on held.lock_status = 'GRANTED' and held.owner_thread_id <> wanted.owner_thread_id
				and held.object_type = wanted.object_type and held.object_schema <=> wanted.object_schema and held.object_name <=> wanted.object_name
			join performance_schema.threads holder on holder.thread_id = held.owner_thread_id
			join performance_schema.threads own on own.thread_id = wanted.owner_thread_id where wanted.lock_status = 'PENDING' and own.processlist_id = %s`,
	}
)

// blockers returns nothing where the server lacks the tables, or the user the right to read them.
func (t thread) blockers(ctx context.Context, q sqldb.Queryer, state string) string {
	queries := rowLockHolders
	if strings.HasPrefix(state, "Waiting for") {
		queries = tableLockHolders
	}
	for _, query := range queries {
		rows, _ := sqldb.Ask(ctx, q, `select concat('thread ', id, ' (user ', user, ')') from information_schema.processlist
			where id in (`+fmt.Sprintf(query, t.ID)+") order by id limit 5")
		if len(rows) > 0 {
			return strings.Join(slices.Concat(rows...), ", ")
		}
	}
	return ""
}

// end frees the thread's locks.
func (t thread) end(ctx context.Context, q sqldb.Queryer) (done bool, err error) {
	a, err := t.activity(ctx, q)
	if err != nil || a.elsewhere && !a.restarted {
		return false, err
	}
	if !a.restarted && a.command != "" {
		_, _ = sqldb.Ask(ctx, q, "kill "+t.ID) // It may have gone by itself.
	}
	return true, nil
}
