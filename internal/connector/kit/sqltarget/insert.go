package sqltarget

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/render"
	"weir/internal/fault"
)

// Chunks emits batches, each with those of its rows that are to be written. Their values fit their fields.
type Chunks func(emit func(batch *change.Batch, rows []int) error) error

// RowError is the server's error for one row of the current batch.
type RowError struct {
	// Column is -1 if the server doesn't say.
	Row, Column int
	Err         error
}

func (r *RowError) Error() string { return r.Err.Error() }

// insert checks rows and hands them to the dialect. The fields are the table's, and may have the Op's after them.
func (s *session) insert(t *table, into string, fields []Field, rows connector.Rows) error {
	checks := make([]check, len(t.fields))
	for i, f := range t.fields {
		checks[i] = f.check()
	}
	chunks := func(emit func(*change.Batch, []int) error) error {
		var kept []int
		// While the source makes rows, it is the target that waits.
		s.watchdog.Sending(true)
		defer s.watchdog.Sending(false)
		return rows(func(batch *change.Batch) (err error) {
			s.watchdog.Sending(false)
			defer s.watchdog.Sending(true)
			if kept, err = t.checkRows(batch, checks, kept[:0]); err != nil || len(kept) == 0 {
				return err
			}
			err = emit(batch, kept)
			if refusal, ok := errors.AsType[*RowError](err); ok {
				place := render.Row(t.Schema, batch, refusal.Row)
				if refusal.Column >= 0 && refusal.Column < len(t.Columns) {
					place = "column " + t.Columns[refusal.Column].Name + " of " + place
				}
				return fault.At(place, s.explain(refusal.Err))
			}
			return err
		})
	}
	return s.statement(func() error { return s.Insert(s.ctx, s.conn, into, fields, chunks) })
}

// checkRows appends the rows that are to be written. It skips the Delete of a key that the table can't
// hold, and so doesn't have. That lets the source delete a row that the target refused.
func (t *table) checkRows(batch *change.Batch, checks []check, kept []int) ([]int, error) {
	var dropped [change.BatchRows]bool
	for i, check := range checks {
		f, v := &t.fields[i], &batch.Vectors[i]
		if f.Class == Text && f.From == change.Varchar && f.NoNUL && f.Length == 0 && !v.MayHoldNUL() {
			check = nil
		}
		if check == nil && (v.Nulls() == nil || !f.required && !f.key) {
			continue
		}
		for row := range v.Len() {
			var problem string
			if null := v.Null(row); null && (f.key || f.required) {
				problem = "NULL"
			} else if !null && check != nil {
				problem = check(v, row)
			}
			switch {
			case problem == "":
			case !isDelete(t, batch, row):
				return nil, t.valueError(batch, row, i, problem)
			case f.key:
				dropped[row] = true
			}
		}
	}
	for row := range batch.Len() {
		if !dropped[row] {
			kept = append(kept, row)
		}
	}
	return kept, nil
}

func (t *table) valueError(batch *change.Batch, row, column int, problem string) error {
	f, v := t.fields[column], &batch.Vectors[column]
	place := "column " + t.Columns[column].Name + " of " + render.Row(t.Schema, batch, row)
	switch {
	case !v.Null(row):
		return fault.New("%s holds %s, which %s the target's %s", place, render.Shown(v, row), problem, collation.ReplaceAllString(f.Declared, "")).
			Fix("correct the value in the source, give the target's column a type that holds it, or convert it under columns:")
	case f.key:
		return fault.New("%s is NULL, which a key in the target can't be", place).Fix("give it a value with coalesce, or set another key")
	}
	return fault.New("%s is NULL, which the target's column doesn't allow", place).Fix("correct the value in the source, or allow NULL in the target")
}

// Binder inserts rows by prepared statements, for a system that has no faster way.
// A statement that fails must change nothing, and leave its transaction open.
type Binder struct {
	Mark func(n int) string
	// Marks and Rows are the most that a statement takes.
	Marks, Rows int
	// Array is set if the driver takes many rows' arguments for a statement of one row.
	Array bool
	// Convert, unless nil, turns what would be bound into what the driver needs.
	Convert func(f *Field, value any) any
	// IsRowError reports whether an error is about a row's values.
	IsRowError func(error) bool
	// Begin and Commit, unless empty, enclose each batch.
	Begin, Commit string
}

// statementBytes bounds a statement of many rows, well below any server's limit.
const statementBytes = 512 << 10

