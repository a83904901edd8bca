package hana

import (
	"fmt"
	"math/big"
	"strings"
	"time"

	hdb "github.com/SAP/go-hdb/driver"

	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
)

var fixed = map[string]change.Type{
	"boolean": change.Boolean, "tinyint": change.SmallInt, "smallint": change.SmallInt, "integer": change.Integer, "bigint": change.BigInt,
	"real": change.Float, "double": change.Double,
}

var temporal = map[string]change.Type{
	"date": change.Date, "daydate": change.Date, "time": change.Time, "secondtime": change.Time,
	"seconddate": change.Timestamp, "timestamp": change.Timestamp, "longdate": change.Timestamp,
}

// codec has the server turn all text into Unicode, and print what has no better type.
func codec(d sqldb.Declaration) sqldb.Codec {
	c := sqldb.Codec{Declared: d.Type, Type: change.Varchar}
	if t, ok := fixed[d.Type]; ok {
		return sqldb.Codec{Declared: d.Type, Type: t, Test: sqldb.Test.On}
	}
	if t, ok := temporal[d.Type]; ok {
		c.Type, c.Plain, c.Test = t, emptyAsNull, testTime
		c.Unbounded = d.Type == "timestamp" || d.Type == "longdate"
		if c.Unbounded {
			c.OverflowTest = "right(to_varchar(%s, 'FF7'), 1) <> '0'"
		}
		return c
	}
	sized := fmt.Sprintf("%s(%d)", d.Type, d.Length)
	switch d.Type {
	case "decimal", "smalldecimal":
		c.Type, c.Plain, c.Test = change.Decimal(change.MaxPrecision, 0), decimalText, sqldb.Test.On
		c.Unbounded = d.Scale < 0 || d.Type == "smalldecimal"
		if c.Unbounded {
			c.Test = nil // A parameter would be rounded to the column's 16 or 34 digits.
		} else {
			c.Declared, c.Type = fmt.Sprintf("decimal(%d,%d)", d.Precision, d.Scale), change.Decimal(d.Precision, d.Scale)
		}
	case "nvarchar", "nchar", "shorttext":
		c.Declared, c.Test = sized, sqldb.Test.On
	case "varchar", "char":
		c.Declared, c.Select, c.Test = sized, "to_nvarchar(%s)", sqldb.Test.On
	case "alphanum": // The server pads numbers with zeros to compare them.
		c.Declared, c.Select = sized, "to_nvarchar(%s)"
	case "varbinary", "binary":
		c.Declared, c.Type = sized, change.Blob
	case "blob":
		c.Type, c.Plain = change.Blob, readLob
	case "nclob", "text":
		c.Plain = readLob
	case "st_point", "st_geometry":
		c.Select, c.Plain = "%s.ST_AsEWKT()", readLob
	default:
		c.Select, c.Plain = "to_nclob(%s)", readLob
	}
	return c
}

func readLob(value any) (any, error) {
	content := []byte{}
	err := hdb.ScanLobBytes(value, &content)
	return content, err
}

// emptyAsNull takes HANA's empty date and time, which the driver gives as a moment before the year 1.
func emptyAsNull(value any) (any, error) {
	if at, ok := value.(time.Time); ok && at.Year() < 1 {
		return nil, nil
	}
	return value, nil
}

// testTime does not push down a test for NULL: HANA's empty value arrives as NULL, but is not NULL in the server.
func testTime(test sqldb.Test, column string) string {
	if len(test.Values) == 0 {
		return ""
	}
	if test.Column.Type == change.Timestamp {
		return test.Near(column, time.Second) // A parameter is cut to the column's precision.
	}
	return test.On(column)
}

// decimalText writes a decimal without an exponent.
func decimalText(value any) (any, error) {
	decimal, ok := value.(interface {
		Decompose([]byte) (form byte, negative bool, coefficient []byte, exponent int32)
	})
	if !ok {
		return value, nil
	}
	var buffer [16]byte
	_, negative, coefficient, exponent := decimal.Decompose(buffer[:0])
	digits, places := new(big.Int).SetBytes(coefficient).String(), int(-exponent)
	if places <= 0 {
		digits += strings.Repeat("0", -places)
	} else {
		digits = strings.Repeat("0", max(0, places+1-len(digits))) + digits
		digits = digits[:len(digits)-places] + "." + digits[len(digits)-places:]
	}
	if negative {
		digits = "-" + digits
	}
	return digits, nil
}
