package project_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"weir/internal/project"
)

func TestMissingVariableFailsOnlyItsUser(t *testing.T) {
	p := load(t, "", files{"weir.yaml": sample(t, "everything.yaml"), ".env": "THREADS=4"})
	shop, err := p.Endpoint("SHOP")
	must(t, err)
	equal(t, shop.Path, filepath.Join(p.Dir, "data/shop.db"))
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
		equal(t, db.URL, "postgres://me:"+want+"@db/erp")
	}
}

func TestRestoreGivesTheSameProject(t *testing.T) {
	p := load(t, "", files{"weir.yaml": sample(t, "everything.yaml")})
	stored, err := p.Snapshot()
	must(t, err)
	restored, err := p.Restore(stored)
	must(t, err)
	if diff := cmp.Diff(p, restored, cmpopts.IgnoreUnexported(project.Project{}, project.Folder{}, project.Chain{})); diff != "" {
		t.Error(diff)
	}
	equal(t, []int{len(restored.Objects()), restored.Chains[0].TaskIndex("api")}, []int{7, 4})
}

func TestTypedSecretsAreNotStored(t *testing.T) {
	for _, keys := range []string{
		`type: postgres, url: "postgres://me:hunter2@db/erp"`,
		`type: postgres, url: "postgres://me:a@hunter2/@${HOST}/erp"`,
		`type: postgres, url: "postgres://db/erp?password=hunter2&sslpassword=hunter2"`,
		`type: postgres, url: "host=db password = 'a hunter2' user=me"`,
		`type: sqlserver, url: "sqlserver://db?user id=sa&pwd=hunter2"`,
		`type: sqlserver, url: "sqlserver://db;user=sa;password=hunter2"`,
		`type: odata, url: "https://db/sap?sap-client=100&sap-password=hunter2&apikey=hunter2"`,
		`type: odata, url: "https://erp", oauth: {token_url: "https://db/token?code=hunter2", client_id: me, client_secret: hunter2}`,
		`type: files, url: "azblob://in", endpoint: "https://db?sv=1&sig=hunter2"`,
		`type: files, url: "s3://in?region=eu&secret_access_key=hunter2", endpoint: "https://me:hunter2@db"`,
		`type: kafka, brokers: "k:9092", registry: "https://db?token=hunter2"`,
		`type: smtp, url: "smtp://db", from: a@example.com, user: me, password: hunter2`,
		`type: http, url: "https://db/services/hunter2"`,
		`type: http, url: "https://hunter2@db"`,
		`type: http, url: "${SCHEME}://db?token=hunter2", headers: {Authorization: Bearer hunter2}`,
	} {
		text := "settings: {mask_key: hunter2}\nconnections: {C: {" + keys + "}}"
		p := load(t, "", files{"weir.yaml": text, ".env": "HOST=db\nSCHEME=http"})
		want, err := p.Endpoint("C")
		must(t, err)
		stored, err := p.Snapshot()
		must(t, err)
		if strings.Contains(string(stored), "hunter2") {
			t.Errorf("stored: %s", stored)
		}
		restored, err := p.Restore(stored)
		must(t, err)

		write(t, p.Dir, files{"weir.yaml": "half: [edited"})
		got, err := restored.Endpoint("C")
		must(t, err)
		equal(t, got, want)
		key, err := restored.MaskKey()
		must(t, err)
		equal(t, key, "hunter2")

		write(t, p.Dir, files{"weir.yaml": strings.NewReplacer("db", "other", "${HOST}", "other").Replace(text)})
		restored, err = p.Restore(stored)
		must(t, err)
		_, err = restored.Endpoint("C")
		failsWith(t, err, "the files no longer match")
	}
}