// Insert is a Dialect.Insert.
func (b Binder) Insert(ctx context.Context, conn *sql.Conn, table string, columns []Field, chunks Chunks) error {
	in := &insertion{Binder: b, ctx: ctx, conn: conn, table: table, columns: columns, prepared: map[int]*sql.Stmt{}}
	defer in.close()
	for _, f := range columns {
		in.literals = append(in.literals, f.Literal())
	}
	return chunks(func(batch *change.Batch, rows []int) error {
		if err := in.execIfSet(b.Begin); err != nil {
			return err
		}
		// Powers of two need few prepared statements, and divide a full batch.
		most := max(1, min(b.Rows, b.Marks/len(columns), statementBytes*batch.Len()/int(batch.Bytes())))
		for size := change.BatchRows; len(rows) > 0; rows = rows[size:] {
			for size > min(most, len(rows)) {
				size /= 2
			}
			if err := in.write(batch, rows[:size]); err != nil {
				return err
			}
		}
		return in.execIfSet(b.Commit)
	})
}

type insertion struct {
	Binder
	ctx      context.Context
	conn     *sql.Conn
	table    string
	columns  []Field
	literals []render.Func
	prepared map[int]*sql.Stmt
	args     []any
	buffer   []byte
}

func (in *insertion) close() {
	for _, statement := range in.prepared {
		_ = statement.Close() // A lost connection has closed it.
	}
}

func (in *insertion) execIfSet(statement string) (err error) {
	if statement != "" {
		_, err = in.conn.ExecContext(in.ctx, statement)
	}
	return err
}

// write inserts rows. If they are refused, it bisects them to find the bad row.
func (in *insertion) write(batch *change.Batch, rows []int) error {
	statement, err := in.prepare(len(rows))
	if err != nil {
		return err
	}
	in.args = in.args[:0]
	for _, row := range rows {
		for i := range in.columns {
			value := in.value(i, &batch.Vectors[i], row)
			if in.Convert != nil {
				value = in.Convert(&in.columns[i], value)
			}
			in.args = append(in.args, value)
		}
	}
	switch _, err = statement.ExecContext(in.ctx, in.args...); {
	case err == nil || !in.IsRowError(err):
		return err
	case len(rows) == 1:
		return &RowError{Row: rows[0], Column: in.findBadColumn(statement), Err: err}
	}
	for half := range slices.Chunk(rows, len(rows)/2) {
		if err := in.write(batch, half); err != nil {
			return err
		}
	}
	return nil
}

// findBadColumn sets the refused row's values to NULL one by one, until the insert succeeds. The table is discarded afterwards anyway.
func (in *insertion) findBadColumn(statement *sql.Stmt) int {
	for i, f := range in.columns {
		if f.key || in.args[i] == nil {
			continue
		}
		in.args[i] = nil
		if _, err := statement.ExecContext(in.ctx, in.args...); err == nil {
			return i
		}
	}
	return -1
}

func (in *insertion) prepare(rows int) (statement *sql.Stmt, err error) {
	if in.Array {
		rows = 1
	}
	statement = in.prepared[rows]
	if statement != nil {
		return statement, nil
	}
	tuples, marks := make([]string, rows), make([]string, len(in.columns))
	for row := range tuples {
		for i := range marks {
			marks[i] = in.Mark(row*len(marks) + i + 1)
		}
		tuples[row] = "(" + strings.Join(marks, ", ") + ")"
	}
	if statement, err = in.conn.PrepareContext(in.ctx, fmt.Sprintf("insert into %s (%s) values %s", in.table, List(in.columns), strings.Join(tuples, ", "))); err == nil {
		in.prepared[rows] = statement
	}
	return statement, err
}

// value returns nil, an int64, a float64, a string or bytes.
func (in *insertion) value(column int, v *change.Vector, row int) any {
	f := &in.columns[column]
	switch {
	case v.Null(row):
		return nil
	case f.Class == Binary:
		return append([]byte{}, v.Bytes(row)...)
	}
	in.buffer = in.literals[column](in.buffer[:0], v, row)
	if f.Bits > 0 || f.Class == Boolean || f.Floating {
		if n, err := strconv.ParseInt(string(withoutZeros(in.buffer)), 10, 64); err == nil {
			return n
		}
	}
	if f.Class == Float || f.Class == Double || f.Floating {
		x, _ := strconv.ParseFloat(string(in.buffer), 64) // The field's check has read it.
		return x
	}
	return string(in.buffer)
}
