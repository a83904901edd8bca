package localsource_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/warehouse/localsource"
	"weir/internal/warehouse/store"
)

var (
	ref    = connector.Ref{Container: project.DefaultSpace, Name: "items"}
	items  = localsource.Name(ref)
	schema = change.Schema{Columns: []change.Column{{Name: "id", Type: change.Integer}, {Name: "label", Type: change.Varchar}}, Key: []string{"id"}}
)

// fixture is a store with the table items, whose changes are kept for a reader.
type fixture struct {
	*testing.T
	store  *store.Store
	source *localsource.Source
	table  connector.Table
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	p, err := project.Parse(`views: {labels: {sql: "select label, id::double as weight from items"}}`)
	require.NoError(t, err)
	s, err := store.Open(t.Context(), "", store.Options{})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	f := &fixture{T: t, store: s, source: localsource.New(s, p, project.DefaultSpace)}
	f.create()
	f.set("(1, 'a'), (2, 'b'), (3, 'c')")
	f.update(func(tx *store.Tx) error {
		reader := tx.Records.EditOutside(ident.Outside("DWH", "", "items"), ident.Name{Space: project.DefaultSpace, Name: "RF"}, schema)
		reader.Reads = []store.Watermark{tx.Records.Get(items).Watermark()}
		return nil
	})
	f.table = f.describe(ref.Name)
	return f
}

func (f *fixture) update(work func(*store.Tx) error) {
	f.Helper()
	require.NoError(f, f.store.Update(f.Context(), []ident.Name{items}, work))
}

func (f *fixture) create() {
	f.update(func(tx *store.Tx) error {
		_, err := tx.Create(f.Context(), items, items, schema)
		return err
	})
}

func (f *fixture) recreate() {
	f.update(func(tx *store.Tx) error { return tx.Drop(f.Context(), tx.Records.Get(items)) })
	f.create()
}

// set makes these the table's rows.
func (f *fixture) set(values string) {
	f.update(func(tx *store.Tx) error {
		_, err := tx.Merge(f.Context(), tx.Records.Get(items), store.Write{Rows: "from (values " + values + ") v(id, label)", Scope: store.All()})
		return err
	})
}

func (f *fixture) describe(name string) connector.Table {
	tables, err := f.source.Describe(f.Context(), []connector.Ref{{Container: ref.Container, Name: name}})
	require.NoError(f, err)
	return tables[0]
}

func (f *fixture) snapshot(table connector.Table, partitions int) (connector.Snapshot, connector.Split) {
	snapshot, err := f.source.Snapshot(f.Context())
	require.NoError(f, err)
	split, err := snapshot.Split(f.Context(), table, partitions)
	require.NoError(f, err)
	return snapshot, split
}

func (f *fixture) token() string {
	_, split := f.snapshot(f.table, 1)
	return split.Token
}

func (f *fixture) poll(token string, looseKey bool) *sink {
	result := &sink{}
	require.NoError(f, f.source.Poll(f.Context(), []connector.Subscription{{Table: f.table, Token: token, LooseKey: looseKey}}, result))
	return result
}

type sink struct {
	changes []string
	token   string
	failure error
}

func (s *sink) Changes(_ int, changes *change.Changes) error {
	names := map[change.Op]string{change.Insert: "insert", change.Update: "update", change.Delete: "delete"}
	ops := &changes.Vectors[len(changes.Vectors)-1]
	for row := range changes.Len() {
		s.changes = append(s.changes, fmt.Sprintf("%s %d %s", names[change.Op(ops.Int16(row))], changes.Vectors[0].Int32(row), changes.Vectors[1].Bytes(row)))
	}
	return nil
}

func (s *sink) Fail(_ int, err error) error     { s.failure = err; return nil }
func (s *sink) Token(_ int, token string) error { s.token = token; return nil }

func TestOnlyTablesAreListedAndHaveALog(t *testing.T) {
	f := newFixture(t)
	refs, err := f.source.Objects(t.Context(), ref.Container)
	require.NoError(t, err)
	assert.Equal(t, []connector.Ref{ref}, refs)
	assert.Equal(t, schema, f.table.Schema())
	assert.Contains(t, f.table.Methods, connector.Log)

	view := f.describe("labels")
	require.NoError(t, view.Problem)
	assert.NotContains(t, view.Methods, connector.Log)
	assert.True(t, view.Columns[1].Unbounded)
	require.ErrorContains(t, f.describe("itemz").Problem, "itemz")
}

func TestASnapshotDoesNotSeeLaterWrites(t *testing.T) {
	f := newFixture(t)
	snapshot, split := f.snapshot(f.table, 3)
	f.set("(1, 'A'), (4, 'd')")
	var labels []string
	for _, partition := range split.Partitions {
		require.NoError(t, snapshot.Read(t.Context(), f.table, partition, func(batch *change.Batch) error {
			for row := range batch.Len() {
				labels = append(labels, string(batch.Vectors[1].Bytes(row)))
			}
			return nil
		}))
	}
	assert.ElementsMatch(t, []string{"a", "b", "c"}, labels)

	f.recreate()
	err := snapshot.Read(t.Context(), f.table, split.Partitions[0], nil)
	assert.Equal(t, fault.Transient, fault.KindOf(err))
}

func TestAViewIsReadAsItIs(t *testing.T) {
	f := newFixture(t)
	view, rows := f.describe("labels"), 0
	snapshot, split := f.snapshot(view, 3)
	require.Len(t, split.Partitions, 1)
	require.NoError(t, snapshot.Read(t.Context(), view, split.Partitions[0], func(batch *change.Batch) error { rows += batch.Len(); return nil }))
	assert.Equal(t, 3, rows)
}

func TestAPollGivesTheChangesSinceAToken(t *testing.T) {
	f := newFixture(t)
	token := f.token()
	f.set("(1, 'A'), (2, 'b'), (4, 'd')")
	first := f.poll(token, false)
	assert.ElementsMatch(t, []string{"update 1 A", "delete 3 c", "insert 4 d"}, first.changes)
	assert.ElementsMatch(t, []string{"delete 1 a", "insert 1 A", "delete 3 c", "insert 4 d"}, f.poll(token, true).changes)
	assert.Equal(t, &sink{token: first.token}, f.poll(first.token, false))
}

func TestARowThatOnlyALoadHasSeenIsDeletedToo(t *testing.T) {
	f := newFixture(t)
	before := f.token()
	f.set("(1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')")
	load := f.token()
	f.set("(1, 'a'), (2, 'b'), (3, 'c')")
	assert.Empty(t, f.poll(before, false).changes)
	for _, looseKey := range []bool{false, true} {
		assert.Equal(t, []string{"delete 4 d"}, f.poll(localsource.WithLoad(before, load), looseKey).changes)
	}
}

func TestATokenThatTheTableDoesNotKnowIsAGap(t *testing.T) {
	f := newFixture(t)
	token := f.token()
	f.recreate()
	for _, token := range []string{token, "", "no token"} {
		var gap connector.Gap
		require.ErrorAs(t, f.poll(token, false).failure, &gap)
	}
}
