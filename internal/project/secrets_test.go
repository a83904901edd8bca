package project_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"weir/internal/connector"
	"weir/internal/project"
)

func TestMissingVariableFailsOnlyItsUser(t *testing.T) {
	p := load(t, "", files{"weir.yaml": sample(t, "everything.yaml"), ".env": "THREADS=4"})
	shop, err := p.Endpoint("SHOP")
	must(t, err)
	equal(t, fmt.Sprint(shop.Keys), "{"+filepath.Join(p.Dir, "data/shop.db")+"}")
	_, err = p.Settings()
	must(t, err)
	_, err = p.Endpoint("ERP")
	failsWith(t, err, "weir.yaml:15: the connection ERP needs the variable ERP_URL, which is not set")
	for _, name := range []string{"MASK_KEY", "ERP_URL", "HOOK_URL", "TOKEN"} {
		failsWith(t, p.CheckVariables(), "needs the variable "+name)
	}
}

func TestVariablesInOrderOfPrecedence(t *testing.T) {
	t.Setenv("A", "process")
	p := load(t, "dev", files{
		"weir.yaml": `settings: {mask_key: "${A} ${B} ${C} $${D}"}` + "\nviews: {V: {sql: \"select '${A}'\"}}",
		".env.dev":  "A=dev\nB=dev", ".env": "A=base\nB=base\nC=base",
	})
	key, err := p.MaskKey()
	must(t, err)
	equal(t, key, "process dev base ${D}")
	equal(t, p.Views[0].SQL.Text, "select '${A}'")
}

func maskKey(t *testing.T, dotenv string) (string, error) {
	t.Helper()
	return load(t, "", files{"weir.yaml": `settings: {mask_key: "<${KEY}>"}`, ".env": dotenv}).MaskKey()
}

func TestDotenv(t *testing.T) {
	for dotenv, want := range map[string]string{
		"\uFEFF# why\r\n\r\nexport KEY = a b  \r\n": "a b",
		"KEY=pa$SWORD#1 # why":                      "pa$SWORD#1",
		"KEY=#1":                                    "#1",
		"KEY= # none":                               "",
		"KEY=\nOTHER=x":                             "",
		`KEY="a \"b\" # c" # why`:                   `a "b" # c`,
		"  KEY='two\n${LINES}'\n":                   "two\n${LINES}",
		"HOST=db\nKEY=x://${HOST}/?a=b":             "x://db/?a=b",
	} {
		got, err := maskKey(t, dotenv)
		must(t, err)
		equal(t, got, "<"+want+">")
	}
	for _, dotenv := range []string{"A=1\nKEY hunter2", "A=1\nKEY=\"hunter2"} {
		_, err := maskKey(t, dotenv)
		equal(t, fmt.Sprint(err), ".env:2: this line sets no variable; write NAME=value, and close any quotes")
	}
}

func TestPasswordStaysText(t *testing.T) {
	p := load(t, "", files{"weir.yaml": `connections: {DB: {type: postgres, url: "postgres://me:${PASSWORD}@db/erp"}}`})
	for password, want := range map[string]string{"p@ss/w#rd 100%": "p%40ss%2Fw%23rd%20100%25", "p%40ss": "p%40ss"} {
		t.Setenv("PASSWORD", password)
		db, err := p.Endpoint("DB")
		must(t, err)
		equal(t, db.Keys.(connector.Config).URL, "postgres://me:"+want+"@db/erp")
	}
}

func TestRestoreGivesTheSameProject(t *testing.T) {
	p := load(t, "", files{"weir.yaml": sample(t, "everything.yaml")})
	stored, err := p.Snapshot()
	must(t, err)
	restored, err := p.Restore(stored)
	must(t, err)
	if diff := cmp.Diff(p, restored, cmpopts.IgnoreUnexported(project.Project{}, project.Folder{}, project.Chain{}), cmp.AllowUnexported(project.Connection{})); diff != "" {
		t.Error(diff)
	}
	equal(t, []int{len(restored.Objects()), restored.Chains[0].TaskIndex("api")}, []int{7, 4})
}
