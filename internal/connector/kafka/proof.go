package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"weir/internal/connector"
	"weir/internal/fault"
)

// A partition loses messages only from its end, as in an unclean election or a restore. So as long as it has a flow's
// last message, it has all the others too, apart from those that retention and compaction removed.

// proof is what a target's topic must still have.
type proof struct {
	// Last is by partition.
	Last map[int32]writtenMessage `json:"last,omitempty"`
	// Lost is set if a write found that messages were lost. Its own messages now have their offsets.
	Lost bool `json:"lost,omitempty"`
}

// writtenMessage is a message by its offset, and by the number of its write, since another may take the offset.
type writtenMessage struct {
	Offset int64 `json:"offset"`
	Write  int64 `json:"write"`
}

func parseProof(text string) (p proof) {
	_ = json.Unmarshal([]byte(text), &p) // An empty one asks for nothing.
	return p
}

// offsets are those that a partition gave to a write's messages.
type offsets struct{ first, last, count int64 }

// with returns the proof after a write. It also returns the earlier last messages that the write did not follow directly, which may have been lost.
func (p proof) with(write int64, given map[int32]offsets) (next, unconfirmed proof) {
	next, unconfirmed = proof{Last: map[int32]writtenMessage{}, Lost: p.Lost}, proof{Last: map[int32]writtenMessage{}}
	maps.Copy(next.Last, p.Last)
	for partition, o := range given {
		switch before, known := p.Last[partition]; {
		case known && o.first <= before.Offset, o.count > o.last-o.first+1: // An offset was given twice.
			next.Lost = true
		case known && o.first > before.Offset+1:
			unconfirmed.Last[partition] = before
		}
		next.Last[partition] = writtenMessage{o.last, write}
	}
	return next, unconfirmed
}

func (t *target) Prove(ctx context.Context, table connector.TargetTable) (string, error) {
	next, unconfirmed := parseProof(table.Proof).with(table.Sequence, t.takeReceipt(table))
	if len(next.Last) == 0 {
		return "", nil
	}
	if len(unconfirmed.Last) > 0 && !next.Lost {
		found, err := t.topic(ctx, topicName(table.Ref))
		if err != nil || found == nil {
			return "", cmp.Or(err, error(fault.Transientf("topic %s was deleted while it was being written", topicName(table.Ref))))
		}
		whole, err := t.holds(ctx, found, unconfirmed)
		if err != nil {
			return "", err
		}
		next.Lost = !whole
	}
	return string(toJSON(next)), nil
}

// holds reports whether a topic has lost none of a proof's messages.
func (c *cluster) holds(ctx context.Context, t *topic, p proof) (bool, error) {
	if p.Lost {
		return false, nil
	}
	for partition, last := range p.Last {
		held, err := c.holdsMessage(ctx, t, partition, last)
		if !held || err != nil {
			return false, fault.At("topic "+t.name, c.explain(ctx, err))
		}
	}
	return true, nil
}

func (c *cluster) holdsMessage(ctx context.Context, t *topic, partition int32, m writtenMessage) (bool, error) {
	if int(partition) >= len(t.spans) {
		return false, nil
	}
	if m.Offset >= t.spans[partition].end { // Another producer's open transaction may hide it.
		ends, err := c.admin.ListEndOffsets(kadm.WithAuthorizedOps(ctx), t.name)
		end, listed := ends.Lookup(t.name, partition)
		if !listed {
			end.Err = kerr.LeaderNotAvailable
		}
		return m.Offset < end.Offset, cmp.Or(err, end.Err)
	}
	message, err := c.messageAt(ctx, t, partition, m.Offset)
	return message == nil || string(header(message, writeHeader)) == strconv.FormatInt(m.Write, 10), err
}

// topicWriter identifies one writer of one topic.
type topicWriter struct{ topic, writer string }

// receipt collects the offsets of one write, whose senders may be several.
type receipt struct {
	write int64
	mu    sync.Mutex
	given map[int32]offsets
}

func (r *receipt) add(results kgo.ProduceResults) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, result := range results {
		m := result.Record
		if result.Err != nil || m.Offset < 0 { // A broker need not tell the offsets of a batch that it had already.
			continue
		}
		o := cmp.Or(r.given[m.Partition], offsets{first: m.Offset})
		r.given[m.Partition] = offsets{min(o.first, m.Offset), max(o.last, m.Offset), o.count + 1}
	}
}

func (t *target) receiptOf(table connector.TargetTable) *receipt {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := topicWriter{topicName(table.Ref), table.Writer}
	if r := t.receipts[at]; r == nil || r.write != table.Sequence {
		t.receipts[at] = &receipt{write: table.Sequence, given: map[int32]offsets{}}
	}
	return t.receipts[at]
}

// takeReceipt returns the offsets of a write by partition, and forgets them.
func (t *target) takeReceipt(table connector.TargetTable) map[int32]offsets {
	r := t.receiptOf(table)
	r.mu.Lock()
	defer r.mu.Unlock()
	given := r.given
	r.given = map[int32]offsets{}
	return given
}
