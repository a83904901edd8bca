package postgres

import (
	"database/sql"
	"math"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector/kit/sqltarget"
	"weir/internal/data/change"
	"weir/internal/data/pgbinary"
	"weir/internal/testkit/sourcetest"
)

func numericModifier(precision, scale int32) int32 { return precision<<16 | scale&0x7ff + 4 }

// The log's text is decoded, written in binary as for a target, and decoded again as a load does.
func TestAValueIsTheSameInTextAndInBinary(t *testing.T) {
	for _, c := range []struct {
		oid        uint32
		modifier   int32
		text, want string
	}{
		{pgtype.BoolOID, 0, "t", "true"},
		{pgtype.Int2OID, 0, "-32768", "-32768"},
		{pgtype.Int4OID, 0, "2147483647", "2147483647"},
		{pgtype.Int8OID, 0, "-9223372036854775808", "-9223372036854775808"},
		{pgtype.Float4OID, 0, "0.1", "0.1"},
		{pgtype.Float8OID, 0, "-Infinity", "-inf"},
		{pgtype.NumericOID, numericModifier(10, 2), "-1234.5", "-1234.50"},
		{pgtype.NumericOID, numericModifier(3, -2), "12300", "12300"},
		{pgtype.NumericOID, numericModifier(38, 10), "-1234567890123456789012345678.0123456789", "-1234567890123456789012345678.0123456789"},
		{pgtype.TextOID, 0, "Größe", "Größe"},
		{pgtype.ByteaOID, 0, `\x4142`, "AB"},
		{pgtype.UUIDOID, 0, "f1234567-89ab-cdef-0123-456789abcdef", "f1234567-89ab-cdef-0123-456789abcdef"},
		{pgtype.DateOID, 0, "2024-02-29", "2024-02-29"},
		{pgtype.DateOID, 0, "0044-03-15 BC", "0044-03-15 (BC)"},
		{pgtype.DateOID, 0, "infinity", "infinity"},
		{pgtype.DateOID, 0, "-infinity", "-infinity"},
		{pgtype.TimeOID, 0, "24:00:00", "24:00:00"},
		{pgtype.TimetzOID, 0, "01:02:03.5-05:30", "01:02:03.5-05:30"},
		{pgtype.TimestampOID, 0, "1969-12-31 23:59:59.999999", "1969-12-31 23:59:59.999999"},
		{pgtype.TimestampOID, 0, "infinity", "infinity"},
		{pgtype.TimestamptzOID, 0, "-infinity", "-infinity"},
		{pgtype.TimestamptzOID, 0, "2024-01-01 05:30:00+05:30", "2024-01-01 00:00:00+00"},
		{pgtype.IntervalOID, 0, "1 year 2 mons -3 days +04:05:06.7", "1 year 2 months -3 days 04:05:06.7"},
	} {
		typ, unbounded := typeOf(attribute{Base: c.oid, BaseModifier: c.modifier}, 2)
		assert.False(t, unbounded)
		batch := change.NewBatch([]change.Column{{Type: typ}})
		v := &batch.Vectors[0]
		require.True(t, codecs[c.oid].text(v, []byte(c.text)), c.text)
		require.True(t, codecs[c.oid].binary(v, pgbinary.For(typ).Append(nil, v, 0)[4:]), c.text)
		var rows sourcetest.Rows
		require.NoError(t, rows.Emit(batch))
		assert.Equal(t, sourcetest.Rows{c.want, c.want}, rows)
	}
}

func TestAValueThatItsTypeCantHoldIsRefused(t *testing.T) {
	const oneAndAnEighth, notANumber = "\x00\x02\x00\x00\x00\x00\x00\x03\x00\x01\x04\xe2", "\x00\x00\x00\x00\xc0\x00\x00\x00"
	for _, c := range []struct {
		oid          uint32
		text, binary string
	}{
		{pgtype.NumericOID, "1.125", oneAndAnEighth},
		{pgtype.NumericOID, "NaN", notANumber},
		{pgtype.TimestampOID, "294276-12-31 00:00:00", int8Of(math.MaxInt64 - 1)},
		{pgtype.IntervalOID, "-infinity", int8Of(math.MinInt64) + int4Of(math.MinInt32) + int4Of(math.MinInt32)},
	} {
		typ, _ := typeOf(attribute{Base: c.oid, BaseModifier: numericModifier(10, 2)}, 2)
		v := &change.NewBatch([]change.Column{{Type: typ}}).Vectors[0]
		assert.False(t, codecs[c.oid].text(v, []byte(c.text)), c.text)
		assert.False(t, codecs[c.oid].binary(v, []byte(c.binary)), c.text)
	}
}

