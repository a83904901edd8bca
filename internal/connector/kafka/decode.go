package kafka

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"weir/internal/fault"
)

// decoder takes messages apart. Their first bytes tell the format, so a topic may change from one to another.
type decoder struct {
	registry *registry
	schemas  map[string]*recordSchema
	avro     avroReader
	// members are those of the last message, and schema is its own unless it is JSON.
	members []member
	schema  *recordSchema
}

func newDecoder(c *cluster) *decoder {
	return &decoder{registry: c.registry, schemas: map[string]*recordSchema{}}
}

// place names a message for an error.
func place(message *kgo.Record) string {
	return fmt.Sprintf("topic %s, partition %d, offset %d", message.Topic, message.Partition, message.Offset)
}

var errUnreadable = errors.New("the message can't be read")

func unreadable(cause error) error {
	return fault.New("%w: %w", errUnreadable, cause).Fix("mend its producer, and set bad_messages: skip on the object to pass over such messages")
}

// decode reads a message's value or key.
func (d *decoder) decode(ctx context.Context, message *kgo.Record, data []byte) error {
	err := d.split(ctx, data)
	if err != nil && !fault.Explained(err) && ctx.Err() == nil {
		err = unreadable(err)
	}
	if err != nil {
		return fault.At(place(message), err)
	}
	return nil
}

func (d *decoder) split(ctx context.Context, data []byte) (err error) {
	d.members, d.schema, d.avro.rest, d.avro.bad = d.members[:0], nil, data, false
	switch {
	case bytes.HasPrefix(data, []byte(containerMagic)):
		schema, err := d.avro.container()
		if err != nil {
			return err
		}
		return d.record(string(schema))
	case len(data) >= framingSize && data[0] == 0:
		if d.registry == nil {
			return fault.New("the message's schema is in a registry").Fix("set registry on the connection")
		}
		schema, err := d.registry.schema(ctx, int(binary.BigEndian.Uint32(data[1:])))
		switch data = data[framingSize:]; {
		case err != nil:
			return err
		case schema.Type == sr.TypeAvro:
			d.avro.rest = data
			return d.record(schema.Schema)
		}
	}
	var ok bool
	if d.members, ok = appendMembers(d.members, bytes.TrimPrefix(data, []byte("\ufeff"))); !ok {
		return errors.New("it is neither a JSON object nor Avro with a schema")
	}
	return nil
}

func (d *decoder) record(schema string) (err error) {
	if d.schema = d.schemas[schema]; d.schema == nil {
		if d.schema, err = parseRecordSchema(schema); err != nil {
			return err
		}
		d.schemas[schema] = d.schema
	}
	d.members, err = d.avro.record(d.members, d.schema)
	return err
}

// bare returns as JSON a key that is one value and no record: a JSON string, or anything with a schema in the registry. It returns nil for others.
func (d *decoder) bare(ctx context.Context, key []byte) []byte {
	if len(key) < framingSize || key[0] != 0 || d.registry == nil {
		if key = bytes.TrimSpace(key); json.Valid(key) && key[0] == '"' {
			return key
		}
		return nil
	}
	schema, err := d.registry.schema(ctx, int(binary.BigEndian.Uint32(key[1:])))
	switch key = key[framingSize:]; {
	case err != nil:
	case schema.Type == sr.TypeAvro:
		if parsed, err := avro.ParseWithCache(schema.Schema, "", &avro.SchemaCache{}); err == nil {
			r := avroReader{rest: key}
			if r.value(parsed, 0); !r.bad && len(r.rest) == 0 {
				return r.json
			}
		}
	case json.Valid(key):
		return bytes.TrimSpace(key)
	}
	return nil
}
