// Package postgres reads PostgreSQL 14 and later: tables in the binary format, and their changes from the
// log by pgoutput. A value arrives exact, and the same on both paths, or it is an error.
package postgres

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/fault"
	"weir/internal/stall"
)

const oldestVersion = 14

var readSettings = common.with(settings{"synchronous_commit": "local"})

type source struct {
	// version is the major one, or 0 if it can't be read.
	version int
	config  *pgx.ConnConfig
	limit   int
	// permits limits the connections that are held for a long time. One more is reserved for short queries, which the holders need too.
	permits *semaphore.Weighted
	// shortQueryConn holds that connection, or nil, while nobody is using it.
	shortQueryConn chan *conn
	// waiting counts those who wait for a permit.
	waiting atomic.Int64
	unsent  recentTransactions
	// pooled is set if the server is behind a pooler, and replicates once a replication connection through that has worked.
	pooled     bool
	replicates atomic.Bool
}

func open(ctx context.Context, config connector.Config) (connector.Source, error) {
	parsed, err := pgx.ParseConfig(config.URL)
	if err != nil {
		// The parser's own message repeats the URL.
		return nil, fault.Invalidf("the url can't be read").Fix("write it as postgres://user:password@host:5432/database, with special characters percent-encoded")
	}
	maps.DeleteFunc(parsed.RuntimeParams, func(name, _ string) bool { return startup.with(readSettings)[strings.ToLower(name)] != "" })
	maps.Copy(parsed.RuntimeParams, startup)
	parsed.DialFunc, parsed.DefaultQueryExecMode = stall.Dial, pgx.QueryExecModeExec
	if parsed.RuntimeParams["application_name"] == "" {
		parsed.RuntimeParams["application_name"] = "weir"
	}
	if parsed.ConnectTimeout == 0 {
		parsed.ConnectTimeout = 10 * time.Second
	}
	permits := int64(math.MaxInt32)
	if config.MaxConnections > 0 {
		permits = int64(max(1, config.MaxConnections-1))
	}
	s := &source{config: parsed, limit: config.MaxConnections, permits: semaphore.NewWeighted(permits), shortQueryConn: make(chan *conn, 1)}
	s.shortQueryConn <- nil
	err = s.borrow(ctx, func(c *conn) error {
		s.pooled = c.pooled
		version := c.ParameterStatus("server_version")
		s.version, _ = strconv.Atoi(strings.Split(version, ".")[0])
		if s.version != 0 && s.version < oldestVersion {
			return fault.New("the server is PostgreSQL %s", version).Fix("weir needs %d or later", oldestVersion)
		}
		return nil
	})
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *source) Close() error {
	if c := <-s.shortQueryConn; c != nil {
		c.close()
	}
	s.shortQueryConn <- nil
	return nil
}

// borrow lends the connection for short queries.
func (s *source) borrow(ctx context.Context, use func(*conn) error) error {
	if s.limit == 1 {
		return s.withOwnConn(ctx, use)
	}
	return s.borrowBeyondLimit(ctx, use)
}

// borrowBeyondLimit is borrow for a caller that the only connection may be waiting for. It therefore exceeds a limit of one.
func (s *source) borrowBeyondLimit(ctx context.Context, use func(*conn) error) error {
	c, err := s.takeShortQueryConn(ctx)
	if err != nil {
		return err
	}
	defer func() { s.shortQueryConn <- c }()
	if c != nil && (c.IsClosed() || time.Since(c.used) > time.Second && !ping(ctx, c.PgConn)) {
		c.close()
		c = nil
	}
	if c == nil {
		if c, err = s.dial(ctx, false); err != nil {
			return err
		}
	}
	defer func() { c.used = time.Now() }()
	return c.withSettings(ctx, use)
}

func (s *source) takeShortQueryConn(ctx context.Context) (*conn, error) {
	defer stall.Announce(ctx, "an earlier query to "+s.name()+" to be answered")()
	select {
	case c := <-s.shortQueryConn:
		return c, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// withOwnConn lends a connection of its own.
func (s *source) withOwnConn(ctx context.Context, use func(*conn) error) error {
	c, err := s.connect(ctx, false)
	if err != nil {
		return err
	}
	defer c.close()
	return c.withSettings(ctx, use)
}

// connect waits for a permit, which closing the connection returns.
func (s *source) connect(ctx context.Context, replication bool) (*conn, error) {
	if s.permits.TryAcquire(1) {
		return s.dialPermitted(ctx, replication)
	}
	s.waiting.Add(1)
	waited := sqldb.AnnounceConnectionWait(ctx, s.name())
	err := s.permits.Acquire(ctx, 1)
	waited()
	s.waiting.Add(-1)
	if err != nil {
		return nil, context.Cause(ctx)
	}
	return s.dialPermitted(ctx, replication)
}

func (s *source) dialPermitted(ctx context.Context, replication bool) (*conn, error) {
	c, err := s.dial(ctx, replication)
	if err != nil {
		s.permits.Release(1)
		return nil, err
	}
	c.release = func() { s.permits.Release(1) }
	return c, nil
}

// queryJSON decodes the one JSON value that a query gives. Its argument, $1, is JSON too.
func (s *source) queryJSON(ctx context.Context, into any, sql string, argument any) error {
	return s.borrow(ctx, func(c *conn) error {
		encoded, err := json.Marshal(argument)
		if err != nil {
			return err
		}
		result := c.ExecParams(ctx, sql, [][]byte{encoded}, []uint32{jsonOID}, nil, nil).Read()
		if result.Err != nil || len(result.Rows) == 0 || result.Rows[0][0] == nil {
			return c.explain(ctx, result.Err)
		}
		return json.Unmarshal(result.Rows[0][0], into)
	})
}

func (s *source) exec(ctx context.Context, sql string) (row []string, err error) {
	err = s.borrow(ctx, func(c *conn) error {
		row, err = c.exec(ctx, sql)
		return err
	})
	return row, err
}
