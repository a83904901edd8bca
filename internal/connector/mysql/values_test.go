package mysql

import (
	"cmp"
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/testkit/sourcetest"
)

// encoded is a value as the server sends it. Only the binlog has metadata.
type encoded struct {
	typ            byte
	metadata, data string
}

func load(ctx context.Context, s *source, table connector.Table) (rows sourcetest.Rows, err error) {
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	err = connector.ReadWhole(ctx, snapshot, table, rows.Emit)
	return rows, err
}

func TestAValueArrivesTheSameFromAQueryAndFromTheBinlog(t *testing.T) {
	const uuid = "\x01\x23\x45\x67\x89\xab\xcd\xef\x01\x23\x45\x67\x89\xab\x00\x00"
	const document = "\x00\x01\x00\x0e\x00\x0b\x00\x01\x00\x0c\x0c\x00a\x01b"
	for _, c := range []struct {
		column        string
		logged, query encoded
		typ           change.Type
		// want is the value in its own type, and asText, unless that is the same, with type: varchar.
		want, asText string
	}{
		{intColumn, encoded{typeLong, "", "\xfe\xff\xff\xff"}, encoded{typeLong, "", "\xfe\xff\xff\xff"}, change.Integer, "-2", ""},
		{columnOf("mediumint", 7, 0, ""), encoded{typeInt24, "", "\x00\x00\x80"}, encoded{typeInt24, "", "\x00\x00\x80\xff"}, change.Integer, "-8388608", ""},
		{columnOf("tinyint unsigned", 3, 0, ""), encoded{typeTiny, "", "\xff"}, encoded{typeShort, "", "\xff\x00"}, change.SmallInt, "255", ""},
		{columnOf("bigint unsigned", 20, 0, ""), encoded{typeLongLong, "", strings.Repeat("\xff", 8)}, encoded{typeDecimal, "", short("18446744073709551615")}, unsigned64, "18446744073709551615", ""},
		{columnOf("year", 0, 0, ""), encoded{typeYear, "", "\x7c"}, encoded{typeYear, "", "\xe8\x07"}, change.SmallInt, "2024", ""},
		{columnOf("bit(1)", 1, 0, ""), encoded{typeBit, "\x01\x00", "\x01"}, encoded{typeTiny, "", "\x01"}, change.Boolean, "true", "1"},
		{columnOf("bit(10)", 10, 0, ""), encoded{typeBit, "\x02\x01", "\x02\x01"}, encoded{typeShort, "", "\x01\x02"}, change.BigInt, "513", ""},
		{columnOf("decimal(10,2)", 10, 2, ""), encoded{typeDecimal, "\x0a\x02", "\x7f\xff\xfb\x2d\xc7"}, encoded{typeDecimal, "", short("-1234.56")}, "DECIMAL(10,2)", "-1234.56", ""},
		{
			columnOf("decimal(30,10) zerofill", 30, 10, ""), encoded{typeDecimal, "\x1e\x0a", "\x80\x00\x00\x00\x01\x00\x00\x00\x02\x1d\xcd\x65\x00\x01"},
			encoded{typeDecimal, "", short("00000000001000000002.5000000001")}, "DECIMAL(30,10)", "1000000002.5000000001", "",
		},
		{columnOf("float", 12, 0, ""), encoded{typeFloat, "\x04", "\x00\x00\xc0\x3f"}, encoded{typeFloat, "", "\x00\x00\xc0\x3f"}, change.Float, "1.5", ""},
		{columnOf("double", 22, 0, ""), encoded{typeDouble, "\x08", "\x00\x00\x00\x00\x00\x00\xf8\x3f"}, encoded{typeDouble, "", "\x00\x00\x00\x00\x00\x00\xf8\x3f"}, change.Double, "1.5", ""},
		{columnOf("date", 0, 0, ""), encoded{typeDate, "", "\x5d\xd0\x0f"}, encoded{typeDate, "", short("\xe8\x07\x02\x1d")}, change.Date, "2024-02-29", ""},
		{columnOf("date", 0, 0, ""), encoded{typeDate, "", "\x00\x00\x00"}, encoded{typeDate, "", short("")}, change.Date, "NULL", "0000-00-00"},
		{
			columnOf("datetime(3)", 0, 3, ""), encoded{typeDateTime2, "\x03", "\x99\xb2\xba\xd3\x8f\x04\xce"},
			encoded{typeDateTime, "", short("\xe8\x07\x02\x1d\x0d\x0e\x0f\x78\xe0\x01\x00")}, change.Timestamp, "2024-02-29 13:14:15.123", "",
		},
		{
			columnOf("timestamp", 0, 0, ""), encoded{typeTimestamp2, "\x00", "\x00\x01\x51\x81"},
			encoded{typeTimestamp, "", short("\xb2\x07\x01\x02\x00\x00\x01")}, change.TimestampTZ, "1970-01-02 00:00:01+00", "1970-01-02 00:00:01",
		},
		{columnOf("time", 0, 0, ""), encoded{typeTime2, "\x00", "\x4b\x91\x05"}, encoded{typeTime, "", short("\x01\x22\x00\x00\x00\x16\x3b\x3b")}, change.Interval, "-838:59:59", ""},
		{textColumn, encoded{typeVarchar, "\x00\x01", "\x03\x00aö"}, encoded{typeString, "", counted("aö")}, change.Varchar, "aö", ""},
		{columnOf("char(2)", 2, 0, "latin1_bin"), encoded{typeString, "\xfe\x02", short("a\x80")}, encoded{typeString, "", short("a\x80")}, change.Varchar, "a€", ""},
		{columnOf("text", 9, 0, "sjis_bin"), encoded{typeBlob, "\x01", short("\x95\x5ca")}, encoded{typeBlob, "", short("\x95\x5ca")}, change.Varchar, "表a", ""},
		{columnOf("text", 9, 0, "utf16_bin"), encoded{typeBlob, "\x01", short("\x00\xf6")}, encoded{typeBlob, "", short("\x00\xf6")}, change.Varchar, "ö", ""},
		{columnOf("enum('a','?')", 0, 0, "utf8mb4_bin"), encoded{typeString, "\xf7\x01", "\x02"}, encoded{typeString, "", short("🙂")}, change.Varchar, "🙂", ""},
		{columnOf("set('a','b','c')", 0, 0, "utf8mb4_bin"), encoded{typeString, "\xf8\x01", "\x05"}, encoded{typeString, "", short("a,c")}, change.Varchar, "a,c", ""},
		{columnOf("binary(3)", 3, 0, ""), encoded{typeString, "\xfe\x03", short("a")}, encoded{typeString, "", short("a\x00\x00")}, change.Blob, `a\x00\x00`, "610000"},
		{columnOf("uuid", 0, 0, ""), encoded{typeString, "\xfe\x10", short(uuid[:14])}, encoded{typeString, "", short(uuid)}, change.UUID, "01234567-89ab-cdef-0123-456789ab0000", ""},
		{columnOf("json", 0, 0, ""), encoded{typeJSON, "\x01", short(document)}, encoded{typeJSON, "", short(`{"a": "b"}`)}, change.JSON, `{"a": "b"}`, ""},
	} {
		t.Run(c.want, func(t *testing.T) {
			m := newMock(t)
			m.On("using `latin1`", "a|a|a", "\x80|€|\x80", "\x81|?|?")
			m.On("using `sjis`", "a|a|a", "\x95\x5c|表|\x95\x5c")
			m.On("with recursive labels", "1|🙂")
			m.create("t", c.column)
			m.setResult([]byte{typeLong, c.query.typ}, row(1, c.query.data))
			f := m.follow()
			m.write(transaction(tableMapOf("t", c.logged.typ, c.logged.metadata), inserted(row(1, c.logged.data)))...)
			arrivesAs := func(want string) {
				rows, err := load(t.Context(), m.open(), f.table)
				require.NoError(t, err)
				assert.Equal(t, sourcetest.Rows{"1|" + want}, rows)
				assert.Equal(t, []string{"insert 1|" + want}, f.changes())
			}
			assert.Equal(t, c.typ, f.table.Columns[1].Type)
			arrivesAs(c.want)
			f.table.Columns[1].Type = change.Varchar
			arrivesAs(cmp.Or(c.asText, c.want))
		})
	}
}

