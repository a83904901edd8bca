package kafka

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"weir/internal/fault"
)

// lastMessage is the last message that was read from a partition. Offsets alone prove nothing: after
// an unclean election, or a restore of the brokers' disks, other messages take the same ones.
type lastMessage struct {
	Offset int64  `json:"offset"`
	Digest string `json:"digest"`
	// Epoch is that of the leader which wrote the message.
	Epoch int32 `json:"epoch"`
}

func lastMessageOf(message *kgo.Record) lastMessage {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %d %s%s", message.Timestamp.UnixMilli(), len(message.Key), message.Key, message.Value))
	return lastMessage{Offset: message.Offset, Digest: fmt.Sprintf("%.8x", sum), Epoch: message.LeaderEpoch}
}

// fits reports whether a topic has the same id as in the profile, and no partition has become shorter.
func (p profile) fits(t *topic) bool {
	for i, end := range p.Ends {
		if i >= len(t.spans) || t.spans[i].end < end {
			return false
		}
	}
	return p.Ends != nil && p.ID == t.id
}

// expiredFrom reports whether retention has deleted messages that came after those of the profile.
func (p profile) expiredFrom(t *topic) bool {
	ends := append(slices.Clone(p.Ends), make([]int64, len(t.spans))...)
	for i, s := range t.spans {
		if s.start > ends[i] {
			return true
		}
	}
	return false
}

// continues reports whether a topic still begins with the messages of a profile.
func (c *cluster) continues(ctx context.Context, p profile, t *topic) (bool, error) {
	if !p.fits(t) {
		return false, nil
	}
	for partition, last := range p.Marks {
		now := t.spans[partition]
		// Where brokers give no ids, a topic that was created again may look the same.
		if t.id != [16]byte{} && now.end == p.Ends[partition] && now.epoch == p.Epochs[partition] {
			continue
		}
		kept, err := c.keeps(ctx, t, partition, last)
		if !kept || err != nil {
			return false, fault.At("topic "+t.name, c.explain(ctx, err))
		}
	}
	return true, nil
}

// keeps reports whether a partition still has the log in which the last message was read.
func (c *cluster) keeps(ctx context.Context, t *topic, partition int32, last lastMessage) (bool, error) {
	message, err := c.messageAt(ctx, t, partition, last.Offset)
	if err != nil {
		return false, err
	}
	if message != nil {
		return lastMessageOf(message).Digest == last.Digest, nil
	}
	// The message has expired or was compacted away, but the leader knows where its epoch ended.
	end, err := c.endOfEpoch(ctx, t, partition, last.Epoch)
	return end < 0 || end > last.Offset, err
}

// messageAt returns nil if the message has expired or was compacted away.
func (c *cluster) messageAt(ctx context.Context, t *topic, partition int32, offset int64) (*kgo.Record, error) {
	if offset < t.spans[partition].start {
		return nil, nil
	}
	const firstBatch = 1
	messages, _, err := c.fetch(ctx, t, partition, offset, firstBatch)
	if err != nil || len(messages) == 0 || messages[0].Offset != offset {
		return nil, err
	}
	return messages[0], nil
}

// endOfEpoch returns the offset that follows the last message of a leader's epoch, or -1 if that is not known.
func (c *cluster) endOfEpoch(ctx context.Context, t *topic, partition, epoch int32) (int64, error) {
	if epoch < 0 || t.spans[partition].epoch < 0 {
		return -1, nil
	}
	wanted := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	wanted.Partition, wanted.LeaderEpoch = partition, epoch
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{Topic: t.name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{wanted}}}
	answer, err := request.RequestWith(ctx, c.client.Broker(int(t.spans[partition].leader)))
	if err != nil {
		return 0, err
	}
	if len(answer.Topics) != 1 || len(answer.Topics[0].Partitions) != 1 {
		return 0, kerr.LeaderNotAvailable
	}
	found := answer.Topics[0].Partitions[0]
	return found.EndOffset, kerr.ErrorForCode(found.ErrorCode)
}

// mayHaveDroppedTombstones reports whether compaction has had time to remove a tombstone that came after a profile's messages.
func (c *cluster) mayHaveDroppedTombstones(ctx context.Context, p profile, t *topic) (bool, error) {
	// A user who may not see the topic's settings gets Kafka's own retention.
	compacted, retention := true, 24*time.Hour.Milliseconds()
	described, err := c.admin.DescribeTopicConfigs(ctx, t.name)
	err = c.explain(ctx, err)
	if fault.KindOf(err) == fault.Transient || ctx.Err() != nil {
		return false, cmp.Or(context.Cause(ctx), err)
	}
	for _, resource := range described {
		for _, setting := range resource.Configs {
			switch setting.Key {
			case "cleanup.policy":
				compacted = strings.Contains(setting.MaybeValue(), "compact")
			case "delete.retention.ms":
				retention, _ = strconv.ParseInt(setting.MaybeValue(), 10, 64) // Without a number, no time is safe.
			}
		}
	}
	return compacted && time.Now().UnixMilli()-p.ReadAt >= retention, nil
}
