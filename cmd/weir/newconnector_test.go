package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"weir/internal/cli"
	"weir/internal/connector"
	"weir/internal/connector/example"
	"weir/internal/project"
)

var (
	// withoutExample is the program's list, even while a reader of the guide tries the example in it.
	withoutExample = slices.DeleteFunc(slices.Clone(connectors), func(k connector.Kind) bool { return k.Type.Name == example.Kind.Type.Name })
	// withExample has the one line that adds a connector.
	withExample = append(slices.Clone(withoutExample), example.Kind)
)

const greetings = `connections:
  HELLO: {type: example, greeting: "${GREETING}", token: sesame}
replication_flows:
  RF: {source: {connection: HELLO}, load_type: initial_only, objects: [{name: greetings, rows: 2}]}
remote_tables:
  live: {connection: HELLO, object: greetings, rows: 5}
`

func writeProject(t *testing.T, dir, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, project.MainFile), []byte(text), 0o600))
}

// weir runs a command with the example connector, and returns all that it prints.
func weir(t *testing.T, dir string, wantCode int, args ...string) string {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	options := cli.Options{Stdin: strings.NewReader(""), Stdout: output, Stderr: output, Connectors: withExample}
	code := cli.Run(t.Context(), append([]string{"-C", dir}, args...), options)
	require.NoError(t, output.Close())
	printed, err := os.ReadFile(output.Name())
	require.NoError(t, err)
	require.Equal(t, wantCode, code, "%s", printed)
	return string(printed)
}

func TestANewConnectorReplicatesWithKeysOfItsOwn(t *testing.T) {
	t.Setenv("GREETING", "hola")
	dir := t.TempDir()
	writeProject(t, dir, greetings)
	messages := []string{"sql", "select string_agg(message, '+' order by id) || '.' from greetings"}

	weir(t, dir, cli.Done, "check")
	assert.Contains(t, weir(t, dir, cli.Done, "browse", "HELLO"), "greetings")
	weir(t, dir, cli.Done, "run", "RF")
	assert.Contains(t, weir(t, dir, cli.Done, messages...), "hola 1+hola 2.")
	assert.Contains(t, weir(t, dir, cli.Done, "sql", "select max(message) from live"), "hola 5")

	writeProject(t, dir, strings.Replace(greetings, "rows: 2", "rows: 1", 1))
	assert.Contains(t, weir(t, dir, cli.Done, "plan"), "the way in which it is read changed")
	weir(t, dir, cli.Done, "deploy")
	weir(t, dir, cli.Done, "run", "RF")
	assert.Contains(t, weir(t, dir, cli.Done, messages...), "hola 1.")
}

func TestANewConnectorHasTheDeltaMethodsCursorAndCompare(t *testing.T) {
	dir := t.TempDir()
	use := func(delta string) {
		writeProject(t, dir, "connections: {HELLO: {type: example, greeting: hola, token: sesame}}\n"+
			"replication_flows: {RF: {source: {connection: HELLO}, objects: [{name: greetings, delta: {"+delta+"}}]}}")
	}
	use("method: log")
	assert.Contains(t, weir(t, dir, cli.Failed, "check"), "greetings has no delta method log; choose one of: cursor, compare")
	for _, delta := range []string{"method: cursor, column: id", "method: compare"} {
		use(delta)
		weir(t, dir, cli.Done, "run", "RF")
		weir(t, dir, cli.Done, "run", "RF")
		assert.Contains(t, weir(t, dir, cli.Done, "verify", "RF"), "equal, 3 rows")
	}
}

func TestANewConnectorsKeysAreChecked(t *testing.T) {
	t.Setenv("GREETING", "hola")
	t.Setenv("TWO_WORDS", "buenos días")
	for _, c := range []struct{ old, new, want string }{
		{`greeting: "${GREETING}", `, "", "weir.yaml:2: HELLO has no greeting; add greeting:"},
		{"greeting:", "greting:", "weir.yaml:2: unknown key greting in HELLO; did you mean greeting?"},
		{"${GREETING}", "buenos días", "weir.yaml:2: greeting has several words; write one"},
		{"${GREETING}", "${TWO_WORDS}", "weir.yaml:2: HELLO: greeting has several words; write one"},
		{"token:", "url:", "weir.yaml:2: url is not a key of an example connection; use greeting or token"},
		{"rows: 2", "rows: 0", `weir.yaml:4: rows can't be "0"; write a whole number from 1 to 1000000`},
		{"rows: 2", "rowz: 2", "weir.yaml:4: unknown key rowz in objects; did you mean rows?"},
		{"rows: 5", "sheet: a", "weir.yaml:6: sheet is for a files source"},
		{`example, greeting: "${GREETING}", token: sesame`, "sqlite, path: a", "weir.yaml:4: rows is for an example source"},
	} {
		dir := t.TempDir()
		writeProject(t, dir, strings.Replace(greetings, c.old, c.new, 1))
		folder, err := project.Locate(dir, "", withExample.Types())
		require.NoError(t, err)
		p, err := folder.Load()
		if err == nil {
			err = p.CheckVariables()
		}
		assert.ErrorContains(t, err, c.want)
	}
}

func TestANewConnectorIsInTheSchemaAndTheReference(t *testing.T) {
	assert.NoError(t, validator(t, withExample)(greetings))
	assert.Error(t, validator(t, withoutExample)(greetings))
	page := string(keyDocs(t, withExample).Reference())
	assert.Contains(t, page, "| `greeting` | The word that each row starts with. Required. |")
	assert.Contains(t, page, "| `rows` | How many rows the table has; without it, 3. For example sources. |")
}

func TestTheGuideQuotesTheExampleAndItsProjectRuns(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(repository, name))
		require.NoError(t, err)
		return string(text)
	}
	blocks := map[string][]string{}
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(read("docs/connectors/writing.md"), -1) {
		blocks[block[1]] = append(blocks[block[1]], block[2])
	}
	require.NotEmpty(t, blocks["go"])
	for _, quoted := range blocks["go"] {
		assert.Contains(t, read("internal/connector/example/kind.go"), quoted)
	}
	dir := t.TempDir()
	writeProject(t, dir, blocks["yaml"][0])
	weir(t, dir, cli.Done, "run", "RF")
	assert.Contains(t, weir(t, dir, cli.Done, "sql", "from greetings"), "hola 2")
}
