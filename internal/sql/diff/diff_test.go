package diff_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/data/change"
	"weir/internal/sql/diff"
	"weir/internal/sql/duck"
	"weir/internal/testkit/ducktest"
)

var orders = change.Schema{Columns: []change.Column{{Name: "id", Type: change.Integer}, {Name: "the note", Type: change.Varchar}}, Key: []string{"id"}}

func relation(values string) string { return `(from (values ` + values + `) v(id, "the note"))` }

// lines returns a query's rows in order, with colons between the values and - for NULL.
func lines(t *testing.T, conn *duck.Conn, query string) []string {
	t.Helper()
	texts, err := conn.Texts(t.Context(), "select concat_ws(':', *columns(*)) from (select coalesce(columns(*)::varchar, '-') from ("+query+")) order by 1")
	require.NoError(t, err)
	return texts
}

func TestKeyedGivesTheKeysWhoseRowsDiffer(t *testing.T) {
	conn := ducktest.Connect(t)
	stored := "(select *, 10 * coalesce(id, 0) as " + diff.Row + " from " + relation("(null, 'same'), (1, 'old'), (2, 'gone'), (3, null)") + ")"
	wanted := relation("(null, 'same'), (1, 'new'), (3, null), (4, 'added')")

	assert.Equal(t, []string{"-:true:4:added", "10:true:1:new", "20:-:2:-"}, lines(t, conn, diff.Keyed(stored, wanted, orders, orders.Names(), false)))
	assert.Equal(t, []string{"-:true:4", "0:true:-", "10:true:1", "20:-:2", "30:true:3"}, lines(t, conn, diff.Keyed(stored, wanted, orders, orders.Key, true)),
		"a blind comparison takes every key for changed")
}

func TestNetCountsCopies(t *testing.T) {
	conn := ducktest.Connect(t)
	net := diff.Net(relation("(1, 'a'), (1, 'a'), (2, null), (3, 'c')"), relation("(1, 'a'), (2, null), (2, null), (2, null), (3, 'c')"), orders.Columns)

	assert.Equal(t, []string{"-1:1:a", "2:2:-"}, lines(t, conn, net))
	assert.Equal(t, []string{"2:-", "2:-"}, lines(t, conn, diff.Surplus("("+net+")")))
}

func TestSameTellsApartWhatSQLCallsEqual(t *testing.T) {
	conn := ducktest.Connect(t)
	for _, c := range []struct {
		of         change.Type
		a, b, same string
	}{
		{change.Double, "'0.0'", "'-0.0'", "false"},
		{change.Double, "'nan'", "'nan'", "true"},
		{change.Double, "null", "null", "true"},
		{change.Interval, "'1 month'", "'30 days'", "false"},
		{"DOUBLE[]", "'[0.0]'", "'[-0.0]'", "false"},
		{change.Varchar, "''", "null", "false"},
	} {
		same := diff.Same("a", "b", []change.Column{{Name: "x", Type: c.of}})
		query := fmt.Sprintf("select %s from (select %s::%s as x) a, (select %s::%[3]s as x) b", same, c.a, c.of, c.b)
		assert.Equal(t, []string{c.same}, lines(t, conn, query), "%s and %s as %s", c.a, c.b, c.of)
	}
}

func TestLookupMatchesNullsToo(t *testing.T) {
	conn := ducktest.Connect(t)
	rows := relation("(1, 'a'), (1, null), (2, 'a'), (null, 'a')")
	for keys, want := range map[string][]string{
		"(1, 'a'), (1, 'a'), (3, 'a')": {"1:a"},
		"(1, null), (2, 'a')":          {"1:-", "2:a"},
		"(null::int, 'a')":             {"-:a"},
	} {
		found, err := diff.Lookup(t.Context(), conn, rows, relation(keys), orders.Names())
		require.NoError(t, err)
		assert.Equal(t, want, lines(t, conn, "from "+found), keys)
	}
}

func TestDuplicateNamesTheFirstSharedKey(t *testing.T) {
	conn := ducktest.Connect(t)
	rows := relation("(9, 'z'), (9, 'z'), (7, null), (7, null), (1, 'a'), (1, 'b')")

	assert.Equal(t, []string{"id = 7, the note = NULL"}, lines(t, conn, diff.Duplicate(rows, orders.Names())))
	assert.Empty(t, lines(t, conn, diff.Duplicate(relation("(1, 'a'), (2, 'a')"), orders.Key)))
}

func TestFitsRefusesACastThatLosesAnything(t *testing.T) {
	conn := ducktest.Connect(t)
	for _, c := range []struct {
		value    string
		from, to change.Type
		fits     bool
	}{
		{"null", change.Varchar, change.Integer, true},
		{"'007'", change.Varchar, change.Integer, true},
		{"'7.00'", change.Varchar, change.Integer, true},
		{"'7.5'", change.Varchar, change.Integer, false},
		{"'seven'", change.Varchar, change.Integer, false},
		{"'1.250'", change.Varchar, change.Decimal(5, 2), true},
		{"'1.255'", change.Varchar, change.Decimal(5, 2), false},
		{"'2026-03-01 00:00:00'", change.Varchar, change.Date, true},
		{"'2026-03-01 10:00:00'", change.Varchar, change.Date, false},
		{"'10:00:00.1234560'", change.Varchar, change.Time, true},
		{"'10:00:00.1234567'", change.Varchar, change.Time, false},
		{"32767", change.Integer, change.SmallInt, true},
		{"32768", change.Integer, change.SmallInt, false},
		{"9007199254740993", change.BigInt, change.Double, false},
	} {
		query := fmt.Sprintf("select %s from (select %s::%s as x)", diff.Fits("x", c.from, c.to), c.value, c.from)
		assert.Equal(t, []string{fmt.Sprint(c.fits)}, lines(t, conn, query), "%s as %s", c.value, c.to)
	}
}
