package duck

import (
	"context"

	c "github.com/duckdb/duckdb-go-bindings"

	"weir/internal/data/change"
)

// ParameterTypes returns by name the types that a statement expects of its parameters,
// as far as a batch or a list of such values carries them. A decimal's digits mean nothing.
func (conn *Conn) ParameterTypes(ctx context.Context, sql string) (map[string]change.Type, error) {
	if err := refuseNUL(sql); err != nil {
		return nil, err
	}
	types := map[string]change.Type{}
	return types, conn.watch(ctx, func() error {
		var statement c.PreparedStatement
		defer c.DestroyPrepare(&statement)
		if c.Prepare(conn.handle, sql, &statement) == c.StateError {
			return newError(c.PrepareError(statement))
		}
		for i := range c.NParams(statement) {
			types[c.ParameterName(statement, i+1)] = parameterType(c.ParamLogicalType(statement, i+1))
		}
		return nil
	})
}

func parameterType(t c.LogicalType) change.Type {
	if t.Ptr == nil {
		return ""
	}
	defer c.DestroyLogicalType(&t)
	switch id := c.GetTypeId(t); id {
	case c.TypeList:
		if element := parameterType(c.ListTypeChildType(t)); element != "" {
			return element + "[]"
		}
		return ""
	case c.TypeDecimal, c.TypeHugeInt, c.TypeUBigInt:
		return change.Decimal(change.MaxPrecision, 0)
	default:
		return map[c.Type]change.Type{
			c.TypeBoolean: change.Boolean, c.TypeTinyInt: change.SmallInt, c.TypeUTinyInt: change.SmallInt, c.TypeSmallInt: change.SmallInt,
			c.TypeUSmallInt: change.Integer, c.TypeInteger: change.Integer, c.TypeUInteger: change.BigInt, c.TypeBigInt: change.BigInt,
			c.TypeFloat: change.Float, c.TypeDouble: change.Double, c.TypeVarchar: change.Varchar, c.TypeBlob: change.Blob, c.TypeUUID: change.UUID,
			c.TypeDate: change.Date, c.TypeTime: change.Time, c.TypeTimeTZ: change.TimeTZ, c.TypeInterval: change.Interval,
			c.TypeTimestamp: change.Timestamp, c.TypeTimestampTZ: change.TimestampTZ,
		}[id]
	}
}
