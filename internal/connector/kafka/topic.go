package kafka

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"weir/internal/connector"
	"weir/internal/fault"
)

// prefixOf adds a dot to a container that does not already end in a separator.
func prefixOf(container string) string {
	if container == "" || strings.ContainsAny(container[len(container)-1:], "._-") {
		return container
	}
	return container + "."
}

// topicName returns a table's topic. If Kafka would refuse the name, its characters are replaced and a digest is added to keep it unique.
func topicName(ref connector.Ref) string {
	const longest = 249
	name := prefixOf(ref.Container) + ref.Name
	legal := strings.Map(func(r rune) rune { return onlyAlphanumeric(r, "._-") }, name)
	if legal == name && len(name) <= longest && strings.Trim(name, ".") != "" {
		return name
	}
	return fmt.Sprintf("%.*s-%.4x", longest-9, legal, sha256.Sum256([]byte(name)))
}

// onlyAlphanumeric replaces with _ every character except ASCII letters, digits and the given signs.
func onlyAlphanumeric(r rune, signs string) rune {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune(signs, r) {
		return r
	}
	return '_'
}

// topic is a range of a topic's messages. At first it covers all committed messages.
type topic struct {
	name string
	// id changes when a topic is deleted and created again.
	id [16]byte
	// spans are by the number of their partition.
	spans []span
}

// span is the offsets from start up to end.
type span struct {
	// epoch grows with each election of a leader.
	leader, epoch int32
	start, end    int64
}

// topic returns nil if there is none of that name.
func (c *cluster) topic(ctx context.Context, name string) (*topic, error) {
	fresh := kadm.WithAuthorizedOps(ctx) // which is not answered from the client's cache
	details, err := c.admin.ListTopicsWithInternal(fresh, name)
	detail := details[name]
	if errors.Is(detail.Err, kerr.UnknownTopicOrPartition) {
		return nil, nil
	}
	var starts, ends kadm.ListedOffsets
	if err = cmp.Or(err, detail.Err); err == nil {
		starts, err = c.admin.ListStartOffsets(fresh, name)
	}
	if err == nil {
		ends, err = c.admin.ListCommittedOffsets(fresh, name)
	}
	t := &topic{name: name, id: detail.ID}
	for _, p := range detail.Partitions.Sorted() {
		start, hasStart := starts.Lookup(name, p.Partition)
		end, hasEnd := ends.Lookup(name, p.Partition)
		if err = cmp.Or(err, start.Err, end.Err); !hasStart || !hasEnd {
			err = cmp.Or(err, error(kerr.LeaderNotAvailable))
		}
		t.spans = append(t.spans, span{p.Leader, p.LeaderEpoch, start.Offset, end.Offset})
	}
	if err != nil {
		return nil, fault.At("topic "+name, c.explain(ctx, err))
	}
	return t, nil
}

func (t *topic) messages() (n int64) {
	for _, s := range t.spans {
		n += s.end - s.start
	}
	return n
}

func (t *topic) ends() (offsets []int64) {
	for _, s := range t.spans {
		offsets = append(offsets, s.end)
	}
	return offsets
}

func (t *topic) epochs() (epochs []int32) {
	for _, s := range t.spans {
		epochs = append(epochs, s.epoch)
	}
	return epochs
}

// after returns the part that follows the given ends. A partition that has been added since is whole.
func (t *topic) after(ends []int64) *topic {
	part := &topic{t.name, t.id, slices.Clone(t.spans)}
	for i := range min(len(ends), len(part.spans)) {
		part.spans[i].start = min(max(ends[i], part.spans[i].start), part.spans[i].end)
	}
	return part
}

// each passes on the messages, a partition at a time and in order. It leaves out those of aborted transactions.
func (c *cluster) each(ctx context.Context, t *topic, take func(*kgo.Record) error) error {
	const fetchBytes = 4 << 20
	for partition, s := range t.spans {
		for offset := s.start; offset < s.end; {
			messages, next, err := c.fetch(ctx, t, int32(partition), offset, fetchBytes)
			if err != nil {
				return fault.At("topic "+t.name, c.explain(ctx, err))
			}
			for _, message := range messages {
				if message.Offset >= s.end {
					break
				}
				if err := take(message); err != nil {
					return err
				}
			}
			offset = next
		}
	}
	return nil
}

