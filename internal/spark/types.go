package spark

import (
	"context"
	"fmt"
	"strings"

	"weir/internal/change"
)

// Column is a column of a query, with the type that it gets in a table.
type Column struct {
	change.Column
	// Exact is set if Spark gives it in just that type. An array, a map, a struct or a variant becomes JSON.
	Exact bool
}

// Describe returns the columns of a query, which it does not run.
func (s *Session) Describe(ctx context.Context, sql string) (columns []Column, err error) {
	const schema, described, structure = 4, 2, 21
	err = s.call(ctx, "AnalyzePlan", relation(sql).within(planRoot).within(1).within(schema), func(reply message) error {
		for number, field := range reply.get(described, 1, structure).fields {
			if number == 1 {
				t, exact := typeOf(field.get(2))
				columns = append(columns, Column{change.Column{Name: string(field.get(1)), Type: t}, exact})
			}
		}
		return nil
	})
	return columns, inStatement(sql, err)
}

// typeOf reads a DataType. What Iceberg has no type for, such as an interval, is text.
func typeOf(dataType message) (t change.Type, exact bool) {
	for kind, details := range dataType.fields {
		switch kind {
		case 1, 4, 5, 6: // null, byte, short, integer
			return change.Integer, kind == 6
		case 2:
			return change.Blob, true
		case 3:
			return change.Boolean, true
		case 7:
			return change.BigInt, true
		case 8:
			return change.Float, true
		case 9:
			return change.Double, true
		case 10:
			return change.Decimal(details.get(2).integer(), details.get(1).integer()), true
		case 11:
			collation := string(details.get(2))
			return change.Varchar, collation == "" || collation == "UTF8_BINARY"
		case 14:
			return change.Date, true
		case 15:
			return change.TimestampTZ, true
		case 16:
			return change.Timestamp, true
		case 20, 21, 22, 25: // array, struct, map, variant
			return change.JSON, false
		}
	}
	return change.Varchar, false
}

// TypeName returns the type that Spark sees in a table's column.
func TypeName(t change.Type) string {
	if precision, scale, ok := t.Digits(); ok {
		return fmt.Sprintf("decimal(%d,%d)", precision, scale)
	}
	switch t {
	case change.SmallInt, change.Integer:
		return "int"
	case change.Boolean, change.BigInt, change.Float, change.Double, change.Date:
		return strings.ToLower(string(t))
	case change.Blob:
		return "binary"
	case change.Timestamp:
		return "timestamp_ntz"
	case change.TimestampTZ:
		return "timestamp_ltz"
	}
	return "string"
}
