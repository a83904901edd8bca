package parquetfile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/render"
	"weir/internal/files/parquetfile"
	"weir/internal/sql/duck"
	"weir/internal/testkit/ducktest"
)

// columnsOf returns columns c1, c2 and so on, with the field ids 1, 2 and so on.
func columnsOf(types ...change.Type) []parquetfile.Column {
	var schema change.Schema
	for i, of := range types {
		schema.Columns = append(schema.Columns, change.Column{Name: fmt.Sprint("c", i+1), Type: of})
	}
	columns := parquetfile.Columns(schema)
	for i := range columns {
		columns[i].ID = i + 1
	}
	return columns
}

func writeTo(t *testing.T, to io.Writer, conn *duck.Conn, columns []parquetfile.Column, query string) (parquetfile.Summary, error) {
	var types []change.Column
	for _, c := range columns {
		types = append(types, c.Column)
	}
	return parquetfile.Write(to, parquetfile.Format{Columns: columns, Key: []string{"c1"}}, func(emit connector.Emit) error {
		return conn.Batches(t.Context(), query, types, emit)
	})
}

// write returns a file of a query's rows.
func write(t *testing.T, conn *duck.Conn, columns []parquetfile.Column, query string) ([]byte, parquetfile.Summary) {
	t.Helper()
	var content bytes.Buffer
	summary, err := writeTo(t, &content, conn, columns, query)
	require.NoError(t, err)
	require.EqualValues(t, content.Len(), summary.Size)
	return content.Bytes(), summary
}

// read returns the values of a file as text, row by row, with - for NULL.
func read(t *testing.T, source io.ReaderAt, size int, r parquetfile.Reading) (values []string, err error) {
	f, err := parquetfile.Open("orders.parquet", source, int64(size))
	for i := 0; err == nil && i < len(f.Groups); i++ {
		err = f.Read(t.Context(), f.Groups[i], r, func(batch *change.Batch) error {
			for row := range batch.Len() {
				for c := range batch.Vectors {
					if v := &batch.Vectors[c]; v.Null(row) {
						values = append(values, "-")
					} else {
						values = append(values, string(render.Text(v.Type)(nil, v, row)))
					}
				}
			}
			return nil
		})
	}
	return values, err
}

func readBytes(t *testing.T, content []byte, r parquetfile.Reading) ([]string, error) {
	return read(t, bytes.NewReader(content), len(content), r)
}

func TestValuesComeBackInTheirOwnTypeOrAWiderOne(t *testing.T) {
	conn := ducktest.Connect(t)
	for _, c := range []struct {
		written, read change.Type
		value         string
	}{
		{change.Boolean, change.Boolean, "true"},
		{change.SmallInt, change.Integer, "-32768"},
		{change.Integer, change.Integer, "-2147483648"},
		{change.Integer, change.BigInt, "7"},
		{change.BigInt, change.BigInt, "9223372036854775807"},
		{change.Float, change.Float, "0.1"},
		{change.Float, change.Double, "0.5"},
		{change.Double, change.Double, "0.1"},
		{change.Decimal(4, 2), change.Decimal(4, 2), "-99.99"},
		{change.Decimal(18, 2), change.Decimal(20, 2), "-9999999999999999.99"},
		{change.Decimal(25, 1), change.Decimal(25, 1), "-999999999999999999999999.9"},
		{change.Varchar, change.Varchar, "Größe, in more than twelve bytes"},
		{change.Varchar, change.Varchar, ""},
		{change.JSON, change.Varchar, `{"a":  1}`},
		{change.UUID, change.Varchar, "f1000000-0000-0000-0000-000000000002"},
		{change.Date, change.Date, "0001-01-01"},
		{change.Time, change.Time, "23:59:59.999999"},
		{change.Timestamp, change.Timestamp, "9999-12-31 23:59:59.999999"},
	} {
		content, _ := write(t, conn, columnsOf(c.written), fmt.Sprintf("values ('%s'), (null), ('%[1]s')", c.value))
		values, err := readBytes(t, content, parquetfile.Reading{Columns: columnsOf(c.read)})
		require.NoError(t, err, c.written)
		assert.Equal(t, []string{c.value, "-", c.value}, values, "%s as %s", c.written, c.read)
	}
}

func TestATypeThatCouldLoseValuesIsRefused(t *testing.T) {
	conn := ducktest.Connect(t)
	for written, as := range map[change.Type]change.Type{
		change.BigInt: change.Integer, change.Double: change.Float, change.Varchar: change.Integer, change.Decimal(9, 2): change.Decimal(9, 1),
	} {
		content, _ := write(t, conn, columnsOf(written), "select 1")
		_, err := readBytes(t, content, parquetfile.Reading{Columns: columnsOf(as)})
		assert.ErrorContains(t, err, "its column c1 is of type", "%s as %s", written, as)
	}
}

