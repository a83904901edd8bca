package mysql

import (
	"strings"

	"weir/internal/data/change"
)

// kind is a family of types that are read alike.
type kind byte

const (
	// kindOther arrives as the server prints it, so its values are fetched when they change.
	kindOther kind = iota
	kindInteger
	kindYear
	kindBit
	kindDecimal
	kindFloat
	kindDouble
	kindDate
	kindDateTime
	kindTimestamp
	kindTime
	kindText
	kindEnum
	kindSet
	kindBlob
	kindJSON
	kindUUID
)

// The types of the protocol and the binlog.
const (
	typeTiny              = 1
	typeShort             = 2
	typeLong              = 3
	typeFloat             = 4
	typeDouble            = 5
	typeNull              = 6
	typeTimestamp         = 7
	typeLongLong          = 8
	typeInt24             = 9
	typeDate              = 10
	typeTime              = 11
	typeDateTime          = 12
	typeYear              = 13
	typeVarchar           = 15
	typeBit               = 16
	typeTimestamp2        = 17
	typeDateTime2         = 18
	typeTime2             = 19
	typeCompressedBlob    = 140
	typeCompressedVarchar = 141
	typeVector            = 242
	typeJSON              = 245
	typeDecimal           = 246
	typeEnum              = 247
	typeSet               = 248
	typeBlob              = 252
	typeString            = 254
	typeGeometry          = 255
)

// attribute is a column as the catalog has it.
type attribute struct {
	name string
	// ordinal counts from 0 among all the table's columns.
	ordinal int
	// base is like int, and declared like int(10) unsigned.
	base, declared   string
	precision, scale int
	nullable         bool
	// charset is nil for what is not text in one.
	charset   *charset
	collation string
	// expression is that of a generated column.
	expression string

	kind      kind
	batchType change.Type
	unsigned  bool
	// padded is the length of a BINARY or a UUID, whose zeros at the end the log leaves out.
	padded int
	labels []string
}

// integers gives the types that hold each one's values, signed and unsigned.
var integers = map[string][2]change.Type{
	"tinyint":   {change.SmallInt, change.SmallInt},
	"smallint":  {change.SmallInt, change.Integer},
	"mediumint": {change.Integer, change.Integer},
	"int":       {change.Integer, change.BigInt},
	"bigint":    {change.BigInt, unsigned64},
}

const unsigned64 change.Type = "DECIMAL(20,0)"

// classify works out how the column is read. Bytes is the length of a string type.
func (a *attribute) classify(bytes int) {
	a.kind, a.batchType = kindOther, change.Varchar
	switch a.base {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		a.kind, a.batchType = kindInteger, integers[a.base][0]
		a.unsigned = strings.Contains(a.declared, "unsigned")
		if a.unsigned {
			a.batchType = integers[a.base][1]
		}
	case "year":
		a.kind, a.batchType = kindYear, change.SmallInt
	case "bit":
		a.kind, a.batchType, a.unsigned = kindBit, bitsType(a.precision), true
	case "decimal":
		a.kind = kindDecimal
		if a.precision <= change.MaxPrecision {
			a.batchType = change.Decimal(a.precision, a.scale)
		}
	case "float":
		a.kind, a.batchType = kindFloat, change.Float
	case "double":
		a.kind, a.batchType = kindDouble, change.Double
	case "date":
		a.kind, a.batchType = kindDate, change.Date
	case "datetime":
		a.kind, a.batchType = kindDateTime, change.Timestamp
	case "timestamp":
		a.kind, a.batchType = kindTimestamp, change.TimestampTZ
	case "time":
		a.kind, a.batchType = kindTime, change.Interval
	default:
		a.classifyString(bytes)
	}
}

func (a *attribute) classifyString(bytes int) {
	switch a.base {
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext":
		a.kind = kindText
	case "enum":
		a.kind, a.labels = kindEnum, labelsOf(a.declared)
	case "set":
		a.kind, a.labels = kindSet, labelsOf(a.declared)
	case "json":
		a.kind, a.batchType = kindJSON, change.JSON
	case "uuid":
		a.kind, a.batchType, a.padded = kindUUID, change.UUID, 16
	case "binary":
		a.kind, a.batchType, a.padded = kindBlob, change.Blob, bytes
	case "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector", "geometry", "point", "linestring", "polygon",
		"multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		a.kind, a.batchType = kindBlob, change.Blob
	}
}

func bitsType(bits int) change.Type {
	switch bits {
	case 1:
		return change.Boolean
	case 64:
		return unsigned64
	}
	return change.BigInt
}

// selected is the column's expression in a query.
func (a *attribute) selected(prefix string) string {
	switch name := prefix + Quote(a.name); a.kind {
	case kindBit:
		return "cast(" + name + " as unsigned)"
	case kindUUID:
		return "unhex(replace(" + name + ", '-', ''))"
	default:
		return name
	}
}
