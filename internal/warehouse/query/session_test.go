package query_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/api"
	"weir/internal/data/change"
	"weir/internal/data/ident"
	"weir/internal/project"
	"weir/internal/sql/duck"
	"weir/internal/warehouse/query"
	"weir/internal/warehouse/store"
)

func (w *warehouse) session() *query.Session {
	session, err := query.NewSession(w.t.Context(), w.store, w.project)
	require.NoError(w.t, err)
	w.t.Cleanup(session.Close)
	return session
}

// firstColumn runs a statement, and returns the text in the first column.
func firstColumn(ctx context.Context, session *query.Session, statement query.Statement) (string, error) {
	var values []string
	_, err := session.Do(ctx, statement, func(_ []change.Column, rows *duck.Rows) error {
		for rows != nil && rows.Next() {
			values = append(values, rows.Text(0))
		}
		return nil
	})
	return strings.Join(values, " "), err
}

func TestASessionInfersAndBindsArguments(t *testing.T) {
	session := open(t).session()
	statement := query.Statement{Space: "SALES", SQL: "select id, 'x' as note from orders where amount > $1 order by id"}
	types, err := session.Infer(t.Context(), statement, 1)
	require.NoError(t, err)
	assert.Equal(t, []change.Type{change.Integer}, types)

	statement.Arguments = []string{"15"}
	columns, err := session.Describe(t.Context(), statement)
	require.NoError(t, err)
	assert.Equal(t, []change.Column{{Name: "id", Type: change.Integer}, {Name: "note", Type: change.Varchar}}, columns)
	statement.SQL = "select id::text from orders where amount > $1 order by id"
	got, err := firstColumn(t.Context(), session, statement)
	require.NoError(t, err)
	assert.Equal(t, "2 3", got)
}

func TestASessionsWritesShowOnlyOnceItCommits(t *testing.T) {
	w := open(t)
	w.gives(query.Write, "create table notes (id int)", "")
	session, insert := w.session(), query.Statement{Space: "SALES", SQL: "insert into notes values (1), (2)"}
	_, err := session.Do(t.Context(), insert, nil)
	require.ErrorContains(t, err, "this is not one query")

	insert.Write = true
	written, err := session.Do(t.Context(), insert, nil)
	require.NoError(t, err)
	assert.EqualValues(t, 2, written)
	w.gives(query.Write, "select count(*) as n from notes", "n|0")
	require.NoError(t, session.Commit(t.Context()))
	w.gives(query.Write, "select count(*) as n from notes", "n|2")
}

func TestAViewerOfAnotherSpaceSeesOnlyWhatIsShared(t *testing.T) {
	w := open(t)
	w.define(strings.Replace(definitions, "{FINANCE: {}}", "{FINANCE: {}, SALES: {share: {FINANCE: [V_BIG]}}}", 1))
	ctx := api.WithCaller(t.Context(), api.Caller{User: "viewer", Grants: []api.Grant{{Space: "FINANCE", Role: api.Viewer}}})
	run := func(sql string) (string, error) {
		return firstColumn(ctx, w.session(), query.Statement{Space: "FINANCE", SQL: sql, Write: true})
	}
	for sql, want := range map[string]string{
		"select id::text from SALES.V_BIG order by id": "2 3",
		// The view filters out order 1, so the condition is never evaluated on it.
		"select id::text from SALES.V_BIG where if(id = 1, error('seen'), id = 2)": "2",
	} {
		got, err := run(sql)
		require.NoError(t, err, sql)
		assert.Equal(t, want, got)
	}
	for sql, want := range map[string]string{
		"from SALES.orders":           "there is no table or view SALES.orders in your spaces",
		"from SALES.nothing":          "there is no table or view SALES.nothing in your spaces",
		"explain from SALES.V_BIG":    "belongs to another space",
		"select getenv('HOME')":       "only an administrator of all spaces may call getenv",
		"create table notes (id int)": "needs the role administrator",
	} {
		_, err := run(sql)
		assert.ErrorContains(t, err, want, sql)
	}
	assert.Equal(t, []string{"FINANCE"}, w.session().Spaces(ctx))
	relations, err := w.session().Relations(ctx, "FINANCE", true)
	require.NoError(t, err)
	require.Len(t, relations, 1)
	assert.Equal(t, "V_BIG", relations[0].Name.Name)
	assert.Len(t, relations[0].Columns, 2)
	assert.Empty(t, relations[0].Definition)
}

func TestWritesToAnOpenTable(t *testing.T) {
	notes := ident.Name{Space: "SALES", Name: "notes"}
	filled := change.Schema{Columns: []change.Column{{Name: "id", Type: change.Integer}, {Name: "n", Type: change.Integer}}, Key: []string{"id"}}
	for write, want := range map[project.Write]string{
		project.Replace: "id,n,note|2,20,|3,30,",
		project.Upsert:  "id,n,note|1,1,a|2,20,b|3,30,",
		project.Append:  "id,n,note|1,1,a|2,2,b|2,20,|3,30,",
		project.Delete:  "id,n,note|1,1,a",
	} {
		w := open(t)
		w.gives(query.Write, "create table notes as from (values (1, 1, 'a'), (2, 2, 'b')) t(id, n, note)", "")
		w.update(notes, func(tx *store.Tx) error {
			_, err := query.WriteOpen(t.Context(), tx, notes, write, "(from (values (2, 20), (3, 30)) v(id, n))", filled)
			return err
		})
		w.gives(query.Write, "from notes order by all", want)
	}
}
