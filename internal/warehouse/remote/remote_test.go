package remote_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/testkit/ducktest"
	"weir/internal/testkit/memtest"
	"weir/internal/warehouse/remote"
	"weir/internal/warehouse/shape"
)

// shop has one table. It notes what it is asked for, and returns all rows regardless.
type shop struct {
	remote.Extraction
	conn    *duck.Conn
	object  project.ReplicationObject
	asked   connector.Table
	failure error
}

func (s *shop) Extract(_ context.Context, _ *project.Project, _ string, object project.ReplicationObject) (remote.Extraction, error) {
	s.object = object
	return s, nil
}

func (s *shop) Spec() shape.Spec {
	table := connector.Table{Key: []string{"id"}, Columns: []connector.Column{
		{Column: change.Column{Name: "id", Type: change.Integer}},
		{Column: change.Column{Name: "label", Type: change.Varchar}},
		{Column: change.Column{Name: "price", Type: change.Decimal(38, 0)}, Unbounded: true},
	}}
	return shape.Spec{Object: s.object, Table: table, Columns: table.Schema().Names(), MaskKey: func() (string, error) { return "key", nil }}
}

func (s *shop) Measure(_ context.Context, table connector.Table) (connector.Table, error) {
	table.Columns = slices.Clone(table.Columns)
	table.Columns[table.ColumnIndex("price")].Type = change.Decimal(38, 2)
	return table, nil
}

func (s *shop) Stream(ctx context.Context, table connector.Table, emit connector.Emit) error {
	s.asked = table
	if s.failure != nil {
		return s.failure
	}
	const rows = "(values (1, 'a', 1.25), (2, 'b', 2.50)) v(id, label, price)"
	return s.conn.Batches(ctx, "select "+ident.QuoteList(table.Schema().Names())+" from "+rows, table.Schema().Columns, emit)
}

func (*shop) Close() {}

type fixture struct {
	*testing.T
	shop   *shop
	conn   *duck.Conn
	reader *remote.Reader
	rows   *remote.Rows
}

func newFixture(t *testing.T, object project.ReplicationObject) *fixture {
	t.Helper()
	f := &fixture{T: t, shop: &shop{conn: ducktest.Connect(t)}, conn: ducktest.Connect(t)}
	f.reader = remote.NewReader(f.conn, f.shop)
	t.Cleanup(f.reader.Close)
	var err error
	f.rows, err = f.reader.Object(t.Context(), nil, "remote table items", "SHOP", object)
	require.NoError(t, err)
	return f
}

// plan returns a query on the table items, for which the reader has been narrowed.
func (f *fixture) plan(query string) string {
	f.Helper()
	query = "with items as (" + f.rows.SQL + ") " + query
	require.NoError(f, f.reader.Narrow(f.Context(), query))
	return query
}

func (f *fixture) query(query string) []string { return memtest.Rows(f, f.conn, f.plan(query)) }

func TestTheSourceIsAskedOnlyForWhatAQueryNeeds(t *testing.T) {
	for _, c := range []struct {
		query, where  string
		columns, rows []string
	}{
		{"select id from items", "", []string{"id"}, []string{"1", "2"}},
		{"select label from items where id > 1", "id > 1", []string{"id", "label"}, []string{"b"}},
		{"select id from items where label = 'a' or label = 'z'", "label in ('a', 'z')", []string{"id", "label"}, []string{"1"}},
		{"select id from items where md5(label) = ''", "", []string{"id", "label"}, []string{}},
	} {
		f := newFixture(t, project.ReplicationObject{})
		assert.Equal(t, c.rows, f.query(c.query), c.query)
		assert.Equal(t, c.columns, f.shop.asked.Schema().Names(), c.query)
		assert.Equal(t, c.where, f.shop.asked.Where.String(), c.query)
	}
}

func TestAnUnboundedColumnIsMeasuredOnlyIfItIsRead(t *testing.T) {
	f := newFixture(t, project.ReplicationObject{})
	require.True(t, f.reader.Guessing())
	for _, c := range []struct {
		query   string
		changed bool
	}{{"select id from items", false}, {"select price from items", true}, {"select price from items", false}} {
		f.plan(c.query)
		changed, err := f.reader.Measure(t.Context())
		require.NoError(t, err)
		assert.Equal(t, c.changed, changed, c.query)
	}
	assert.Equal(t, []string{"1.25", "2.50"}, f.query("select price from items"))
}

func TestAMaskedColumnCannotBeTestedForItsPlainValue(t *testing.T) {
	f := newFixture(t, project.ReplicationObject{Columns: []project.Column{{Name: "id", SourceColumn: "id"}, {Name: "label", SourceColumn: "label", Mask: "hash"}}})
	assert.Empty(t, f.query("from items where label = 'a'"))
	assert.True(t, f.shop.asked.Where.IsZero())
	assert.Equal(t, []string{"64"}, f.query("select length(label) from items where id = 1"))
	assert.Equal(t, "id in (1)", f.shop.asked.Where.String())
	assert.Equal(t, []string{"NULL"}, memtest.Rows(t, f.conn, "select getvariable('_weir_inner')"), "the key is not on the user's connection")
}

func TestAnErrorOfTheSourceNamesTheTable(t *testing.T) {
	f := newFixture(t, project.ReplicationObject{})
	f.shop.failure = errors.New("it broke")
	_, err := f.conn.Exec(t.Context(), f.plan("from items"))
	require.ErrorContains(t, err, "remote table items: it broke")
}
