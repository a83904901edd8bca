package pgwire

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"weir/internal/data/change"
	"weir/internal/serve/spool"
	"weir/internal/warehouse/query"
)

// portal is a statement with its arguments, and its result once it has been started.
type portal struct {
	*statement
	arguments []string
	formats   []int16
	// withHold is set for a cursor that outlives its transaction.
	withHold bool

	result *result
	// chunk is the one being sent, and unsent what is left of it.
	chunk  spool.Chunk
	unsent []byte
}

func (p *portal) close() {
	if p.result != nil {
		p.result.stop()
		p.result.spool.Close()
	}
}

// start starts a portal's statement, and waits until its columns are known.
func (s *session) start(ctx context.Context, p *portal) error {
	if s.failed {
		return errFailed
	}
	if p.result == nil {
		t, err := s.task(ctx, p.statement, p.arguments, true)
		if err != nil {
			return err
		}
		p.result = s.startResult(t, p)
		s.last = p.result
	}
	select {
	case <-p.result.begun:
	case <-ctx.Done():
		p.result.stop()
		return context.Cause(ctx)
	}
	if p.result.columns == nil { // Then it has ended.
		return p.result.err
	}
	return nil
}

// resultColumns returns the columns of a statement without running it.
func (s *session) resultColumns(ctx context.Context, st *statement, arguments []string) (columns []change.Column, err error) {
	switch {
	case st.fetch != nil && !st.fetch.move:
		cursor, err := s.portal(st.fetch.cursor)
		if err == nil {
			err = s.start(ctx, cursor)
		}
		if err != nil {
			return nil, err
		}
		return cursor.result.columns, nil
	case st.control != nil || st.fetch != nil || st.declare != nil || st.sql == "":
		return nil, nil
	}
	err = s.inspect(ctx, st, arguments, func(ctx context.Context, tx *query.Session, statement query.Statement) (err error) {
		columns, err = tx.Describe(ctx, statement)
		return err
	})
	return columns, err
}

// describePortal starts a query, which is the cheapest way to its columns. It starts a write only in a simple query.
func (s *session) describePortal(ctx context.Context, p *portal, simple bool) (err error) {
	var columns []change.Column
	switch {
	case p.plain() && (simple || !p.writes):
		if err = s.start(ctx, p); err == nil {
			columns = p.result.columns
		}
	case !p.writes || p.returning:
		columns, err = s.resultColumns(ctx, p.statement, p.arguments)
	}
	if err == nil && (columns != nil || !simple) {
		s.sendDescription(columns, p.formats)
	}
	return err
}

func (s *session) sendDescription(columns []change.Column, formats []int16) {
	if columns == nil {
		s.send(&pgproto3.NoData{})
		return
	}
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, column := range columns {
		t := typeOf(column.Type)
		fields[i] = pgproto3.FieldDescription{Name: []byte(columnName(column.Name)), DataTypeOID: t.OID, DataTypeSize: t.Size, TypeModifier: t.Modifier}
		if isBinary(formats, i) {
			fields[i].Format = pgproto3.BinaryFormat
		}
	}
	s.send(&pgproto3.RowDescription{Fields: fields})
}

// columnName names the column of count(*), or of a function without arguments, as PostgreSQL does.
func columnName(name string) string {
	if function, bare := strings.CutSuffix(name, "()"); bare && len(query.Tokens(function)) == 1 {
		return strings.TrimSuffix(strings.Trim(function, `"`), "_star")
	}
	return strings.ReplaceAll(name, "\x00", "")
}

// run executes a portal, and sends at most limit rows unless that is 0.
func (s *session) run(ctx context.Context, p *portal, limit int64) (err error) {
	tag := p.tag
	switch {
	case p.sql == "":
		s.send(&pgproto3.EmptyQueryResponse{})
		return nil
	case s.failed && p.tag != "ROLLBACK" && p.tag != "COMMIT":
		return errFailed
	case p.control != nil:
		if s.failed {
			tag = "ROLLBACK"
		}
		err = p.control(ctx)
	case p.declare != nil:
		err = s.declare(ctx, p)
	case p.fetch != nil:
		tag, err = s.fetch(ctx, p)
	default:
		var sent int64
		if sent, err = s.deliver(ctx, p, limit, true); err == nil && limit > 0 && sent == limit {
			s.send(&pgproto3.PortalSuspended{})
			return nil
		} else if err == nil && p.counted {
			tag += " " + strconv.FormatInt(max(sent, p.result.written), 10)
		}
	}
	if err == nil {
		s.send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
	}
	return err
}

// deliver takes rows from a portal's result, up to a limit or with 0 to its end, and sends them if it is to.
func (s *session) deliver(ctx context.Context, p *portal, limit int64, send bool) (rows int64, err error) {
	if err := s.start(ctx, p); err != nil {
		return 0, err
	}
	for (limit == 0 || rows < limit) && s.broken == nil {
		if err := s.checkGrants(ctx, p.result.grants); err != nil {
			p.result.stop()
			return rows, err
		}
		if len(p.unsent) == 0 {
			p.chunk.Recycle()
			// What has gathered is not kept waiting for a query that is slow to give more.
			if p.chunk, err = p.result.spool.Take(ctx, s.flush); errors.Is(err, io.EOF) {
				<-p.result.ended
				return rows, p.result.err
			} else if err != nil {
				p.result.stop()
				return rows, err
			}
			p.unsent = p.chunk.Data
		}
		size, n := len(p.unsent), p.chunk.Rows
		if limit > 0 && n > limit-rows {
			for size, n = 0, 0; n < limit-rows; n++ {
				size += 1 + int(binary.BigEndian.Uint32(p.unsent[size+1:]))
			}
		}
		if send {
			s.sendRaw(p.unsent[:size])
		}
		p.unsent, p.chunk.Rows, rows = p.unsent[size:], p.chunk.Rows-n, rows+n
	}
	return rows, s.broken
}

func (s *session) declare(ctx context.Context, p *portal) error {
	cursor := &portal{statement: s.classify(p.sql), arguments: p.arguments, withHold: p.declare.hold}
	if !cursor.plain() || cursor.writes {
		return refuse(syntaxError, "a cursor is for a query", "")
	}
	if p.declare.binary {
		cursor.formats = []int16{pgproto3.BinaryFormat}
	}
	if err := s.addPortal(p.declare.name, cursor); err != nil {
		return err
	}
	err := s.start(ctx, cursor)
	if err != nil {
		s.closePortal(p.declare.name)
	}
	return err
}

func (s *session) fetch(ctx context.Context, p *portal) (tag string, err error) {
	cursor, err := s.portal(p.fetch.cursor)
	if err == nil && !cursor.plain() {
		err = refuse(noSuchPortal, "that portal is not a cursor", "")
	}
	if err == nil {
		err = s.start(ctx, cursor)
	}
	if err != nil {
		return "", err
	}
	for i := range cursor.result.columns {
		if isBinary(p.formats, i) != isBinary(cursor.formats, i) && !p.fetch.move && len(p.formats) > 0 {
			return "", refuse(notSupported, "a cursor's rows come in the format in which it was declared", "fetch them as text, or DECLARE it BINARY")
		}
	}
	rows, err := s.deliver(ctx, cursor, p.fetch.rows, !p.fetch.move)
	return p.tag + " " + strconv.FormatInt(rows, 10), err
}
