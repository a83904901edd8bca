package conformance

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"weir/internal/connector"
	"weir/internal/data/change"
)

// follower is a minimal flow: a Sink that keeps its tables in maps.
type follower struct {
	*fixture
	capture      connector.Capture
	fingerprints []string
	described    change.Position
	replicas     []*replica
	// durable is what the follower acknowledges, and onCommit sees each commit.
	durable  change.Position
	onCommit func() error
	flushed  bool
}

type replica struct {
	connector.Subscription
	// committed and pending map keys to rows.
	committed, pending map[string][]string
	failure            error
}

// follow starts a capture and loads the tables from its snapshot.
func (f *fixture) follow(name string, tables ...connector.Table) *follower {
	f.Helper()
	capturer, ok := f.source.(connector.Capturer)
	if !ok {
		f.Skip("the connector does not capture")
	}
	id := name + "_" + strings.ToLower(rand.Text()[:10])
	flow := &follower{fixture: f, capture: capturer.Capture(connector.CaptureConfig{ID: id, Method: f.system.Method})}
	f.Cleanup(func() { f.must(flow.capture.Remove(context.Background())) })
	flow.check(tables, make([]string, len(tables)))
	f.must(flow.capture.Start(f.Context(), tables, nil))
	coverage := flow.check(tables, make([]string, len(tables)))
	snapshot, start, err := flow.capture.Snapshot(f.Context())
	f.must(err)
	defer snapshot.Close()
	for i, table := range tables {
		r := &replica{Subscription: connector.Subscription{Table: table, After: start.Position, Proof: start.Proof, LooseKey: coverage[i].LooseKey}, committed: map[string][]string{}}
		for _, row := range f.read(snapshot, table) {
			r.committed[r.key(row)] = row
		}
		flow.replicas, flow.fingerprints = append(flow.replicas, r), append(flow.fingerprints, coverage[i].Fingerprint)
	}
	flow.described, flow.durable = start.Position, start.Position
	return flow
}

func (f *follower) check(tables []connector.Table, fingerprints []string) []connector.Coverage {
	f.Helper()
	coverage, err := f.capture.Check(f.Context(), tables, fingerprints)
	f.must(err)
	for _, one := range coverage {
		f.must(one.Problem)
	}
	return coverage
}

func (r *replica) key(row []string) string {
	var key []string
	for _, name := range r.Table.Key {
		key = append(key, row[r.Table.Schema().Index(name)])
	}
	return fmt.Sprintf("%q", key)
}

func (f *follower) rows(subscription int) []string {
	return lines(slices.Collect(maps.Values(f.replicas[subscription].committed)))
}

func (f *follower) catchUp() error {
	head, err := f.capture.Head(f.Context())
	if err != nil {
		return err
	}
	if err := f.prove(); err != nil {
		return err
	}
	f.flushed = false
	if err := f.stream(f.Context(), head); err != nil {
		return err
	}
	for _, r := range f.replicas {
		if r.failure != nil {
			return r.failure
		}
		if r.After < head || !f.flushed {
			return fmt.Errorf("the stream ended at %d of %d; flushed: %t", r.After, head, f.flushed)
		}
	}
	return nil
}

// prove checks that a Prover reports no divergence, since the tests cause none.
func (f *follower) prove() error {
	prover, ok := f.capture.(connector.Prover)
	if !ok {
		return nil
	}
	var checkpoints []connector.Checkpoint
	for _, r := range f.replicas {
		checkpoints = append(checkpoints, connector.Checkpoint{Position: r.After, Proof: r.Proof})
	}
	reasons, err := prover.Diverged(f.Context(), checkpoints)
	if reason := strings.Join(reasons, ""); reason != "" {
		return connector.Gap(reason)
	}
	return err
}

func (f *follower) stream(ctx context.Context, until change.Position) error {
	request := connector.StreamRequest{Until: until, Described: f.described}
	durable := f.durable
	request.Durable = func() change.Position { return durable }
	for _, r := range f.replicas {
		r.pending, request.Subscriptions = maps.Clone(r.committed), append(request.Subscriptions, r.Subscription)
	}
	return f.capture.Stream(ctx, request, f)
}

func (f *follower) Changes(subscription int, changes *change.Changes) error {
	r := f.replicas[subscription]
	rows, err := f.decode(change.WithOps(r.Table.Schema().Columns), &changes.Batch)
	apply(r.pending, rows, r.key)
	return err
}

func (f *follower) Truncate(subscription int) error {
	clear(f.replicas[subscription].pending)
	return nil
}

// Fail hides testing.T's.
func (f *follower) Fail(subscription int, err error) error {
	f.replicas[subscription].failure = err
	return nil
}

func (f *follower) Commit(commit connector.Commit) error {
	for _, r := range f.replicas {
		if r.failure == nil {
			r.committed = maps.Clone(r.pending)
		}
		if r.failure == nil && commit.Position >= r.After {
			r.After, r.Proof = commit.Position, commit.Proof
		}
	}
	if f.onCommit != nil {
		return f.onCommit()
	}
	return nil
}

func (f *follower) Flush() error {
	f.flushed = true
	return nil
}
