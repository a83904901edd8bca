package postgres

import (
	"testing"

	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/testkit/pgtest"
)

func TestWhichTablesAReadMayTouchBesideItsOwn(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	db.Exec(`create table t (id int); create table stranger (id int); create extension hstore;
		create table member (id int); alter extension hstore add table member;
		create schema internal; alter extension hstore add schema internal; create table internal.chunk (id int)`)
	source, err := Kind.Open(t.Context(), connector.Config{URL: db.URL})
	require.NoError(t, err)
	defer source.Close()
	tables, err := source.Describe(t.Context(), []connector.Ref{{Container: "public", Name: "t"}})
	require.NoError(t, err)
	for touched, want := range map[string]string{"t": "0", "member": "0", "internal.chunk": "0", "stranger": "1"} {
		if got := db.Value("select from t, " + touched + " other; select count(*) from (" + alteredTablesSQL(tables[0]) + ") found"); got != want {
			t.Errorf("%s: %s tables count as misread, want %s", touched, got, want)
		}
	}
}
