package kafka

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"weir/internal/connector"
	"weir/internal/testkit/kafkatest"
)

func TestWhatAWritesOffsetsSayOfEarlierMessages(t *testing.T) {
	before := proof{Last: map[int32]writtenMessage{0: {Offset: 9, Write: 1}, 1: {Offset: 3, Write: 1}}}
	for name, c := range map[string]struct {
		given             offsets
		lost, unconfirmed bool
	}{
		"they follow directly":          {offsets{10, 12, 3}, false, false},
		"other messages are among them": {offsets{10, 20, 3}, false, false},
		"other messages came before":    {offsets{11, 13, 3}, false, true},
		"they take an earlier offset":   {offsets{9, 11, 3}, true, false},
		"they take one of their own":    {offsets{10, 12, 4}, true, false},
	} {
		next, unconfirmed := before.with(2, map[int32]offsets{0: c.given})
		if next.Lost != c.lost || len(unconfirmed.Last) > 0 != c.unconfirmed || next.Last[0] != (writtenMessage{c.given.last, 2}) || next.Last[1] != before.Last[1] {
			t.Errorf("%s: got %+v and %+v", name, next, unconfirmed)
		}
		if later, _ := next.with(3, nil); later.Lost != c.lost {
			t.Errorf("%s: then got %+v", name, later)
		}
	}
}

// prover writes messages, whose key is k, as a flow does.
type prover struct {
	*kafkatest.Cluster
	t      *testing.T
	target *target
	table  connector.TargetTable
}

func (p *prover) write() {
	p.table.Sequence++
	_, err := p.target.sending(p.t.Context(), p.table, func(s *sender) error {
		return s.send(p.t.Context(), []*kgo.Record{{Topic: s.topic, Key: []byte("k"), Value: strconv.AppendInt(nil, p.table.Sequence, 10), Headers: s.headers}})
	})
	require.NoError(p.t, err)
	p.table.Proof, err = p.target.Prove(p.t.Context(), p.table)
	require.NoError(p.t, err)
	p.table.Written = p.table.Sequence
}

// truncate leaves the topic its first message.
func (p *prover) truncate() {
	p.Restore("t", p.Messages("t")[:1])
	for how, client := range p.target.producers {
		p.target.closeProducer(how, client) // It knows the topic's former id.
	}
}

func TestOnlyALossMakesATopicFailItsProof(t *testing.T) {
	others := func(p *prover) { p.Produce("t", "k", "a", "k", "b") }
	compact := func(p *prover) {
		_, err := p.Admin.AlterTopicConfigs(p.t.Context(), []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}, p.Prefix+"t")
		require.NoError(p.t, err)
		p.Fake.Compact()
	}
	expire := func(p *prover) { p.Expire("t") }
	elect := func(p *prover) { p.Fake.ShufflePartitionLeaders() }
	write, truncate := (*prover).write, (*prover).truncate
	type steps []func(*prover)
	for name, c := range map[string]struct {
		steps steps
		lost  bool
	}{
		"a clean election":                 {steps{elect}, false},
		"retention":                        {steps{expire}, false},
		"compaction":                       {steps{others, compact}, false},
		"another producer":                 {steps{others, write}, false},
		"truncated":                        {steps{truncate}, true},
		"truncated, and longer":            {steps{truncate, others}, true},
		"truncated, and written":           {steps{truncate, write, write}, true},
		"truncated, longer, and written":   {steps{truncate, others, write}, true},
		"truncated, and the rest expiring": {steps{truncate, expire}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := &prover{Cluster: kafkatest.Fake(t), t: t}
			p.Create("t")
			opened, err := openTarget(t.Context(), configOf(p.Cluster))
			require.NoError(t, err)
			defer opened.Close()
			p.target, p.table = opened.(*target), connector.TargetTable{Ref: connector.Ref{Name: p.Prefix + "t"}, Writer: "flow"}
			for _, step := range append(steps{write, write}, c.steps...) {
				step(p)
			}
			state, err := p.target.inspect(t.Context(), p.table)
			if err != nil || state.Written == 0 || state.Written < p.table.Written != c.lost {
				t.Errorf("got %+v, %v", state, err)
			}
		})
	}
}
