package sqlserver

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/fault"
)

var remote = conformance.Remote{
	Variable: "WEIR_TEST_SQLSERVER_URL", Open: OpenDB,
	Translate: func(statement string) []string {
		return conformance.RowByRow(strings.Replace(statement, " add column ", " add ", 1))
	},
	Create: func(name string) []string {
		return []string{"create database " + name, "alter database " + name + " set allow_snapshot_isolation on"}
	},
	Drop: func(name string) []string {
		return []string{"alter database " + name + " set single_user with rollback immediate", "drop database " + name}
	},
	Enter: func(address, name string) (string, string) {
		parsed, _ := url.Parse(address) // OpenDB has.
		query := parsed.Query()
		if !query.Has("database") {
			parsed.Path = ""
		}
		query.Set("database", name)
		parsed.RawQuery = query.Encode()
		return parsed.String(), "dbo"
	},
}

var value = conformance.NewValue

func same(sourceType, text string, t change.Type) conformance.Value {
	return value(sourceType, literal(text), t, text)
}

func TestConformance(t *testing.T) {
	keys := []conformance.Value{
		same("bigint", "-9223372036854775808", change.BigInt), same("decimal(38,2)", "-0.50", "DECIMAL(38,2)"), same("nvarchar(20)", "007 Größe 🙂", change.Varchar),
		same("varchar(9) collate Latin1_General_CI_AS", "Größe €", change.Varchar), same("uniqueidentifier", "f1234567-89ab-cdef-0123-456789abcdef", change.UUID),
		value("varbinary(4)", "0x00ff", change.Blob, `\x00\xFF`), value("datetime", "'2026-01-31T10:00:00.003'", change.Timestamp, "2026-01-31 10:00:00.003"),
	}
	conformance.Run(t, conformance.System{Kind: Kind, Method: connector.Trigger, New: remote.New, Keys: keys, Values: append(keys,
		same("bit", "true", change.Boolean), same("tinyint", "255", change.SmallInt), same("real", "0.1", change.Float), same("float", "1e+300", change.Double),
		same("money", "-922337203685477.5808", "DECIMAL(19,4)"), value("char(4)", "'ab'", change.Varchar, "ab"), same("xml", "<a>ö</a>", change.Varchar),
		same("hierarchyid", "/1/2/", change.Varchar), same("geometry", "POINT (1 2)", change.Varchar), same("date", "0001-01-01", change.Date),
		same("time", "23:59:59.999999", change.Time), same("datetime2", "9999-12-31 23:59:59.9999999", change.Varchar),
		value("datetimeoffset(3)", "'2026-03-29 02:30:00.25 +05:45'", change.TimestampTZ, "2026-03-28 20:45:00.25+00"),
	)})
}

func TestTypes(t *testing.T) {
	for want, d := range map[string]sqldb.Declaration{
		"tinyint SMALLINT false":                          {Type: "tinyint"},
		"money DECIMAL(19,4) false":                       {Type: "money"},
		"numeric(38,10) DECIMAL(38,10) false":             {Type: "numeric", Precision: 38, Scale: 10},
		"nvarchar(20) VARCHAR false":                      {Type: "nvarchar", Length: 40},
		"varbinary(max) BLOB false":                       {Type: "varbinary", Length: -1},
		"rowversion BIGINT false":                         {Type: "timestamp"},
		"datetime2(6) TIMESTAMP false":                    {Type: "datetime2", Scale: 6},
		"datetimeoffset(7) TIMESTAMP WITH TIME ZONE true": {Type: "datetimeoffset", Scale: 7},
		"hierarchyid VARCHAR false":                       {Type: "hierarchyid"},
	} {
		if c := codec(d); fmt.Sprint(c.Declared, " ", c.Type, " ", c.Unbounded) != want {
			t.Errorf("got %+v, want %s", c, want)
		}
	}
}

