package project

import _ "embed"

// SchemaFile is the name under which a project keeps Schema for editors.
const SchemaFile = "weir.schema.json"

// Schema is the JSON Schema of the project's files. A test generates it from the types.
//
//go:embed weir.schema.json
var Schema []byte
