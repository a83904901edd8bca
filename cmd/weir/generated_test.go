package main

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"weir/internal/connector"
	"weir/internal/project"
)

const repository = "../.."

var update = flag.Bool("update", false, "write the generated files again")

func TestTheSchemaAndTheReferenceAreFresh(t *testing.T) {
	docs := keyDocs(t, connectors)
	schema, err := docs.Schema()
	require.NoError(t, err)
	for name, want := range map[string][]byte{"internal/project/" + project.SchemaFile: schema, "docs/reference/keys.md": docs.Reference()} {
		path := filepath.Join(repository, name)
		if *update {
			require.NoError(t, os.WriteFile(path, want, 0o600))
		}
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		if string(got) != string(want) {
			t.Errorf("%s is stale; run: go test ./cmd/weir -run Fresh -update", name)
		}
	}
}

// keyDocs takes the keys' comments from the source, and fails the test for a key that has none.
func keyDocs(t *testing.T, kinds connector.Kinds) project.KeyDocs {
	packages := map[string]map[string]string{}
	return project.KeyDocs{Types: kinds.Types(), Comment: func(owner reflect.Type, field string) string {
		folder := filepath.Join(repository, strings.TrimPrefix(owner.PkgPath(), "weir"))
		if packages[folder] == nil {
			packages[folder] = fieldComments(t, folder)
		}
		comment := packages[folder][owner.Name()+"."+field]
		assert.NotEmpty(t, comment, "%s.%s needs a comment that tells users what its key does", owner, field)
		return comment
	}}
}

// fieldComments returns the comments of a package's fields by Type.Field.
func fieldComments(t *testing.T, folder string) map[string]string {
	comments := map[string]string{}
	sources, err := filepath.Glob(filepath.Join(folder, "*.go"))
	require.NoError(t, err)
	for _, name := range sources {
		source, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		require.NoError(t, err)
		owner := ""
		for n := range ast.Preorder(source) {
			switch n := n.(type) {
			case *ast.TypeSpec:
				owner = n.Name.Name
			case *ast.Field:
				if n.Tag != nil && len(n.Names) > 0 {
					comments[owner+"."+n.Names[0].Name] = strings.Join(strings.Fields(n.Doc.Text()), " ")
				}
			}
		}
	}
	return comments
}

// validator returns what checks a project's YAML against the schema for some connectors.
func validator(t *testing.T, kinds connector.Kinds) func(text string) error {
	generated, err := keyDocs(t, kinds).Schema()
	require.NoError(t, err)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(string(generated)))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource(project.SchemaFile, document))
	schema, err := compiler.Compile(project.SchemaFile)
	require.NoError(t, err)
	return func(text string) error {
		var value any
		require.NoError(t, yaml.Unmarshal([]byte(text), &value))
		return schema.Validate(value)
	}
}

func TestTheSchemaAgreesWithTheLoader(t *testing.T) {
	sample := func(name string) string {
		text, err := os.ReadFile(filepath.Join(repository, "internal/project/testdata", name))
		require.NoError(t, err)
		return strings.ReplaceAll(string(text), "2026-01-01", `"2026-01-01"`)
	}
	const topic = "connections: {K: {type: kafka, brokers: k}}\n"
	validate := validator(t, connectors)
	for text, valid := range map[string]bool{
		sample("reference.yaml"):              true,
		sample("everything.yaml"):             true,
		"views: {V: {sql: x, persits: true}}": false,
		"transformation_flows: {T: {sql: x}}": false,
		"tables: {T: {storage: tape}}":        false,
		`connections: {K: {type: kafka, brokers: [a, b], tls: "${TLS}", sasl: plain, description: x}}`: true,
		"connections: {K: {type: kafka, brokers: k, tls: maybe}}":                                      false,
		"connections: {K: {type: kafka}}":                                                              false,
		"connections: {K: {type: sqlite, path: a, brokers: k}}":                                        false,
		"connections: {K: {type: oracle, url: a}}":                                                     false,
		topic + "environments: {prod: {connections: {K: {user: me}}}}":                                 true,
		topic + "environments: {prod: {connections: {K: {usr: me}}}}":                                  false,
		topic + "remote_tables: {T: {connection: K, object: t, format: avro}}":                         true,
		topic + "remote_tables: {T: {connection: K, object: t, format: xml}}":                          false,
	} {
		_, err := project.Parse(text, connectors.Types()...)
		assert.Equal(t, valid, err == nil, "the loader on %.80s: %v", text, err)
		err = validate(text)
		assert.Equal(t, valid, err == nil, "the schema on %.80s: %v", text, err)
	}
}
