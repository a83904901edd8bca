package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"

	"weir/internal/connector"
	"weir/internal/data/change"
	"weir/internal/fault"
	"weir/internal/project"
)

// source reads topics. It joins no consumer group: its offsets are the token, which is saved with the rows.
type source struct {
	*cluster
	// profiles caches the latest profile for each topic and input, for a flow that has no token yet.
	profiles sync.Map
}

// reading is the part of a topic that was described, and whose columns are therefore known. It is Table.Private.
type reading struct {
	topic   *topic
	profile profile
	input   project.Input
	names   naming
	// continued is a token that the topic has been found to continue.
	continued string
}

func openSource(ctx context.Context, config Config) (connector.Source, error) {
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
	return s.describe(ctx, refs, func(_ int, r *reading) (err error) {
		ends := r.topic.ends()
		for i := range ends {
			ends[i] -= sample
		}
		r.profile, err = s.extend(ctx, profile{Ends: ends}, r.topic, r.input)
		return err
	})
}

func (s *source) Interpret(ctx context.Context, refs []connector.Ref, inputs []project.Input, known []connector.Known) ([]connector.Table, error) {
	return s.describe(ctx, refs, func(i int, r *reading) error {
		r.input = inputs[i]
		return s.catchUp(ctx, r, known[i].Token)
	})
}

// catchUp profiles the messages that follow a token, or all if the topic does not continue it.
func (s *source) catchUp(ctx context.Context, r *reading, token string) error {
	way, before := fmt.Sprint(r.topic.name, r.input.BadMessages, r.input.Key), parseToken(token)
	if token == "" {
		last, _ := s.profiles.Load(way)
		before, _ = last.(profile)
	}
	readable, err := s.findsSkippedSchema(ctx, before)
	if err != nil {
		return err
	}
	continues := before.Marks != nil && before.fits(r.topic) && slices.Equal(before.StatedKey, r.input.Key) && !readable
	if continues {
		r.profile, err = s.extend(ctx, before, r.topic, r.input)
	}
	// The old last messages are checked after the new ones are recorded, so that a truncation at any moment invalidates one or the other.
	if continues && err == nil {
		continues, err = s.continues(ctx, before, r.topic)
	}
	if continues {
		r.continued = token
	} else if err == nil {
		r.profile, err = s.extend(ctx, before.rewound(), r.topic, r.input)
	}
	if err == nil {
		s.profiles.Store(way, r.profile)
	}
	return err
}

// describe calls survey to give a profile to each reading whose topic exists.
func (s *source) describe(ctx context.Context, refs []connector.Ref, buildProfile func(int, *reading) error) ([]connector.Table, error) {
	tables := make([]connector.Table, len(refs))
	for i, ref := range refs {
		table, r := &tables[i], &reading{}
		table.Ref, table.Methods, table.Private = ref, []connector.Method{connector.Log, connector.Compare}, r
		r.topic, table.Problem = s.topic(ctx, topicName(ref))
		if r.topic != nil {
			table.Problem = buildProfile(i, r)
		}
		switch {
		case fault.KindOf(table.Problem) == fault.Transient || ctx.Err() != nil:
			return nil, cmp.Or(context.Cause(ctx), table.Problem)
		case table.Problem != nil:
		case r.topic == nil:
			table.Problem = fault.New("there is no topic %s", topicName(ref)).Fix("`weir browse` lists the topics")
		default:
			r.names = r.profile.describe(table, r.input)
			table.Rows, table.Forgets = r.topic.messages(), profile{}.expiredFrom(r.topic)
		}
	}
	return tables, nil
}

// Snapshot has nothing to pin: a table is its topic up to the offsets at which it was described.
func (s *source) Snapshot(context.Context) (connector.Snapshot, error) { return snapshot{s}, nil }

type snapshot struct{ *source }

func (snapshot) Close() error { return nil }

func (snapshot) Split(_ context.Context, table connector.Table, _ int) (connector.Split, error) {
	return connector.Split{Partitions: []string{""}, Token: string(toJSON(table.Private.(*reading).profile))}, nil
}

func (s snapshot) Read(ctx context.Context, table connector.Table, _ string, emit connector.Emit) error {
	all := connector.NewBatcher(table, emit)
	take := func(r *rows) error {
		if r.deletes {
			return nil
		}
		return all.Added(r.appendTo(all.Batch, false))
	}
	reader := s.newReader(table, nil)
	err := reader.changes(ctx, take)
	if errors.Is(err, errOpaqueKey) {
		err = reader.liveRows(ctx, take)
	}
	return all.Finish(err)
}

func (s *source) Poll(ctx context.Context, subscriptions []connector.Subscription, sink connector.PollSink) error {
	return connector.PollEach(ctx, subscriptions, sink, func(subscription connector.Subscription, send connector.Send) (string, error) {
		return string(toJSON(subscription.Table.Private.(*reading).profile)), s.poll(ctx, subscription, send)
	}, nil)
}

func (s *source) poll(ctx context.Context, subscription connector.Subscription, send connector.Send) error {
	table, before := subscription.Table, parseToken(subscription.Token)
	described := table.Private.(*reading)
	t := described.topic
	if subscription.Token == "" || subscription.Token != described.continued {
		continues, err := s.continues(ctx, before, t)
		if err != nil {
			return err
		}
		if !continues {
			return connector.Gap("its topic was deleted and created again, or has lost its last messages")
		}
		readable, err := s.findsSkippedSchema(ctx, before)
		if err != nil {
			return err
		}
		if readable {
			return connector.Gap("the registry now has the schema of a message that was skipped")
		}
	}
	switch {
	case before.expiredFrom(t):
		return connector.Gap("there is a gap in its topic, whose messages expired before they were read")
	case slices.Equal(before.Ends, t.ends()):
		return nil
	}
	reader := s.newReader(table, before.Ends)
	err := sendChanges(ctx, reader, send)
	if errors.Is(err, errOpaqueKey) {
		return connector.Gap(err.Error())
	}
	if err != nil || reader.rows.byOffset || reader.read == reader.part.messages() {
		return err
	}
	dropped, err := s.mayHaveDroppedTombstones(ctx, before, t)
	if dropped {
		return connector.Gap("its topic is compacted, and may have dropped tombstones before they were read")
	}
	return err
}

func sendChanges(ctx context.Context, from *reader, send connector.Send) error {
	changes := change.NewChanges(from.rows.schema.Columns)
	err := from.changes(ctx, func(r *rows) error {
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
