// Package mysql reads MySQL and MariaDB: tables by key ranges in the binary
// protocol, and their changes from the binlog. A value arrives the same on both
// paths. Where the log does not say what became of a row, the source is asked,
// or the table is loaded again.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"

	driver "github.com/go-sql-driver/mysql"
	"golang.org/x/sync/semaphore"

	"weir/internal/connector"
	"weir/internal/fault"
)

// session fixes how values are sent, and lifts limits meant for people's queries.
// Text comes in its column's own character set, as it does in the log.
var session = map[string]string{
	"character_set_results": "binary",
	"time_zone":             "'+00:00'",
	"sql_mode":              "'ALLOW_INVALID_DATES'",
	"sql_select_limit":      "18446744073709551615",
	"sql_big_selects":       "1",
	"sql_auto_is_null":      "0",
	"sql_quote_show_create": "1",
	"autocommit":            "1",
	"net_write_timeout":     "86400",
	"wait_timeout":          "604800",
}

type source struct {
	config  *driver.Config
	db      *sql.DB
	version version
	limit   int
	// comparer is db, unless max_connections is 1. Then the reader that waits for a comparison holds db's only connection.
	comparer *sql.DB
	// permits limits the connections that are held for a long time. One more is reserved for short queries, which the holders need too.
	permits *semaphore.Weighted
	// waiting counts the callers that wait for a permit, and streams the running streams.
	waiting, streams atomic.Int64
	// askedAt is the position of the last change that left a value to be fetched.
	askedAt atomic.Uint64
	// charsets caches a *charset by name, and fileStarts a fileStart by the number of its file.
	charsets, fileStarts sync.Map
}

// version is what a server calls itself.
type version struct {
	mariaDB      bool
	major, minor int
}

func (v version) atLeast(major, minor int) bool {
	return v.major > major || v.major == major && v.minor >= minor
}

func open(ctx context.Context, config connector.Config) (connector.Source, error) {
	parsed, err := ParseURL(config.URL)
	if err != nil {
		return nil, err
	}
	parsed.Params, parsed.ConnectionAttributes = session, "program_name:weir"
	db := openPool(parsed, config)
	permits := int64(math.MaxInt32)
	if config.MaxConnections > 0 {
		permits = int64(max(1, config.MaxConnections-1))
	}
	s := &source{config: parsed, db: db, comparer: db, limit: config.MaxConnections, permits: semaphore.NewWeighted(permits)}
	if s.limit == 1 {
		s.comparer = openPool(parsed, config)
	}
	if err := s.readVersion(ctx); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *source) readVersion(ctx context.Context) error {
	rows, err := s.ask(ctx, "select version()")
	if err != nil {
		return err
	}
	name := rows[0][0]
	s.version.mariaDB = strings.Contains(name, "MariaDB")
	_, _ = fmt.Sscanf(name, "%d.%d", &s.version.major, &s.version.minor) // One that can't be read is too old.
	if !s.version.atLeast(5, 7) || s.version.mariaDB && !s.version.atLeast(10, 3) {
		return fault.New("the server's version is %s", name).Fix("weir needs MySQL 5.7, MariaDB 10.3 or later")
	}
	return nil
}

func (s *source) Close() error { return errors.Join(s.db.Close(), s.comparer.Close()) }
