package kafka

import (
	"bytes"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"weir/internal/connector"
)

// reader reads a part of a topic as changes to a table.
type reader struct {
	*source
	described *reading
	part      *topic
	rows      *rows
	textKeys  *rows
	// read counts the messages of a table with a key.
	read int64
}

// newReader reads the messages after some offsets.
func (s *source) newReader(table connector.Table, after []int64) *reader {
	described := table.Private.(*reading)
	r := &reader{source: s, described: described, part: described.topic.after(after)}
	r.rows = newRows(newDecoder(s.cluster), table.Ref, table.Schema(), described.names)
	r.textKeys = newTextKeys(r.rows.decoder, table.Key, described.names)
	r.rows.byOffset = len(table.Key) == 0 || slices.Contains(table.Key, offsetColumn) && !described.profile.keyed(described.input)
	return r
}

// changes passes on the messages that are the last of their rows. If it returns errOpaqueKey, it has passed on none.
func (r *reader) changes(ctx context.Context, take func(*rows) error) error {
	if r.rows.byOffset {
		return r.each(ctx, r.part, func(message *kgo.Record) error {
			if message.Value == nil {
				return nil
			}
			return r.pass(ctx, message, take)
		})
	}
	return r.latest(ctx, r.part, func(message *kgo.Record) ([]byte, error) {
		r.read++
		if message.Value == nil && message.Key != nil && !isOwn(message) {
			if err := r.checkTombstone(ctx, message); err != nil {
				return nil, err
			}
		}
		return r.keyOf(ctx, message)
	}, func(message *kgo.Record) error { return r.pass(ctx, message, take) })
}

// liveRows sends the last message of each row, unless a tombstone with the same message key follows it. The reader must cover the whole topic.
func (r *reader) liveRows(ctx context.Context, take func(*rows) error) error {
	tombstones, err := r.findTombstones(ctx, r.rows, r.part)
	if err != nil {
		return err
	}
	return r.latest(ctx, r.part, func(message *kgo.Record) ([]byte, error) {
		if message.Value == nil {
			return nil, nil
		}
		return r.keyOf(ctx, message)
	}, func(message *kgo.Record) error {
		deleted, err := tombstones.delete(ctx, r.rows, message)
		if deleted || err != nil {
			return err
		}
		return r.pass(ctx, message, take)
	})
}

// keyOf returns nil for a message that does not count.
func (r *reader) keyOf(ctx context.Context, message *kgo.Record) ([]byte, error) {
	key, err := r.rows.keyOf(ctx, message)
	// weir writes tombstones only for message keys in an earlier format, so they delete no row.
	outdated := message.Value == nil && isOwn(message) && !bytes.Equal(key, message.Key)
	if outdated || skips(r.described.input, message, err) {
		return nil, nil
	}
	return key, err
}

func (r *reader) pass(ctx context.Context, message *kgo.Record, take func(*rows) error) error {
	switch err := r.rows.read(ctx, message); {
	case skips(r.described.input, message, err):
		return nil
	case err != nil:
		return err
	}
	return take(r.rows)
}
