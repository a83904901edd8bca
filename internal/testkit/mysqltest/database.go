package mysqltest

import (
	"context"
	"database/sql"
	"maps"
	"sync"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"weir/internal/connector/kit/sqldb"
	"weir/internal/testkit/servertest"
)

var shared = sync.OnceValues(func() (*Server, error) { return startQuick(nil) })

// Database is an empty database that one test has to itself.
type Database struct{ servertest.Database[*Server] }

// New returns a database on the server that the test binary shares. Accounts
// and the binlog are common to all its databases.
func New(t testing.TB) *Database {
	t.Helper()
	server := servertest.Need(t, shared)
	return server.NewDatabase(t)
}

// Private returns a database on a server of its own, which the test may stop,
// crash and resume.
func Private(t testing.TB, settings Settings) *Database {
	t.Helper()
	server := servertest.Private(t, func() (*Server, error) { return startQuick(settings) })
	return server.NewDatabase(t)
}

func startQuick(settings Settings) (*Server, error) {
	quick := Settings{
		"innodb_flush_log_at_trx_commit": "2", "sync_binlog": "0", "innodb_doublewrite": "0", "innodb_buffer_pool_size": "64M",
		"loose_innodb_log_file_size": "16M", "loose_debug_no_sync": "", "loose_innodb_flush_method": "nosync",
	}
	maps.Copy(quick, settings)
	return Start(context.Background(), quick)
}

// NewDatabase returns another database on the server.
func (s *Server) NewDatabase(t testing.TB) *Database {
	t.Helper()
	return s.Create(t, servertest.DatabaseName())
}

// Create is NewDatabase with a given name.
func (s *Server) Create(t testing.TB, name string) *Database {
	t.Helper()
	return &Database{servertest.CreateDatabase(t, s, name, "")}
}

// Open returns a pool whose connections sign in as Superuser, and take several statements at once.
func (s *Server) Open(database string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.Addr, config.Net, config.User, config.Passwd, config.DBName = s.address(), "tcp", Superuser, s.Password, database
	config.MultiStatements, config.Logger = true, &mysql.NopLogger{}
	dialer, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(dialer), nil
}

// Run runs statements in a database, and returns the rows of the last one that
// gave any, as text and with NULL as "NULL". Each commits unless they say otherwise.
func (s *Server) Run(ctx context.Context, database, statements string) (last [][]string, err error) {
	db, err := s.Open(database)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	rows, err := db.QueryContext(ctx, statements)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for more := true; more; more = rows.NextResultSet() {
		if result, err := sqldb.Texts(rows, "NULL"); err != nil {
			return nil, err
		} else if result != nil {
			last = result
		}
	}
	return last, rows.Err()
}

// Connect returns a connection that lasts until the test ends, such as to hold a transaction open.
func (d *Database) Connect() *sql.Conn {
	d.T.Helper()
	db, err := d.Server.Open(d.Name)
	require.NoError(d.T, err)
	conn, err := db.Conn(d.T.Context())
	require.NoError(d.T, err)
	d.T.Cleanup(func() { _, _ = conn.Close(), db.Close() })
	return conn
}
