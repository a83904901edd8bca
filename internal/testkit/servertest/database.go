package servertest

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// SQLServer is a throw-away server that has databases.
type SQLServer interface {
	// URL signs in to a database as the superuser.
	URL(database string) string
	// Run runs statements in a database, as SQL.Run does.
	Run(ctx context.Context, database, statements string) ([][]string, error)
}

// Database is an empty database that one test has to itself. Its methods fail
// the test on an error, and each uses a connection of its own.
type Database[Server SQLServer] struct {
	Server Server
	Name   string
	// URL signs in as the superuser.
	URL string
	SQL
}

var databases atomic.Int64

// DatabaseName returns a name that no other test has.
func DatabaseName() string { return fmt.Sprintf("test_%d", databases.Add(1)) }

// CreateDatabase creates a database. options follow its name in the CREATE DATABASE statement.
func CreateDatabase[Server SQLServer](t testing.TB, server Server, name, options string) Database[Server] {
	t.Helper()
	_, err := server.Run(t.Context(), "", "create database "+name+" "+options)
	require.NoError(t, err)
	run := func(ctx context.Context, statements string) ([][]string, error) {
		return server.Run(ctx, name, statements)
	}
	return Database[Server]{server, name, server.URL(name), SQL{T: t, Run: run}}
}

// Private is Need for a server that one test has to itself. It is closed when the test ends.
func Private[Server io.Closer](t testing.TB, start func() (Server, error)) Server {
	t.Helper()
	server := Need(t, start)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	return server
}
