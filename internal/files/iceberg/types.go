package iceberg

import (
	"cmp"
	"fmt"
	"strings"

	"weir/internal/data/change"
	"weir/internal/files/parquetfile"
)

// typeNames has the types that weir and Iceberg share, beside decimals.
var typeNames = map[change.Type]string{
	change.Boolean: "boolean", change.Integer: "int", change.BigInt: "long", change.Float: "float", change.Double: "double", change.Varchar: "string",
	change.Blob: "binary", change.Date: "date", change.Timestamp: "timestamp", change.TimestampTZ: "timestamptz",
}

// readOnlyTypes are those that weir reads and never writes. It reads any other, such as a list, as JSON.
var readOnlyTypes = map[string]change.Type{"time": change.Time, "uuid": change.UUID, "fixed": change.Blob}

// Stored returns the type in which a table holds a batch's. A time is text, since Spark reads no table that has Iceberg's time.
func Stored(t change.Type) change.Type {
	switch t {
	case change.SmallInt:
		return change.Integer
	case change.Time:
		return change.Varchar
	}
	return parquetfile.Stored(t)
}

// TypeName returns Iceberg's name for the Stored type, or "" for a type that no batch carries.
func TypeName(t change.Type) string {
	if precision, scale, decimal := t.Digits(); decimal {
		return fmt.Sprintf("decimal(%d, %d)", precision, scale)
	}
	return typeNames[Stored(t)]
}

// ReadAs returns the type in which weir reads the field, and whether it can write the field too.
func (f Field) ReadAs() (t change.Type, writable bool) {
	name, _ := f.Type.(string)
	for t, known := range typeNames {
		if name == known {
			return t, true
		}
	}
	var precision, scale int
	_, err := fmt.Sscanf(strings.ReplaceAll(name, " ", ""), "decimal(%d,%d)", &precision, &scale)
	if err == nil && 0 < precision && precision <= change.MaxPrecision && 0 <= scale && scale <= precision {
		return change.Decimal(precision, scale), true
	}
	name, _, _ = strings.Cut(name, "[") // as in fixed[16]
	return cmp.Or(readOnlyTypes[name], change.JSON), false
}

// Stores reports whether the field has the type that weir would give a column of type t.
func (f Field) Stores(t change.Type) bool {
	has, writable := f.ReadAs()
	return writable && has == Stored(t)
}
