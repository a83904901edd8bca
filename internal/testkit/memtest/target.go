package memtest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
)

// Target returns the database as a target, which is a connector.Reader unless it is WriteOnly. Its writes are not logged.
func (db *DB) Target() connector.Target {
	if db.WriteOnly {
		return target{db}
	}
	return readableTarget{target{db}}
}

type target struct{ *DB }

type readableTarget struct{ target }

// targetTable is what a target knows of a table beside its rows.
type targetTable struct {
	// writer made the last write, which had the number written.
	writer  string
	written int64
	// draft holds the rows of an unfinished load.
	draft []change.Batch
}

func (target) Close() error { return nil }

func (t target) state(table connector.TargetTable) *targetTable {
	if t.targets[table.Name] == nil {
		t.targets[table.Name] = &targetTable{}
	}
	return t.targets[table.Name]
}

func (t target) Inspect(_ context.Context, tables []connector.TargetTable) ([]connector.TargetState, error) {
	if err := t.reached(Inspect); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	states := make([]connector.TargetState, len(tables))
	for i, table := range tables {
		states[i] = t.inspect(table)
	}
	return states, nil
}

func (t target) inspect(table connector.TargetTable) (state connector.TargetState) {
	if t.table(table.Name).Problem != nil {
		return state
	}
	switch known := t.state(table); {
	case known.writer == table.Writer:
		state.Written = known.written
	case known.writer != "" && table.Written != 0:
		state.Problem = fault.New("%s is written by another flow", table.Ref)
	default:
		var rows int64
		rows, state.Problem = t.conn.Int(context.Background(), "select count(*) from "+ident.Quote(table.Name))
		state.Filled = rows > 0
	}
	return state
}

func (t target) Draft(_ context.Context, table connector.TargetTable, _ bool) error {
	if err := t.reached(Draft); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state(table).draft = nil
	return nil
}

func (t target) Load(_ context.Context, table connector.TargetTable, _ int, rows connector.Rows) error {
	if err := t.reached(Load); err != nil {
		return err
	}
	batches, err := collect(rows)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state(table).draft = append(t.state(table).draft, batches...)
	return err
}

func (t target) Publish(_ context.Context, table connector.TargetTable, write project.Write) (counts change.Counts, err error) {
	err = t.write(Publish, AfterPublish, []connector.TargetTable{table}, func(ctx context.Context) (err error) {
		if t.inspect(table).Written != table.Sequence {
			counts, err = t.publish(ctx, table, write)
		}
		return err
	})
	return counts, err
}

func (t target) publish(ctx context.Context, table connector.TargetTable, write project.Write) (counts change.Counts, err error) {
	if err := t.receive(ctx, table, table.Columns, t.state(table).draft); err != nil {
		return counts, err
	}
	if write == project.Replace {
		if counts.Deleted, err = t.conn.Exec(ctx, "delete from "+ident.Quote(table.Name)+" t where not exists (from received r where "+sameKey(table)+")"); err != nil {
			return counts, err
		}
	}
	if write == project.Append {
		counts.Inserted, err = t.conn.Exec(ctx, "insert into "+ident.Quote(table.Name)+" by name from received")
	} else {
		counts.Inserted, counts.Updated, err = t.upsert(ctx, table, "received")
	}
	if err != nil || len(table.Key) == 0 {
		return counts, err
	}
	duplicates, err := t.conn.Texts(ctx, diff.Duplicate(ident.Quote(table.Name), table.Key))
	if len(duplicates) > 0 {
		return counts, fault.New("%s would have two rows with %s", table.Ref, duplicates[0])
	}
	return counts, err
}

