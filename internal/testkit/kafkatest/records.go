package kafkatest

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"weir/internal/connector/conformance"
	"weir/internal/data/change"
)

// Records returns the values of a topic's messages, but for tombstones. The schema says which JSON strings are blobs.
func (c *Cluster) Records(topic string, schema change.Schema) (records []conformance.Record) {
	c.t.Helper()
	columns := map[*avro.Schema][]avro.SchemaField{}
	registered := map[int]*avro.Schema{}
	for _, message := range c.Messages(topic) {
		var fields map[string]any
		var written *avro.Schema
		switch value := message.Value; {
		case value == nil:
			continue
		case value[0] == 'O':
			written, message.Value = c.unpack(value)
		case value[0] == 0:
			id := int(binary.BigEndian.Uint32(value[1:]))
			if _, known := registered[id]; !known {
				registered[id] = c.avroSchema(id)
			}
			written, message.Value = registered[id], value[5:]
		}
		if written == nil {
			records = append(records, conformance.ParseJSON(c.t, schema, message.Value))
		} else {
			if columns[written] == nil {
				columns[written] = written.Root().Fields
			}
			_, err := written.Decode(message.Value, &fields)
			require.NoError(c.t, err)
			records = append(records, recordOf(columns[written], fields))
		}
	}
	return records
}

// avroSchema is nil for a schema of another kind.
func (c *Cluster) avroSchema(id int) *avro.Schema {
	client, err := sr.NewClient(sr.URLs(c.Registry.URL()))
	require.NoError(c.t, err)
	schema, err := client.SchemaByID(c.t.Context(), id)
	require.NoError(c.t, err)
	if schema.Type != sr.TypeAvro {
		return nil
	}
	return c.parse(schema.Schema)
}

func (c *Cluster) parse(schema string) *avro.Schema {
	if c.parsed[schema] == nil {
		parsed, err := avro.Parse(schema)
		require.NoError(c.t, err)
		c.parsed[schema] = parsed
	}
	return c.parsed[schema]
}

// unpack returns the schema and the record of an Avro file that has one.
func (c *Cluster) unpack(data []byte) (*avro.Schema, []byte) {
	layout := c.parse(`{"type": "record", "name": "file", "fields": [
		{"name": "Magic", "type": {"type": "fixed", "name": "magic", "size": 4}}, {"name": "Meta", "type": {"type": "map", "values": "string"}},
		{"name": "Marker", "type": {"type": "fixed", "name": "marker", "size": 16}},
		{"name": "Count", "type": "long"}, {"name": "Block", "type": "bytes"}, {"name": "End", "type": "marker"}]}`)
	var file struct {
		Magic       [4]byte
		Meta        map[string]string
		Marker, End [16]byte
		Count       int64
		Block       []byte
	}
	if _, err := layout.Decode(data, &file); err != nil || file.Count != 1 || file.Marker != file.End {
		c.t.Fatalf("no Avro file of one record: %+v, %v", file, err)
	}
	return c.parse(file.Meta["avro.schema"]), file.Block
}

func recordOf(columns []avro.SchemaField, fields map[string]any) conformance.Record {
	record := conformance.Record{}
	for _, field := range columns {
		name, _ := field.Props["weir.name"].(string)
		if value := fields[field.Name]; value != nil {
			record[cmp.Or(name, field.Name)] = textOf(value)
		}
	}
	return record
}

func textOf(value any) string {
	switch x := value.(type) {
	case []byte:
		return conformance.BlobText(x)
	case *big.Rat:
		places, _ := x.FloatPrec()
		return x.FloatString(places)
	case time.Duration:
		return time.Time{}.Add(x).Format("15:04:05.999999")
	case time.Time:
		return strings.TrimSuffix(x.Format("2006-01-02 15:04:05.999999"), " 00:00:00")
	}
	return fmt.Sprint(value)
}
