package sqlserver

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
)

var fixed = map[string]change.Type{
	"bit": change.Boolean, "tinyint": change.SmallInt, "smallint": change.SmallInt, "int": change.Integer, "bigint": change.BigInt,
	"real": change.Float, "float": change.Double, "money": change.Decimal(19, 4), "smallmoney": change.Decimal(10, 4),
	"date": change.Date, "smalldatetime": change.Timestamp,
}

// scaled are the types that declare the digits of their seconds.
var scaled = map[string]change.Type{"time": change.Time, "datetime2": change.Timestamp, "datetimeoffset": change.TimestampTZ}

// codec has the server turn all text into Unicode, and print what has no better type.
func codec(d sqldb.Declaration) sqldb.Codec {
	if t, ok := fixed[d.Type]; ok {
		return sqldb.Codec{Declared: d.Type, Type: t, Test: sqldb.Test.On}
	}
	if t, ok := scaled[d.Type]; ok {
		return sqldb.Codec{
			Declared: fmt.Sprintf("%s(%d)", d.Type, d.Scale), Type: t, Test: sqldb.Test.On,
			Unbounded: d.Scale > 6, OverflowTest: "datepart(nanosecond, %s) %% 1000 <> 0",
		}
	}
	c := sqldb.Codec{Declared: d.Type, Type: change.Varchar}
	switch d.Type {
	case "decimal", "numeric":
		c.Declared, c.Type, c.Test = fmt.Sprintf("%s(%d,%d)", d.Type, d.Precision, d.Scale), change.Decimal(d.Precision, d.Scale), sqldb.Test.On
	case "datetime": // It counts in 300ths of a second, and arrives as the server prints it, to the millisecond.
		c.Type, c.Test = change.Timestamp, func(test sqldb.Test, column string) string { return test.Near(column, time.Millisecond) }
	case "uniqueidentifier":
		c.Type, c.Select, c.Test = change.UUID, "convert(char(36), %s)", testUUID
	case "timestamp":
		c.Declared, c.Type, c.Select = "rowversion", change.BigInt, "cast(%s as bigint)"
		c.Test = func(test sqldb.Test, column string) string { return test.On("cast(" + column + " as bigint)") }
	case "nchar", "nvarchar":
		c.Declared, c.Test = sized(d.Type, d.Length, 2), sqldb.Test.On
	case "char", "varchar":
		c.Declared, c.Select, c.Test = sized(d.Type, d.Length, 1), "cast(%s as nvarchar(max))", testNarrowText
		if 0 < d.Length && d.Length <= 4000 {
			c.Select = "cast(%s as nvarchar(4000))"
		}
	case "binary", "varbinary":
		c.Declared, c.Type = sized(d.Type, d.Length, 1), change.Blob
	case "image":
		c.Type = change.Blob
	case "geometry", "geography":
		c.Select = "%s.AsTextZM()"
	case "sql_variant":
		c.Select = "convert(nvarchar(max), %s, 126)"
	default:
		c.Select = "cast(%s as nvarchar(max))"
	}
	// Even a binary collation ignores blanks at the end.
	c.Collated = d.Collation != "" && d.Type != "sql_variant"
	if d.Type == "char" || d.Type == "nchar" {
		c.Padded, c.Plain = true, unpadded
	}
	return c
}

func unpadded(value any) (any, error) {
	if text, ok := value.(string); ok {
		return strings.TrimRight(text, " "), nil
	}
	return value, nil
}

// sized declares a type whose length the catalog counts in bytes.
func sized(name string, bytes, each int) string {
	if bytes < 0 {
		return name + "(max)"
	}
	return name + "(" + strconv.Itoa(bytes/each) + ")"
}

// testNarrowText casts the parameters where it can. They are Unicode, and the server would convert the column, and not use its index.
func testNarrowText(test sqldb.Test, column string) string {
	if len(test.Values) == 0 {
		return test.On(column)
	}
	marks := make([]string, len(test.Values))
	for i, value := range test.Values {
		if text := value.(string); !sqldb.ASCII(text) || len(text) > 8000 {
			return test.On(column)
		}
		marks[i] = "cast(" + test.Bind(value) + " as varchar(8000))"
	}
	return fmt.Sprintf("%s %s (%s)", column, test.Operator, sqldb.List(marks, nil))
}

// testUUID leaves out comparisons, since the server sorts by the last six bytes first.
func testUUID(test sqldb.Test, column string) string {
	if test.Operator.Orders() {
		return ""
	}
	return test.On(column)
}
