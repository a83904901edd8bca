// Package kafkatest gives tests a Kafka cluster, and reads its topics as another program would.
// The cluster is franz-go's kfake in the test's own process, unless BrokersEnv names a real one.
package kafkatest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"
)

// BrokersEnv names the variable that holds the brokers of a throw-away cluster to test on.
const BrokersEnv = "WEIR_TEST_KAFKA"

// Cluster is one test's topics. Its methods fail the test on an error.
type Cluster struct {
	Brokers []string
	// Prefix, which ends with a dot, starts the name of each. Methods take names without it.
	Prefix string
	// Fake is nil for a real cluster, and Registry until WithRegistry.
	Fake     *kfake.Cluster
	Registry *srfake.Registry
	Admin    *kadm.Client

	t      testing.TB
	client *kgo.Client
	parsed map[string]*avro.Schema
}

// New returns a cluster whose topics get three partitions.
func New(t testing.TB) *Cluster {
	t.Helper()
	if brokers := os.Getenv(BrokersEnv); brokers != "" {
		return connect(t, strings.Split(brokers, ","))
	}
	return Fake(t)
}

// Fake is New for a test that steers the brokers.
func Fake(t testing.TB, options ...kfake.Opt) *Cluster {
	t.Helper()
	fake, err := kfake.NewCluster(append(options, kfake.DefaultNumPartitions(3))...)
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	c := connect(t, fake.ListenAddrs())
	c.Fake = fake
	return c
}

func connect(t testing.TB, brokers []string) *Cluster {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return &Cluster{Brokers: brokers, Prefix: "t" + strings.ToLower(rand.Text()[:8]) + ".", Admin: kadm.NewClient(client), t: t, client: client, parsed: map[string]*avro.Schema{}}
}

// WithRegistry gives the cluster a stand-in for a schema registry.
func (c *Cluster) WithRegistry(options ...srfake.Option) *Cluster {
	c.Registry = srfake.New(options...)
	c.t.Cleanup(c.Registry.Close)
	return c
}

// RegistryURL returns the address of the schema registry, or "" if the cluster has none.
func (c *Cluster) RegistryURL() string {
	if c.Registry == nil {
		return ""
	}
	return c.Registry.URL()
}

// YAML returns the connection as a project declares it.
func (c *Cluster) YAML() string {
	return fmt.Sprintf("{type: kafka, brokers: %q, registry: %q}", strings.Join(c.Brokers, ","), c.RegistryURL())
}

// fresh has admin requests pass the client's cache by.
func (c *Cluster) fresh() context.Context { return kadm.WithAuthorizedOps(c.t.Context()) }

// Create makes a topic, in place of any of that name.
func (c *Cluster) Create(topic string) {
	c.t.Helper()
	_, _ = c.Admin.DeleteTopic(c.t.Context(), c.Prefix+topic) // There may be none.
	c.client.PurgeTopicsFromClient(c.Prefix + topic)
	_, err := c.Admin.CreateTopic(c.t.Context(), 3, -1, nil, c.Prefix+topic)
	for require.NoError(c.t, err); ; {
		if ends, err := c.Admin.ListEndOffsets(c.fresh(), c.Prefix+topic); err == nil && ends.Error() == nil {
			return
		}
	}
}

// Produce writes messages, given as a key and a value each. Empty text is none.
func (c *Cluster) Produce(topic string, keysAndValues ...string) {
	c.t.Helper()
	c.produce(c.client, topic, 0, keysAndValues)
}

func (c *Cluster) produce(client *kgo.Client, topic string, partition int32, keysAndValues []string) {
	c.t.Helper()
	orNil := func(text string) []byte { return append([]byte(nil), text...) }
	var messages []*kgo.Record
	for i := 0; i < len(keysAndValues); i += 2 {
		messages = append(messages, &kgo.Record{Topic: c.Prefix + topic, Partition: partition, Key: orNil(keysAndValues[i]), Value: orNil(keysAndValues[i+1])})
	}
	require.NoError(c.t, client.ProduceSync(c.t.Context(), messages...).FirstErr())
}

// ProduceTo is Produce for one partition.
func (c *Cluster) ProduceTo(topic string, partition int32, keysAndValues ...string) {
	c.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(c.t, err)
	defer client.Close()
	c.produce(client, topic, partition, keysAndValues)
}

// Expire deletes all of a topic's messages, as its retention would.
func (c *Cluster) Expire(topic string) {
	c.t.Helper()
	ends, err := c.Admin.ListEndOffsets(c.fresh(), c.Prefix+topic)
	require.NoError(c.t, err)
	deleted, err := c.Admin.DeleteRecords(c.t.Context(), ends.Offsets())
	require.NoError(c.t, err)
	require.NoError(c.t, deleted.Error())
}

// Messages returns all of a topic's, each partition's in order. A topic that is not there has none.
func (c *Cluster) Messages(topic string) (messages []*kgo.Record) {
	c.t.Helper()
	topic = c.Prefix + topic
	starts, _ := c.Admin.ListStartOffsets(c.fresh(), topic)
	ends, err := c.Admin.ListEndOffsets(c.fresh(), topic)
	if err != nil || ends.Error() != nil {
		return nil
	}
	left := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if start, _ := starts.Lookup(topic, end.Partition); start.Offset < end.Offset {
			left[end.Partition] = end.Offset
		}
	})
	consumer, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...), kgo.ConsumeTopics(topic))
	require.NoError(c.t, err)
	defer consumer.Close()
	for len(left) > 0 {
		fetches := consumer.PollFetches(c.t.Context())
		require.NoError(c.t, fetches.Err())
		for _, message := range fetches.Records() {
			messages = append(messages, message)
			if message.Offset+1 >= left[message.Partition] {
				delete(left, message.Partition)
			}
		}
	}
	return messages
}
