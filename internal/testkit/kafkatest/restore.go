package kafkatest

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Restore makes a topic anew with messages that it once had.
func (c *Cluster) Restore(topic string, messages []*kgo.Record) {
	c.t.Helper()
	c.Create(topic)
	copies := make([]*kgo.Record, len(messages))
	for i, m := range messages {
		copies[i] = &kgo.Record{Topic: c.Prefix + topic, Key: m.Key, Value: m.Value, Headers: m.Headers}
	}
	require.NoError(c.t, c.client.ProduceSync(c.t.Context(), copies...).FirstErr())
}
