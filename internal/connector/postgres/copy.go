package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
)

var (
	copyHeader   = []byte("PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00")
	errMalformed = fault.New("PostgreSQL sent a message that can't be read").Fix("check that nothing between weir and the server rewrites its protocol")
)

// copier decodes rows into batches.
type copier struct {
	fields []field
	batch  *change.Batch
	// full hands the batch on.
	full func() error
	err  error
}

// badValue is the error for a row with a value that its column can't hold.
type badValue struct {
	values [][]byte
	column int
}

func (*badValue) Error() string { return "a value does not fit its column" }

// add reports whether the copier can go on.
func (c *copier) add(values [][]byte) bool {
	c.err = c.decode(values)
	if c.err == nil && c.batch.Full() {
		c.err = c.full()
	}
	return c.err == nil
}

func (c *copier) decode(values [][]byte) error {
	if len(values) != len(c.fields) {
		return errMalformed
	}
	for i, value := range values {
		if v := &c.batch.Vectors[i]; value == nil {
			v.AppendNull()
		} else if !c.fields[i].binary(v, value) {
			kept := make([][]byte, len(values))
			for j := range values {
				kept[j] = slices.Clone(values[j])
			}
			return &badValue{kept, i}
		}
	}
	return nil
}

// selectInto asks for texts as text, which is the same bytes as their binary form and spares the server a fifth of its work.
func (c *conn) selectInto(ctx context.Context, into *copier, query string) error {
	formats := make([]int16, len(into.fields))
	for i, f := range into.fields {
		if f.batchType != change.Varchar {
			formats[i] = pgtype.BinaryFormatCode
		}
	}
	rows := c.ExecParams(ctx, query, nil, nil, nil, formats)
	for rows.NextRow() {
		if !into.add(rows.Values()) {
			_ = c.socket.Close() // Or all the other rows would be read.
			break
		}
	}
	_, err := rows.Close()
	return err
}

// copyInto is for a replication connection, on which a query can't choose its formats.
func (c *conn) copyInto(ctx context.Context, into *copier, query string) error {
	_, err := c.CopyTo(ctx, &copyRows{take: into.add}, "copy ("+query+") to stdout (format binary)")
	return err
}

// copyRows splits a binary COPY into values. The server sends each row as one message, which is one Write.
type copyRows struct {
	take    func(values [][]byte) bool
	row     pgproto3.DataRow
	started bool
}

func (c *copyRows) Write(message []byte) (int, error) {
	row := message
	if !c.started {
		row, c.started = bytes.TrimPrefix(row, copyHeader), true
	}
	if len(row) == 0 || string(row) == "\xff\xff" {
		return len(message), nil
	}
	if c.row.Decode(row) != nil {
		c.row.Values = nil // which no taker accepts
	}
	if !c.take(c.row.Values) {
		return 0, errMalformed
	}
	return len(message), nil
}

// copy emits the rows of a table that meet a condition. Pass its error through source.explainBadValue.
func (c *conn) copy(ctx context.Context, table connector.Table, condition string, emit connector.Emit) error {
	return c.copyQuery(ctx, table, sqldb.Query{Values: sqldb.Values(table, ident.Quote), From: quoted(table.Ref) + " t where " + condition}, emit)
}

func (c *conn) copyQuery(ctx context.Context, table connector.Table, query sqldb.Query, emit connector.Emit) error {
	into := &copier{fields: fieldsOf(table), batch: change.NewBatch(table.Schema().Columns)}
	into.full = func() error {
		c.socket.paced.Store(true)
		defer into.batch.Reset()
		return emit(into.batch)
	}
	defer c.socket.paced.Store(false)
	selected := make([]string, len(into.fields))
	for i, f := range into.fields {
		selected[i] = f.selected(query.Values[i])
	}
	read := c.selectInto
	if c.replication {
		read = c.copyInto
	}
	switch err := c.explain(ctx, read(ctx, into, fmt.Sprintf("select %s from %s", strings.Join(selected, ", "), query.From+query.Order))); {
	case into.err != nil:
		return into.err
	case hasCode(err, "42501") && !table.View:
		return relationOf(table).unreadable(table.Ref)
	case err != nil || into.batch.Len() == 0:
		return err
	}
	return emit(into.batch)
}

// explainBadValue asks the server to print a bad value and its row's key. It returns other errors unchanged.
func (s *source) explainBadValue(ctx context.Context, table connector.Table, err error) error {
	if untranslatable(err) {
		return s.explainBadText(ctx, table, err)
	}
	m, ok := errors.AsType[*badValue](err)
	if !ok {
		return err
	}
	fields := fieldsOf(table)
	show := func(i int) string {
		text := "a value"
		// The error is of use without the value too.
		_ = s.borrow(ctx, func(c *conn) error {
			result := c.ExecParams(ctx, "select coalesce($1::text, 'NULL')", m.values[i:i+1], []uint32{fields[i].sent}, []int16{1}, nil).Read()
			if result.Err == nil {
				text = string(result.Rows[0][0])
			}
			return result.Err
		})
		return text
	}
	return valueError(table, m.column, show)
}

func valueError(table connector.Table, column int, show func(column int) string) error {
	return connector.NewValueError(table.Ref, describeKey(table, show), table.Columns[column], show(column))
}

func describeKey(table connector.Table, show func(column int) string) string {
	key := make([]string, len(table.Key))
	for i, name := range table.Key {
		key[i] = name + " = " + show(table.Schema().Index(name))
	}
	return strings.Join(key, ", ")
}
