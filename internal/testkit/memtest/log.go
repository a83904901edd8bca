package memtest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/sql/diff"
)

// tableLog is the log of one table. Its rows are in _weir_log: the difference between the table
// and its copy in _weir_copy, after each transaction.
type tableLog struct {
	schema change.Schema
	// created and altered are the positions at which the table got its name and its present columns.
	created, altered change.Position
	// added has the position at which each later column came. Earlier changes leave it unsent.
	added  map[string]change.Position
	events []event
}

// event is an entry of the log that is no row.
type event struct {
	position change.Position
	send     func(sink connector.Sink, subscription int) error
}

// Exec runs DuckDB's SQL as one transaction of the log. Rows that change together with their table's columns are not logged.
func (db *DB) Exec(sql string) {
	db.t.Helper()
	db.transaction(sql, true, "", nil)
}

// ExecUnlogged changes rows without a trace in the log.
func (db *DB) ExecUnlogged(sql string) {
	db.t.Helper()
	db.transaction(sql, false, "", nil)
}

// Truncate empties a table, which the log tells without its rows.
func (db *DB) Truncate(table string) {
	db.t.Helper()
	db.transaction("delete from "+ident.Quote(table), false, table, connector.Sink.Truncate)
}

// Cascade changes a table's rows as a foreign key does in MySQL: the log has only a Recheck.
func (db *DB) Cascade(table, sql string, recheck connector.Recheck) {
	db.t.Helper()
	db.transaction(sql, false, table, func(sink connector.Sink, subscription int) error {
		return sink.(connector.Rechecker).Recheck(subscription, recheck)
	})
}

// BreakLog changes a table's rows in a way that the log can't tell: a stream fails the table with cause.
func (db *DB) BreakLog(table, sql string, cause error) {
	db.t.Helper()
	db.transaction(sql, false, table, func(sink connector.Sink, subscription int) error { return sink.Fail(subscription, cause) })
}

// PurgeLog forgets all changes so far, which is a gap to a flow that has not taken them.
func (db *DB) PurgeLog() {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.purged = db.head
}

// transaction runs sql at the next position. Unless send is nil, it adds an event to a table's log.
func (db *DB) transaction(sql string, logRows bool, table string, send func(connector.Sink, int) error) {
	db.t.Helper()
	db.mu.Lock()
	defer db.mu.Unlock()
	ctx := context.Background()
	require.NoError(db.t, db.conn.Script(ctx, sql))
	var err error
	db.tables, err = db.describeAll(ctx)
	require.NoError(db.t, err)

	db.head++
	logs := map[string]*tableLog{}
	for _, table := range db.tables {
		if !table.View {
			logs[table.Name], err = db.updateLog(ctx, table, logRows)
			require.NoError(db.t, err)
		}
	}
	if send != nil {
		logs[table].events = append(logs[table].events, event{db.head, send})
	}
	close(db.advanced)
	db.logs, db.advanced = logs, make(chan struct{})
}

func (db *DB) updateLog(ctx context.Context, table connector.Table, logRows bool) (*tableLog, error) {
	name, log := ident.Quote(table.Name), db.logs[table.Name]
	noEntries := fmt.Sprintf("(select *, 0::bigint as _weir_position, 0::smallint as %s from main.%s limit 0)", change.OpColumn, name)
	var sql string
	switch {
	case log == nil:
		log = &tableLog{schema: table.Schema(), created: db.head, added: map[string]change.Position{}}
		sql = fmt.Sprintf("create or replace table _weir_log.%s as %s;", name, noEntries)
	case !log.schema.Equal(table.Schema()):
		for _, column := range table.Columns {
			if log.schema.Index(column.Name) < 0 {
				log.added[column.Name] = db.head
			}
		}
		log.schema, log.altered = table.Schema(), db.head
		sql = fmt.Sprintf(`create or replace temp table entries as %[2]s union all by name from _weir_log.%[1]s;
			create or replace table _weir_log.%[1]s as from entries;`, name, noEntries)
	case logRows:
		sql = db.logDifference(table, "_weir_copy", "main", change.Vacate, change.Delete) + db.logDifference(table, "main", "_weir_copy", change.Update, change.Insert)
	}
	return log, db.conn.Script(ctx, sql+fmt.Sprintf("create or replace table _weir_copy.%s as from main.%[1]s", name))
}

// logDifference returns the SQL that logs the rows which a table has in one schema and not in the other.
func (db *DB) logDifference(table connector.Table, schema, other string, sameKey, ownKey change.Op) string {
	match := "false"
	if len(table.Key) > 0 {
		match = diff.Match("r", "o", table.Key)
	}
	return fmt.Sprintf(`insert into _weir_log.%[1]s by name
		select r.*, %[4]d as _weir_position, if(exists(from %[3]s.%[1]s o where %[5]s), %[6]d, %[7]d) as %[8]s from (from %[2]s.%[1]s except all from %[3]s.%[1]s) r;`,
		ident.Quote(table.Name), schema, other, db.head, match, sameKey, ownKey, change.OpColumn)
}

// sendLog sends one subscription's part of the log up to a position.
func (db *DB) sendLog(sink connector.Sink, number int, subscription connector.Subscription, until change.Position) error {
	db.mu.Lock()
	events := slices.Clone(db.logs[subscription.Table.Name].events)
	db.mu.Unlock()
	for _, e := range events {
		if e.position <= subscription.After || e.position > until {
			continue
		}
		if err := db.sendRows(sink, number, subscription, e.position); err != nil {
			return err
		}
		if err := e.send(sink, number); err != nil {
			return err
		}
		subscription.After = e.position
	}
	return db.sendRows(sink, number, subscription, until)
}

func (db *DB) sendRows(sink connector.Sink, number int, subscription connector.Subscription, until change.Position) error {
	// An update is logged as its old row, a Vacate, and its new one. Only a loose key needs the old one.
	op, wanted := change.OpColumn, fmt.Sprintf("%s <> %d", change.OpColumn, change.Vacate)
	if subscription.LooseKey {
		op, wanted = fmt.Sprintf("if(%[1]s = %[2]d, %[3]d, %[1]s)", change.OpColumn, change.Update, change.Insert), "true"
	}
	schema := subscription.Table.Schema()
	marks, unsent := db.unsentColumns(subscription)
	sql := fmt.Sprintf("select %s, %s, %s from _weir_log.%s where _weir_position > %d and _weir_position <= %d and %s order by rowid",
		ident.QuoteList(schema.Names()), marks, op, ident.Quote(subscription.Table.Name), subscription.After, until, wanted)
	return query(&db.mu, db.conn, sql, change.WithOps(schema.Columns))(func(batch *change.Batch) error {
		return sink.Changes(number, &change.Changes{Batch: *batch, Unsent: unsent})
	})
}

// unsentColumns returns the SQL of change.UnsentColumn, and the columns that it may mark.
func (db *DB) unsentColumns(subscription connector.Subscription) (sql string, unsent []int) {
	db.mu.Lock()
	defer db.mu.Unlock()
	var marks []string
	for i, column := range subscription.Table.Columns {
		added := db.logs[subscription.Table.Name].added[column.Name]
		marks = append(marks, fmt.Sprintf("(_weir_position < %d)::integer", added))
		if added > subscription.After {
			unsent = append(unsent, i)
		}
	}
	return fmt.Sprintf("nullif(concat(%s), repeat('0', %d))", strings.Join(marks, ", "), len(marks)), unsent
}
