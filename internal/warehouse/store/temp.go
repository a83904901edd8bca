package store

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/sql/duck"
)

// TempTables are the tables that last no longer than their transaction.
type TempTables struct {
	conn  *duck.Conn
	names []string
}

// Create keeps a query's rows in a new table, and returns its name and size.
func (ts *TempTables) Create(ctx context.Context, query string, args ...any) (name string, rows int64, err error) {
	name = ts.newName()
	rows, err = ts.conn.Exec(ctx, "create temp table "+name+" as "+query, args...)
	return name, rows, err
}

// DropAll frees the tables before the transaction's end.
func (ts *TempTables) DropAll(ctx context.Context) error {
	if len(ts.names) == 0 {
		return nil
	}
	script := "drop table if exists " + strings.Join(ts.names, "; drop table if exists ")
	ts.names = nil
	return ts.conn.Script(ctx, script)
}

func (ts *TempTables) newName() string {
	name := fmt.Sprintf("%s_temporary_%d", Internal, len(ts.names))
	ts.names = append(ts.names, name)
	return name
}
