package scaffold_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector"
	"weir/internal/definitions/scaffold"
	"weir/internal/testkit/memtest"
)

const url = "postgres://localhost/erp"

func erp(t *testing.T, setup string) (*memtest.DB, connector.Kinds) {
	t.Helper()
	db := memtest.New(t, setup)
	kind := memtest.Kind(map[string]*memtest.DB{"erp": db})
	kind.Type.Schemes = []string{"postgres"}
	return db, connector.Kinds{kind}
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(text)
}

func TestEachTableGetsATargetOfItsOwn(t *testing.T) {
	_, connectors := erp(t, `create table "a b" (id int primary key); create table a_b (id int primary key); create table "c*" (id int);
		create table log (line text); create table log_delta (id int primary key); create table "true" (id int primary key)`)
	dir := t.TempDir()
	_, err := scaffold.Create(t.Context(), dir, url, connectors)
	require.NoError(t, err)
	assert.Contains(t, read(t, dir, "weir.yaml"), `
      - {name: "a b", target: a_b}
      - {name: a_b, target: a_b_2}
      # "c*" would be taken for a pattern
      - {name: log, load_type: initial_only}  # it has no key
      - {name: log_delta, target: log_delta_2}
      - "true"
`)
}

func TestTheURLGoesOnlyWhereGitIgnoresIt(t *testing.T) {
	_, connectors := erp(t, "create table orders (id int primary key)")
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".env"), []byte("SOURCE_URL=other"), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, ".gitignore"), []byte(".env\n"), 0o600))
	_, err := scaffold.Create(t.Context(), dir, url, connectors)
	require.NoError(t, err)

	assert.Contains(t, read(t, dir, "weir.yaml"), `url: "${SOURCE_URL_2}"`)
	assert.Equal(t, "SOURCE_URL=other\nSOURCE_URL_2='"+url+"'\n", read(t, dir, ".env"))
	assert.Equal(t, ".env\n.weir/\n.env.*\n", read(t, dir, ".gitignore"))
	info, err := os.Stat(filepath.Join(dir, ".env"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestASourceThatFailsLeavesNothingBehind(t *testing.T) {
	db, connectors := erp(t, "create table orders (id int primary key)")
	broken, dir := errors.New("the source is broken"), filepath.Join(t.TempDir(), "new")
	db.FailOnce(memtest.Describe, broken)
	_, err := scaffold.Create(t.Context(), dir, url, connectors)
	require.ErrorIs(t, err, broken)
	assert.NoDirExists(t, dir)
}
