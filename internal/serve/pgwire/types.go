package pgwire

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"weir/internal/data/change"
	"weir/internal/data/pgbinary"
)

// builtin is one of PostgreSQL's types.
type builtin struct {
	OID, Array uint32
	// Name is that in pg_type, and Long the one that format_type prints.
	Name, Long string
	Size       int16
	Category   string
	// As is the type that a parameter gets. Without one it is a string constant, which takes the type that it meets.
	As change.Type `json:"-"`
}

// anyDecimal is the type of a numeric parameter that has no value to take its digits from.
const anyDecimal change.Type = "DECIMAL(18,3)"

var builtins = []builtin{
	{pgtype.BoolOID, pgtype.BoolArrayOID, "bool", "boolean", 1, "B", change.Boolean},
	{pgtype.ByteaOID, pgtype.ByteaArrayOID, "bytea", "bytea", -1, "U", change.Blob},
	{pgtype.QCharOID, pgtype.QCharArrayOID, "char", `"char"`, 1, "Z", ""},
	{pgtype.NameOID, pgtype.NameArrayOID, "name", "name", 64, "S", ""},
	{pgtype.Int8OID, pgtype.Int8ArrayOID, "int8", "bigint", 8, "N", change.BigInt},
	{pgtype.Int2OID, pgtype.Int2ArrayOID, "int2", "smallint", 2, "N", change.SmallInt},
	{pgtype.Int4OID, pgtype.Int4ArrayOID, "int4", "integer", 4, "N", change.Integer},
	{pgtype.TextOID, pgtype.TextArrayOID, "text", "text", -1, "S", ""},
	{pgtype.OIDOID, pgtype.OIDArrayOID, "oid", "oid", 4, "N", change.BigInt},
	{pgtype.JSONOID, pgtype.JSONArrayOID, "json", "json", -1, "U", change.JSON},
	{pgtype.Float4OID, pgtype.Float4ArrayOID, "float4", "real", 4, "N", change.Float},
	{pgtype.Float8OID, pgtype.Float8ArrayOID, "float8", "double precision", 8, "N", change.Double},
	{pgtype.BPCharOID, pgtype.BPCharArrayOID, "bpchar", "character", -1, "S", ""},
	{pgtype.VarcharOID, pgtype.VarcharArrayOID, "varchar", "character varying", -1, "S", ""},
	{pgtype.DateOID, pgtype.DateArrayOID, "date", "date", 4, "D", change.Date},
	{pgtype.TimeOID, pgtype.TimeArrayOID, "time", "time without time zone", 8, "D", change.Time},
	{pgtype.TimestampOID, pgtype.TimestampArrayOID, "timestamp", "timestamp without time zone", 8, "D", change.Timestamp},
	{pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, "timestamptz", "timestamp with time zone", 8, "D", change.TimestampTZ},
	{pgtype.IntervalOID, pgtype.IntervalArrayOID, "interval", "interval", 16, "T", change.Interval},
	{pgtype.TimetzOID, pgtype.TimetzArrayOID, "timetz", "time with time zone", 12, "D", change.TimeTZ},
	{pgtype.NumericOID, pgtype.NumericArrayOID, "numeric", "numeric", -1, "N", anyDecimal},
	{pgtype.UUIDOID, pgtype.UUIDArrayOID, "uuid", "uuid", 16, "U", change.UUID},
	{pgtype.JSONBOID, pgtype.JSONBArrayOID, "jsonb", "jsonb", -1, "U", change.JSON},
}

// builtinOf returns the type that has an OID for itself or for its arrays, or else the zero value.
func builtinOf(oid uint32) builtin {
	if i := slices.IndexFunc(builtins, func(b builtin) bool { return b.OID == oid || b.Array == oid }); i >= 0 {
		return builtins[i]
	}
	return builtin{}
}

// parameterOID leaves a type that was not inferred open, so that the client sends its own text for the value.
func parameterOID(t change.Type) uint32 {
	element, list := strings.CutSuffix(string(t), "[]")
	switch {
	case t == "" || strings.HasSuffix(element, "]"):
		return 0
	case list:
		return builtinOf(pgbinary.For(change.Type(element)).OID).Array
	}
	return pgbinary.For(t).OID
}
