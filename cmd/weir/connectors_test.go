package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/connector/kafka"
	"weir/internal/fault"
	"weir/internal/files/storage"
	"weir/internal/project"
)

func load(t *testing.T, text string) *project.Project {
	t.Helper()
	dir := t.TempDir()
	writeProject(t, dir, text)
	folder, err := project.Locate(dir, "", withExample.Types())
	require.NoError(t, err)
	p, err := folder.Load()
	require.NoError(t, err, text)
	return p
}

func TestTypedSecretsAreNotStored(t *testing.T) {
	t.Setenv("HOST", "db")
	t.Setenv("SCHEME", "http")
	for _, keys := range []string{
		`type: postgres, url: "postgres://me:hunter2@db/erp"`,
		`type: postgres, url: "postgres://me:a@hunter2/@${HOST}/erp"`,
		`type: postgres, url: "postgres://db/erp?password=hunter2&sslpassword=hunter2"`,
		`type: postgres, url: "host=db password = 'a hunter2' user=me"`,
		`type: mysql, url: "mysql://me:hunter2@db/erp"`,
		`type: hana, url: "hdb://me:hunter2@db"`,
		`type: sqlserver, url: "sqlserver://db?user id=sa&pwd=hunter2"`,
		`type: sqlserver, url: "sqlserver://db;user=sa;password=hunter2"`,
		`type: odata, url: "https://db/sap?sap-client=100&sap-password=hunter2&apikey=hunter2"`,
		`type: odata, url: "https://db", user: me, password: hunter2, headers: {APIKey: hunter2}`,
		`type: odata, url: "https://erp", oauth: {token_url: "https://db/token?code=hunter2", client_id: me, client_secret: hunter2}`,
		`type: files, url: "azblob://in", endpoint: "https://db?sv=1&sig=hunter2"`,
		`type: files, url: "s3://in?region=eu&secret_access_key=hunter2", endpoint: "https://me:hunter2@db"`,
		`type: files, url: "s3://in", password: hunter2, catalog: "https://db?key=hunter2", headers: {Authorization: hunter2}`,
		`type: kafka, brokers: "k:9092", registry: "https://db?token=hunter2"`,
		`type: kafka, brokers: [db], user: me, password: hunter2`,
		`type: smtp, url: "smtp://db", from: a@example.com, user: me, password: hunter2`,
		`type: http, url: "https://db/services/hunter2"`,
		`type: http, url: "https://hunter2@db"`,
		`type: http, url: "${SCHEME}://db?token=hunter2", headers: {Authorization: Bearer hunter2}`,
		`type: spark, url: "sc://db/;x-key=hunter2"`,
		`type: example, greeting: db, token: hunter2`,
	} {
		text := "settings: {mask_key: hunter2}\nconnections: {C: {" + keys + "}}"
		p := load(t, text)
		want, err := p.Endpoint("C")
		require.NoError(t, err)
		stored, err := p.Snapshot()
		require.NoError(t, err)
		assert.NotContains(t, string(stored), "hunter2")
		restored, err := p.Restore(stored)
		require.NoError(t, err)

		writeProject(t, p.Dir, "half: [edited")
		got, err := restored.Endpoint("C")
		require.NoError(t, err)
		assert.Equal(t, want, got)
		key, err := restored.MaskKey()
		require.NoError(t, err)
		assert.Equal(t, "hunter2", key)

		writeProject(t, p.Dir, strings.NewReplacer("/db", "/other", "@db", "@other", "=db", "=other", "[db", "[other", " db", " other", "${HOST}", "other").Replace(text))
		restored, err = p.Restore(stored)
		require.NoError(t, err)
		_, err = restored.Endpoint("C")
		assert.ErrorContains(t, err, "the files no longer match", "a secret must not follow %s to another server", keys)
	}
}

func TestAConnectionWithMistakesIsShownWithoutSecrets(t *testing.T) {
	for _, keys := range []string{
		`url: "postgres://me:hunter2@db"`,
		`type: postgress, url: "postgres://me:hunter2@db"`,
		`type: htp, url: "https://db/hunter2"`,
		`type: postgres, url: "postgres://db", password: hunter2, pasword: hunter2, headers: {A: hunter2}`,
		`type: sqlite, oauth: {client_secret: hunter2}`,
		`type: odata, password: [hunter2], headers: hunter2, oauth: hunter2`,
	} {
		shown, err := connectors.Types().ShowConnection("C: {" + keys + "}")
		require.NoError(t, err)
		assert.NotContains(t, string(shown), "hunter2")
	}
}

// Deploys compare these forms with those that earlier releases stored.
func TestConnectionsAreStoredAsTheyAreTyped(t *testing.T) {
	for keys, want := range map[string]string{
		`type: Postgres, url: "${URL}", max_connections: 8, user: ""`:     `"type": "postgres", "url": "${URL}", "max_connections": "8"`,
		`type: kafka, brokers: "a,b", tls: No, sasl: PLAIN`:               `"type": "kafka", "brokers": ["a,b"], "tls": "No", "sasl": "PLAIN"`,
		`type: http, url: "${URL}", description: x, headers: {}`:          `"type": "http", "url": "${URL}", "description": "x"`,
		`type: kafka, brokers: k, tls: "", sasl: "", max_connections: ""`: `"type": "kafka", "brokers": ["k"]`,
	} {
		got, err := json.Marshal(load(t, "connections: {C: {"+keys+"}}").Connections[0])
		require.NoError(t, err)
		assert.JSONEq(t, `{"name": "C", `+want+"}", string(got))
	}
}

