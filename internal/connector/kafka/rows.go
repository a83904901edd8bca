package kafka

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/connector/technical"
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
	// places has the columns by their names, as messages spell them, and -1 for other names.
	places map[string]int
	inKey  []bool
	keys   *change.Batch
	key    func(dst []byte, batch *change.Batch, row int) []byte

	// message is the one at hand. Values are its own by column, and deletes is set if it says that its row is gone.
	message *kgo.Record
	values  [][]byte
	deletes bool
}

func newRows(c *cluster, ref connector.Ref, schema change.Schema) *rows {
	r := &rows{
		decoder: newDecoder(c), ref: ref, schema: schema, places: map[string]int{}, values: make([][]byte, len(schema.Columns)),
		keys: change.NewBatch(schema.Columns), key: keyWriter(schema),
	}
	for _, column := range schema.Columns {
		r.inKey = append(r.inKey, slices.Contains(schema.Key, column.Name))
	}
	return r
}

// read makes a message the one at hand.
func (r *rows) read(ctx context.Context, message *kgo.Record) (err error) {
	clear(r.values)
	if r.message, r.deletes = message, message.Value == nil; r.deletes {
		err = r.readTombstone(ctx)
	} else {
		err = r.decode(ctx, message, message.Value)
	}
	if err != nil {
		return err
	}
	for _, m := range r.members {
		if string(m.name) == technical.Operation && !r.byOffset {
			// These are Datasphere's: deleted, deleted with its values, left the filter, and archived.
			r.deletes = slices.Contains([]string{`"X"`, `"D"`, `"B"`, `"M"`}, string(m.value))
		}
		r.set(m.name, m.value)
	}
	if r.byOffset {
		r.set([]byte(partitionColumn), strconv.AppendInt(nil, int64(message.Partition), 10))
		r.set([]byte(offsetColumn), strconv.AppendInt(nil, message.Offset, 10))
	}
	return nil
}

func (r *rows) set(name, value []byte) {
	at, known := r.places[string(name)]
	if !known {
		at = r.schema.Index(string(name))
		r.places[string(name)] = at
	}
	if at >= 0 {
		r.values[at] = value
	}
}

// readTombstone takes the key's values from the message's key: a record with their names, a bare value, or text as weir writes it.
func (r *rows) readTombstone(ctx context.Context) error {
	key := r.message.Key
	if header(r.message, writerHeader) == nil {
		if err := r.split(ctx, key); err == nil || fault.KindOf(err) == fault.Transient {
			return err
		}
		if value := r.bare(ctx, key); value != nil && len(r.schema.Key) == 1 {
			r.members = append(r.members[:0], member{[]byte(r.schema.Key[0]), value})
			return nil
		}
		if bytes.HasPrefix(key, []byte{0}) || !utf8.Valid(key) { // As text it would be no row's key, and delete nothing.
			key = nil
		}
	}
	r.members = r.members[:0]
	values := splitKey(key, len(r.schema.Key))
	if key == nil || len(values) != len(r.schema.Key) {
		return r.lacks(strings.Join(r.schema.Key, ", "))
	}
	for i, text := range values {
		value := toJSON(string(text))
		if text == nil {
			value = []byte("null")
		}
		r.members = append(r.members, member{[]byte(r.schema.Key[i]), value})
	}
	return nil
}

func (r *rows) lacks(column string) error {
	return fault.At(place(r.message), unreadable(errors.New("it does not have the key's "+column)))
}

// keyOf reads a message, and returns its row's key as weir would write it.
func (r *rows) keyOf(ctx context.Context, message *kgo.Record) ([]byte, error) {
	if err := r.read(ctx, message); err != nil {
		return nil, err
	}
	r.keys.Reset()
	if err := r.appendTo(r.keys, true); err != nil {
		return nil, err
	}
	return r.key([]byte{}, r.keys, 0), nil
}

// appendTo appends the row at hand, or only its key, to the first vectors of a batch.
func (r *rows) appendTo(batch *change.Batch, onlyKey bool) error {
	for i, value := range r.values {
		switch v := &batch.Vectors[i]; {
		case value == nil && r.inKey[i]:
			return r.lacks(r.schema.Columns[i].Name)
		case isNull(value), onlyKey && !r.inKey[i]:
			v.AppendNull()
		case !appendValue(v, value):
			return r.misfit(i)
		}
	}
	return nil
}

func (r *rows) misfit(column int) error {
	var key []string
	for _, name := range r.schema.Key {
		key = append(key, name+" = "+string(r.values[r.schema.Index(name)]))
	}
	misfit := &connector.MisfitError{Table: r.ref, Column: connector.Column{Column: r.schema.Columns[column]}, Key: strings.Join(key, ", "), Value: string(r.values[column])}
	return fault.At(place(r.message), fault.New("%v", misfit).Fix("state another type for it under types:, such as varchar"))
}
