package kafka

import (
	"bytes"
	"cmp"
	"context"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"weir/internal/connector"
	"weir/internal/connector/kit/technical"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// deleteMissing deletes the topic's rows that the current load has not written, and counts them. It has to read the topic to find them.
func (t *target) deleteMissing(ctx context.Context, table connector.TargetTable) (deleted int64, err error) {
	found, err := t.topic(ctx, topicName(table.Ref))
	if err != nil || found == nil {
		return 0, cmp.Or(err, error(fault.Transientf("topic %s was deleted during its load", topicName(table.Ref))))
	}
	load := strconv.FormatInt(table.Sequence, 10)
	if len(table.Key) == 0 {
		return t.deleteEarlierMessages(ctx, found, table, load)
	}
	return t.sending(ctx, table, func(s *sender) error {
		w := &missingRowDeleter{sender: s, old: newRows(newDecoder(t.cluster), table.Ref, table.Schema, naming{table.Names(), table.Names()}), loaded: map[digest]bool{}, gone: change.NewBatch(table.Columns)}
		err := t.latest(ctx, found, func(message *kgo.Record) ([]byte, error) {
			if string(header(message, writeHeader)) == load {
				w.loaded[digestOf(message.Key)] = true
				return nil, nil
			}
			return message.Key, nil
		}, func(message *kgo.Record) error { return w.retract(ctx, message) })
		return cmp.Or(err, w.flush(ctx))
	})
}

// mustStay reports whether a message comes from another producer, so that the load must not delete it.
func mustStay(table connector.TargetTable, message *kgo.Record) bool {
	return table.OwnRowsOnly && string(header(message, writerHeader)) != table.Writer
}

// missingRowDeleter deletes the keys that a load has left out.
type missingRowDeleter struct {
	*sender
	old    *rows
	loaded map[digest]bool
	// gone has the keys of the rows to delete, and tombstones are for messages that have no key of this table's.
	gone       *change.Batch
	tombstones []*kgo.Record
}

func (w *missingRowDeleter) retract(ctx context.Context, message *kgo.Record) error {
	if message.Value == nil || w.loaded[digestOf(message.Key)] || mustStay(w.table, message) {
		return nil
	}
	key, err := w.old.keyOf(ctx, message)
	switch {
	case fault.KindOf(err) == fault.Transient || ctx.Err() != nil:
		return cmp.Or(context.Cause(ctx), err)
	case err == nil && w.old.deletes:
		return nil
	case !bytes.Equal(key, message.Key) || err != nil:
		w.tombstones = append(w.tombstones, &kgo.Record{Topic: w.topic, Key: bytes.Clone(message.Key), Headers: w.headers})
	}
	if err == nil && !w.loaded[digestOf(key)] {
		if err := w.old.appendTo(w.gone, true); err != nil {
			return err
		}
	}
	if w.gone.Full() || len(w.tombstones) == change.BatchRows {
		return w.flush(ctx)
	}
	return nil
}

func (w *missingRowDeleter) flush(ctx context.Context) error {
	tombstones := w.tombstones
	defer w.gone.Reset()
	w.tombstones = nil
	if err := w.send(ctx, tombstones); err != nil || w.gone.Len() == 0 {
		return err
	}
	return w.rows(ctx, technical.Retracted(w.table, func(emit connector.Emit) error { return emit(w.gone) }))
}

// deleteEarlierMessages deletes all messages before a load. That is the only way to delete rows that have no key.
func (t *target) deleteEarlierMessages(ctx context.Context, found *topic, table connector.TargetTable, load string) (deleted int64, err error) {
	firsts := found.ends()
	err = t.each(ctx, found, func(message *kgo.Record) error {
		if mustStay(table, message) {
			return connector.ErrForeignRows
		}
		if string(header(message, writeHeader)) == load {
			firsts[message.Partition] = min(firsts[message.Partition], message.Offset)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	var before kadm.Offsets
	for partition, first := range firsts {
		before.AddOffset(found.name, int32(partition), first, -1)
		deleted += first - found.spans[partition].start
	}
	answers, err := t.admin.DeleteRecords(ctx, before)
	return deleted, fault.At("topic "+found.name, t.explain(ctx, cmp.Or(err, answers.Error())))
}
