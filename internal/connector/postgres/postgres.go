// Package postgres reads PostgreSQL 14 and later: tables by binary COPY, and
// their changes from the log by pgoutput. A value arrives exact, and the same
// on both paths, or it is an error.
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

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/semaphore"

	"weir/internal/connector"
	"weir/internal/fault"
)

// Kind is the connection type postgres.
var Kind = connector.Kind{Open: open, OpenTarget: openTarget}

const oldestVersion = 14

// session fixes how values are printed, and lifts limits meant for people's queries.
var session = map[string]string{
	"client_encoding":                     "UTF8",
	"DateStyle":                           "ISO",
	"IntervalStyle":                       "postgres",
	"TimeZone":                            "UTC",
	"extra_float_digits":                  "3",
	"bytea_output":                        "hex",
	"standard_conforming_strings":         "on",
	"row_security":                        "off", // an error, where a policy would hide rows
	"statement_timeout":                   "0",
	"idle_in_transaction_session_timeout": "0",
	"jit":                                 "off",
	"synchronous_commit":                  "local",
}

type source struct {
	config *pgconn.Config
	limit  int
	// permits counts the connections that are held for long. One more is kept
	// for short questions, which their holders ask too.
	permits *semaphore.Weighted
	// asker holds that connection, or nil, while nobody is using it.
	asker chan *conn
	// waiting counts those who wait for a permit.
	waiting atomic.Int64
	unsent  recent
}

func open(ctx context.Context, config connector.Config) (connector.Source, error) {
	parsed, err := pgconn.ParseConfig(config.URL)
	if err != nil {
		// The parser's own message repeats the URL.
		return nil, fault.Invalidf("the url can't be read").Fix("write it as postgres://user:password@host:5432/database, with special characters percent-encoded")
	}
	maps.Copy(parsed.RuntimeParams, session)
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
	s := &source{config: parsed, limit: config.MaxConnections, permits: semaphore.NewWeighted(permits), asker: make(chan *conn, 1)}
	s.asker <- nil
	err = s.borrow(ctx, func(c *conn) error {
		version := c.ParameterStatus("server_version")
		if major, err := strconv.Atoi(strings.Split(version, ".")[0]); err == nil && major < oldestVersion {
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
	if c := <-s.asker; c != nil {
		c.close()
	}
	s.asker <- nil
	return nil
}

// borrow lends the connection for short questions.
func (s *source) borrow(ctx context.Context, use func(*conn) error) (err error) {
	if s.limit == 1 {
		return s.hold(ctx, use)
	}
	var c *conn
	select {
	case c = <-s.asker:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { s.asker <- c }()
	if c != nil && (c.IsClosed() || time.Since(c.used) > time.Second && c.Ping(ctx) != nil) {
		c.close()
		c = nil
	}
	if c == nil {
		if c, err = s.dial(ctx, false); err != nil {
			return err
		}
	}
	defer func() { c.used = time.Now() }()
	return use(c)
}

// hold lends a connection of its own.
func (s *source) hold(ctx context.Context, use func(*conn) error) error {
	c, err := s.connect(ctx, false)
	if err != nil {
		return err
	}
	defer c.close()
	return use(c)
}

// connect waits for a permit, which closing the connection returns.
func (s *source) connect(ctx context.Context, replication bool) (*conn, error) {
	s.waiting.Add(1)
	err := s.permits.Acquire(ctx, 1)
	if s.waiting.Add(-1); err != nil {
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

// ask decodes the one JSON value that a query gives. Its argument, $1, is JSON too.
func (s *source) ask(ctx context.Context, into any, sql string, argument any) error {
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
