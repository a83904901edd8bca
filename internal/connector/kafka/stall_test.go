package kafka_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"weir/internal/connector"
	"weir/internal/connector/kafka"
	"weir/internal/fault"
	"weir/internal/testkit/kafkatest"
	"weir/internal/testkit/servertest"
)

func TestASilentBrokerIsAnOutage(t *testing.T) {
	servertest.Slow(t)
	t.Parallel()
	cluster := kafkatest.Fake(t)
	cluster.Create("t")
	cluster.Produce("t", "1", `{"id": 1}`)
	source, err := kafka.Kind.Open(t.Context(), kafka.Config{Brokers: cluster.Brokers})
	require.NoError(t, err)
	defer source.Close()
	cluster.Fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.Fake.KeepControl()
		return nil, nil, true
	})
	tables, err := source.Describe(t.Context(), []connector.Ref{{Name: cluster.Prefix + "t"}})
	if err == nil {
		err = tables[0].Problem
	}
	if fault.KindOf(err) != fault.Transient {
		t.Errorf("got %v", err)
	}
}