func TestMoneyIsReadInAnyLocale(t *testing.T) {
	batch := change.NewBatch([]change.Column{{Type: "DECIMAL(19,2)"}})
	for _, text := range []string{"-$1,234.56", "-1.234,56 €", "($1,234.56)"} {
		require.True(t, textMoney(&batch.Vectors[0], []byte(text)))
	}
	require.True(t, binaryMoney(&batch.Vectors[0], []byte(int8Of(-123456))))
	var rows sourcetest.Rows
	require.NoError(t, rows.Emit(batch))
	assert.Equal(t, sourcetest.Rows{"-1234.56", "-1234.56", "-1234.56", "-1234.56"}, rows)
}

func TestATargetsColumnsHoldTheirTypesValues(t *testing.T) {
	for typ, want := range map[change.Type]sqltarget.Class{
		change.Boolean: sqltarget.Boolean, change.Integer: sqltarget.Number, "DECIMAL(10,2)": sqltarget.Number, change.Float: sqltarget.Float,
		change.Double: sqltarget.Double, change.Varchar: sqltarget.Text, change.Blob: sqltarget.Binary, change.Date: sqltarget.Date,
		change.Time: sqltarget.Time, change.TimestampTZ: sqltarget.Timestamp, change.JSON: sqltarget.Other,
	} {
		assert.Equal(t, want, capacity(declare(typ, 0)).Class, typ)
	}
	assert.Equal(t, "text", declare(change.JSON, 1), "json can't be a key")
	assert.Equal(t, sqltarget.Capacity{Class: sqltarget.Text, Length: 9, NoNUL: true}, capacity("character varying(9)"))
	assert.Equal(t, int64(1000), capacity("timestamp(3) with time zone").Step)
	assert.Equal(t, sqltarget.Unsupported, capacity("interval year").Class)
	assert.Equal(t, `(v::text collate "C")`, exact("v", sqltarget.Field{Declared: "citext"}))
}

// copyTexts writes the rows 1 and 2 of three texts into a column of the given type.
func (m *mock) copyTexts(declared string) error {
	db, err := sql.Open("pgx", m.url)
	require.NoError(m.t, err)
	defer db.Close()
	conn, err := db.Conn(m.t.Context())
	require.NoError(m.t, err)
	defer conn.Close()
	batch := change.NewBatch([]change.Column{{Type: change.Varchar}})
	batch.Vectors[0].AppendBytes([]byte("left out"))
	batch.Vectors[0].AppendBytes([]byte("a\t\\"))
	batch.Vectors[0].AppendNull()
	fields := []sqltarget.Field{{Name: "v", Declared: declared, Capacity: capacity(declared), From: change.Varchar}}
	return copyIn(m.t.Context(), conn, "t", fields, func(emit func(*change.Batch, []int) error) error { return emit(batch, []int{1, 2}) })
}

func TestRowsAreCopiedInBinaryUnlessTheServerHasToParseThem(t *testing.T) {
	for declared, want := range map[string]string{
		"text": string(copyHeader) + "\x00\x01" + int4Of(3) + "a\t\\" + "\x00\x01" + int4Of(-1) + "\xff\xff",
		"inet": `a\t\\` + "\n" + `\N` + "\n",
	} {
		m := newMock(t)
		require.NoError(t, m.copyTexts(declared))
		m.with(func() { assert.Equal(t, want, string(m.copied)) })
	}
}

func TestARefusedLineOfACopyIsTracedToItsRowInAnyLanguage(t *testing.T) {
	for _, where := range []string{`COPY t, line 1, column v: "a"`, `COPY t, Zeile 1, Spalte v: »a«`} {
		m := newMock(t)
		m.Fail("from stdin", &pgconn.PgError{Code: "22P02", Where: where})
		var refusal *sqltarget.RowError
		require.ErrorAs(t, m.copyTexts("inet"), &refusal)
		assert.Equal(t, [2]int{1, 0}, [2]int{refusal.Row, refusal.Column})
	}
}
