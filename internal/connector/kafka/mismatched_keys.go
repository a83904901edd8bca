package kafka

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// A message's key is mismatched if it does not spell the key of its row. Each message is checked when it
// is profiled, since compaction may have removed it by the time its tombstone is read.

// maxMismatchedKeys keeps a token small. With more, no tombstone is resolved by its key alone.
const maxMismatchedKeys = 32

// shortDigest stands for some bytes in a token.
func shortDigest(data []byte) string {
	sum := digestOf(data)
	return fmt.Sprintf("%x", sum[:8])
}

// newTextKeys reads only the key of each row, and as text, which does not depend on the types that later messages bring.
func newTextKeys(d *decoder, key []string, names naming) *rows {
	var schema change.Schema
	for _, name := range key {
		name = names.resolve(name)
		schema.Key = append(schema.Key, name)
		schema.Columns = append(schema.Columns, change.Column{Name: name, Type: change.Varchar})
	}
	return newRows(d, connector.Ref{}, schema, names)
}

// noteMismatchedKey records the message that was just decoded, if its key is mismatched.
func (p *profiler) noteMismatchedKey(ctx context.Context, message *kgo.Record) error {
	key := p.StatedKey
	if len(key) == 0 && !isOwn(message) {
		key = p.Key
	}
	if len(key) == 0 || message.Key == nil || len(p.MismatchedKeys) > maxMismatchedKeys {
		return nil
	}
	if p.keys == nil || len(p.keys.names.fields) != len(p.Columns) || !slices.Equal(p.key, key) {
		p.key, p.keys = key, newTextKeys(p.decoder, key, nameColumns(p.fields(), true))
	}
	p.keys.takeDecoded(message)
	own, _ := p.keys.rowKey() // A message without one is no row.
	spelled, err := p.keys.spelledKey(ctx, message)
	if err != nil || own == nil || bytes.Equal(own, spelled) {
		return err
	}
	for _, keyDigest := range []string{shortDigest(own), shortDigest(spelled)} {
		if !slices.Contains(p.MismatchedKeys, keyDigest) {
			p.MismatchedKeys = append(p.MismatchedKeys, keyDigest)
		}
	}
	return nil
}

// checkTombstone returns errOpaqueKey unless the key of another producer's tombstone is enough to tell which row it deletes.
func (r *reader) checkTombstone(ctx context.Context, message *kgo.Record) error {
	mismatched := r.described.profile.MismatchedKeys
	if len(mismatched) > maxMismatchedKeys || mayBeEscaped(message.Key) {
		return errOpaqueKey
	}
	if len(mismatched) == 0 {
		return nil
	}
	spelled, err := r.textKeys.spelledKey(ctx, message)
	if err == nil && slices.Contains(mismatched, shortDigest(spelled)) {
		return errOpaqueKey
	}
	return err
}
