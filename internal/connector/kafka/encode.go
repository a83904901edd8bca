package kafka

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"weir/internal/connector"
	"weir/internal/connector/kit/technical"
	"weir/internal/data/change"
	"weir/internal/data/render"
	"weir/internal/fault"
)

const formatAvro = "avro"

// encoder makes one write's messages, from rows with the technical columns.
type encoder struct {
	table connector.TargetTable
	topic string
	key   func(dst []byte, batch *change.Batch, row int) []byte
	// value returns the column that the format can't hold, or -1.
	value func(dst []byte, batch *change.Batch, row int) (_ []byte, badColumn int)
	// headers end with the one that only a batch's first message has.
	headers []kgo.RecordHeader
	// largest is the most bytes that the topic takes in a batch of messages.
	largest int
}

func (c *cluster) newEncoder(ctx context.Context, table connector.TargetTable) (*encoder, error) {
	e := &encoder{table: table, topic: topicName(table.Ref), key: keyWriter(table.Schema), headers: []kgo.RecordHeader{
		{Key: writerHeader, Value: []byte(table.Writer)},
		{Key: writeHeader, Value: strconv.AppendInt(nil, table.Sequence, 10)},
		{Key: schemaHeader, Value: toJSON(table.Schema)},
	}}
	columns := technical.Columns(table.Schema)
	schema, object := sr.Schema{Type: sr.TypeJSON}, render.Object(columns)
	if table.Output.Format == formatAvro {
		schema = sr.Schema{Type: sr.TypeAvro, Schema: avroSchema(table.Name, columns)}
		e.value = avroWriter(columns)
		if c.registry == nil {
			e.value = inContainer(schema.Schema, e.value)
		}
	} else {
		schema.Schema = jsonSchema(table.Name, columns)
		e.value = func(dst []byte, batch *change.Batch, row int) ([]byte, int) { return object(dst, batch, row), -1 }
	}
	if c.registry != nil {
		id, err := c.registry.register(ctx, e.topic, schema)
		if err != nil {
			return nil, err
		}
		bare := e.value
		e.value = func(dst []byte, batch *change.Batch, row int) ([]byte, int) {
			return bare(binary.BigEndian.AppendUint32(append(dst, 0), uint32(id)), batch, row)
		}
	}
	e.largest = c.largestBatch(ctx, e.topic)
	return e, nil
}

func toJSON(value any) []byte {
	text, _ := json.Marshal(value) // It is only given strings, numbers and lists of them.
	return text
}

// largestBatch is Kafka's default for a user who may not ask.
func (c *cluster) largestBatch(ctx context.Context, topic string) int {
	const usual, most = 1_000_000, 64 << 20
	topics, _ := c.admin.DescribeTopicConfigs(ctx, topic)
	for _, described := range topics {
		for _, setting := range described.Configs {
			if size, err := strconv.Atoi(setting.MaybeValue()); err == nil && setting.Key == "max.message.bytes" {
				return min(size, most)
			}
		}
	}
	return usual
}

// jsonSchema allows no additional properties. Only then does a registry accept a schema with a new column as compatible.
func jsonSchema(title string, columns []change.Column) string {
	properties := map[string]any{}
	for _, c := range columns {
		kinds := []string{"null", "string"}
		switch _, _, decimal := c.Type.Digits(); {
		case c.Type == change.Boolean:
			kinds[1] = "boolean"
		case c.Type == change.SmallInt, c.Type == change.Integer, c.Type == change.BigInt:
			kinds[1] = "integer"
		case decimal:
			kinds[1] = "number"
		case c.Type == change.Float, c.Type == change.Double:
			kinds = append(kinds, "number") // NaN is a string.
		}
		properties[c.Name] = map[string]any{"type": kinds}
	}
	return string(toJSON(map[string]any{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": title, "type": "object", "properties": properties, "additionalProperties": false,
	}))
}

// messages returns a batch's rows as messages that share no memory with it.
func (e *encoder) messages(batch *change.Batch) ([]*kgo.Record, error) {
	const blockSize = 256 << 10
	records, messages := make([]kgo.Record, batch.Len()), make([]*kgo.Record, batch.Len())
	var block []byte
	for row := range records {
		if cap(block) < blockSize/16 {
			block = make([]byte, 0, blockSize)
		}
		block = e.key(block, batch, row)
		split := len(block)
		var badColumn int
		block, badColumn = e.value(block, batch, row)
		if badColumn >= 0 {
			return nil, e.valueError(batch, row, badColumn, "holds "+render.Shown(&batch.Vectors[badColumn], row)+", which Avro can't hold").
				Fix("correct the value, list the column under columns: with type: varchar, or use format: json")
		}
		m := &records[row]
		m.Topic, m.Value, m.Headers = e.topic, block[split:], e.headers[:len(e.headers)-min(row, 1)]
		if len(e.table.Key) > 0 {
			m.Key = block[:split]
		}
		if err := e.checkSize(m, batch, row); err != nil {
			return nil, err
		}
		messages[row], block = m, block[len(block):]
	}
	return messages, nil
}

// checkSize counts all headers, so that whether a row fits does not depend on its place.
func (e *encoder) checkSize(m *kgo.Record, batch *change.Batch, row int) error {
	const framing = 200
	size := len(m.Key) + len(m.Value) + framing
	for _, h := range e.headers {
		size += len(h.Value)
	}
	if size <= e.largest {
		return nil
	}
	column, longest := 0, 0
	for i := range e.table.Columns {
		if v := &batch.Vectors[i]; v.HoldsBytes() && !v.Null(row) && len(v.Bytes(row)) > longest {
			column, longest = i, len(v.Bytes(row))
		}
	}
	return e.valueError(batch, row, column, fmt.Sprintf("makes a message of %d bytes, and topic %s takes %d", size, e.topic, e.largest)).
		Fix("raise the topic's max.message.bytes, or exclude the column")
}

func (e *encoder) valueError(batch *change.Batch, row, column int, problem string) *fault.Error {
	return fault.New("%s: column %s of %s %s", e.table.Ref, e.table.Columns[column].Name, render.Row(e.table.Schema, batch, row), problem)
}