func (t target) Apply(_ context.Context, deliveries []connector.Delivery) (err error) {
	tables, changes := make([]connector.TargetTable, len(deliveries)), make([][]change.Batch, len(deliveries))
	for i, delivery := range deliveries {
		tables[i] = delivery.TargetTable
		if changes[i], err = collect(delivery.Changes); err != nil {
			return err
		}
	}
	return t.write(Apply, AfterApply, tables, func(ctx context.Context) error {
		for i, table := range tables {
			if err := t.apply(ctx, table, changes[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t target) apply(ctx context.Context, table connector.TargetTable, changes []change.Batch) error {
	switch state := t.inspect(table); {
	case state.Problem != nil:
		return state.Problem
	case state.Written == table.Sequence:
		return nil
	case state.Written != table.Written:
		return connector.ChangedMeanwhile("table")
	}
	if err := t.receive(ctx, table, append(slices.Clone(table.Columns), change.Column{Name: change.OpColumn, Type: change.SmallInt}), changes); err != nil {
		return err
	}
	deleted := fmt.Sprintf("%s = %d", change.OpColumn, change.Delete)
	if _, err := t.conn.Exec(ctx, "delete from "+ident.Quote(table.Name)+" t using received r where "+deleted+" and "+sameKey(table)); err != nil {
		return err
	}
	_, _, err := t.upsert(ctx, table, "(select * exclude ("+change.OpColumn+") from received where not "+deleted+")")
	return err
}

// write does work in one transaction, together with the tables' sequence numbers, between two steps.
func (t target) write(before, after Step, tables []connector.TargetTable, work func(context.Context) error) error {
	if err := t.reached(before); err != nil {
		return err
	}
	if err := t.commit(tables, work); err != nil {
		return err
	}
	return t.reached(after)
}

func (t target) commit(tables []connector.TargetTable, work func(context.Context) error) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	ctx := context.Background()
	if err := t.conn.Script(ctx, "begin"); err != nil {
		return err
	}
	if err := work(ctx); err != nil {
		_ = t.conn.Script(ctx, "rollback") // The error of the work says more.
		return err
	}
	if err := t.conn.Script(ctx, "commit"); err != nil {
		return err
	}
	for _, table := range tables {
		*t.state(table) = targetTable{writer: table.Writer, written: table.Sequence}
	}
	t.tables, err = t.describeAll(ctx)
	return err
}

// receive gives the table the columns that it lacks, and puts the batches in the temporary table `received`.
func (t target) receive(ctx context.Context, table connector.TargetTable, columns []change.Column, batches []change.Batch) error {
	name, present := ident.Quote(table.Name), t.table(table.Name).Schema()
	sql := fmt.Sprintf("create or replace temp table received as %s; create table if not exists %s as %s;", duck.NoRows(columns), name, duck.NoRows(table.Columns))
	for _, c := range table.Columns {
		switch i := present.Index(c.Name); {
		case len(present.Columns) == 0:
		case i < 0:
			sql += fmt.Sprintf("alter table %s add column %s %s;", name, ident.Quote(c.Name), c.Type)
		case present.Columns[i].Type != c.Type:
			sql += fmt.Sprintf("alter table %s alter %s type %s;", name, ident.Quote(c.Name), c.Type)
		}
	}
	if err := t.conn.Script(ctx, sql); err != nil {
		return err
	}
	return t.conn.Feed(ctx, "insert into received from "+duck.Appended, columns, replay(batches))
}

// upsert writes only the columns of the table's Schema, and only the rows that differ.
func (t target) upsert(ctx context.Context, table connector.TargetTable, rows string) (inserted, updated int64, err error) {
	name := ident.Quote(table.Name)
	var assignments []string
	for _, c := range table.Columns {
		assignments = append(assignments, ident.Quote(c.Name)+" = r."+ident.Quote(c.Name))
	}
	update := fmt.Sprintf("update %s t set %s from %s r where %s and not (%s)", name, strings.Join(assignments, ", "), rows, sameKey(table), diff.Same("t", "r", table.Columns))
	if updated, err = t.conn.Exec(ctx, update); err != nil {
		return 0, 0, err
	}
	inserted, err = t.conn.Exec(ctx, fmt.Sprintf("insert into %s by name from %s r where not exists (from %[1]s t where %[3]s)", name, rows, sameKey(table)))
	return inserted, updated, err
}

// sameKey returns the condition that the rows t and r have the same key, which rows without a key never do.
func sameKey(table connector.TargetTable) string {
	if len(table.Key) == 0 {
		return "false"
	}
	return diff.Match("t", "r", table.Key)
}

func (t readableTarget) Read(_ context.Context, table connector.TargetTable) ([]change.Column, connector.Rows, error) {
	return table.Columns, query(&t.mu, t.conn, "select "+ident.QuoteList(table.Names())+" from "+ident.Quote(table.Name), table.Columns), nil
}
