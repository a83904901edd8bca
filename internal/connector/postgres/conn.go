package postgres

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"weir/internal/fault"
	"weir/internal/stall"
)

type conn struct {
	*pgconn.PgConn
	backend
	socket   *socket
	watchdog *stall.Watchdog
	release  func()
	used     time.Time
	// replication is set if it takes only simple queries.
	replication bool
}

func (s *source) address() string {
	return net.JoinHostPort(s.config.Host, strconv.Itoa(int(s.config.Port)))
}

func (s *source) name() string { return "PostgreSQL at " + s.address() }

func (s *source) dial(ctx context.Context, replication bool) (*conn, error) {
	c, config := &conn{replication: replication, watchdog: stall.NewWatchdog(ctx, s.name())}, s.config.Config.Copy()
	if replication {
		config.RuntimeParams["replication"] = "database"
	}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		raw, err := s.config.DialFunc(ctx, network, address)
		if err != nil {
			return nil, err
		}
		c.socket = &socket{Conn: raw}
		return c.socket, nil
	}
	var err error
	if c.PgConn, err = pgconn.ConnectConfig(c.watchdog.Dialing(ctx), config); err != nil {
		return nil, s.explainDial(ctx, err)
	}
	if c.session, err = initSession(ctx, c.PgConn, readSettings); err == nil && c.pooled {
		err = s.checkPooler(ctx, c)
	}
	if err != nil {
		c.close()
		return nil, s.explainSessionInit(ctx, err)
	}
	c.watchdog.Attach(s.probeSession(&c.backend))
	return c, nil
}

func (c *conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.Close(ctx) // Nothing is written through a connection that outlives its error.
	if c.release != nil {
		c.release()
		c.release = nil
	}
}

// query runs statements, and returns the rows that they gave, with "" for NULL.
func (c *conn) query(ctx context.Context, sql string) (rows [][]string, err error) {
	if c.TxStatus() == outsideTransaction {
		sql = c.prelude + sql
	}
	results, err := c.Exec(ctx, sql).ReadAll()
	for _, result := range results {
		for _, values := range result.Rows {
			row := make([]string, len(values))
			for i, value := range values {
				row[i] = string(value)
			}
			rows = append(rows, row)
		}
	}
	return rows, c.explain(ctx, err)
}

// exec returns only the last row.
func (c *conn) exec(ctx context.Context, sql string) ([]string, error) {
	rows, err := c.query(ctx, sql)
	if len(rows) == 0 {
		return nil, err
	}
	return rows[len(rows)-1], err
}

func (s *source) explainDial(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	server := s.address()
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		if cause, ok := errors.AsType[*net.OpError](err); ok {
			err = cause.Err
		} else if cause, ok := errors.AsType[*net.DNSError](err); ok {
			err = cause
		}
		return fault.Transientf("can't reach PostgreSQL at %s: %w", server, err).Fix("check the host and port in the url, and that the server is running")
	case s.explainPooler(refusal) != nil:
		return s.explainPooler(refusal)
	case refusal.Code == "28P01":
		return s.wrongPassword()
	case refusal.Code == "3D000":
		return fault.New("PostgreSQL at %s has no database %s", server, s.config.Database).Fix("correct the url")
	case refusal.Code == "53300":
		return fault.Transientf("PostgreSQL at %s: %s", server, refusal.Message).Fix("set max_connections on the connection, or raise the server's limit")
	case isTransient(refusal):
		return fault.Transientf("PostgreSQL at %s: %s", server, refusal.Message).Fix("try again when it is up")
	}
	return fault.New("PostgreSQL at %s refused user %s: %s", server, s.config.User, refusal.Message).Fix("check the role's rights and pg_hba.conf")
}

func (s *source) wrongPassword() error {
	return fault.New("%s refused the password of user %s", s.name(), s.config.User).Fix("correct the user or password in the url")
}

// explainSessionInit explains the failure of a connection's first query, for which a pooler has to find a process.
func (s *source) explainSessionInit(ctx context.Context, err error) error {
	switch {
	case fault.Explained(err):
		return err
	case ctx.Err() != nil, errors.As(err, new(*pgconn.PgError)):
		return s.explainDial(ctx, err)
	}
	return fault.Transientf("%s accepted the sign-in, and then did not answer: %w", s.name(), err).
		Fix("if that is a pooler, check its server, and keep the connection's max_connections within its pool")
}

// explain turns an error of the server or the network into a fault.
func (c *conn) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return fault.Transientf("the connection to PostgreSQL was lost: %w", err).Fix("run again to resume the load")
	}
	result := fault.New("PostgreSQL: %w", serverError{refusal}).Fix("%s", strings.TrimSuffix(refusal.Hint, "."))
	switch {
	case isTransient(refusal):
		result.Kind = fault.Transient
	case refusal.Code == "42501":
		result.Remedy = "grant the right to the connection's user"
	}
	return result
}

// isTransient reports whether an error is one of a lost connection, a conflict, a shortage or a shutdown.
func isTransient(err *pgconn.PgError) bool {
	class := err.Code[:min(2, len(err.Code))]
	return class == "08" || class == "40" || class == "57" || class == "53" && err.Code != "53400" || err.Code == slotInUse
}

const (
	undefinedObject = "42704"
	wrongState      = "55000"
	slotInUse       = "55006"
)

// serverError prints without severity and code.
type serverError struct{ *pgconn.PgError }

func (e serverError) Error() string { return e.Message }

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[serverError](err)
	return ok && refusal.Code == code
}
