package mysql_test

import (
	"os"
	"strings"
	"testing"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/connector/mysql"
	"weir/internal/data/change"
	"weir/internal/testkit/mysqltest"
)

var mariaDB = os.Getenv(mysqltest.HomeEnv) == ""

// databaseOf runs statements in standard SQL, after settings of their session.
func databaseOf(t *testing.T, db *mysqltest.Database, settings string) conformance.Database {
	prelude := "set sql_mode = 'ANSI_QUOTES,ALLOW_INVALID_DATES', time_zone = '+05:30'; " + settings
	return conformance.Database{
		Config: connector.Config{URL: db.URL}, Container: db.Name,
		Exec: func(sql string) { t.Helper(); db.Exec(prelude + sql) },
		Session: func() func(string) {
			conn := db.Connect()
			return func(sql string) {
				t.Helper()
				if _, err := conn.ExecContext(t.Context(), sql); err != nil {
					t.Fatal(err)
				}
			}
		},
	}
}

// systemOf is the binlog of one database.
func systemOf(db *mysqltest.Database) conformance.System {
	return conformance.System{Kind: mysql.Kind, Method: connector.Log, New: func(t *testing.T) conformance.Database { return databaseOf(t, db, "") }}
}

func systemWith(settings string) conformance.System {
	return conformance.System{
		Kind: mysql.Kind, Method: connector.Log, Passive: true, Values: values(), Keys: keys(),
		New: func(t *testing.T) conformance.Database { return databaseOf(t, mysqltest.New(t), settings) },
	}
}

func TestConformance(t *testing.T) { conformance.Run(t, systemWith("")) }

var value = conformance.NewValue

func number(sourceType, digits string, batchType change.Type) conformance.Value {
	return value(sourceType, digits, batchType, digits)
}

func quoted(sourceType, text string, batchType change.Type) conformance.Value {
	return value(sourceType, "'"+text+"'", batchType, text)
}

func keys() []conformance.Value {
	return []conformance.Value{
		number("bigint unsigned", "18446744073709551615", "DECIMAL(20,0)"),
		number("decimal(9,2)", "-0.50", "DECIMAL(9,2)"),
		quoted("varchar(20) charset latin1", "Größe €", change.Varchar),
		quoted("datetime(6)", "2024-02-29 23:59:59.000001", change.Timestamp),
		value("binary(4)", "x'00ff'", change.Blob, `\x00\xFF\x00\x00`),
		quoted("enum('a', 'b')", "b", change.Varchar),
	}
}

