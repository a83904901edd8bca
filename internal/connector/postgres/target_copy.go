package postgres

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"weir/internal/connector/kit/sqltarget"
	"weir/internal/data/change"
	"weir/internal/data/pgbinary"
	"weir/internal/data/render"
)

// copyIn streams rows in binary if the server can refuse none of them. Otherwise
// it sends text a batch at a time, so that a refused row is still in hand.
func copyIn(ctx context.Context, conn *sql.Conn, table string, columns []sqltarget.Field, rows sqltarget.Chunks) error {
	return conn.Raw(func(raw any) error {
		c := pgConnOf(raw)
		statement := "copy " + table + " (" + sqltarget.List(columns) + ") from stdin"
		codecs := make([]pgbinary.Codec, len(columns))
		for i, f := range columns {
			codecs[i] = pgbinary.For(f.From)
			isText := f.Class == sqltarget.Text && codecs[i].Name == "text" && f.Unit == sqltarget.Characters
			if !isText && sqltarget.Parse(f.Declared).Name != codecs[i].Name || c.ParameterStatus("server_encoding") != "UTF8" {
				return copyText(ctx, c, statement, columns, rows)
			}
		}
		return copyBinary(ctx, c, statement+" (format binary)", codecs, rows)
	})
}

// copyBytes is how much is sent at once: little enough to stay in the processor's cache.
const copyBytes = 64<<10 - 5

func copyBinary(ctx context.Context, c *pgconn.PgConn, statement string, codecs []pgbinary.Codec, chunks sqltarget.Chunks) error {
	from, into := io.Pipe()
	sent := make(chan error, 1)
	go func() {
		_, err := c.CopyFrom(ctx, from, statement)
		from.CloseWithError(err)
		sent <- err
	}()
	buffer := slices.Clone(copyHeader)
	err := chunks(func(batch *change.Batch, rows []int) error {
		for _, row := range rows {
			buffer = pgbinary.AppendRow(buffer, codecs, batch, row)
			if len(buffer) >= copyBytes {
				whole := len(buffer) - len(buffer)%copyBytes
				if _, err := into.Write(buffer[:whole]); err != nil {
					return err
				}
				buffer = append(buffer[:0], buffer[whole:]...)
			}
		}
		return nil
	})
	if err == nil {
		_, err = into.Write(append(buffer, 0xff, 0xff))
	}
	if err != nil {
		into.CloseWithError(errAbandoned)
	}
	_ = into.Close() // It always succeeds.
	if failure := <-sent; err == nil || errors.Is(err, io.ErrClosedPipe) {
		return failure
	}
	return err
}

// errAbandoned ends a COPY. The true error may show values, which the server would log.
var errAbandoned = errors.New("weir abandoned the copy")

func copyText(ctx context.Context, c *pgconn.PgConn, statement string, columns []sqltarget.Field, chunks sqltarget.Chunks) error {
	literals := make([]render.Func, len(columns))
	for i, f := range columns {
		literals[i] = f.Literal()
		if f.Class == sqltarget.Binary {
			literals[i] = func(dst []byte, v *change.Vector, row int) []byte {
				return hex.AppendEncode(append(dst, `\x`...), v.Bytes(row))
			}
		}
	}
	var buffer, value []byte
	return chunks(func(batch *change.Batch, rows []int) error {
		buffer = buffer[:0]
		for _, row := range rows {
			for i, literal := range literals {
				if v := &batch.Vectors[i]; v.Null(row) {
					buffer = append(buffer, "\\N\t"...)
				} else {
					value = literal(value[:0], v, row)
					buffer = append(appendEscaped(buffer, value), '\t')
				}
			}
			buffer[len(buffer)-1] = '\n'
		}
		_, err := c.CopyFrom(ctx, bytes.NewReader(buffer), statement)
		return locate(err, columns, rows)
	})
}

func appendEscaped(dst, value []byte) []byte {
	for {
		at := bytes.IndexAny(value, "\\\t\n\r")
		if at < 0 {
			return append(dst, value...)
		}
		dst = append(append(dst, value[:at]...), '\\', `\tnr`[strings.IndexByte("\\\t\n\r", value[at])])
		value = value[at+1:]
	}
}

// copyContext reads "COPY t, line 3, column c: …" in any of the server's languages. The server gives the line and column only in this text.
var copyContext = regexp.MustCompile(`(?m)^COPY [^,]*, \D*(\d+)(?:, \S+ (.*))?`)

// locate turns an error about a value into a refusal of its row.
func locate(err error, columns []sqltarget.Field, rows []int) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || isTransient(refusal) {
		return err
	}
	place := copyContext.FindStringSubmatch(refusal.Where)
	if place == nil {
		return err
	}
	line, _ := strconv.Atoi(place[1]) // too large is out of range below
	if line < 1 || line > len(rows) {
		return err
	}
	column := slices.IndexFunc(columns, func(f sqltarget.Field) bool { return strings.HasPrefix(place[2], f.Name+":") })
	return &sqltarget.RowError{Row: rows[line-1], Column: column, Err: err}
}
