package mysql

import (
	"context"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// resultColumn is a column of a query's result.
type resultColumn struct {
	typ      byte
	unsigned bool
	// size is 0 for a value with a length prefix.
	size int
}

// scanner decodes a prepared statement's rows. Their binary form costs the server
// less than text, and has every digit of a FLOAT.
type scanner struct {
	table   connector.Table
	fields  []field
	columns []resultColumn
	// cells are the values of the current row, and nil for NULL.
	cells [][]byte
	batch *change.Batch
}

// scan emits a table's columns from the rows that the text after FROM gives, in which the table is called t.
// The connection ends if it fails.
func (c *conn) scan(ctx context.Context, table connector.Table, from string, emit connector.Emit) error {
	s := &scanner{table: table, fields: fieldsOf(table), cells: make([][]byte, len(table.Columns)), batch: change.NewBatch(table.Schema().Columns)}
	warnOfNulled(ctx, table.Ref, s.fields)
	query := "select " + list(s.fields, func(f field) string { return f.selected("t.") }) + " from " + from
	var refusal error
	err := c.withWire(ctx, func(w *wire) error {
		return s.run(w, query, func(batch *change.Batch) error {
			refusal = emit(batch)
			return refusal
		})
	})
	if refusal != nil {
		return refusal
	}
	if Refused(err, unknownTable, unknownColumn) {
		return changedMeanwhile(table)
	}
	return c.explain(ctx, err)
}

func changedMeanwhile(table connector.Table) error {
	return fault.Transientf("%s was changed while it was being read", table.Ref).Fix("run again")
}

func (s *scanner) run(w *wire, query string, emit connector.Emit) error {
	statement, err := s.prepare(w, query)
	if err != nil {
		return err
	}
	// No cursor, and one execution.
	if err := w.send(commandExecute, le.AppendUint32(append(le.AppendUint32(nil, statement), 0), 1)); err != nil {
		return err
	}
	if err := s.readHeader(w); err != nil {
		return err
	}
	for {
		row, err := w.receive()
		if err != nil {
			return err
		}
		last := row[0] == packetEnd
		if !last {
			err = s.decode(row)
		}
		if err == nil && (last && s.batch.Len() > 0 || s.batch.Full()) {
			err = emit(s.batch)
			s.batch.Reset()
		}
		if err != nil {
			return err
		}
		if last {
			return w.send(commandClose, le.AppendUint32(nil, statement))
		}
	}
}

// prepare returns the statement's number. Every server that weir reads sends no packet after a list of columns.
func (s *scanner) prepare(w *wire, query string) (uint32, error) {
	if err := w.send(commandPrepare, []byte(query)); err != nil {
		return 0, err
	}
	answer, err := w.receive()
	if err != nil {
		return 0, err
	}
	if len(answer) < 9 || int(le.Uint16(answer[5:])) != len(s.fields) {
		return 0, errMalformed
	}
	statement := le.Uint32(answer[1:])
	return statement, s.readColumns(w)
}

// readHeader reads the number of columns. MariaDB adds a zero if they are as it said when it prepared.
func (s *scanner) readHeader(w *wire) error {
	header, err := w.receive()
	if err != nil {
		return err
	}
	r := reader{rest: header}
	if int(r.packed()) != len(s.fields) {
		return errMalformed
	}
	if len(r.rest) > 0 && r.rest[0] == 0 {
		return nil
	}
	return s.readColumns(w)
}

func (s *scanner) readColumns(w *wire) error {
	const unsignedFlag = 32
	s.columns = s.columns[:0]
	for _, f := range s.fields {
		definition, err := w.receive()
		if err != nil {
			return err
		}
		// It ends with type, flags, decimals and two unused bytes.
		if len(definition) < 6 {
			return errMalformed
		}
		tail := definition[len(definition)-6:]
		column := resultColumn{typ: tail[0], unsigned: tail[1]&unsignedFlag != 0, size: resultSizes[tail[0]]}
		if !column.isCompatible(f.kind) {
			return changedMeanwhile(s.table)
		}
		s.columns = append(s.columns, column)
	}
	return nil
}

var resultSizes = map[byte]int{typeTiny: 1, typeShort: 2, typeYear: 2, typeLong: 4, typeInt24: 4, typeLongLong: 8, typeFloat: 4, typeDouble: 8}

// isCompatible allows for a view, whose values need not be of quite the type that the catalog says.
func (c resultColumn) isCompatible(k kind) bool {
	switch c.typ {
	case typeNull:
		return true
	case typeTiny, typeShort, typeYear, typeLong, typeInt24, typeLongLong, typeDecimal:
		return k == kindInteger || k == kindYear || k == kindBit || k == kindDecimal
	case typeFloat, typeDouble:
		return k == kindFloat || k == kindDouble
	case typeDate:
		return k == kindDate
	case typeDateTime, typeTimestamp:
		return k == kindDateTime || k == kindTimestamp
	case typeTime:
		return k == kindTime
	}
	return k == kindOther || k >= kindText
}

func (s *scanner) decode(row []byte) error {
	r := reader{rest: row[1:]}
	// The first two bits stand for no column.
	nulls := r.bytes((len(s.columns) + 9) / 8)
	for i, column := range s.columns {
		switch {
		case r.short:
			return errMalformed
		case bit(nulls, i+2):
			s.cells[i] = nil
		case column.size > 0:
			s.cells[i] = r.bytes(column.size)
		case len(r.rest) > 0 && r.rest[0] < 0xfb:
			size := int(r.rest[0])
			r.rest = r.rest[1:]
			s.cells[i] = r.bytes(size)
		default:
			s.cells[i] = r.counted()
		}
	}
	if r.short || len(r.rest) > 0 {
		return errMalformed
	}
	for i := range s.fields {
		if s.append(&s.fields[i], &s.batch.Vectors[i], i) != appended {
			return valueError(s.table, s.fields, i, s.append)
		}
	}
	return nil
}

func (s *scanner) append(f *field, v *change.Vector, i int) outcome {
	data := s.cells[i]
	if data == nil {
		v.AppendNull()
		return appended
	}
	switch column := s.columns[i]; column.typ {
	case typeTiny, typeShort, typeYear, typeLong, typeInt24, typeLongLong:
		return f.integer(v, littleEndian(data), len(data), column.unsigned)
	case typeDecimal:
		return f.decimal(v, data)
	case typeFloat, typeDouble:
		return f.float(v, data)
	case typeDate, typeDateTime, typeTimestamp:
		var d [11]byte // The server leaves out the parts at the end that are zero.
		copy(d[:], data)
		return f.dateTime(v, dateTime{int(le.Uint16(d[:])), int(d[2]), int(d[3]), clock(uint64(d[4]), uint64(d[5]), uint64(d[6]), littleEndian(d[7:]))})
	case typeTime:
		var d [12]byte
		copy(d[:], data)
		micros := clock(littleEndian(d[1:5])*24+uint64(d[5]), uint64(d[6]), uint64(d[7]), littleEndian(d[8:]))
		if d[0] != 0 {
			micros = -micros
		}
		return f.duration(v, micros)
	case typeNull:
		return doesNotFit
	}
	return f.bytes(v, data)
}