func values() []conformance.Value {
	const null = "<null>"
	long := strings.Repeat("long ", 70) + "end"
	all := append(keys(),
		number("tinyint", "-128", change.SmallInt), number("tinyint unsigned", "255", change.SmallInt), number("boolean", "2", change.SmallInt),
		number("smallint", "-32768", change.SmallInt), number("smallint unsigned", "65535", change.Integer),
		number("mediumint", "-8388608", change.Integer), number("mediumint unsigned", "16777215", change.Integer),
		number("int", "-2147483648", change.Integer), number("int unsigned", "4294967295", change.BigInt), number("int(5) zerofill", "42", change.BigInt),
		number("bigint", "-9223372036854775808", change.BigInt), number("bigint unsigned", "7", "DECIMAL(20,0)"),
		number("decimal(38,10)", "-1234567890123456789012345678.0000000001", "DECIMAL(38,10)"), number("decimal(4,0)", "9999", "DECIMAL(4,0)"),
		number("decimal(18,9)", "100000000.000000000", "DECIMAL(18,9)"), number("decimal(50,2) zerofill", "0.10", change.Varchar),
		number("decimal(18,0)", "-999999999999999999", "DECIMAL(18,0)"), number("decimal(17,11)", "-123456.00000000001", "DECIMAL(17,11)"),
		value("decimal(18,18)", "0.999999999999999991", "DECIMAL(18,18)", ".999999999999999991"),
		quoted("date", "2000-02-29", change.Date), value("date", "'1900-02-29'", change.Date, null), quoted("date", "2023-12-31", change.Date),
		number("decimal(65,30)", "-12345678901234567890123456789012345.123456789012345678901234567890", change.Varchar),
		number("float", "1.2345678", change.Float), number("double", "-1.7976931348623157e+308", change.Double),
		value("bit(1)", "1", change.Boolean, "true"), value("bit(10)", "b'1000000001'", change.BigInt, "513"),
		value("bit(64)", "x'ffffffffffffffff'", "DECIMAL(20,0)", "18446744073709551615"),
		number("year", "2155", change.SmallInt), value("year", "0000", change.SmallInt, "0"),
		quoted("date", "9999-12-31", change.Date), quoted("date", "0001-01-01", change.Date),
		value("date", "'0000-00-00'", change.Date, null), value("date", "'2024-00-10'", change.Date, null), value("date", "'2023-02-30'", change.Date, null),
		value("datetime", "'0000-00-00 00:00:00'", change.Timestamp, null), value("datetime(3)", "'2024-01-00 10:00:00'", change.Timestamp, null),
		quoted("datetime", "1000-01-01 00:00:00", change.Timestamp), quoted("datetime(1)", "1969-12-31 23:59:59.9", change.Timestamp),
		value("timestamp(3) null", "'2024-06-01 05:30:00.125'", change.TimestampTZ, "2024-06-01 00:00:00.125+00"),
		value("timestamp null", "'0000-00-00 00:00:00'", change.TimestampTZ, null),
		quoted("time", "-838:59:59", change.Interval), quoted("time", "00:00:00", change.Interval), quoted("time(2)", "-00:00:00.01", change.Interval),
		quoted("time(4)", "-12:00:01.0005", change.Interval), quoted("time(6)", "-01:02:03.000004", change.Interval), quoted("time(6)", "100:00:00.5", change.Interval),
		value("char(5)", "'a  '", change.Varchar, "a"), quoted("char(100)", "🙂 wide", change.Varchar), quoted("varchar(9)", "", change.Varchar),
		quoted("varchar(400)", long, change.Varchar), quoted("tinytext", "a ", change.Varchar), quoted("longtext", long, change.Varchar),
		quoted("nvarchar(9)", "Größe", change.Varchar), quoted("text charset cp1251", "Привет", change.Varchar), quoted("varchar(9) charset ascii", "a?", change.Varchar),
		quoted("varchar(9) charset utf16", "a🙂", change.Varchar), quoted("char(9) charset utf32", "ä", change.Varchar), quoted("varchar(9) charset gbk", "中文", change.Varchar),
		quoted("varchar(9) charset sjis", "〜‖−¢£¬ｱa", change.Varchar), quoted("varchar(9) charset cp932", "～∥－①", change.Varchar),
		quoted("varchar(9) charset ujis", "〜丂ｱa", change.Varchar), quoted("varchar(9) charset gb2312", "中・―", change.Varchar),
		quoted("varchar(9) charset big5", "中•", change.Varchar), quoted("varchar(9) charset euckr", "한글", change.Varchar),
		quoted("varchar(9) charset sjis", "日本語", change.Varchar), value("varchar(9) charset latin1", "x'81'", change.Varchar, "\u0081"),
		value(`enum('x', 'it''s, a \\ "b"')`, "2", change.Varchar, `it's, a \ "b"`), value("enum('a')", "'wrong'", change.Varchar, ""),
		quoted("enum('a', 'ö') charset latin1", "ö", change.Varchar), quoted("set('a', 'b', 'c')", "a,c", change.Varchar), quoted("set('a')", "", change.Varchar),
		value("varbinary(9)", "x'0061'", change.Blob, `\x00a`), value("mediumblob", "x'ff'", change.Blob, `\xFF`),
		value("point", "point(0, 0)", change.Blob, `\x00\x00\x00\x00\x01\x01\x00\x00\x00`+strings.Repeat(`\x00`, 16)),
	)
	if mariaDB {
		return append(all, quoted("json", `{"b":1,  "a":[]}`, change.Varchar),
			quoted("uuid", "123e4567-e89b-12d3-a456-426655440000", change.UUID), quoted("uuid", "018f4567-e89b-72d3-a456-426655440001", change.UUID))
	}
	return append(all, quoted("json", "null", change.JSON), quoted("json", `{"a": [1, -70000, 18446744073709551615, 2.5, 100.0, true, null, {}], "ö": "x"}`, change.JSON),
		value("json", `json_array(concat('"\\', char(1, 8, 10, 127 using utf8mb4)))`, change.JSON, `["\"\\\u0001\b\n`+"\x7f\"]"),
		quoted("json", `["`+strings.Repeat("x", 70000)+`", 70000, -1]`, change.JSON))
}
