package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"weir/internal/connector"
	"weir/internal/stall"
)

// Server is a server whose connections are watched for silence.
type Server struct {
	// Server is its name in messages, such as "MySQL at db:3306".
	Server string
	// Init makes a new connection ready, and finds out which session it is.
	Init func(context.Context, driver.Conn) (stall.Session, error)
}

// idleConnections is database/sql's default.
const idleConnections = 2

// Open returns a handle that keeps to the connection's max_connections. The driver has to dial with stall.Dial.
func Open(system driver.Connector, config connector.Config, peer Server) *sql.DB {
	w := &watched{system: system, peer: peer, watchdogs: map[driver.Conn]*stall.Watchdog{}}
	w.db = sql.OpenDB(w)
	w.db.SetMaxOpenConns(config.MaxConnections)
	w.db.SetConnMaxIdleTime(time.Minute)
	return w.db
}

// watched gives each of a pool's connections a watchdog. It is also the pool's driver, by which Borrow finds it.
type watched struct {
	system driver.Connector
	peer   Server
	db     *sql.DB

	mu        sync.Mutex
	watchdogs map[driver.Conn]*stall.Watchdog
}

func (w *watched) Driver() driver.Driver { return w }

func (w *watched) Open(string) (driver.Conn, error) { return nil, errors.ErrUnsupported }

func (w *watched) Connect(ctx context.Context) (driver.Conn, error) {
	watchdog := stall.NewWatchdog(ctx, w.peer.Server)
	conn, err := w.system.Connect(watchdog.Dialing(ctx))
	if err != nil {
		return nil, err
	}
	session, err := w.peer.Init(ctx, conn)
	if err != nil {
		_ = conn.Close() // It has done nothing yet.
		return nil, err
	}
	watchdog.Attach(stall.Session{Probe: session.Probe, End: func(ctx context.Context) bool {
		w.closeIdle()
		return session.End == nil || session.End(ctx)
	}})
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.watchdogs, func(_ driver.Conn, earlier *stall.Watchdog) bool { return earlier.Done() })
	w.watchdogs[conn] = watchdog
	return conn, nil
}

// closeIdle closes the idle connections after one connection has died. They may have died with it, and each would need a full timeout to find out.
func (w *watched) closeIdle() {
	w.db.SetMaxIdleConns(0)
	w.db.SetMaxIdleConns(idleConnections)
}

// Borrow takes a connection from a pool. Its waits are reported to the listener of ctx.
func Borrow(ctx context.Context, db *sql.DB) (*sql.Conn, *stall.Watchdog, error) {
	// A connection without a socket gets a watchdog that watches nothing.
	watchdog := stall.NewWatchdog(ctx, "")
	w, ok := db.Driver().(*watched)
	if !ok {
		conn, err := db.Conn(ctx)
		return conn, watchdog, err
	}
	if stats := db.Stats(); stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections {
		defer AnnounceConnectionWait(ctx, w.peer.Server)()
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, nil, err
	}
	err = conn.Raw(func(raw any) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if own, ok := w.watchdogs[raw.(driver.Conn)]; ok {
			watchdog = own
		}
		return nil
	})
	watchdog.ReportTo(ctx)
	return conn, watchdog, err
}

// AnnounceConnectionWait names a wait for one of the connections that max_connections allows.
func AnnounceConnectionWait(ctx context.Context, server string) (end func()) {
	return stall.Announce(ctx, fmt.Sprintf("a connection to %s, since all that max_connections allows are in use", server))
}
