package kafka

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"weir/internal/change"
	"weir/internal/connector"
	"weir/internal/fault"
	"weir/internal/project"
)

// source reads topics. It joins no consumer group: its offsets are the token, which is saved with the rows.
type source struct {
	*cluster
	// profiles holds the last by a topic and the way it was read, for a flow that has no token yet.
	profiles sync.Map
}

// reading is a topic as it was described, and so as far as its columns are known. It is Table.Private.
type reading struct {
	topic   *topic
	profile profile
	input   project.Input
}

func openSource(ctx context.Context, config connector.Config) (connector.Source, error) {
	c, err := open(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := c.registry.check(ctx); err != nil {
		c.client.Close()
		return nil, err
	}
	return &source{cluster: c}, nil
}

func (s *source) Close() error {
	s.client.Close()
	return nil
}

// Containers has only the empty prefix, but Objects takes any.
func (s *source) Containers(context.Context) ([]string, error) { return []string{""}, nil }

func (s *source) Objects(ctx context.Context, container string) (refs []connector.Ref, err error) {
	topics, err := s.admin.ListTopics(kadm.WithAuthorizedOps(ctx))
	for _, topic := range topics.Names() {
		if name, ok := strings.CutPrefix(topic, prefixOf(container)); ok && name != "" && topic != "_schemas" && !strings.HasPrefix(topic, "_confluent") {
			refs = append(refs, connector.Ref{Container: container, Name: name})
		}
	}
	return refs, s.explain(ctx, err)
}

// Describe goes by the last messages alone, so that browsing does not read whole topics.
func (s *source) Describe(ctx context.Context, refs []connector.Ref) ([]connector.Table, error) {
	const sample = 1000
	return s.describe(ctx, refs, func(_ int, t *topic) (profile, project.Input) {
		ends := t.ends()
		for i := range ends {
			ends[i] -= sample
		}
		return profile{Ends: ends}, project.Input{}
	}, func(int, profile) {})
}

func (s *source) Interpret(ctx context.Context, refs []connector.Ref, inputs []project.Input, known []connector.Known) ([]connector.Table, error) {
	way := func(i int) string { return fmt.Sprint(topicName(refs[i]), inputs[i].BadMessages) }
	return s.describe(ctx, refs, func(i int, t *topic) (before profile, _ project.Input) {
		if before = parseToken(known[i].Token); known[i].Token == "" {
			last, _ := s.profiles.Load(way(i))
			before, _ = last.(profile)
		}
		if !before.continues(t) {
			before.Ends = nil // The columns stay, so that a topic which was made again need not be refused for lack of them.
		}
		return before, inputs[i]
	}, func(i int, now profile) { s.profiles.Store(way(i), now) })
}

func (s *source) describe(ctx context.Context, refs []connector.Ref, from func(int, *topic) (profile, project.Input), keep func(int, profile)) ([]connector.Table, error) {
	tables := make([]connector.Table, len(refs))
	for i, ref := range refs {
		table, r := &tables[i], &reading{}
		table.Ref, table.Methods, table.Private = ref, []connector.Method{connector.Log, connector.Compare}, r
		if r.topic, table.Problem = s.topic(ctx, topicName(ref)); r.topic != nil {
			r.profile, r.input = from(i, r.topic)
			r.profile, table.Problem = s.extend(ctx, r.profile, r.topic, r.input)
		}
		switch {
		case fault.KindOf(table.Problem) == fault.Transient || ctx.Err() != nil:
			return nil, cmp.Or(context.Cause(ctx), table.Problem)
		case table.Problem != nil:
		case r.topic == nil:
			table.Problem = fault.New("there is no topic %s", topicName(ref)).Fix("`weir browse` lists those that there are")
		default:
			keep(i, r.profile)
			r.profile.describe(table, r.input)
			table.Rows, table.Forgets = r.topic.messages(), profile{}.expiredFrom(r.topic)
		}
	}
	return tables, nil
}

// Snapshot has nothing to fix: a table is its topic as far as it was described.
func (s *source) Snapshot(context.Context) (connector.Snapshot, error) { return snapshot{s}, nil }

type snapshot struct{ *source }

func (snapshot) Close() error { return nil }

func (snapshot) Split(_ context.Context, table connector.Table, _ int) (connector.Split, error) {
	return connector.Split{Partitions: []string{""}, Token: string(toJSON(table.Private.(*reading).profile))}, nil
}

func (s snapshot) Read(ctx context.Context, table connector.Table, _ string, emit connector.Emit) error {
	all := connector.NewGatherer(table, emit)
	return all.Finish(s.changes(ctx, table, nil, func(r *rows) error {
		if r.deletes {
			return nil
		}
		return all.Added(r.appendTo(all.Batch, false))
	}))
}

// changes passes on the messages after some offsets that are the last of their rows.
func (s *source) changes(ctx context.Context, table connector.Table, after []int64, take func(*rows) error) error {
	described, r := table.Private.(*reading), newRows(s.cluster, table.Ref, table.Schema())
	pass := func(message *kgo.Record) error {
		switch err := r.read(ctx, message); {
		case skips(described.input, err):
			return nil
		case err != nil:
			return err
		}
		return take(r)
	}
	if r.byOffset = len(table.Key) == 0 || slices.Contains(table.Key, offsetColumn) && !described.profile.keyed(described.input); r.byOffset {
		return s.each(ctx, described.topic.after(after), func(message *kgo.Record) error {
			if message.Value == nil {
				return nil
			}
			return pass(message)
		})
	}
	return s.latest(ctx, described.topic.after(after), func(message *kgo.Record) ([]byte, error) {
		key, err := r.keyOf(ctx, message)
		// weir's own tombstones are for keys that were written in another way than now.
		if own := message.Value == nil && header(message, writerHeader) != nil; own && !bytes.Equal(key, message.Key) || skips(described.input, err) {
			return nil, nil
		}
		return key, err
	}, pass)
}

func (s *source) Poll(ctx context.Context, subscriptions []connector.Subscription, sink connector.PollSink) error {
	return connector.PollEach(ctx, subscriptions, sink, func(subscription connector.Subscription, send connector.Send) (string, error) {
		return string(toJSON(subscription.Table.Private.(*reading).profile)), s.poll(ctx, subscription, send)
	}, nil)
}

func (s *source) poll(ctx context.Context, subscription connector.Subscription, send connector.Send) error {
	table, before := subscription.Table, parseToken(subscription.Token)
	switch t := table.Private.(*reading).topic; {
	case !before.continues(t):
		return connector.Gap("its topic was deleted and made again, or has lost its last messages")
	case before.expiredFrom(t):
		return connector.Gap("there is a gap in its topic, whose messages expired before they were read")
	case slices.Equal(before.Ends, t.ends()):
		return nil
	}
	changes := change.NewChanges(table.Schema().Columns)
	err := s.changes(ctx, table, before.Ends, func(r *rows) error {
		if err := r.appendTo(&changes.Batch, r.deletes); err != nil {
			return err
		}
		if r.deletes {
			changes.End(change.Delete)
		} else {
			changes.End(change.Update)
		}
		if full := changes; full.Full() {
			changes = full.Next()
			return send(full)
		}
		return nil
	})
	if err != nil || changes.Len() == 0 {
		return err
	}
	return send(changes)
}
