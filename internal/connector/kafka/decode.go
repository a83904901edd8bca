package kafka

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"weir/internal/fault"
)

// decoder parses messages. It detects the format from each message's first bytes, so a topic may switch formats. Its methods return a plain
// error for a bad message, which may be skipped. They return a fault for what weir or the registry can't do, which is never skipped.
type decoder struct {
	registry *registry
	// embedded caches the schemas of Avro container files by their text. registered caches the registry's schemas by id, with nil for a JSON Schema.
	embedded   map[string]*messageSchema
	registered map[uint32]*messageSchema
	avro       avroReader
	// members are those of the last message, and schema is its own unless it is JSON.
	members []member
	schema  *recordSchema
}

func newDecoder(c *cluster) *decoder {
	return &decoder{registry: c.registry, embedded: map[string]*messageSchema{}, registered: map[uint32]*messageSchema{}}
}

// messageLocation names a message for an error.
func messageLocation(message *kgo.Record) string {
	return fmt.Sprintf("topic %s, partition %d, offset %d", message.Topic, message.Partition, message.Offset)
}

var (
	errUnreadable = errors.New("the message can't be read")
	// errUnregistered means that either the message is junk or the registry is the wrong one. Only the user can tell which.
	errUnregistered = errors.New("the message's schema is not known")
	errNoFormat     = errors.New("it is neither a JSON object nor Avro with a schema")
)

func unreadable(cause error) error {
	return fault.New("%w: %w", errUnreadable, cause).Fix("fix its producer, and set bad_messages: skip on the object to skip such messages")
}

func unsupported(format string, args ...any) error {
	return fault.New("weir does not read "+format, args...).Fix("have the rows written to a topic as JSON objects or Avro records")
}

// decode reads a message's value.
func (d *decoder) decode(ctx context.Context, message *kgo.Record) error {
	value, err := d.split(ctx, message.Value)
	switch {
	case err == nil && value == nil:
		return nil
	case err == nil:
		err = unsupported("a message whose schema is no record or object")
	case fault.Explained(err) || ctx.Err() != nil:
	case bytes.HasPrefix(message.Value, []byte(singleObjectMagic)):
		err = unsupported("Avro's single-object encoding")
	case header(message, "__value_schema_id") != nil:
		err = unsupported("a message that names its schema in a header")
	default:
		err = unreadable(err)
	}
	return fault.At(messageLocation(message), err)
}

// readKey decodes a message's key. A record goes into the members. A single value, which is a JSON string
// or anything with a registered schema, is returned as JSON. Any other key gives nothing.
func (d *decoder) readKey(ctx context.Context, key []byte) ([]byte, error) {
	value, err := d.split(ctx, key)
	if err == nil || fault.Explained(err) || ctx.Err() != nil {
		return value, err
	}
	d.members = d.members[:0]
	if bytes.HasPrefix(key, []byte(`"`)) && json.Valid(key) {
		return bytes.TrimSpace(key), nil
	}
	return nil, nil
}

// split reads a record into the members. If a schema says that the data is something else, it returns that as JSON.
func (d *decoder) split(ctx context.Context, data []byte) (value []byte, err error) {
	d.members, d.schema = d.members[:0], nil
	d.avro = avroReader{rest: data, json: d.avro.json[:0]}
	var schema *messageSchema
	framed := len(data) >= framingSize && data[0] == 0
	switch {
	case bytes.HasPrefix(data, []byte(containerMagic)):
		schema, err = d.embeddedSchema()
	case framed:
		schema, err = d.registeredSchema(ctx, schemaID(data))
		data, d.avro.rest = data[framingSize:], data[framingSize:]
	}
	if err != nil {
		return nil, err
	}
	if schema != nil {
		return d.splitAvro(schema)
	}
	var ok bool
	d.members, ok = appendMembers(d.members, bytes.TrimPrefix(data, []byte("\ufeff")))
	switch {
	case ok:
		return nil, checkEscapes(data, d.members)
	case framed && json.Valid(data):
		return bytes.TrimSpace(data), nil
	}
	return nil, errNoFormat
}

func (d *decoder) splitAvro(schema *messageSchema) (value []byte, err error) {
	chosen := 0
	if schema.union {
		chosen = int(d.avro.index(len(schema.branches)))
	}
	if d.avro.bad {
		return nil, errNotAvro
	}
	d.schema = schema.branches[chosen].record
	if d.schema == nil {
		d.avro.value(schema.branches[chosen].schema, 0)
		return d.avro.json, d.avro.finish()
	}
	d.members, err = d.avro.record(d.members, d.schema)
	return nil, err
}

func (d *decoder) embeddedSchema() (*messageSchema, error) {
	text, err := d.avro.container()
	if err != nil {
		return nil, err
	}
	if schema, ok := d.embedded[string(text)]; ok {
		return schema, nil
	}
	if !json.Valid(text) {
		return nil, errors.New("its Avro schema is not JSON")
	}
	schema, err := parseMessageSchema(string(text))
	if err == nil {
		d.embedded[string(text)] = schema
	}
	return schema, err
}

func (d *decoder) registeredSchema(ctx context.Context, id uint32) (*messageSchema, error) {
	if schema, ok := d.registered[id]; ok {
		return schema, nil
	}
	found, err := d.registry.schema(ctx, id)
	var schema *messageSchema
	switch {
	case err != nil:
	case found.kind == sr.TypeAvro:
		schema, err = parseMessageSchema(found.texts...)
	case found.kind != sr.TypeJSON:
		err = unsupported("messages with a schema of the type %s", found.kind)
	}
	if err == nil {
		d.registered[id] = schema
	}
	return schema, err
}
