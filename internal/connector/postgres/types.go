package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"weir/internal/connector"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/data/ident"
)

const (
	jsonOID  = pgtype.JSONOID
	moneyOID = 790
)

// decoder appends a value to a vector, or reports that it can't do so exactly.
type decoder func(v *change.Vector, value []byte) bool

// codec reads one type. A load takes values in binary, which is fastest; the log
// sends text, the only form in which every extension's type can be read.
type codec struct {
	batchType    change.Type
	binary, text decoder
}

var codecs = map[uint32]codec{
	pgtype.BoolOID:        {change.Boolean, binaryBool, textBool},
	pgtype.Int2OID:        {change.SmallInt, binary16, textInt16},
	pgtype.Int4OID:        {change.Integer, binary32, textInt32},
	pgtype.Int8OID:        {change.BigInt, binary64, textInt64},
	pgtype.Float4OID:      {change.Float, binary32, textFloat32},
	pgtype.Float8OID:      {change.Double, binary64, textFloat64},
	pgtype.NumericOID:     {"", binaryNumeric, (*change.Vector).AppendDecimal},
	moneyOID:              {"", binaryMoney, textMoney},
	pgtype.TextOID:        {change.Varchar, verbatim, verbatim},
	pgtype.VarcharOID:     {change.Varchar, verbatim, verbatim},
	pgtype.BPCharOID:      {change.Varchar, verbatim, verbatim},
	pgtype.JSONOID:        {change.JSON, verbatim, verbatim},
	pgtype.JSONBOID:       {change.JSON, binaryJSONB, verbatim},
	pgtype.ByteaOID:       {change.Blob, verbatim, textBytea},
	pgtype.UUIDOID:        {change.UUID, binaryUUID, (*change.Vector).AppendUUIDText},
	pgtype.DateOID:        {change.Date, binaryDate, textDate},
	pgtype.TimeOID:        {change.Time, binary64, textTime},
	pgtype.TimetzOID:      {change.TimeTZ, binaryTimeTZ, textTimeTZ},
	pgtype.TimestampOID:   {change.Timestamp, binaryTimestamp, textTimestamp},
	pgtype.TimestamptzOID: {change.TimestampTZ, binaryTimestamp, textTimestamp},
	pgtype.IntervalOID:    {change.Interval, binaryInterval, textInterval},
}

func verbatim(v *change.Vector, value []byte) bool {
	v.AppendBytes(value)
	return true
}

func unpadding(padding connector.Padding) codec {
	trimmed := func(v *change.Vector, value []byte) bool { return verbatim(v, padding.Trim(value)) }
	return codec{change.Varchar, trimmed, trimmed}
}

// typeOf returns the type in which a column arrives. One that has no codec arrives as PostgreSQL prints it.
func typeOf(a attribute, moneyScale int) (t change.Type, unbounded bool) {
	switch codec, known := codecs[a.Base]; {
	case !known:
		return change.Varchar, false
	case a.Base == moneyOID:
		return change.Decimal(19, moneyScale), false
	case a.Base != pgtype.NumericOID:
		return codec.batchType, false
	}
	if a.BaseModifier >= 4 {
		// The scale is 11 bits with a sign, and may exceed the precision.
		precision, scale := int(a.BaseModifier-4)>>16, (int(a.BaseModifier-4)&0x7ff^0x400)-0x400
		precision = max(precision-min(scale, 0), scale)
		if precision <= change.MaxPrecision {
			return change.Decimal(precision, max(scale, 0)), false
		}
	}
	return change.Decimal(change.MaxPrecision, 0), true
}

// field is how one column is read.
type field struct {
	codec
	// selected makes a value's expression in a query, and sent is the type of that.
	selected func(value string) string
	sent     uint32
}

func fieldsOf(table connector.Table) []field {
	fields := make([]field, len(table.Columns))
	for i, column := range table.Columns {
		if sqldb.Technical(column) && column.Type == change.SmallInt {
			fields[i] = field{codecs[pgtype.Int2OID], func(value string) string { return value + "::int2" }, pgtype.Int2OID}
			continue
		}
		if !sqldb.Technical(column) {
			base := relationOf(table).attribute(column.Name).Base
			fields[i] = field{codecs[base], func(value string) string { return value }, base}
		}
		if column.Type == change.Varchar && fields[i].batchType != change.Varchar {
			fields[i] = field{codecs[pgtype.TextOID], serverText, pgtype.TextOID}
		}
		if column.Padding != "" {
			fields[i].codec = unpadding(column.Padding)
		}
	}
	return fields
}

// hasEqualSpellings reports whether values of a column that has a codec may be equal and yet print differently.
func (a attribute) hasEqualSpellings() bool {
	return a.Collate != "" || slices.Contains([]uint32{pgtype.NumericOID, pgtype.BPCharOID, pgtype.Float4OID, pgtype.Float8OID, pgtype.IntervalOID, pgtype.JSONBOID}, a.Base)
}

// serverText has the server print a value. concat prints as the log does, which
// a cast does not; num_nulls tells a NULL from a row of NULLs.
func serverText(value string) string {
	return fmt.Sprintf("case when num_nulls(%s) = 0 then concat(%[1]s) end", value)
}

// Measure gives each unconstrained numeric the scale of its values, or text if no decimal holds them.
func (s *source) Measure(ctx context.Context, table connector.Table) ([]connector.Column, error) {
	columns := slices.Clone(table.Columns)
	var measures []string
	var measured []*connector.Column
	for i, column := range columns {
		if column.Unbounded && column.Type != change.Varchar {
			measured = append(measured, &columns[i])
			measures = append(measures, fmt.Sprintf("trunc(max(abs(%s))), max(scale(%[1]s)), max(min_scale(%[1]s))", ident.Quote(column.Name)))
		}
	}
	if len(measured) == 0 {
		return columns, nil
	}
	return columns, s.withOwnConn(ctx, func(c *conn) error {
		row, err := c.exec(ctx, "select "+strings.Join(measures, ", ")+" from "+quoted(table.Ref)+" where "+cmp.Or(c.where(table), "true"))
		if err != nil {
			return err
		}
		for i, column := range measured {
			column.Type = decimalFor(column.Type, row[3*i], row[3*i+1], row[3*i+2])
		}
		return nil
	})
}

// decimalFor widens a decimal for values up to largest, which show and need the given scales. All are empty without values.
func decimalFor(t change.Type, largest, shownScale, neededScale string) change.Type {
	_, scale, _ := t.Digits()
	shown, _ := strconv.Atoi(shownScale)
	needed, _ := strconv.Atoi(neededScale)
	room := change.MaxPrecision - len(strings.TrimLeft(largest, "0"))
	if largest == "NaN" || largest == "Infinity" || needed > room {
		return change.Varchar
	}
	return change.Decimal(change.MaxPrecision, min(max(scale, shown), room))
}