func TestAReadingPicksColumnsByIDAndRowsByPosition(t *testing.T) {
	columns := columnsOf(change.Varchar, change.BigInt, change.Date)
	content, _ := write(t, ducktest.Connect(t), columns[:2], "select 'x', 10 * range from range(5000)")
	position := parquetfile.Column{Stored: change.BigInt, ID: parquetfile.Position}

	values, err := readBytes(t, content, parquetfile.Reading{Columns: []parquetfile.Column{position, columns[2], columns[1]}, Base: 100, Positions: []int64{1, 4999}, Only: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"101", "-", "10", "5099", "-", "49990"}, values)

	values, err = readBytes(t, content, parquetfile.Reading{Columns: columns[1:2], Positions: []int64{0, 2, 4999}})
	require.NoError(t, err)
	require.Len(t, values, 4997)
	assert.Equal(t, []string{"10", "30", "49980"}, []string{values[0], values[1], values[4996]})
}

func TestAFileWithoutRowsCanBeRead(t *testing.T) {
	columns := columnsOf(change.Integer)
	content, summary := write(t, ducktest.Connect(t), columns, "select 1 limit 0")
	values, err := readBytes(t, content, parquetfile.Reading{Columns: columns})
	require.NoError(t, err)
	assert.Empty(t, values)
	assert.Zero(t, summary.Rows)
}

func TestATimeThatParquetLacksIsRefusedWithItsRow(t *testing.T) {
	conn := ducktest.Connect(t)
	for of, value := range map[change.Type]string{change.Date: "infinity", change.Timestamp: "-infinity", change.Time: "24:00:00"} {
		_, err := writeTo(t, io.Discard, conn, columnsOf(change.Integer, of), "select 7, '"+value+"'")
		require.ErrorContains(t, err, "c1 = 7")
		assert.ErrorContains(t, err, "which Parquet can't hold")
	}
}

var errDisk = errors.New("the disk has failed")

type brokenDisk struct{}

func (brokenDisk) Write([]byte) (int, error)         { return 0, errDisk }
func (brokenDisk) ReadAt([]byte, int64) (int, error) { return 0, errDisk }

func TestADisksErrorIsPassedOn(t *testing.T) {
	_, err := writeTo(t, brokenDisk{}, ducktest.Connect(t), columnsOf(change.Integer), "select 1")
	require.ErrorIs(t, err, errDisk)
	_, err = read(t, brokenDisk{}, 100, parquetfile.Reading{})
	assert.ErrorIs(t, err, errDisk)
}

func TestAFileThatCannotBeUsedIsNamed(t *testing.T) {
	conn, columns := ducktest.Connect(t), columnsOf(change.Integer)
	content, _ := write(t, conn, columns, "select 1")
	_, err := readBytes(t, content[:len(content)-1], parquetfile.Reading{Columns: columns})
	require.ErrorContains(t, err, "orders.parquet")

	columns[0].ID = -1
	content, _ = write(t, conn, columns, "select 1")
	_, err = readBytes(t, content, parquetfile.Reading{Columns: columns})
	assert.ErrorContains(t, err, "no field ids")
}

func TestStatisticsRuleOutOnlyWhatNoRowMatches(t *testing.T) {
	columns := columnsOf(change.Integer, change.Varchar, change.Date, change.TimestampTZ, change.Double)
	content, summary := write(t, ducktest.Connect(t), columns,
		"values (-5, 'b', '2026-03-01', '2026-03-01 10:00:00+00', 1), (20, null, '2026-03-31', '2026-03-01 11:00:00+00', 2), (3, 'd', null, null, 3)")
	f, err := parquetfile.Open("", bytes.NewReader(content), int64(len(content)))
	require.NoError(t, err)
	test := func(column int, operator connector.Operator, values ...string) connector.Condition {
		return connector.Condition{Operator: operator, Column: connector.Column{Column: columns[column-1].Column}, Values: values}
	}
	yes, no := test(1, connector.In, "99", "0"), test(1, connector.In, "-6", "21")
	for _, c := range []struct {
		where connector.Condition
		may   bool
	}{
		{connector.Condition{}, true},
		{yes, true},
		{no, false},
		{test(1, connector.LessOrEqual, "-5"), true},
		{test(1, connector.LessOrEqual, "-6"), false},
		{test(1, connector.Greater, "21"), false},
		{test(1, connector.In, "unreadable"), true},
		{test(1, connector.IsNull), false},
		{test(2, connector.IsNull), true},
		{test(2, connector.IsNotNull), true},
		{test(2, connector.In, "c"), true},
		{test(2, connector.In, "da"), false},
		{test(3, connector.GreaterOrEqual, "2026-03-31"), true},
		{test(3, connector.GreaterOrEqual, "2026-04-01"), false},
		{test(4, connector.In, "2026-03-01 12:30:00+02"), true},
		{test(4, connector.In, "2026-03-01 10:30:00+02"), false},
		{test(5, connector.Greater, "9"), true}, // A NaN would match, and lie outside the bounds.
		{connector.Condition{Operator: connector.And, Operands: []connector.Condition{yes, no}}, false},
		{connector.Any(yes, no), true},
	} {
		index := func(name string) int { return int(name[1] - '1') }
		assert.Equal(t, c.may, parquetfile.MayMatch(c.where, func(name string) parquetfile.Stats { return summary.Columns[index(name)] }), "the file, where %s", c.where)
		assert.Equal(t, c.may, parquetfile.MayMatch(c.where, func(name string) parquetfile.Stats { return f.Stats(f.Groups[0], columns[index(name)]) }), "its group, where %s", c.where)
	}
}