func TestConditions(t *testing.T) {
	for _, c := range [][3]string{
		{"varchar", "A'1", "c in (cast(@p1 as varchar(8000))) [A'1]"},
		{"varchar", "ö", "c in (@p1) [ö]"},
		{"datetime", "2026-01-31 10:00:00.003", "(c >= @p1 and c <= @p2) [2026-01-31 10:00:00.002 +0000 UTC 2026-01-31 10:00:00.004 +0000 UTC]"},
		{"timestamp", "2001", "cast(c as bigint) in (@p1) [2001]"},
	} {
		codec := codec(sqldb.Declaration{Type: c[0], Length: 9})
		condition := connector.Condition{Operator: connector.In, Column: connector.Column{Column: change.Column{Type: codec.Type}}, Values: c[1:2]}
		sql, values := sqldb.Where(condition, func(test sqldb.Test) string { return codec.Test(test, "c") }, dialect.Mark)
		if got := fmt.Sprint(sql, " ", values); got != c[2] {
			t.Errorf("got %s, want %s", got, c[2])
		}
	}
}

func TestUUIDsAreNotComparedInTheServersOrder(t *testing.T) {
	codec := codec(sqldb.Declaration{Type: "uniqueidentifier"})
	for operator, want := range map[connector.Operator]string{
		connector.In: "c in (@p1)", connector.Less: "", connector.LessOrEqual: "", connector.Greater: "", connector.GreaterOrEqual: "",
	} {
		condition := connector.Condition{Operator: operator, Column: connector.Column{Column: change.Column{Type: codec.Type}}, Values: []string{"f1234567-89ab-cdef-0123-456789abcdef"}}
		if got, _ := sqldb.Where(condition, func(test sqldb.Test) string { return codec.Test(test, "c") }, dialect.Mark); got != want {
			t.Errorf("%s: got %q, want %q", operator, got, want)
		}
	}
}

func TestURLs(t *testing.T) {
	for address, want := range map[string]string{
		"mssql://u:p@erp.example:1433/sales":                      "erp.example  sales verified",
		"sqlserver://u:p@erp.example/express?Database=sales":      "erp.example express sales verified",
		"sqlserver://u:p@erp.example?TrustServerCertificate=true": "erp.example   unverified",
	} {
		settings, err := parseURL(address)
		if err != nil {
			t.Fatal(err)
		}
		verified := map[bool]string{false: "verified", true: "unverified"}[settings.TLSConfig.InsecureSkipVerify]
		if got := strings.Join([]string{settings.Host, settings.Instance, settings.Database, verified}, " "); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestAServerThatIsDownIsAnOutageAndNoErrorShowsThePassword(t *testing.T) {
	conformance.Unreachable(t, Kind, map[string]fault.Kind{
		"sqlserver://u:secret@127.0.0.1:PORT":            fault.Transient,
		"sqlserver://u:secret%@127.0.0.1":                fault.Invalid,
		"sqlserver://u:secret@127.0.0.1?encrypt=perhaps": fault.Invalid,
	})
}

func TestCharIsComparedAndReadAsItsColumn(t *testing.T) {
	column := sqldb.Declaration{Name: "c", Type: "char", Length: 5, Collation: "Latin1_General_CI_AS"}
	if value, err := codec(column).Plain(" a b "); value != " a b" || err != nil {
		t.Errorf("got %q, %v", value, err)
	}
	comparison := connector.Comparison{
		Operator: connector.In, Left: connector.Operand{Column: "c"}, Right: connector.Operand{Column: "c", Derived: true}, Constants: []string{"it's", "ö"},
	}
	const want = "select i from (select i, cast(a collate Latin1_General_CI_AS as char(5)) as a, cast(b collate Latin1_General_CI_AS as varchar(max)) as b " +
		"from (values (0, cast(0x64006500 as nvarchar(max)), cast(0x as nvarchar(max)))) pairs(i, a, b)) typed where a in ('it''s', cast(0xf600 as nvarchar(max)))"
	if got := comparing(&sqldb.Relation{Columns: []sqldb.Declaration{column}}, comparison, [][2]string{{"de", ""}}); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
