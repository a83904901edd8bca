package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/connector/sqldb"
	"weir/internal/fault"
	"weir/internal/ident"
)

var (
	copyHeader   = []byte("PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00")
	errMalformed = fault.New("PostgreSQL sent a message that can't be read").Fix("check that nothing between weir and the server rewrites its protocol")
)

// copier decodes a binary COPY into batches. The server sends each row as one message, which is one Write.
type copier struct {
	fields []field
	batch  *change.Batch
	// full hands the batch on.
	full    func() error
	started bool
	err     error
}

// misfit is a row, as its values, with one that its column can't hold.
type misfit struct {
	values [][]byte
	column int
}

func (*misfit) Error() string { return "a value does not fit its column" }

func (c *copier) Write(row []byte) (int, error) {
	if c.err = c.decode(row); c.err == nil && c.batch.Full() {
		c.err = c.full()
	}
	return len(row), c.err
}

func (c *copier) decode(row []byte) error {
	if !c.started {
		if row, c.started = bytes.CutPrefix(row, copyHeader); !c.started {
			return errMalformed
		}
	}
	if len(row) == 0 || string(row) == "\xff\xff" {
		return nil
	}
	if len(row) < 2 || int(be.Uint16(row)) != len(c.fields) {
		return errMalformed
	}
	rest, vectors := row[2:], c.batch.Vectors[:len(c.fields)]
	for i := range vectors {
		if len(rest) < 4 {
			return errMalformed
		}
		size := int(int32(be.Uint32(rest)))
		rest = rest[4:]
		switch {
		case size < 0:
			vectors[i].AppendNull()
		case size > len(rest):
			return errMalformed
		case c.fields[i].binary(&vectors[i], rest[:size]):
			rest = rest[size:]
		default:
			return &misfit{values(row[2:], len(c.fields)), i}
		}
	}
	if len(rest) > 0 {
		return errMalformed
	}
	return nil
}

// values splits a row into copies of its values.
func values(row []byte, n int) [][]byte {
	values := make([][]byte, n)
	for i := 0; i < n && len(row) >= 4; i++ {
		size := int(int32(be.Uint32(row)))
		if row = row[4:]; size >= 0 && size <= len(row) {
			values[i], row = slices.Clone(row[:size]), row[size:]
		}
	}
	return values
}

// copy emits the rows of a table that meet a condition. Pass its error through source.nameMisfit.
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
	_, err := c.CopyTo(ctx, into, fmt.Sprintf("copy (select %s from %s) to stdout (format binary)", strings.Join(selected, ", "), query.From+query.Order))
	switch err = c.explain(ctx, err); {
	case into.err != nil:
		return into.err
	case hasCode(err, "42501") && !table.View:
		return relationOf(table).unreadable(table.Ref)
	case err != nil || into.batch.Len() == 0:
		return err
	}
	return emit(into.batch)
}

// nameMisfit has the server print a misfit's value and key. Other errors pass.
func (s *source) nameMisfit(ctx context.Context, table connector.Table, err error) error {
	m, ok := errors.AsType[*misfit](err)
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
	return describeMisfit(table, m.column, show)
}

func describeMisfit(table connector.Table, column int, show func(column int) string) error {
	key := make([]string, len(table.Key))
	for i, name := range table.Key {
		key[i] = name + " = " + show(table.Schema().Index(name))
	}
	return connector.Misfit(table.Ref, strings.Join(key, ", "), table.Columns[column], show(column))
}
