package pgtest

import (
	"context"
	"maps"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"weir/internal/testkit/servertest"
)

var shared = sync.OnceValues(func() (*Server, error) { return startQuick(nil) })

// Database is an empty database that one test has to itself.
type Database struct{ servertest.Database[*Server] }

// New returns a database on the server that the test binary shares. Roles,
// the names of slots and the log are common to all its databases.
func New(t testing.TB) *Database {
	t.Helper()
	return Encoded(t, "UTF8")
}

// Encoded is New for a database in an encoding of choice.
func Encoded(t testing.TB, encoding string) *Database {
	t.Helper()
	server := servertest.Need(t, shared)
	db := server.newDatabase(t, encoding)
	t.Cleanup(db.drop)
	return db
}

// Private returns a database on a server of its own, which the test may stop,
// crash and resume.
func Private(t testing.TB, settings Settings) *Database {
	t.Helper()
	server := servertest.Private(t, func() (*Server, error) { return startQuick(settings) })
	return server.newDatabase(t, "UTF8")
}

func startQuick(settings Settings) (*Server, error) {
	quick := Settings{"fsync": "off", "full_page_writes": "off", "shared_buffers": "64MB"}
	maps.Copy(quick, settings)
	return Start(context.Background(), quick)
}

func (s *Server) newDatabase(t testing.TB, encoding string) *Database {
	t.Helper()
	return &Database{servertest.CreateDatabase(t, s, servertest.DatabaseName(), "template template0 encoding "+encoding)}
}

// Run runs statements in a database, and returns the last one's rows in
// PostgreSQL's text, with NULL as "NULL". Statements that don't say otherwise
// share one transaction.
func (s *Server) Run(ctx context.Context, database, sql string) ([][]string, error) {
	conn, err := pgconn.Connect(ctx, s.URL(database))
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	return RunOn(ctx, conn, sql)
}

// RunOn is Server.Run on a connection that is open.
func RunOn(ctx context.Context, conn *pgconn.PgConn, sql string) ([][]string, error) {
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil || len(results) == 0 {
		return nil, err
	}
	var rows [][]string
	for _, values := range results[len(results)-1].Rows {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(value)
			if value == nil {
				row[i] = "NULL"
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// Connect returns a connection that lasts until the test ends, such as to hold a transaction open.
func (d *Database) Connect() *pgx.Conn {
	d.T.Helper()
	conn, err := pgx.Connect(d.T.Context(), d.URL)
	require.NoError(d.T, err)
	d.T.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// drop takes the database's slots with it, which would hold the shared log back.
func (d *Database) drop() {
	for _, sql := range []string{
		"select pg_terminate_backend(active_pid, 30000) from pg_replication_slots where database = '" + d.Name + "'",
		"drop database " + d.Name + " with (force)",
	} {
		if _, err := d.Server.Run(context.Background(), "", sql); err != nil {
			d.T.Errorf("%s: %v", sql, err)
		}
	}
}
