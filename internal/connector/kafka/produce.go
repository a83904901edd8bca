package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
)

// produceTimeout is how long the brokers may take over a batch of rows.
const produceTimeout = 30 * time.Second

// producerOptions are the settings that are fixed when a client is made.
type producerOptions struct {
	compression string
	largest     int
}

// producer returns a client that waits for all replicas, keeps each partition's order through
// its retries, and picks partitions as Kafka's own does.
func (t *target) producer(how producerOptions) (*kgo.Client, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.producers[how] == nil {
		codec := map[string]kgo.CompressionCodec{"snappy": kgo.SnappyCompression(), "gzip": kgo.GzipCompression(), "zstd": kgo.ZstdCompression()}[how.compression]
		client, err := kgo.NewClient(append(slices.Clone(t.options), kgo.ProducerBatchCompression(codec), kgo.ProducerBatchMaxBytes(int32(how.largest)),
			kgo.ProducerLinger(0), kgo.UnknownTopicRetries(20))...)
		if err != nil {
			return nil, err
		}
		t.producers[how] = client
	}
	return t.producers[how], nil
}

// closeProducer closes a client, so that what it still holds is not sent after later messages.
func (t *target) closeProducer(how producerOptions, client *kgo.Client) {
	t.mu.Lock()
	if t.producers[how] == client {
		delete(t.producers, how)
	}
	t.mu.Unlock()
	client.Close()
}

// sender sends a table's messages while the next are being made.
type sender struct {
	*encoder
	target *target
	how    producerOptions
	client *kgo.Client
	// pending is nil unless messages are on their way.
	pending chan error
	sent    int64
	receipt *receipt
}

// sending gives work a sender, and returns how many messages the brokers have taken.
func (t *target) sending(ctx context.Context, table connector.TargetTable, work func(*sender) error) (int64, error) {
	e, err := t.newEncoder(ctx, table)
	if err != nil {
		return 0, err
	}
	s := &sender{encoder: e, target: t, receipt: t.receiptOf(table), how: producerOptions{cmp.Or(table.Output.Compression, "snappy"), e.largest}}
	if s.client, err = t.producer(s.how); err != nil {
		return 0, err
	}
	err = work(s)
	return s.sent, cmp.Or(err, s.wait(ctx))
}

// rows sends rows that have the technical columns.
func (s *sender) rows(ctx context.Context, rows connector.Rows) error {
	return rows(func(batch *change.Batch) error {
		messages, err := s.messages(batch)
		if err != nil {
			return err
		}
		return s.send(ctx, messages)
	})
}

func (s *sender) send(ctx context.Context, messages []*kgo.Record) error {
	if err := s.wait(ctx); err != nil {
		return err
	}
	pending := make(chan error, 1)
	s.pending, s.sent = pending, s.sent+int64(len(messages))
	// The client is shared, and cancelling one message would also fail those queued behind it.
	go func() {
		results := s.client.ProduceSync(context.WithoutCancel(ctx), messages...)
		s.receipt.add(results)
		pending <- results.FirstErr()
	}()
	return nil
}

func (s *sender) wait(ctx context.Context) (err error) {
	if s.pending == nil {
		return nil
	}
	select {
	case err = <-s.pending:
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(produceTimeout):
		err = errors.New("the brokers do not accept the messages")
	}
	s.pending = nil
	if err == nil {
		return nil
	}
	s.target.closeProducer(s.how, s.client)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fault.At("topic "+s.topic, s.target.explain(ctx, err))
}