// fetch sends its own fetch requests, since the client's consumer does not report when it has passed an offset without a message.
func (c *cluster) fetch(ctx context.Context, t *topic, partition int32, offset int64, fetchBytes int32) (_ []*kgo.Record, next int64, err error) {
	const readCommitted = 1
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.IsolationLevel = fetchBytes, readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: t.name, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	answer, err := request.RequestWith(ctx, c.client.Broker(int(t.spans[partition].leader)))
	if err != nil {
		return nil, 0, err
	}
	if len(answer.Topics) != 1 || len(answer.Topics[0].Partitions) != 1 {
		return nil, 0, cmp.Or(kerr.ErrorForCode(answer.ErrorCode), error(kerr.LeaderNotAvailable))
	}
	options := kgo.ProcessFetchPartitionOpts{Topic: t.name, Partition: partition, Offset: offset, IsolationLevel: kgo.ReadCommitted()}
	fetched, next := kgo.ProcessFetchPartition(options, &answer.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	switch end := t.spans[partition].end; {
	case errors.Is(fetched.Err, kerr.OffsetOutOfRange):
		return nil, 0, fault.Transientf("it lost messages while they were being read").Fix("run again")
	case fetched.Err != nil || next > offset:
		return fetched.Records, next, fetched.Err
	case fetched.LastStableOffset >= end && len(answer.Topics[0].Partitions[0].RecordBatches) == 0:
		return nil, end, nil // The rest was compacted away.
	}
	return nil, 0, kerr.OffsetNotAvailable
}

// digest stands for a key in memory.
type digest [16]byte

func digestOf(key []byte) digest {
	sum := sha256.Sum256(key)
	return digest(sum[:])
}

// position is where and when a message was written.
type position struct {
	partition    int32
	offset, time int64
}

func positionOf(message *kgo.Record) position {
	return position{message.Partition, message.Offset, message.Timestamp.UnixMilli()}
}

// follows orders the messages of one key. They may be in two partitions after more were added, and then their times decide.
func (p position) follows(other position) bool {
	if p.partition == other.partition {
		return p.offset > other.offset
	}
	return cmp.Or(cmp.Compare(p.time, other.time), cmp.Compare(p.partition, other.partition)) > 0
}

func keepLater(last map[digest]position, id digest, p position) {
	if other, ok := last[id]; !ok || p.follows(other) {
		last[id] = p
	}
}

// latest sends the last message of each key, for which it reads the topic twice. keyOf returns nil for a message to leave out.
func (c *cluster) latest(ctx context.Context, t *topic, keyOf func(*kgo.Record) ([]byte, error), take func(*kgo.Record) error) error {
	last := map[digest]position{}
	err := c.each(ctx, t, func(message *kgo.Record) error {
		key, err := keyOf(message)
		if key != nil {
			keepLater(last, digestOf(key), positionOf(message))
		}
		return err
	})
	if err != nil {
		return err
	}
	wanted, left := make([][]int64, len(t.spans)), len(last)
	for _, p := range last {
		wanted[p.partition] = append(wanted[p.partition], p.offset)
	}
	for _, offsets := range wanted {
		slices.Sort(offsets)
	}
	err = c.each(ctx, t, func(message *kgo.Record) error {
		if _, found := slices.BinarySearch(wanted[message.Partition], message.Offset); !found {
			return nil
		}
		left--
		return take(message)
	})
	if err == nil && left > 0 {
		return fault.Transientf("topic %s was compacted while it was being read", t.name).Fix("run again")
	}
	return err
}

// The headers of weir's messages.
const (
	// writerHeader names the flow, and writeHeader has the sequence number of the load or the delivery.
	writerHeader = "weir.writer"
	writeHeader  = "weir.write"
	// schemaHeader has the table's columns and key as JSON, on the first message of each batch.
	schemaHeader = "weir.schema"
)

func header(message *kgo.Record, name string) []byte {
	if i := slices.IndexFunc(message.Headers, func(h kgo.RecordHeader) bool { return h.Key == name }); i >= 0 {
		return message.Headers[i].Value
	}
	return nil
}
