package sqltarget

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector/files/grid"
	"weir/internal/connector/files/notation"
	"weir/internal/data/change"
)

// vectorOf returns a vector with one value, which is written as in a CSV file.
func vectorOf(t *testing.T, of change.Type, text string) *change.Vector {
	t.Helper()
	vector := &change.NewBatch([]change.Column{{Name: "v", Type: of}}).Vectors[0]
	require.True(t, notation.Rules{}.Converter(of, notation.Point)(vector, &grid.Cell{Text: []byte(text)}), "%s is not a %s", text, of)
	return vector
}

func TestAColumnRefusesTheValuesThatItWouldChange(t *testing.T) {
	const fits = ""
	money := change.Decimal(12, 4)
	for name, c := range map[string]struct {
		column Capacity
		from   change.Type
		values map[string]string
	}{
		"characters":       {Capacity{Class: Text, Length: 2}, change.Varchar, map[string]string{"äö": fits, "😀😀": fits, "abc": tooLong}},
		"bytes":            {Capacity{Class: Text, Length: 2, Unit: Bytes}, change.Varchar, map[string]string{"ä": fits, "äö": tooLong}},
		"UTF-16 units":     {Capacity{Class: Text, Length: 2, Unit: UTF16}, change.Varchar, map[string]string{"äö": fits, "😀": fits, "a😀": tooLong}},
		"labels":           {Capacity{Class: Text, Labels: []string{"red"}}, change.Varchar, map[string]string{"red": fits, "Red": notAValue}},
		"a number as text": {Capacity{Class: Text, Length: 3}, change.Integer, map[string]string{"-12": fits, "-123": tooLong}},

		"a signed byte":    {Capacity{Class: Number, Bits: 8}, money, map[string]string{"-128": fits, "127": fits, "128": outOfRange, "1.5": rounded}},
		"an unsigned byte": {Capacity{Class: Number, Bits: 8, Unsigned: true}, change.SmallInt, map[string]string{"255": fits, "256": outOfRange, "-1": outOfRange}},
		"a decimal":        {Capacity{Class: Number, Precision: 4, Scale: 2}, money, map[string]string{"-99.99": fits, "100": outOfRange, "0.125": rounded}},
		"whole hundreds":   {Capacity{Class: Number, Precision: 2, Scale: -2}, change.Integer, map[string]string{"0": fits, "9900": fits, "150": rounded, "10000": outOfRange}},
		"text as a number": {Capacity{Class: Number}, change.Varchar, map[string]string{"7": fits, "NaN": fits, "007": notAValue, "1e3": notAValue}},
		"a boolean":        {Capacity{Class: Boolean}, change.Integer, map[string]string{"0": fits, "1": fits, "2": notAValue}},
		"a double":         {Capacity{Class: Double}, change.BigInt, map[string]string{"9007199254740992": fits, "9007199254740993": rounded}},
		"a float":          {Capacity{Class: Float}, change.Double, map[string]string{"0.5": fits, "0.1": rounded}},

		"a date":        {Capacity{Class: Date}, change.Timestamp, map[string]string{"2026-01-31 00:00:00": fits, "2026-01-31 00:00:01": rounded}},
		"bounded dates": {Capacity{Class: Date, LastDay: 1}, change.Date, map[string]string{"1970-01-02": fits, "1970-01-03": outOfRange, "1969-12-31": outOfRange}},
		"milliseconds":  {Capacity{Class: Time, Step: 1000}, change.Time, map[string]string{"10:00:00.001": fits, "10:00:00.0011": rounded}},
	} {
		t.Run(name, func(t *testing.T) {
			require.True(t, c.column.accepts(c.from))
			check := Field{Capacity: c.column, From: c.from}.check()
			require.NotNil(t, check)
			for text, want := range c.values {
				assert.Equal(t, want, check(vectorOf(t, c.from, text), 0), text)
			}
		})
	}
}

func TestWhichTypesAreWider(t *testing.T) {
	for _, c := range []struct {
		narrow, wide change.Type
	}{
		{change.Integer, change.BigInt},
		{change.Integer, change.Decimal(12, 2)},
		{change.Decimal(9, 2), change.Decimal(12, 4)},
		{change.Float, change.Double},
		{change.Date, change.Timestamp},
		{change.BigInt, change.Varchar},
	} {
		assert.True(t, capacityOf(c.wide).isWiderThan(capacityOf(c.narrow)), "%s over %s", c.wide, c.narrow)
		assert.False(t, capacityOf(c.narrow).isWiderThan(capacityOf(c.wide)), "%s over %s", c.narrow, c.wide)
		assert.False(t, capacityOf(c.wide).isWiderThan(capacityOf(c.wide)), "%s over itself", c.wide)
	}
}

func TestParseTakesATypeApart(t *testing.T) {
	for declared, want := range map[string]Declared{
		"TIMESTAMP(3) WITH TIME ZONE":       {"timestamp with time zone", []int{3}},
		"numeric( 5, -2 )":                  {"numeric", []int{5, -2}},
		"varchar(10) character set utf8mb4": {"varchar", []int{10}},
		"text collate nocase":               {"text", nil},
	} {
		assert.Equal(t, want, Parse(declared))
	}
}
