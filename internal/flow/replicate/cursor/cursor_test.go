package cursor_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/flow/replicate/cursor"
	"weir/internal/testkit/ducktest"
)

func cursorOf(t *testing.T, typ change.Type) *cursor.Cursor {
	t.Helper()
	c, err := cursor.New(connector.Column{Column: change.Column{Name: "at", Type: typ}}, nil)
	require.NoError(t, err)
	return c
}

// read takes rows of a key and a cursor.
func read(t *testing.T, c *cursor.Cursor, before cursor.Progress, values string) (*cursor.Reading, error) {
	t.Helper()
	schema := change.Schema{Columns: []change.Column{{Name: "id", Type: change.Integer}, c.Column.Column}, Key: []string{"id"}}
	reading := c.Read(schema, before)
	return reading, ducktest.Connect(t).Batches(t.Context(), "values "+values, schema.Columns, reading.Add)
}

func TestWhereTheNextDeltaBegins(t *testing.T) {
	for _, c := range []struct {
		typ          change.Type
		values, from string
	}{
		{change.Integer, "(1, 7), (2, null)", "at >= 7"},
		{change.Decimal(20, 2), "(1, 7.5)", "at >= 7"},
		{change.Date, "(1, '2020-01-31'), (2, '9999-12-31')", "at >= 2020-01-30"},
		{change.TimestampTZ, "(1, '2020-01-31 12:00:00+00')", "at >= 2020-01-31 11:55:00+00"},
		// A local clock may go back by an hour.
		{change.Timestamp, "(1, '2020-01-31 12:00:00')", "at >= 2020-01-31 10:55:00"},
		{change.BigInt, "(1, 20200131120000)", "at >= 20200131105500"},
		{change.Varchar, "(1, '20200131'), (2, '00000000')", "at >= '2020'"},
	} {
		column := cursorOf(t, c.typ)
		reading, err := read(t, column, cursor.Progress{}, c.values)
		require.NoError(t, err)
		since := column.Since(column.From(reading.Progress(time.Millisecond))).String()
		assert.Contains(t, since, c.from)
		assert.Contains(t, since, "at is null")
	}
}

func TestADeltaNoticesASourceThatWasRestored(t *testing.T) {
	column := cursorOf(t, change.Integer)
	first, err := read(t, column, cursor.Progress{}, "(1, 1), (2, 2)")
	require.NoError(t, err)
	for values, want := range map[string]struct {
		verdict     cursor.Verdict
		onlyDeletes bool
	}{
		"(1, 1), (2, 2)": {cursor.Continuous, true},
		"(1, 1), (2, 3)": {cursor.Continuous, true},
		"(1, 1)":         {cursor.Compare, true},
		"(1, 1), (2, 0)": {cursor.Compare, false},
		"(8, 1), (9, 2)": {cursor.Reload, false},
	} {
		delta, err := read(t, column, first.Progress(0), values)
		require.NoError(t, err)
		assert.Equal(t, want.verdict, delta.Verdict(), values)
		assert.Equal(t, want.onlyDeletes, delta.OnlyDeletes(), values)
	}
}

func TestWhatCannotBeACursor(t *testing.T) {
	_, err := cursor.New(connector.Column{Column: change.Column{Name: "at", Type: change.Double}}, nil)
	require.ErrorContains(t, err, "can't be a cursor")
	_, err = read(t, cursorOf(t, change.Decimal(38, 0)), cursor.Progress{}, "(1, 99999999999999999999)")
	require.ErrorContains(t, err, "more than 18 digits")

	text := cursorOf(t, change.Varchar)
	_, err = read(t, text, cursor.Progress{}, "(1, 'soon')")
	require.ErrorContains(t, err, `holds "soon", which is no time`)
	text.Hidden = true
	_, err = read(t, text, cursor.Progress{}, "(1, 'soon')")
	require.ErrorContains(t, err, "holds a value, which is no time")
}
