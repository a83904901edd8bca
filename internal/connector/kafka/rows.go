package kafka

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"weir/internal/connector"
	"weir/internal/connector/kit/technical"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// The columns that tell the messages of a topic without a key apart.
const (
	partitionColumn = "__partition"
	offsetColumn    = "__offset"
)

// rows reads messages as rows of a table.
type rows struct {
	*decoder
	ref    connector.Ref
	schema change.Schema
	// byOffset is set if each message is a row of its own.
	byOffset bool
	names    naming
	// indexes has the columns by their names, as messages spell them, and -1 for other names.
	indexes                     map[string]int
	keyIndexes                  []int
	partitionIndex, offsetIndex int
	inKey                       []bool
	keys                        *change.Batch
	key                         func(dst []byte, batch *change.Batch, row int) []byte

	// message is the current one. Values are its own by column, and deletes is set if it says that its row is gone.
	message *kgo.Record
	values  [][]byte
	deletes bool
}

func newRows(d *decoder, ref connector.Ref, schema change.Schema, names naming) *rows {
	r := &rows{
		decoder: d, ref: ref, schema: schema, names: names, indexes: map[string]int{}, values: make([][]byte, len(schema.Columns)),
		keys: change.NewBatch(schema.Columns), key: keyWriter(schema), partitionIndex: schema.Index(partitionColumn), offsetIndex: schema.Index(offsetColumn),
	}
	for _, column := range schema.Columns {
		r.inKey = append(r.inKey, slices.Contains(schema.Key, column.Name))
	}
	for _, name := range schema.Key {
		r.keyIndexes = append(r.keyIndexes, schema.Index(name))
	}
	return r
}

// read makes a message the current one.
func (r *rows) read(ctx context.Context, message *kgo.Record) error {
	if message.Value == nil {
		clear(r.values)
		r.message, r.deletes = message, true
		return r.readKey(ctx)
	}
	if err := r.decode(ctx, message); err != nil {
		return err
	}
	r.takeDecoded(message)
	return nil
}

// takeDecoded is read for a message that the decoder has already decoded.
func (r *rows) takeDecoded(message *kgo.Record) {
	clear(r.values)
	r.message, r.deletes = message, false
	r.setMembers()
	if r.byOffset {
		r.setNumber(r.partitionIndex, int64(message.Partition))
		r.setNumber(r.offsetIndex, message.Offset)
	}
}

func (r *rows) setMembers() {
	for _, m := range r.members {
		if string(m.name) == technical.Operation && !r.byOffset && r.message.Value != nil {
			// These are Datasphere's: deleted, deleted with its values, left the filter, and archived.
			r.deletes = slices.Contains([]string{`"X"`, `"D"`, `"B"`, `"M"`}, string(m.value))
		}
		at, known := r.indexes[string(m.name)]
		if !known {
			at = r.schema.Index(r.names.column(string(m.name)))
			r.indexes[string(m.name)] = at
		}
		if at >= 0 {
			r.values[at] = m.value
		}
	}
}

func (r *rows) setNumber(at int, x int64) {
	if at >= 0 {
		r.values[at] = strconv.AppendInt(nil, x, 10)
	}
}

func (r *rows) lacks(column string) error {
	return fault.At(messageLocation(r.message), unreadable(errors.New("it does not have the key's "+column)))
}

// keyOf reads a message, and returns its row's key as weir would write it.
func (r *rows) keyOf(ctx context.Context, message *kgo.Record) ([]byte, error) {
	if err := r.read(ctx, message); err != nil {
		return nil, err
	}
	return r.rowKey()
}

func (r *rows) rowKey() ([]byte, error) {
	r.keys.Reset()
	if err := r.appendTo(r.keys, true); err != nil {
		return nil, err
	}
	return r.key([]byte{}, r.keys, 0), nil
}

// appendTo appends the current row, or only its key, to the first vectors of a batch.
func (r *rows) appendTo(batch *change.Batch, onlyKey bool) error {
	for i, value := range r.values {
		switch v := &batch.Vectors[i]; {
		case value == nil && r.inKey[i]:
			return r.lacks(r.schema.Columns[i].Name)
		case isNull(value), onlyKey && !r.inKey[i]:
			v.AppendNull()
		case !appendValue(v, value):
			return r.valueError(i)
		}
	}
	return nil
}

func (r *rows) valueError(column int) error {
	var key []string
	for _, name := range r.schema.Key {
		key = append(key, name+" = "+string(r.values[r.schema.Index(name)]))
	}
	valueError := &connector.ValueError{Table: r.ref, Column: connector.Column{Column: r.schema.Columns[column]}, Key: strings.Join(key, ", "), Value: string(r.values[column])}
	return fault.At(messageLocation(r.message), fault.New("%v", valueError).Fix("state another type for it under types:, such as varchar"))
}
