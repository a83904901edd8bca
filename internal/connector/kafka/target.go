package kafka

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"weir/internal/connector"
	"weir/internal/connector/kit/technical"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/project"
)

// topicsAtOnce bounds the topics that are asked about, or written, at one time.
const topicsAtOnce = 8

type target struct {
	*cluster

	mu        sync.Mutex
	producers map[producerOptions]*kgo.Client
	drafts    map[string]*draft
	// receipts are of the writes that have yet to be proven.
	receipts map[topicWriter]*receipt
}

// draft is a load under way. Its rows go straight to the topic.
type draft struct {
	// first is set if the topic had no messages before it.
	first bool
	rows  atomic.Int64
}

func openTarget(ctx context.Context, config Config) (connector.Target, error) {
	c, err := open(ctx, config)
	if err != nil {
		return nil, err
	}
	t := &target{cluster: c, producers: map[producerOptions]*kgo.Client{}, drafts: map[string]*draft{}, receipts: map[topicWriter]*receipt{}}
	if err := c.registry.check(ctx); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *target) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, producer := range t.producers {
		producer.Close()
	}
	t.client.Close()
	return nil
}

func (t *target) Inspect(ctx context.Context, tables []connector.TargetTable) ([]connector.TargetState, error) {
	states := make([]connector.TargetState, len(tables))
	var group errgroup.Group
	group.SetLimit(topicsAtOnce)
	for i, table := range tables {
		group.Go(func() (err error) {
			if states[i], err = t.inspect(ctx, table); fault.KindOf(err) == fault.Transient || ctx.Err() != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
			states[i].Problem = cmp.Or(err, technical.Check(table.Schema))
			return nil
		})
	}
	return states, group.Wait()
}

func (t *target) inspect(ctx context.Context, table connector.TargetTable) (state connector.TargetState, err error) {
	found, err := t.topic(ctx, topicName(table.Ref))
	if err != nil {
		return connector.TargetState{Written: table.Written}, err
	} else if found == nil {
		return state, nil
	}
	// A topic that was deleted is often created again at once, by a consumer.
	lasts, used := found.ends(), false
	for i := range lasts {
		used, lasts[i] = used || lasts[i] > 0, lasts[i]-1
	}
	hadMessages := table.Filled || table.Proof != ""
	if table.Written != 0 && (used || !hadMessages) {
		state.Written = table.Written
		whole, err := t.holds(ctx, found, parseProof(table.Proof))
		if err == nil && !whole {
			state.Written-- // Any earlier number says that it was put back.
		}
		return state, err
	}
	own := false
	err = t.each(ctx, found.after(lasts), func(last *kgo.Record) error {
		own = string(header(last, writerHeader)) == table.Writer
		if !own {
			state.Filled = true
		}
		return nil
	})
	state.Filled = state.Filled || !own && found.messages() > 0
	return state, err
}

func (t *target) Draft(ctx context.Context, table connector.TargetTable, onlyDiscard bool) error {
	name := topicName(table.Ref)
	t.takeReceipt(table) // That of a load which begins anew proves nothing.
	t.setDraft(name, nil)
	if onlyDiscard {
		return nil
	}
	found, err := t.topic(ctx, name)
	if err == nil && found == nil {
		err = t.create(ctx, table)
	}
	t.setDraft(name, &draft{first: found == nil || found.messages() == 0})
	return err
}

func (t *target) setDraft(topic string, d *draft) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drafts[topic] = d
}

// draftOf returns a table's draft. If another process began the load, it assumes that the topic had earlier messages.
func (t *target) draftOf(table connector.TargetTable) *draft {
	t.mu.Lock()
	defer t.mu.Unlock()
	return cmp.Or(t.drafts[topicName(table.Ref)], &draft{})
}

// create makes a topic that keeps each key's last message for good.
func (t *target) create(ctx context.Context, table connector.TargetTable) error {
	name, settings := topicName(table.Ref), map[string]*string{}
	if len(table.Key) > 0 {
		settings["cleanup.policy"] = new("compact")
	}
	created, err := t.admin.CreateTopic(ctx, int32(cmp.Or(table.Output.TopicPartitions, -1)), int16(cmp.Or(table.Output.ReplicationFactor, -1)), settings, name)
	switch {
	case created.Err != nil && !kerr.IsRetriable(err) && !errors.Is(err, kerr.TopicAlreadyExists):
		return fault.New("topic %s can't be created: %s", name, cmp.Or(created.ErrMessage, created.Err.Error())).
			Fix("set partitions and replication_factor on the target, or have an administrator make it")
	case err != nil && created.Err == nil:
		return t.explain(ctx, err)
	}
	t.mu.Lock()
	for _, producer := range t.producers {
		producer.PurgeTopicsFromClient(name) // It may know an earlier topic of the name.
	}
	t.mu.Unlock()
	// The brokers learn of it one by one.
	for pause := 10 * time.Millisecond; ; pause *= 2 {
		found, err := t.topic(ctx, name)
		if found != nil || ctx.Err() != nil || pause > 5*time.Second {
			return err
		}
		time.Sleep(pause)
	}
}

func (t *target) Load(ctx context.Context, table connector.TargetTable, _ int, rows connector.Rows) error {
	d, marked := t.draftOf(table), technical.Reloaded(table, rows)
	if d.first {
		marked = technical.Loaded(table.Schema, rows)
	}
	sent, err := t.sending(ctx, table, func(s *sender) error { return s.rows(ctx, marked) })
	d.rows.Add(sent)
	return err
}

func (t *target) Publish(ctx context.Context, table connector.TargetTable, write project.Write) (counts change.Counts, err error) {
	d := t.draftOf(table)
	counts.Inserted = d.rows.Load()
	if !d.first && cmp.Or(write, project.Replace) == project.Replace {
		counts.Deleted, err = t.deleteMissing(ctx, table)
	}
	return counts, err
}

func (t *target) Apply(ctx context.Context, deliveries []connector.Delivery) error {
	var group errgroup.Group
	group.SetLimit(topicsAtOnce)
	for _, d := range deliveries {
		group.Go(func() error {
			_, err := t.sending(ctx, d.TargetTable, func(s *sender) error { return s.rows(ctx, technical.Changed(d)) })
			return err
		})
	}
	return group.Wait()
}