func TestBinaryJSONIsPrintedAsTheServerPrintsIt(t *testing.T) {
	for document, want := range map[string]string{
		"":                                     "null",
		"\x04\x01":                             "true",
		"\x05\xfe\xff":                         "-2",
		"\x0a" + strings.Repeat("\xff", 8):     "18446744073709551615",
		"\x0b\x00\x00\x00\x00\x00\x00\x00\x40": "2.0",
		"\x0c\x03\"\n\x01":                     `"\"\n\u0001"`,
		"\x02\x02\x00\x0a\x00\x05\x01\x00\x04\x00\x00": "[1, null]",
	} {
		got, ok := printJSON(nil, []byte(document))
		assert.True(t, ok, want)
		assert.Equal(t, want, string(got))
	}
	_, ok := printJSON(nil, []byte("\x0f\xf6\x02\x01\x00"))
	assert.False(t, ok, "only the server prints a decimal")
}

func TestALoadFailsRatherThanChangeAValue(t *testing.T) {
	for name, c := range map[string]struct {
		column string
		sent   encoded
		kind   fault.Kind
		want   string
	}{
		"too large for its type": {intColumn, encoded{typeLongLong, "", "\x00\x00\x00\x00\x01\x00\x00\x00"}, fault.Failed, "column v of the row with id = 1 holds 4294967296"},
		"another type":           {intColumn, encoded{typeDate, "", short("")}, fault.Transient, "shop.t was changed while it was being read"},
		"a row that is cut off":  {textColumn, encoded{typeString, "", "\x09a"}, fault.Failed, "a message that can't be read"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMock(t)
			m.create("t", c.column)
			m.setResult([]byte{typeLong, c.sent.typ}, row(1, c.sent.data))
			s, table := m.describe()
			_, err := load(t.Context(), s, table)
			require.ErrorContains(t, err, c.want)
			assert.Equal(t, c.kind, fault.KindOf(err))
		})
	}
}
