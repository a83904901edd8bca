package hana

import (
	"fmt"
	"math/big"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"weir/internal/connector"
	"weir/internal/connector/conformance"
	"weir/internal/connector/kit/sqldb"
	"weir/internal/data/change"
	"weir/internal/fault"
)

var keywords = strings.Fields("add alter and as column create delete drop from insert integer into key not null or primary select set table unique update values varchar view where")

// translate quotes the suite's names, which are in lower case. The types of the values below are in upper case.
func translate(statement string) []string {
	if head, column, found := strings.Cut(statement, " add column "); found {
		statement = head + " add (" + column + ")"
	}
	return conformance.RowByRow(conformance.Token.ReplaceAllStringFunc(statement, func(token string) string {
		if token[0] < 'a' || token[0] > 'z' || slices.Contains(keywords, token) {
			return token
		}
		return Quote(token)
	}))
}

var remote = conformance.Remote{
	Variable: "WEIR_TEST_HANA_URL", Open: OpenDB, Translate: translate,
	Create: func(name string) []string { return []string{"create schema " + name} },
	Drop:   func(name string) []string { return []string{"drop schema " + name + " cascade"} },
	Enter: func(address, name string) (string, string) {
		parsed, _ := url.Parse(address) // OpenDB has.
		query := parsed.Query()
		query.Set("defaultSchema", name)
		parsed.RawQuery = query.Encode()
		return parsed.String(), name
	},
}

var value = conformance.NewValue

func same(sourceType, text string, t change.Type) conformance.Value {
	return value(sourceType, "'"+text+"'", t, text)
}

func TestConformance(t *testing.T) {
	keys := []conformance.Value{
		same("BIGINT", "9223372036854775807", change.BigInt), same("DECIMAL(15,2)", "-0.50", "DECIMAL(15,2)"),
		same("NVARCHAR(20)", "007 Größe 🙂", change.Varchar), same("DATE", "9999-12-31", change.Date), value("VARBINARY(4)", "X'00FF'", change.Blob, `\x00\xFF`),
	}
	conformance.Run(t, conformance.System{Kind: Kind, Method: connector.Trigger, New: remote.New, Keys: keys, Values: append(keys,
		value("BOOLEAN", "TRUE", change.Boolean, "true"), same("TINYINT", "255", change.SmallInt), same("REAL", "0.1", change.Float), same("DOUBLE", "1e+300", change.Double),
		same("DECIMAL", "0.125", "DECIMAL(38,3)"), same("NCLOB", "Größe", change.Varchar), value("BLOB", "X'41'", change.Blob, "A"),
		same("TIME", "23:59:59", change.Time), same("SECONDDATE", "1969-12-31 23:59:59", change.Timestamp),
		same("TIMESTAMP", "2026-01-31 10:00:00.123456", change.Timestamp), same("TIMESTAMP", "2026-01-31 10:00:00.1234567", change.Varchar),
	)})
}

func TestTypes(t *testing.T) {
	for want, d := range map[string]sqldb.Declaration{
		"tinyint SMALLINT false":            {Type: "tinyint"},
		"decimal(15,2) DECIMAL(15,2) false": {Type: "decimal", Precision: 15, Scale: 2},
		"decimal DECIMAL(38,0) true":        {Type: "decimal", Precision: 34, Scale: -1},
		"smalldecimal DECIMAL(38,0) true":   {Type: "smalldecimal", Precision: 16},
		"nvarchar(10) VARCHAR false":        {Type: "nvarchar", Length: 10},
		"varbinary(16) BLOB false":          {Type: "varbinary", Length: 16},
		"seconddate TIMESTAMP false":        {Type: "seconddate"},
		"timestamp TIMESTAMP true":          {Type: "timestamp"},
		"real_vector VARCHAR false":         {Type: "real_vector"},
	} {
		if c := codec(d); fmt.Sprint(c.Declared, " ", c.Type, " ", c.Unbounded) != want {
			t.Errorf("got %+v, want %s", c, want)
		}
	}
}

// decimal is one as the driver gives it.
type decimal struct {
	coefficient int64
	exponent    int32
}

func (d decimal) Decompose([]byte) (byte, bool, []byte, int32) {
	return 0, d.coefficient < 0, big.NewInt(d.coefficient).Bytes(), d.exponent
}

func TestValuesOfTheDriver(t *testing.T) {
	for _, c := range []struct {
		sourceType string
		value      any
		want       string
	}{
		{"decimal", decimal{-1250, -2}, "-12.50"},
		{"decimal", decimal{5, -3}, "0.005"},
		{"decimal", decimal{0, -2}, "0.00"},
		{"decimal", decimal{12, 3}, "12000"},
		{"nclob", strings.NewReader("Größe"), "Größe"},
		{"blob", strings.NewReader(""), ""},
		{"timestamp", time.Date(0, 12, 31, 23, 59, 59, 999999900, time.UTC), "%!s(<nil>)"},
		{"date", time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC), "0001-01-01 00:00:00 +0000 UTC"},
	} {
		if got, err := codec(sqldb.Declaration{Type: c.sourceType}).Plain(c.value); fmt.Sprintf("%s", got) != c.want || err != nil {
			t.Errorf("%v: got %s, %v, want %s", c.value, got, err, c.want)
		}
	}
}

func TestURLs(t *testing.T) {
	for address, want := range map[string]string{
		"hana://u:p%40@erp.example:443":                     "erp.example:443 p@  erp.example",
		"hdb://u:p@erp.example:30013/PRD?encrypt=false":     "erp.example:30013 p PRD plain",
		"hdb://u:p@erp.example:30015?TLSServerName=another": "erp.example:30015 p  another",
	} {
		settings, err := parseURL(address)
		if err != nil {
			t.Fatal(err)
		}
		verified := "plain"
		if settings.TLSConfig != nil && !settings.TLSConfig.InsecureSkipVerify {
			verified = settings.TLSConfig.ServerName
		}
		if got := strings.Join([]string{settings.Host, settings.Password, settings.DatabaseName, verified}, " "); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestAServerThatIsDownIsAnOutageAndNoErrorShowsThePassword(t *testing.T) {
	conformance.Unreachable(t, Kind, map[string]fault.Kind{
		"hdb://u:secret@127.0.0.1:PORT": fault.Transient,
		"hdb://u:secret@127.0.0.1":      fault.Invalid,
		"hdb://u:secret%@127.0.0.1:1":   fault.Invalid,
	})
}
