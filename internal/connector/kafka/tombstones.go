package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"weir/internal/fault"
)

// A tombstone has only a message key, and deletes the row that was written under that key. Usually the message key spells
// the row's key. If it does not, or is ambiguous, only the earlier messages tell which row is meant.

var errOpaqueKey = errors.New("a tombstone's key does not say which row it deletes")

func isOwn(message *kgo.Record) bool { return header(message, writerHeader) != nil }

// readKey takes the key's values from the message's key: a record with their names, a bare value, or text.
func (r *rows) readKey(ctx context.Context) error {
	key := r.message.Key
	if isOwn(r.message) {
		return r.setKey(splitKey(key, len(r.keyIndexes)))
	}
	if key == nil {
		return r.setKey(nil)
	}
	value, err := r.decoder.readKey(ctx, key)
	switch {
	case err != nil:
		return fault.At(messageLocation(r.message), err)
	case len(r.members) > 0:
		r.setMembers()
		return nil
	case value != nil && len(r.keyIndexes) == 1:
		r.values[r.keyIndexes[0]] = value
		return nil
	case bytes.HasPrefix(key, []byte{0}) || !utf8.Valid(key): // As text it would be no row's key, and delete nothing.
		return r.setKey(nil)
	}
	return r.setKey(splitForeignKey(key, len(r.keyIndexes)))
}

func (r *rows) setKey(texts [][]byte) error {
	if len(texts) != len(r.keyIndexes) || r.message.Key == nil {
		return r.lacks(strings.Join(r.schema.Key, ", "))
	}
	for i, text := range texts {
		r.values[r.keyIndexes[i]] = []byte("null")
		if text != nil {
			r.values[r.keyIndexes[i]] = toJSON(string(text))
		}
	}
	return nil
}

// spelledKey returns the row's key that a message's key spells, or nil. Only an outage is an error.
func (r *rows) spelledKey(ctx context.Context, message *kgo.Record) ([]byte, error) {
	tombstone := *message
	tombstone.Value = nil
	key, err := r.keyOf(ctx, &tombstone)
	if fault.KindOf(err) == fault.Transient || ctx.Err() != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return key, nil
}

// tombstones are the last ones of a whole topic, by the message's key and by the row's key that it spells.
type tombstones struct {
	byMessageKey, byRowKey map[digest]position
}

func (s *source) findTombstones(ctx context.Context, r *rows, t *topic) (*tombstones, error) {
	found := &tombstones{byMessageKey: map[digest]position{}, byRowKey: map[digest]position{}}
	used, spells := map[digest]bool{}, map[digest]digest{}
	err := s.each(ctx, t, func(message *kgo.Record) error {
		if message.Key == nil {
			return nil
		}
		id := digestOf(message.Key)
		if message.Value != nil {
			used[id] = true
			return nil
		}
		keepLater(found.byMessageKey, id, positionOf(message))
		key, err := r.spelledKey(ctx, message)
		if key != nil {
			spells[id] = digestOf(key)
		}
		return err
	})
	for id, row := range spells {
		if !used[id] {
			keepLater(found.byRowKey, row, found.byMessageKey[id])
		}
	}
	return found, err
}

// delete reports whether a tombstone follows a message that has a row.
func (t *tombstones) delete(ctx context.Context, r *rows, message *kgo.Record) (bool, error) {
	tombstone, found := t.byMessageKey[digestOf(message.Key)]
	if found && tombstone.follows(positionOf(message)) {
		return true, nil
	}
	key, err := r.keyOf(ctx, message)
	if err != nil {
		return false, err
	}
	tombstone, found = t.byRowKey[digestOf(key)]
	if !found || !tombstone.follows(positionOf(message)) {
		return false, nil
	}
	// The tombstone's own messages may have been compacted away. It is not for a row whose message has an unrelated key.
	spelled, err := r.spelledKey(ctx, message)
	return message.Key == nil || bytes.Equal(spelled, key), err
}
