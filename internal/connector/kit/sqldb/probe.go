package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"time"

	"weir/internal/stall"
)

// Prober asks a server about weir's silent sessions, each time through a new connection, which max_connections does not count.
type Prober struct {
	System driver.Connector
	// Refused reports whether an error is the server's own, which shows that it is alive.
	Refused func(error) bool
}

// InspectFunc asks the server what a session is doing.
type InspectFunc func(context.Context, Queryer) (stall.Finding, error)

// Session returns a stall.Session that probes with inspect. It is ended with end, unless that is nil.
func (p Prober) Session(inspect InspectFunc, end func(context.Context, Queryer) (done bool, err error)) stall.Session {
	session := stall.Session{Probe: func(ctx context.Context) (finding stall.Finding) {
		err := p.connect(ctx, func(q Queryer) (err error) {
			finding, err = inspect(ctx, q)
			return err
		})
		switch {
		case err == nil:
			return finding
		case p.Refused(err):
			return stall.Finding{State: stall.Unknown, Detail: "it does not answer, and refuses to say why: " + err.Error()}
		}
		return stall.Finding{State: stall.Unreachable, Detail: "a new connection gets no answer either"}
	}}
	if end != nil {
		session.End = func(ctx context.Context) (done bool) {
			err := p.connect(ctx, func(q Queryer) (err error) {
				done, err = end(ctx, q)
				return err
			})
			return err == nil && done
		}
	}
	return session
}

func (p Prober) connect(ctx context.Context, use func(Queryer) error) error {
	db := sql.OpenDB(p.System)
	defer db.Close()
	// Not every driver stops waiting for a silent server when its context ends.
	conn, err := db.Conn(stall.NewWatchdog(ctx, "").Dialing(ctx))
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

// Identity is the server and session id that a connection has reported.
type Identity struct {
	// Server tells apart the servers that may be behind one address.
	Server, ID string
	Began      time.Time
}

// Identify runs a query that gives an Identity's Server and ID.
func Identify(ctx context.Context, conn driver.Conn, query string) (Identity, error) {
	row, err := askDriver(ctx, conn, query)
	if err != nil {
		return Identity{}, err
	}
	return Identity{row[0], row[1], time.Now()}, nil
}

// Unidentified returns the stall.Session for a connection whose identity is unknown, perhaps
// because of an error. weir waits on it for as long as its server is up.
func (p Prober) Unidentified(err error) (stall.Session, error) {
	if err != nil && !p.Refused(err) {
		return stall.Session{}, err
	}
	return p.Session(func(context.Context, Queryer) (stall.Finding, error) { return stall.Finding{State: stall.Unknown}, nil }, nil), nil
}

// askDriver returns a query's first row as text, on a connection that database/sql does not have yet.
func askDriver(ctx context.Context, conn driver.Conn, query string) ([]string, error) {
	var rows driver.Rows
	var err error
	if direct, ok := conn.(driver.QueryerContext); ok {
		rows, err = direct.QueryContext(ctx, query, nil)
	} else {
		var statement driver.Stmt
		if statement, err = conn.Prepare(query); err != nil {
			return nil, err
		}
		defer statement.Close()
		rows, err = statement.(driver.StmtQueryContext).QueryContext(ctx, nil)
	}
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := make([]driver.Value, len(rows.Columns()))
	if err := rows.Next(values); err != nil {
		return nil, err
	}
	row := make([]string, len(values))
	for i, value := range values {
		var text sql.NullString
		if err := text.Scan(value); err != nil {
			return nil, err
		}
		row[i] = text.String
	}
	return row, nil
}

// InitBy returns a Server's Init, given two queries. identify gives the session's Identity. describe takes its
// Server and ID as literals, and gives 1 if the session is idle, and the id of a session that blocks it. If
// describe gives no row, the server does not tell, which may be for lack of a privilege.
func (p Prober) InitBy(identify, describe string, literal func(string) string) func(context.Context, driver.Conn) (stall.Session, error) {
	return func(ctx context.Context, conn driver.Conn) (stall.Session, error) {
		own, err := Identify(ctx, conn, identify)
		if err != nil {
			return p.Unidentified(err)
		}
		return p.Session(func(ctx context.Context, q Queryer) (stall.Finding, error) {
			rows, err := Ask(ctx, q, fmt.Sprintf(describe, literal(own.Server), literal(own.ID)))
			return findingOf(own.ID, rows), err
		}, nil), nil
	}
}

func findingOf(id string, rows [][]string) stall.Finding {
	switch {
	case len(rows) == 0:
		return stall.Finding{State: stall.Unknown, Detail: "session " + id + " has not answered, and the server does not say what it does"}
	case rows[0][0] == "1":
		return stall.Finding{State: stall.Idle, Detail: "session " + id + " is idle, and yet does not answer"}
	case rows[0][1] != "":
		return stall.Finding{State: stall.Blocked, Detail: "blocked by session " + rows[0][1]}
	}
	return stall.Finding{State: stall.Working, Detail: "session " + id + " is at work"}
}