func TestVariablesFillKeysOfAnyType(t *testing.T) {
	t.Setenv("TLS", "no")
	t.Setenv("SASL", "SCRAM-SHA-256")
	t.Setenv("NOTHING", "")
	p := load(t, `connections:
  K: {type: kafka, brokers: k, tls: "${TLS}", sasl: "${SASL}", ca_file: ca.pem, user: "${NOTHING}"}
  F: {type: files, url: "file://in", max_connections: "${NOTHING}"}
  WRONG: {type: mysql, url: "mysql://db", max_connections: "${TLS}"}
  EMPTY: {type: sqlite, path: "${NOTHING}"}`)
	for name, want := range map[string]any{
		"K": kafka.Config{Brokers: []string{"k"}, TLS: new(false), SASL: "scram-sha-256", CAFile: filepath.Join(p.Dir, "ca.pem")},
		"F": storage.Config{URL: filepath.Join(p.Dir, "in")},
	} {
		endpoint, err := p.Endpoint(name)
		require.NoError(t, err)
		assert.Equal(t, want, endpoint.Keys)
	}
	err := p.CheckVariables()
	assert.ErrorContains(t, err, `weir.yaml:4: WRONG: max_connections can't be "no"`)
	assert.ErrorContains(t, err, "weir.yaml:5: EMPTY: path is empty; give its variable a value")
}

func TestEachMistakeInAConnectorsKeysGetsOneError(t *testing.T) {
	const others = "connections: {DB: {type: postgres, url: x=y}, F: {type: files, url: in}, K: {type: kafka, brokers: k}, O: {type: odata, url: 'http://o'}}\n---\n"
	connection := func(keys string) string { return "connections:\n  C:\n    " + strings.ReplaceAll(keys, "; ", "\n    ") }
	source := func(keys string) string {
		return "replication_flows: {RF: {objects: [a], source: {connection: " + keys + "}}}"
	}
	target := func(keys string) string {
		return "replication_flows: {RF: {objects: [a], source: {connection: DB}, target: {connection: " + keys + "}}}"
	}
	for text, want := range map[string]string{
		connection("url: x"):                                                                            "4: C has no type; add type:",
		connection("typ: postgres; url: x"):                                                             "5: unknown key typ in C; did you mean type?",
		connection("type: postgress"):                                                                   `5: type can't be "postgress"; did you mean postgres?`,
		connection("type: mysql; url: postgres://db"):                                                   "6: the url does not start with mysql:// or mariadb://",
		connection("type: hana; url: 'hdb://:1'"):                                                       "6: the url can't be read",
		connection("type: postgres; url: x=y; max_connections: 0"):                                      `7: max_connections can't be "0"`,
		connection("type: kafka; brokers: me:pw@k"):                                                     "6: brokers can't be read",
		connection("type: kafka; brokers: k; sasl: gssapi"):                                             `7: sasl can't be "gssapi"`,
		connection("type: kafka; brokers: k; registry: k:8081"):                                         "7: registry: the url does not start with https://",
		connection("type: smtp; url: smtp://m"):                                                         "4: C has no from",
		connection("type: smtp; url: smtp://m; from: bob"):                                              "7: from is not an e-mail address",
		connection("type: files; url: ftp://f"):                                                         "6: the url is no folder",
		connection("type: spark; url: http://s"):                                                        "6: the url can't be read",
		connection("type: odata; url: http://o; oauth: {token_url: t, client_id: a, client_secret: b}"): "7: token_url can't be used",
		connection("type: odata; url: http://o; user: me; oauth: {token_url: 'http://t', client_id: a, client_secret: b}"): "7: the connection has both user and oauth",
		source("F, slot: s"):                          "3: slot is for a postgres source",
		source("F, format: avro"):                     "3: a files source has no format avro; use csv",
		source("F, format: cvs"):                      "did you mean csv?",
		source("F, separator: ab"):                    `3: separator can't be "ab"`,
		source("K, sheet: a"):                         "3: sheet is for a files source",
		source("DB, date_numbers: seconds"):           "3: date_numbers is for a sqlite source",
		target("O"):                                   "3: the connection O is of type odata; name one of type postgres, mysql, sqlite, hana, sqlserver, files or kafka here",
		target("DB, compression: gzip"):               "3: compression is for a files or kafka target",
		target("K, format: csv"):                      "3: a kafka target has no format csv; use json or avro",
		target("F, format: CSV, compression: snappy"): "3: snappy is not for csv files",
		target("F, delimiter: tab"):                   "3: delimiter is for CSV files",
		target("F, format: csv, delimiter: ab"):       `3: "ab" can't be a delimiter`,
	} {
		_, err := project.Parse(others+text, connectors.Types()...)
		assert.ErrorContains(t, err, want, text)
		assert.Len(t, fault.List(err), 1, text)
	}
}
