package kafka

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"weir/internal/data/change"
	"weir/internal/fault"
)

// messageSchema is that of a whole message. It has one branch, unless it is a union, as for a topic with several kinds of events.
type messageSchema struct {
	union    bool
	branches []avroBranch
}

type avroBranch struct {
	schema *avro.SchemaNode
	// record is nil if the branch is something else.
	record *recordSchema
}

// recordSchema is an Avro record, and the columns that its fields are.
type recordSchema struct {
	fields  []avro.SchemaField
	columns []change.Column
}

// parseMessageSchema parses the last of some schemas, each of which may name the types of those before it.
func parseMessageSchema(texts ...string) (*messageSchema, error) {
	var root *avro.SchemaNode
	var cache avro.SchemaCache
	named := namedTypes{}
	for _, text := range texts {
		parsed, err := cache.Parse(pruneSchema(text))
		if err != nil {
			return nil, fault.New("weir can't read the message's Avro schema: %.200w", err)
		}
		root = parsed.Root()
		named.link(root)
	}
	s, branches := &messageSchema{}, []avro.SchemaNode{*root}
	if root.Type == "union" {
		s.union, branches = true, root.Branches
	}
	for _, branch := range branches {
		s.branches = append(s.branches, avroBranch{&branch, recordOf(&branch)})
	}
	return s, nil
}

// pruneSchema removes from a schema what the library may refuse and a reader does not need: defaults,
// and decimals with an impossible precision, which Avro says to read as plain bytes.
func pruneSchema(text string) string {
	var tree any
	if json.Unmarshal([]byte(text), &tree) != nil {
		return text
	}
	var prune func(node any)
	prune = func(node any) {
		switch node := node.(type) {
		case []any:
			for _, item := range node {
				prune(item)
			}
		case map[string]any:
			delete(node, "default")
			for _, value := range node {
				prune(value)
			}
			if node["logicalType"] != "decimal" {
				return
			}
			if _, err := avro.Parse(string(toJSON(node))); err != nil {
				delete(node, "logicalType")
			}
		}
	}
	prune(tree)
	return string(toJSON(tree))
}

// namedTypes has the definitions of records, enums and fixeds by their full names.
type namedTypes map[string]*avro.SchemaNode

// link replaces each reference to a named type with its definition, so that a recursive
// type becomes a cycle. It also drops the logical types that weir ignores.
func (named namedTypes) link(root *avro.SchemaNode) {
	namespaces := map[*avro.SchemaNode]string{}
	var walk func(node *avro.SchemaNode, namespace string)
	walk = func(node *avro.SchemaNode, namespace string) {
		if !slices.Contains(logicalTypeBases[node.LogicalType], node.Type) {
			node.LogicalType = ""
		}
		switch node.Type {
		case "null", "boolean", "int", "long", "float", "double", "bytes", "string":
		case "array":
			walk(node.Items, namespace)
		case "map":
			walk(node.Values, namespace)
		case "union":
			for i := range node.Branches {
				walk(&node.Branches[i], namespace)
			}
		case "enum", "fixed":
			named[fullName(node.Namespace, node.Name)] = node
		case "record", "error":
			name := fullName(node.Namespace, node.Name)
			named[name], node.Type = node, "record"
			for i := range node.Fields {
				walk(&node.Fields[i].Type, name[:strings.LastIndex(name, ".")])
			}
		default:
			namespaces[node] = namespace
		}
	}
	walk(root, "")
	for reference, namespace := range namespaces {
		*reference = *cmp.Or(named[fullName(namespace, reference.Type)], named[fullName("", reference.Type)], reference)
	}
}

// fullName always has a point, which comes first if there is no namespace.
func fullName(namespace, name string) string {
	if strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

// logicalTypeBases has the base types that each logical type is valid for. Avro says to ignore it on any other.
var logicalTypeBases = map[string][]string{
	"decimal": {"bytes", "fixed"}, "uuid": {"string"}, "date": {"int"}, "time-millis": {"int"}, "time-micros": {"long"},
	"timestamp-millis": {"long"}, "timestamp-micros": {"long"}, "local-timestamp-millis": {"long"}, "local-timestamp-micros": {"long"},
}

// recordOf returns nil for what is no record.
func recordOf(schema *avro.SchemaNode) *recordSchema {
	if schema.Type != "record" {
		return nil
	}
	s := &recordSchema{fields: schema.Fields}
	for _, f := range s.fields {
		name, renamed := f.Props[nameProperty].(string)
		if !renamed {
			name = f.Name
		}
		s.columns = append(s.columns, change.Column{Name: name, Type: typeOfAvro(&f.Type)})
	}
	return s
}

var typesOfAvro = map[string]change.Type{
	"boolean": change.Boolean, "int": change.Integer, "long": change.BigInt, "float": change.Float, "double": change.Double,
	"bytes": change.Blob, "fixed": change.Blob, "record": change.JSON, "array": change.JSON, "map": change.JSON,
	"uuid": change.UUID, "date": change.Date, "time-millis": change.Time, "time-micros": change.Time,
	"timestamp-millis": change.TimestampTZ, "timestamp-micros": change.TimestampTZ,
	"local-timestamp-millis": change.Timestamp, "local-timestamp-micros": change.Timestamp,
}

func typeOfAvro(schema *avro.SchemaNode) (t change.Type) {
	switch {
	case schema.Type == "null":
		return ""
	case schema.Type == "union":
		for _, branch := range schema.Branches {
			t = wider(t, typeOfAvro(&branch))
		}
		return t
	case schema.LogicalType == "decimal":
		return decimalOrText(schema.Precision, schema.Scale)
	}
	return cmp.Or(typesOfAvro[schema.LogicalType], typesOfAvro[schema.Type], change.Varchar)
}
