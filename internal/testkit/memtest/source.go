package memtest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/sql/duck"
)

// Source returns the database as a source, which is also a connector.Capturer and a connector.Fetcher.
func (db *DB) Source() connector.Source { return source{db} }

type source struct{ db *DB }

func (source) Close() error { return nil }

func (source) Containers(context.Context) ([]string, error) { return []string{Container}, nil }

func (s source) Objects(_ context.Context, container string) (refs []connector.Ref, err error) {
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	for _, table := range s.db.tables {
		if container == Container {
			refs = append(refs, table.Ref)
		}
	}
	return refs, nil
}

func (s source) Describe(_ context.Context, refs []connector.Ref) ([]connector.Table, error) {
	if err := s.db.reached(Describe); err != nil {
		return nil, err
	}
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	tables := make([]connector.Table, len(refs))
	for i, ref := range refs {
		tables[i] = s.db.table(ref.Name)
	}
	return tables, nil
}

// table returns a table as it was after the last transaction. One that is missing has a Problem.
func (db *DB) table(name string) connector.Table {
	for _, table := range db.tables {
		if table.Name == name {
			table.Columns = slices.Clone(table.Columns)
			return table
		}
	}
	ref := connector.Ref{Container: Container, Name: name}
	return connector.Table{Ref: ref, Problem: fault.New("there is no table or view %s", ref)}
}

// describeAll reads the catalog. A column's ID is its index, so that a renamed one is recognized.
func (db *DB) describeAll(ctx context.Context) (tables []connector.Table, err error) {
	const columns = `select c.table_name, c.column_name, c.data_type, t.table_name is null, coalesce(t.estimated_size, 0), c.column_index
		from duckdb_columns() c left join duckdb_tables() t using (table_oid)
		where c.schema_name = 'main' and c.database_name = current_database() and not c.internal order by c.table_name, c.column_index`
	err = db.conn.Each(ctx, columns, func(row *duck.Rows) error {
		if len(tables) == 0 || tables[len(tables)-1].Name != row.Text(0) {
			table := connector.Table{Ref: connector.Ref{Container: Container, Name: row.Text(0)}, View: row.Bool(3), Rows: row.Int(4)}
			table.Bytes, table.Methods = 100*table.Rows, []connector.Method{connector.Cursor, connector.Compare}
			if !table.View {
				table.Methods = append(table.Methods, connector.Log, connector.Trigger)
			}
			tables = append(tables, table)
		}
		last := &tables[len(tables)-1]
		column := change.Column{Name: row.Text(1), Type: change.Carrier(change.Type(row.Text(2)))}
		last.Columns = append(last.Columns, connector.Column{Column: column, SourceType: row.Text(2), ID: int(row.Int(5))})
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Without a primary key, a unique index on columns that can't be NULL serves.
	const keys = `with c as (from duckdb_constraints() where schema_name = 'main')
		select table_name, unnest(arg_min(constraint_column_names, constraint_type)) from c k where constraint_type in ('PRIMARY KEY', 'UNIQUE')
		and len(constraint_column_names) = (select count(*) from c where table_name = k.table_name and constraint_type = 'NOT NULL' and constraint_column_names[1] in k.constraint_column_names)
		group by table_name`
	err = db.conn.Each(ctx, keys, func(row *duck.Rows) error {
		i := slices.IndexFunc(tables, func(table connector.Table) bool { return table.Name == row.Text(0) })
		tables[i].Key = append(tables[i].Key, row.Text(1))
		return nil
	})
	return tables, err
}

func (s source) Fetch(_ context.Context, table connector.Table, keys [][]string, emit connector.Emit) error {
	wanted := []string{"false"}
	for _, key := range keys {
		tests := make([]string, len(key))
		for i, value := range key {
			tests[i] = ident.Quote(table.Key[i]) + " is null"
			if value != connector.NullInKey {
				tests[i] = ident.Quote(table.Key[i]) + " = " + ident.Literal(value)
			}
		}
		wanted = append(wanted, strings.Join(tests, " and "))
	}
	return query(&s.db.mu, s.db.conn, selectFrom(table)+" where "+strings.Join(wanted, " or "), table.Schema().Columns)(emit)
}

func selectFrom(table connector.Table) string {
	return "select " + ident.QuoteList(table.Schema().Names()) + " from main." + ident.Quote(table.Name) + " _weir_row"
}

func (s source) Snapshot(ctx context.Context) (connector.Snapshot, error) {
	snapshot, _, err := s.db.snapshot(ctx)
	return snapshot, err
}

// snapshot is a transaction on a connection of its own.
type snapshot struct {
	db   *DB
	mu   sync.Mutex
	conn *duck.Conn
}

func (db *DB) snapshot(ctx context.Context) (connector.Snapshot, connector.Checkpoint, error) {
	if err := db.reached(Snapshot); err != nil {
		return nil, connector.Checkpoint{}, err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	conn, err := db.duck.Connect(ctx)
	if err != nil {
		return nil, connector.Checkpoint{}, err
	}
	// DuckDB fixes a transaction's view at its first read.
	if err := conn.Script(ctx, "begin; from _weir_log._weir_pin"); err != nil {
		conn.Close()
		return nil, connector.Checkpoint{}, err
	}
	return &snapshot{db: db, conn: conn}, connector.Checkpoint{Position: db.head}, nil
}

// Split divides by a hash of the whole row, so an unchanged row is in the same partition in every snapshot.
func (s *snapshot) Split(_ context.Context, table connector.Table, n int) (connector.Split, error) {
	if !table.Where.IsZero() {
		n = 1
	}
	split := connector.Split{Layout: strconv.Itoa(n)}
	for i := range n {
		split.Partitions = append(split.Partitions, fmt.Sprintf("hash(_weir_row) %% %d = %d", n, i))
	}
	return split, nil
}

func (s *snapshot) Read(ctx context.Context, table connector.Table, partition string, emit connector.Emit) error {
	if err := s.db.reached(Read); err != nil {
		return err
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	sql := selectFrom(table) + " where " + partition
	where := table.Where.Render(renderTest)
	if where != "" {
		sql += " and " + where
	}
	return query(&s.mu, s.conn, sql, table.Schema().Columns)(emit)
}

func renderTest(test connector.Condition) string {
	sql := ident.Quote(test.Column.Name) + " " + string(test.Operator)
	if len(test.Values) == 0 {
		return sql
	}
	values := make([]string, len(test.Values))
	for i, value := range test.Values {
		values[i] = ident.Literal(value)
	}
	return sql + " (" + strings.Join(values, ", ") + ")"
}

func (s *snapshot) Close() error {
	s.conn.Close()
	return nil
}
